"""Decisions that have been made and not yet handed out.

A step writes one short record for each turn, besides the observation. A rollout's other columns
come from those records in one pass, when it is known which turns still wait for their outcome.
"""

import collections
import dataclasses
import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.copying import drop_rows
from gfbf_env.compiling.jit import kernel
from gfbf_env.compiling.words import copy_bytes
from gfbf_env.envs.batch import CACHE_LINE
from gfbf_env.rollouts.rollout import NO_ROW, Decisions, Rollout
from gfbf_env.support.arrays import Array

_OF_A_DECISION = [field.name for field in dataclasses.fields(Decisions)]
_TURN = np.dtype(
    [
        ("game", "i8"),
        ("seat", "u4"),  # among all those of the batch
        ("round", "i4"),
        ("probability", "f4"),
        ("action_mask", "i1", (ACTIONS,)),
        ("action", "i1"),
        ("player", "i1"),
        ("done", "?"),
        ("last_round", "i4"),  # this and the reward are set only if it is `done`
        ("reward", "f4"),
    ],
    align=True,
)
_FROM_TURNS = {
    **dict.fromkeys(("game", "player", "action", "next_row"), np.int64),
    **{"probability": np.float32, "reward": np.float32, "done": np.bool_, "rounds": np.int32},
}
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


class Turns(NamedTuple):
    """The turn that is being taken in each game of a batch."""

    game: Array  # a number that no other game of the batch has had
    round: Array
    player: Array
    action_mask: Array
    action: Array
    probabilities: Array  # [games, 7]
    observation: Array  # which may go on with the hidden cards
    bot_state: Array


class DecisionBuffer:
    """A column whose size is 0 keeps nothing, and costs nothing."""

    def __init__(
        self, games: int, players: int, observation_size: int, bot_state_size: int, state_size: int
    ) -> None:
        self._count = 0
        self._latest = np.full((games, players), NO_ROW, np.int32)  # the rows that are waiting
        self._columns: dict[str, Array] = {
            "turn": np.empty(0, _TURN),
            "observation": np.empty((0, observation_size), np.int8),
            "bot_state": np.empty((0, bot_state_size), np.float32),
            "state": np.empty((0, state_size), np.int8),
        }
        self._blocks: dict[str, Blocks] = collections.defaultdict(Blocks)

    def clear(self) -> None:
        self._count, self._latest[:] = 0, NO_ROW

    def reserve(self, rows: int) -> None:
        """New arrays with room for so many more, so that earlier rollouts stay as they are."""
        for name, old in self._columns.items():
            self._columns[name] = self._new(name, old.dtype, self._count + rows, *old.shape[1:])
            _bytes(self._columns[name][: self._count])[:] = _bytes(old[: self._count])

    def coming_observations(self, shape: tuple[int, ...]) -> Array | None:
        """Where `add` would copy observations of this shape, if it has room and cuts nothing."""
        rows = self._columns["observation"][self._count : self._count + shape[0]]
        return rows if rows.shape == shape else None

    def add(self, places: Array, turns: Turns) -> None:
        """The turns at these places of the batch."""
        columns, rows = self._columns, slice(self._count, self._count + len(places))
        seen = turns.observation
        long = {"observation": seen, "state": seen, "bot_state": turns.bot_state}
        for name, source in long.items():
            if width := columns[name].shape[1]:
                # NumPy copies nothing where the step was written to `coming_observations`.
                own = source if len(places) == len(source) else source.take(places, 0)
                columns[name][rows] = own[:, :width]
        _record(places, turns[:6], self._count, columns["turn"], self._latest)
        self._count = rows.stop

    def end_games(self, places: Array, rewards: Array, turns: Turns) -> None:
        """These turns ended the games at these places."""
        _pay(places, rewards, turns.round, self._columns["turn"], self._latest)

    def take_rollout(self) -> Rollout:
        """All rows whose outcome is known. The others stay.

        `play_order` then lists its rows, the waiting ones too, in the order in which they came.
        """
        count, seats = self._count, np.flatnonzero(self._latest != NO_ROW)
        known, waiting = count - len(seats), np.empty(len(seats), np.int64)
        whole = {name: self._new(name, kind, count) for name, kind in _FROM_TURNS.items()}
        whole["action_mask"] = self._new("action_mask", np.int8, count, ACTIONS)
        self.play_order = self._new("play_order", np.int32, count)
        later = np.full((self._latest.size, 2), NO_ROW, np.int32)
        orders = self.play_order, waiting
        _link(self._columns["turn"][:count], tuple(whole.values()), orders, later, self._latest)
        for name, column in self._columns.items():
            kept = self._new(f"waiting {name}", column.dtype, len(waiting), *column.shape[1:])
            self._columns[name] = column.take(waiting, 0, kept, "clip")  # which needs no buffer
            if name != "turn":
                drop_rows(column[:count], waiting)
                column[known:count], whole[name] = kept, column[:count]
        self._count = len(waiting)
        rest = Decisions(**{name: whole[name][known:] for name in _OF_A_DECISION})
        return Rollout(**{name: column[:known] for name, column in whole.items()}, waiting=rest)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Numba knows a record type by identity, and a copy would be looked up afresh and kept.
        self._columns["turn"] = self._columns["turn"].view(_TURN)

    def _new(self, name: str, kind: DTypeLike, *shape: int) -> Array:
        size = math.prod(shape) * np.dtype(kind).itemsize
        return self._blocks[name].lend(size).view(kind).reshape(shape)


