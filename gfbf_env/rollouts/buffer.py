"""Decisions that have been made and not yet handed out."""

import collections
import dataclasses
import math
import weakref

import numpy as np

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.copying import drop_rows
from gfbf_env.compiling.jit import kernel
from gfbf_env.envs.batch import CACHE_LINE, BatchStep
from gfbf_env.rollouts.rollout import NO_ROW, Decisions, Rollout
from gfbf_env.support.arrays import Array

_OF_A_DECISION = [field.name for field in dataclasses.fields(Decisions)]
_LINKED = ("player", "game", "rounds", "action", "probability", "next_row")
_SPARE = 1.125  # so that a block also fits the next rollout, which may be a little longer


class Blocks:
    """Lends memory until no array uses it, since fresh pages cost as much as playing the moves."""

    def __init__(self) -> None:
        self._free: collections.deque[Array] = collections.deque(maxlen=1)

    def lend(self, size: int) -> Array:
        """uint8 [size], from the start of a cache line."""
        block = self._free.pop() if self._free else None
        if block is None or not size + CACHE_LINE <= len(block) <= 2 * (size + CACHE_LINE):
            block = np.empty(int(_SPARE * size) + CACHE_LINE, np.uint8)
        # Through a memoryview, so that each view holds on to `lent`, and not just to the block.
        lent = np.frombuffer(block.data, np.uint8, size, -block.ctypes.data % CACHE_LINE)
        weakref.finalize(lent, self._free.append, block).atexit = False
        return lent

    def __reduce__(self) -> tuple[type["Blocks"], tuple[()]]:
        return Blocks, ()


class DecisionBuffer:
    """A column whose size is 0 keeps nothing, and costs nothing."""

    def __init__(
        self, games: int, players: int, observation_size: int, bot_state_size: int, state_size: int
    ) -> None:
        self._count = 0
        self._latest = np.full((games, players), NO_ROW)  # each seat's row that awaits its outcome
        self._columns: dict[str, Array] = {
            "observation": np.empty((0, observation_size), np.int8),
            "action_mask": np.empty((0, ACTIONS), np.int8),
            "bot_state": np.empty((0, bot_state_size), np.float32),
            "state": np.empty((0, state_size), np.int8),
            "done": np.empty(0, np.bool_),
            "rounds": np.empty(0, np.int32),
            **{name: np.empty(0, np.float32) for name in ("probability", "reward")},
            **{name: np.empty(0, np.int64) for name in ("action", "game", "player", "next_row")},
        }
        self._blocks = {name: Blocks() for name in self._columns}

    def clear(self) -> None:
        self._count, self._latest[:] = 0, NO_ROW

    def reserve(self, rows: int) -> None:
        """New arrays with room for so many more, so that earlier rollouts stay as they are."""
        for name, old in self._columns.items():
            shape = self._count + rows, *old.shape[1:]
            memory = self._blocks[name].lend(math.prod(shape) * old.itemsize)
            column = memory.view(old.dtype).reshape(shape)
            column[: self._count] = old[: self._count]
            self._columns[name] = column

    def coming_observations(self, shape: tuple[int, ...]) -> Array | None:
        """Where `add` would copy observations of this shape, if it has room and cuts nothing."""
        rows = self._columns["observation"][self._count : self._count + shape[0]]
        return rows if rows.shape == shape else None

    def add(self, places: Array, step: BatchStep, made: tuple[Array, ...], **extras: Array) -> None:
        """The turns at these places. All the other arrays have a row for each game of the batch.

        `made` has each game's number, a count of rounds, the actions and their probabilities.
        """
        columns, rows = self._columns, slice(self._count, self._count + len(places))
        sources = {"observation": step.observation, "action_mask": step.action_mask} | extras
        for name, source in sources.items():
            if width := columns[name].shape[1]:
                # NumPy copies nothing where the step was written to `coming_observations`.
                own = source if len(places) == len(source) else source.take(places, 0)
                columns[name][rows] = own[:, :width]
        columns["reward"][rows], columns["done"][rows] = 0, False
        linked = tuple(columns[name] for name in _LINKED)
        _link(places, self._count, (step.player, *made), self._latest, linked)
        self._count = rows.stop

    def end_games(self, places: Array, rewards: Array, clock: Array) -> None:
        paid = tuple(self._columns[name] for name in ("reward", "done", "rounds"))
        _pay(places, rewards, clock, self._latest, paid)

    def take_rollout(self) -> Rollout:
        """All rows whose outcome is known. The others stay.

        `play_order` then lists its rows, the waiting ones too, in the order in which they came.
        """
        next_row = self._columns["next_row"][: self._count]
        waiting = np.empty(np.count_nonzero(self._latest != NO_ROW), np.int64)
        self.play_order = np.zeros(self._count, np.int32)
        _renumber(next_row, self._latest, self.play_order, waiting)
        known, handed = self._count - len(waiting), {}
        for name, column in self._columns.items():
            self._columns[name] = column.take(waiting, 0)
            drop_rows(column[: self._count], waiting)
            handed[name] = column[:known]
        self._count = len(waiting)
        rest = Decisions(**{name: self._columns[name].copy() for name in _OF_A_DECISION})
        return Rollout(**handed, waiting=rest)


@kernel
def _link(places: Array, row: int, batch: tuple, latest: Array, columns: tuple) -> None:
    """Until a row's outcome is known, its `rounds` holds the clock's reading."""
    players, games, clock, actions, probabilities = batch
    player, game, rounds, action, probability, next_row = columns
    for place in places:
        seat = players[place]
        player[row], game[row], action[row] = seat, games[place], actions[place]
        probability[row], next_row[row] = probabilities[place, actions[place]], NO_ROW
        rounds[row] = clock[place]
        if latest[place, seat] != NO_ROW:
            before = np.uint64(latest[place, seat])
            next_row[before], rounds[before] = row, rounds[row] - rounds[before]
        latest[place, seat] = row
        row += 1


@kernel
def _renumber(next_row: Array, latest: Array, new_row: Array, waiting: Array) -> None:
    """List the rows in `latest` in `waiting`, and number all rows as if those came last.

    `new_row` starts as zeros. `latest` gets places in `waiting`.
    """
    for row in latest.flat:
        if row != NO_ROW:
            new_row[row] = 1
    known, passed = len(new_row) - len(waiting), 0
    for row in range(len(new_row)):
        if new_row[row]:
            waiting[passed], new_row[row] = row, known + passed
            passed += 1
        else:
            new_row[row] = row - passed
    for row, later in enumerate(next_row):
        next_row[row] = NO_ROW if later == NO_ROW else new_row[later]
    for place, row in enumerate(latest.flat):
        latest.flat[place] = NO_ROW if row == NO_ROW else new_row[row] - known


@kernel
def _pay(places: Array, rewards: Array, clock: Array, latest: Array, columns: tuple) -> None:
    reward, done, rounds = columns
    for place in places:
        for seat, row in enumerate(latest[place]):
            if row != NO_ROW:
                reward[row], done[row] = rewards[place, seat], True
                rounds[row] = clock[place] - rounds[row]
        latest[place] = NO_ROW
