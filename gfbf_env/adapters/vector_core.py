"""Two ways to play many single-agent games. Both trust their arguments.

Each game waits on its learner's move, or is over, and none restarts by itself. `observations`,
`masks`, `seats` and `redeals` are overwritten, so callers hand out copies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.adapters.gym.seating import LEARNER, Opponents, Seating
from gfbf_env.adapters.single_agent import SingleAgentEnv
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.envs.saving import restore_games, save_games
from gfbf_env.envs.settings import Settings
from gfbf_env.support.arrays import Array
from gfbf_env.support.copies import IndependentCopies

Seeds = Sequence[int | None] | None
Positions = Sequence[dict[str, object] | None] | None
_OF_A_SEATING = ("seats", "lineups", "generators")


class Outcome(NamedTuple):
    """What a step did to each game's learner."""

    rewards: Array
    terminated: Array  # by a cut-off too
    truncated: Array
    illegal: Array


class BatchedCore(IndependentCopies):
    """On the batched engine: each bot answers for all its games in one call."""

    started = False  # whether the games can go on: not before a reset, nor after a bot has raised

    def __init__(self, count: int, settings: Settings, opponents: Opponents) -> None:
        keywords = opponents.game_keywords(settings)
        self._batch = BatchEnv(count, seed=0, auto_reset=False, reuse_buffers=True, **keywords)
        self._seating = Seating(opponents, count, settings.rules.num_players)
        self._size, self.redeals = settings.size, np.zeros(count, np.int64)

    def reset(self, where: Array, seeds: Seeds, positions: Positions) -> None:
        self.redeals[where] = 0
        unseeded = where
        if seeds is not None:
            unseeded = where & np.array([seed is None for seed in seeds])
            seeded, numbers = where & ~unseeded, [seed or 0 for seed in seeds]
            for game in np.flatnonzero(seeded).tolist():
                self._seating.seed(game, numbers[game])
            self._batch.reset(seeds=numbers, positions=positions, where=seeded)
        while where.any():
            step = self._batch.reset(positions=positions, where=unseeded)
            self._seating.draw(np.flatnonzero(where))
            where = unseeded = where & (self._play_opponents(step, where).player < 0)
            self.redeals += where
        self._observe()

    def step(self, actions: Array, where: Array, outcome: Outcome) -> None:
        self._play_opponents(self._batch.step(actions, where), where, outcome)
        self._observe()

    def state(self) -> Array:
        return self._batch.state(self.seats)

    def state_dict(self) -> dict[str, Array]:
        """The games in progress, for a checkpoint. The bots' states are not in it."""
        seating = {name: getattr(self._seating, name).copy() for name in _OF_A_SEATING}
        return save_games(self._batch) | seating

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self._batch.reset()
        restore_games(self._batch, state)
        for name in _OF_A_SEATING:
            getattr(self._seating, name)[:] = state[name]
        self._observe()
        self.started = True

    def _play_opponents(
        self, step: BatchStep, where: Array, outcome: Outcome | None = None
    ) -> BatchStep:
        """Move until each marked game waits on its learner, or is over."""
        games = np.flatnonzero(where)
        while True:
            players = step.player[games]
            if outcome is not None and players.min() < 0:
                self._note_endings(step, games[players < 0], outcome)
            games = games[(players >= 0) & (self._seating.lineups[games, players] != LEARNER)]
            if not len(games):
                return step
            seen = step.observation.take(games, 0), step.action_mask.take(games, 0)
            actions, moving = np.zeros(len(where), np.int64), np.zeros(len(where), np.bool_)
            actions[games] = self._seating.bot_actions(games, step.player[games], *seen)
            moving[games] = True
            step = self._batch.step(actions, moving)

    def _note_endings(self, step: BatchStep, games: Array, outcome: Outcome) -> None:
        # The batch's float32 shares become the float64 ones of a single game.
        others = self._batch.num_players - 1
        shares = np.rint(step.rewards[games, self.seats[games]] * others)
        outcome.rewards[games] = shares.astype(np.float64) / others
        outcome.terminated[games] = True
        outcome.truncated[games] = step.truncated[games]

    def _observe(self) -> None:
        self.seats = self._seating.seats
        obs = self._batch.observe(self.seats)
        self.observations, self.masks = obs["observation"][:, : self._size], obs["action_mask"]


class SerialCore(IndependentCopies):
    """One game after another, for what a batch cannot do: drawing, and bots with memory."""

    started = False

    def __init__(self, envs: Sequence[SingleAgentEnv]) -> None:
        self._envs = envs
        for env in envs:
            env._warned = True  # the vector environment warns once for them all
        self.observations = np.stack([env._space.low for env in envs])
        self.masks = np.stack([env._mask for env in envs])
        self.seats, self.redeals = np.zeros((2, len(envs)), np.int64)

    def reset(self, where: Array, seeds: Seeds, positions: Positions) -> None:
        for game in np.flatnonzero(where).tolist():
            env = self._envs[game]
            self.observations[game], info = env.reset(
                seed=seeds[game] if seeds else None, options=positions[game] if positions else None
            )
            self.seats[game], self.redeals[game] = info["seat"], info["redeals"]
            self.masks[game] = env.action_masks()

    def step(self, actions: Array, where: Array, outcome: Outcome) -> None:
        for game in np.flatnonzero(where).tolist():
            env = self._envs[game]
            self.observations[game], reward, terminated, truncated, _ = env.step(actions[game])
            outcome.rewards[game] = reward
            outcome.terminated[game], outcome.truncated[game] = terminated, truncated
            self.masks[game] = env.action_masks()

    def state(self) -> Array:
        return np.stack([env.state() for env in self._envs])