def _bytes(rows: Array) -> Array:
    """NumPy copies records a field at a time."""
    return rows.reshape(-1).view(np.uint8)


@kernel
def _record(places: Array, batch: tuple, first: int, turns: Array, latest: Array) -> None:
    games, rounds, players, masks, actions, probabilities = batch
    for i in range(len(places)):
        place, turn = np.uint64(places[i]), turns[np.uint64(first + i)]
        player, action = np.uint64(players[place]), np.uint8(actions[place])
        turn.game, turn.round, turn.done = games[place], rounds[place], False
        turn.player, turn.seat = player, place * np.uint64(latest.shape[1]) + player
        turn.action, turn.probability = action, probabilities[place, action]
        copy_bytes(turn.action_mask, 0, masks[place], 0, ACTIONS)
        latest[place, player] = first + i


@kernel
def _pay(places: Array, rewards: Array, rounds: Array, turns: Array, latest: Array) -> None:
    for place in places:
        for player, row in enumerate(latest[place]):
            if row != NO_ROW:
                turn = turns[row]
                turn.done, turn.reward = True, rewards[place, player]
                turn.last_round, latest[place, player] = rounds[place], NO_ROW


@kernel
def _link(turns: Array, columns: tuple, orders: tuple, later: Array, latest: Array) -> None:
    """Write the columns, with the waiting turns last. `latest` gets their places among those.

    It goes backwards, and `later` has the row and the round of each seat's next turn.
    """
    game, player, action, next_row, probability, reward, done, rounds, action_mask = columns
    play_order, waiting = orders
    known, left = len(turns) - len(waiting), len(waiting)
    for back in range(len(turns)):
        index = len(turns) - 1 - back
        turn = turns[np.uint64(index)]
        following = later[turn.seat]
        row = np.uint64(index - left)
        if following[0] == NO_ROW and not turn.done:
            left -= 1
            row, waiting[left], latest.flat[turn.seat] = np.uint64(known + left), index, left
        game[row], player[row], action[row] = turn.game, turn.player, turn.action
        probability[row], done[row] = turn.probability, turn.done
        copy_bytes(action_mask[row], 0, turn.action_mask, 0, ACTIONS)
        reward[row] = turn.reward if turn.done else np.float32(0)
        next_row[row] = NO_ROW if turn.done else following[0]
        rounds[row] = (turn.last_round if turn.done else following[1]) - turn.round
        following[0], following[1], play_order[np.uint64(index)] = row, turn.round, row
