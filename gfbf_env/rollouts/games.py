"""A batch of games with an actor in each seat: the one loop under `Collector` and the trainers."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gfbf_env.bots.arrays import count_legal
from gfbf_env.bots.mixtures import all_members, longest_level, members_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.bots.seats import SeatedBots, put_rows
from gfbf_env.compiling.jit import kernel
from gfbf_env.engine.layout import HAND_SIZE, HISTORY_SIZE, LEVELS, PHASE, STACK_SIZE, STATE_SIZE
from gfbf_env.engine.state import BUILDING
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.envs.places import draw_moves, make_moves, show_in
from gfbf_env.envs.saving import restore_games, save_games
from gfbf_env.rollouts.buffer import DecisionBuffer, Turns
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

FORCED = -1


class Turn(NamedTuple):
    """Every game as its player to act finds it.

    For a privileged critic, each row of `obs` goes on past the observation with the hidden cards.
    A policy reads only the columns of its observation level.
    """

    obs: Array  # int8 [games, D]
    masks: Array  # int8 [games, 7]


class Actor(Protocol):
    """A trainer's own network. It is trusted, and is not asked for a forced move."""

    def act(self, turn: Turn, games: Array) -> Array:
        """Probabilities [len(games), 7] for the games where this actor is to move."""


class Moves(NamedTuple):
    """A move of each game, as [games], or of several steps, as [steps, games]."""

    players: Array  # the seat that moved
    actors: Array  # the actor that chose the move, or FORCED if only one was legal
    actions: Array
    rewards: Array  # [..., players], and 0 until a game ends
    # The cut-off after `max_rounds` is a real ending worth 0, so nothing is bootstrapped past it.
    done: Array
    cut_off: Array
    round_over: Array
    dealt: Array  # whether the game began with a deal. Random starts would bias the metrics

    def metrics(self, seats: Mapping[str, Array]) -> dict[str, float]:
        """Of the games that ended, and the mean return of each named [games, players] of seats."""
        ended = self.done & self.dealt
        if not ended.any():
            return {}
        moves, rewards, places = self.dealt.sum(), self.rewards[ended], ended.nonzero()[1]
        returns = {name: rewards[chosen[places]] for name, chosen in seats.items()}
        return {
            "games/moves_each": float(moves / len(places)),
            "games/moves_a_round": float(moves / (self.round_over & self.dealt).sum()),
            "games/cut_off": float(self.cut_off[ended].mean()),
        } | {name: float(each.mean()) for name, each in returns.items() if len(each)}


