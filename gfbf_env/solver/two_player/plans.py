"""What can happen in a round, which depends only on the owner's hand and the two Parties.

The owner sends a plan: a stack, which stands for all that play the same. The recipient stops after
so many Goods, which gives an ending. The owner then flips on, which gives an event: the cards that
each of them flipped. Where the next round starts follows from the event alone.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import BAD, FIRST_CARD, FLIP, GOOD, PASS
from gfbf_env.compiling.jit import compiled, inlined, kernel
from gfbf_env.engine.moves import apply_plain
from gfbf_env.engine.state import NOBODY, OFFERED, OVER, RETURNED, Game, seat_at
from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON
from gfbf_env.support.arrays import Array

# The longest run of flips sends two Bads away, then wins with four Goods.
STOPS = 7
# The recipient's Goods and Bads, then the owner's.
FLIPS = (STOPS, 2, STOPS, 2)


class Plans(NamedTuple):
    """For one hand and pair of Parties, or for many, padded with zeros along a first axis."""

    counts: Array  # [3]: of plans, endings and events
    sizes: Array  # [plans], ascending
    bads: Array  # [plans]: a bit for each depth
    endings: Array  # [plans, STOPS]
    events: Array  # [endings, STOPS], by how far the owner flips on
    wins: Array  # [events]: WON, LOST, or NEXT_ROUND for neither
    flips: Array  # [events, 4]


def plans_of(game: Array) -> Plans:
    """`game` is an array of one, at the start of a round of seat 0 that is not the last."""
    goods, bads = game["seats"]["hand"][0, 0, :2].tolist()
    sizes, patterns = _stacks(goods, bads, int(game["rules"]["max_stack"][0]))
    played = np.empty((len(sizes), STOPS, STOPS), np.int64)
    _play_stacks(game, sizes, patterns, game.copy(), played)
    codes, event_of = np.unique(played, return_inverse=True)
    events, _, ending_of = _distinct(event_of.reshape(-1, STOPS))
    plans, stack, _ = _distinct(np.column_stack([sizes, ending_of.reshape(-1, STOPS)]))
    return Plans(
        np.array([len(plans), len(events), len(codes)]),
        plans[:, 0],
        patterns[stack],
        plans[:, 1:],
        events,
        np.minimum(codes, NEXT_ROUND),
        np.column_stack(np.unravel_index(np.maximum(codes - NEXT_ROUND, 0), FLIPS)),
    )


def stacked(each: Sequence[Plans]) -> Plans:
    fields = []
    for arrays in zip(*each, strict=True):
        padded = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.uint32)
        for row, array in zip(padded, arrays, strict=True):
            row[: len(array)] = array
        fields.append(padded)
    return Plans(*fields)


@compiled
def building_move(size: int, bads: int, depth: int) -> int:
    """The owner's move on a plan, once so many of its cards are down."""
    return PASS if depth == size else FIRST_CARD + (bads >> depth & 1)


@compiled
def send_goods_first(game: Game, size: int) -> None:
    """Of the stacks of this size, this one leads the recipient to every decision."""
    hand = seat_at(game, game.owner).hand
    for _ in range(size):
        play(game, FIRST_CARD + (GOOD if hand[GOOD] else BAD))
    play(game, PASS)


@compiled
def play(game: Game, action: int) -> None:
    """A call, where the engine's own would be compiled into each caller again."""
    apply_plain(game, action)


@compiled
def is_over(game: Game) -> bool:
    """Whether the game's first round has ended."""
    return game.round > 0 or game.phase == OVER


@compiled
def event_code(game: Game) -> int:
    """How the first round ended for its owner: WON, LOST, or the code of its flips."""
    if game.winner != NOBODY:
        return WON if game.winner == 0 else LOST
    goods, bads = game.past[0].flipped_goods, game.past[0].flipped_other
    return flips_code(goods[1], bads[1], goods[0], bads[0])


@inlined
def flips_code(goods: int, bads: int, owners_goods: int, owners_bads: int) -> int:
    return (
        NEXT_ROUND + ((goods * FLIPS[1] + bads) * FLIPS[2] + owners_goods) * FLIPS[3] + owners_bads
    )


@functools.cache
def _stacks(goods: int, bads: int, longest: int) -> tuple[Array, Array]:
    """Sizes and patterns of Bads. No card under a second Bad is flipped, so one order will do."""
    stacks = [(0, 0)]
    for size, pattern in stacks:
        used = pattern.bit_count()
        has_good = size - used < goods
        if size < longest and has_good:
            stacks.append((size + 1, pattern))
        if size < longest and used < bads and (used < 2 or not has_good):
            stacks.append((size + 1, pattern | 1 << size))
    sizes, patterns = np.array(stacks[1:]).T.copy()
    return sizes, patterns


def _distinct(rows: Array) -> tuple[Array, Array, Array]:
    """As `np.unique` along the first axis, which takes ten times as long."""
    spelt = np.ascontiguousarray(rows, ">u2").view(f"V{2 * rows.shape[1]}").ravel()
    _, first, kind = np.unique(spelt, return_index=True, return_inverse=True)
    return rows[first], first, kind


@kernel
def _play_stacks(start: Array, sizes: Array, patterns: Array, scratch: Array, codes: Array) -> None:
    """`codes` is [stacks, the recipient's stop, the owner's stop]."""
    game = scratch[0]
    for stack in range(len(sizes)):
        for stop in range(STOPS):
            for own_stop in range(STOPS):
                scratch[0] = start[0]
                for depth in range(sizes[stack] + 1):
                    play(game, building_move(sizes[stack], patterns[stack], depth))
                _flip_and_pass(game, OFFERED, stop)
                if game.must_flip:
                    play(game, FLIP)
                _flip_and_pass(game, RETURNED, own_stop)
                codes[stack, stop, own_stop] = event_code(game)


@compiled
def _flip_and_pass(game: Game, phase: int, flips: int) -> None:
    for flipped in range(flips + 1):
        if game.phase == phase:
            play(game, FLIP if flipped < flips else PASS)
