"""Collecting rollouts: a batch of games, played by actors that each have some of the seats."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.seats import has_choice, rows_by_actor
from gfbf_env.engine import layout
from gfbf_env.engine.state import BUILDING
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.envs.saving import restore_games, save_games
from gfbf_env.learn.common.actors import Actor, Turn
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

FORCED = -1


class Rollout(NamedTuple):
    """One move of each game at each step, as [steps, games]. Finished games are dealt again."""

    players: Array  # the seat that moved
    actors: Array  # the actor that chose the move, or FORCED if only one was legal
    actions: Array
    rewards: Array  # [steps, games, players], and 0 until a game ends
    # The cut-off after `max_rounds` is a real ending worth 0, so nothing is bootstrapped past it.
    done: Array
    cut_off: Array
    round_over: Array

    def discounts(self, discount: float) -> Array:
        """What each move multiplies all later rewards by: `discount` if it ends a round, else 1."""
        return np.where(self.round_over, np.float32(discount), np.float32(1))

    def metrics(self) -> Metrics:
        if not (finished := self.done.sum()):
            return {}
        return {
            "games/moves_each": float(self.done.size / finished),
            "games/moves_a_round": float(self.done.size / (self.round_over | self.done).sum()),
            "games/cut_off": float(self.cut_off.sum() / finished),
        }


class RolloutCollector:
    """Games that go on from one rollout to the next.

    `seating` [games, players] gives the index of the actor in each seat. With `privileged`, actors
    are given the hidden cards too, for their critics. `on_turn` sees the games before each step.
    `on_step` is told that step's actions, and which of them were forced.
    """

    def __init__(
        self,
        seating: Array,
        rules: Rules,
        observation: str,
        seed: int,
        *,
        random_starts: float = 0.0,
        privileged: bool = False,
        on_turn: Callable[[BatchStep], None] | None = None,
        on_step: Callable[[Array, Array], None] | None = None,
    ) -> None:
        self.seating = seating
        self._privileged = privileged
        self._on_turn, self._on_step = on_turn, on_step
        self._envs = BatchEnv(
            len(seating),
            rules=rules,
            observation=observation,
            seed=seed,
            reuse_buffers=True,
            random_starts=random_starts,
        )
        self._step = self._envs.reset()

    def collect(self, actors: Sequence[Actor], steps: int) -> Rollout:
        """Make `steps` moves in every game."""
        shape = (steps, len(self.seating))
        players, chosen_by, actions = (np.empty(shape, np.int64) for _ in range(3))
        won, cut_off, round_over = (np.empty(shape, np.bool_) for _ in range(3))
        rewards = np.empty((steps, *self.seating.shape), np.float32)
        for t in range(steps):
            players[t] = self._step.player
            if self._on_turn:
                self._on_turn(self._step)
            chosen_by[t], actions[t] = self._act(actors)
            if self._on_step:
                self._on_step(actions[t], chosen_by[t] == FORCED)
            step = self._step = self._envs.step(actions[t])
            rewards[t], won[t], cut_off[t] = step.rewards, step.terminated, step.truncated
            round_over[t] = _starts_a_round(step.observation)
        return Rollout(players, chosen_by, actions, rewards, won | cut_off, cut_off, round_over)

    def state_dict(self) -> StateDict:
        return save_games(self._envs)

    def load_state_dict(self, state: StateDict) -> None:
        self._step = restore_games(self._envs, state)

    def _act(self, actors: Sequence[Actor]) -> tuple[Array, Array]:
        """Each game's actor and action. A forced move needs no network, and teaches nothing."""
        step = self._step
        obs = self._envs.state(step.player) if self._privileged else step.observation
        turn = Turn(obs, step.action_mask)
        acting = self.seating[np.arange(len(obs)), step.player]
        acting[~has_choice(step.action_mask)] = FORCED
        probabilities = step.action_mask.astype(np.float32)
        for index, games in rows_by_actor(acting, len(actors)):
            probabilities[games] = actors[index].act(turn, games)
        return acting, self._envs.sample_actions(probabilities)


def _starts_a_round(obs: Array) -> Array:
    return obs[:, layout.PHASE.start + BUILDING] > obs[:, layout.STACK_SIZE.start]