class Games:
    """Games that go on from one rollout to the next. A finished one is dealt again.

    `seating` [games, players] gives the index of the actor in each seat, and with `rotate` it
    turns by one seat for each game. An actor may also be one of `bots`, with a state or members.
    A negative index plays at random. With `privileged`, actors are given the hidden cards too, for
    their critics. `numbers` counts the games in the order in which they began, `rounds` are those
    that have ended in each, and `probabilities` are what the latest move was drawn from.
    """

    def __init__(
        self,
        seating: Array,
        rules: Rules,
        observation: str,
        seed: int | None,
        *,
        random_starts: float = 0.0,
        privileged: bool = False,
        bots: Sequence[LoadedBot] = (),
        rotate: bool = False,
    ) -> None:
        self.seating, self._rotate = seating, rotate
        self.on_move: Callable[[Moves], None] | None = None
        levels = [observation, longest_level(bots)] if bots else [observation]
        self._batch = BatchEnv(
            len(seating),
            rules=rules,
            observation=max(levels, key=LEVELS.index),
            seed=seed,
            reuse_buffers=True,
            random_starts=random_starts,
        )
        if privileged:  # rows this long get the whole state, which begins with the observation
            show_in(self._batch, np.empty((len(seating), STATE_SIZE), np.int8))
        self._step = self._batch.reset()
        self._own_rows, self._places = self._step.observation, np.arange(len(seating))
        self.numbers, self.rounds = np.full_like(self._places, -1), np.zeros_like(self._places)
        self._dealt, self._random_starts = np.ones(len(seating), np.bool_), random_starts
        self._follow(self._places)
        self._rng = np.random.default_rng(seed)
        self._draws = self._rng.random(seating.shape)  # each picks a mixture's member for a game
        self._seated = SeatedBots(all_members(bots), *seating.shape)
        self._states_before: Array | None = None
        self.half_changed = False  # by a move that was cut short

    def play(
        self,
        actors: Sequence[Actor | LoadedBot],
        steps: int,
        buffers: Mapping[int, DecisionBuffer],
    ) -> Moves:
        """Make `steps` moves in every game. The buffers then hold just these turns."""
        for buffer in buffers.values():
            buffer.clear()
            buffer.reserve(steps * len(self.seating))
        moves = [[each.copy() for each in self.move(actors, buffers)] for _ in range(steps)]
        return Moves(*map(np.stack, zip(*moves, strict=True)))

    def move(
        self, actors: Sequence[Actor | LoadedBot], buffers: Mapping[int, DecisionBuffer]
    ) -> Moves:
        """Move in every game, and add each turn to its actor's buffer, if that has one.

        If an actor fails, the games and the bots' states are as if nobody had been asked. The
        result is overwritten by the next move.
        """
        batch, step, players = self._batch, self._step, self._step.player.copy()
        states = self._states_before_asking(players)
        acting, chosen_by = np.empty((2, len(players)), np.int8)
        seats = (players - self.numbers) % batch.num_players if self._rotate else players
        _find_actors(self.seating, seats, count_legal(step.action_mask), acting, chosen_by)
        probabilities = self.probabilities = self._ask(actors, acting, chosen_by)

        self.half_changed = True
        actions = draw_moves(batch, probabilities)
        made = step.action_mask, actions, probabilities, step.observation, states
        turns = Turns(self.numbers, self.rounds, players, *made)
        for index, buffer in buffers.items():
            buffer.add((acting == index).nonzero()[0], turns)
        rows = None
        if len(actors) == len(buffers) == 1:  # the next observations go straight to the rollout
            rows = buffers[0].coming_observations(self._own_rows.shape)
        show_in(batch, self._own_rows if rows is None else rows)
        step = self._step = make_moves(batch, actions)
        done, dealt = step.terminated | step.truncated, self._dealt.copy()
        ended = done.nonzero()[0]
        for buffer in buffers.values():
            buffer.end_games(ended, step.rewards, turns)
        self._seated.restart(ended)
        if any(getattr(actor, "members", None) for actor in actors):
            self._draws[ended] = self._rng.random((len(ended), batch.num_players))
        outcome = step.rewards, done, step.truncated, self._follow(ended), dealt
        move = Moves(players, chosen_by, actions, *outcome)
        self._states_before = None
        if self.on_move:
            self.on_move(move)
        self.half_changed = False
        return move

    def state_dict(self) -> dict[str, Array]:
        generator = np.array(json.dumps(self._rng.bit_generator.state))
        return save_games(self._batch) | self._arrays() | {"generator": generator}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self._step = restore_games(self._batch, state)
        if "generator" not in state:  # a checkpoint of format 1 has only the cards
            self._dealt[:] = not self._random_starts
            return
        self._rng.bit_generator.state = json.loads(state["generator"].item())
        for name, array in self._arrays().items():
            array[:] = state[name][..., : array.shape[-1]]  # an export seats no bot with a state

    def _arrays(self) -> dict[str, Array]:
        own = {"numbers": self.numbers, "dealt": self._dealt, "draws": self._draws}
        return own | {"states": self._seated.states}

    def _states_before_asking(self, players: Array) -> Array:
        """Those of the seats to move. After a failure, this undoes what the bots did to them."""
        states = self._seated.states
        if not states.size:
            return states[:, 0]
        if self._states_before is None:
            self._states_before = states[self._places, players]
        else:
            states[self._places, players] = self._states_before
        return self._states_before

    def _ask(self, actors: Sequence[Actor | LoadedBot], acting: Array, chosen_by: Array) -> Array:
        turn = Turn(self._step.observation, self._step.action_mask)
        probabilities = turn.masks.astype(np.float32)
        for index, actor in enumerate(actors):
            if isinstance(actor, LoadedBot):
                self._seated.bots = [member for member, _ in members_of(actor)]
                members = acting - index
                if actor.members:
                    members = np.where(members == 0, self._member(actor), -1)
                seen = self._step.player, turn.obs[:, :HISTORY_SIZE], turn.masks
                for rows, answer in self._seated.ask(members, *seen):
                    put_rows(probabilities, rows, answer)
            elif len(games := (chosen_by == index).nonzero()[0]):
                put_rows(probabilities, games, actor.act(turn, games))
        return probabilities

    def _member(self, bot: LoadedBot) -> Array:
        """Which of the bot's members would sit in the seat that is to move."""
        bounds = np.cumsum([chance for _, chance in bot.members[:-1]])
        return bounds.searchsorted(self._draws[self._places, self._step.player], side="right")

    def _follow(self, begun: Array) -> Array:
        """Note the games that have just begun, and return where a round has."""
        round_over, rules = np.empty(len(self.seating), np.bool_), self._batch.rules
        own = self.numbers, self.rounds, self._dealt, round_over
        sizes = rules.num_players * bool(self._random_starts), rules.hand_size
        _follow(self._step.observation, begun, *sizes, own)
        return round_over


@kernel
def _find_actors(
    seating: Array, seats: Array, choices: Array, acting: Array, chosen_by: Array
) -> None:
    for game in range(len(seats)):
        actor = acting[game] = seating[game, np.uint64(seats[game])]
        chosen_by[game] = actor if choices[game] > 1 else FORCED


@kernel
def _follow(obs: Array, begun: Array, seats: int, hand_size: int, own: tuple) -> None:
    """A random start leaves one of the `seats` with another hand size, or is as good as a deal."""
    numbers, rounds, dealt, round_over = own
    latest = -1
    for game in range(len(obs)):
        round_over[game] = obs[game, PHASE.start + BUILDING] > obs[game, STACK_SIZE.start]
        rounds[game] += round_over[game]
        latest = max(latest, numbers[game])
    for order, game in enumerate(begun):
        numbers[game], rounds[game], dealt[game] = latest + 1 + order, 0, True
        for seat in range(seats):
            start = HAND_SIZE.start + seat * HAND_SIZE.width
            dealt[game] &= obs[game, start : start + HAND_SIZE.width].sum() == hand_size
