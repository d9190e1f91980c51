"""What can happen in a round, which depends only on the owner's hand and the two Parties.

The owner sends a plan: a stack, which stands for all that play the same. The recipient stops after
so many Goods, which gives an ending. The owner then flips on, which gives an event: the cards that
each of them flipped. Where the next round starts follows from the event alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import BAD, FIRST_CARD, GOOD, MAX_CARDS, PASS
from gfbf_env.compiling.jit import compiled
from gfbf_env.engine.moves import apply_plain
from gfbf_env.engine.state import NOBODY, Game, seat_at
from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON, Expansion
from gfbf_env.support.arrays import Array

# The longest run of flips sends two Bads away, then wins with four Goods.
STOPS = 7
# The recipient's Goods and Bads, then the owner's.
_FLIPS = (MAX_CARDS + 1, 2, MAX_CARDS + 1, 2)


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
    parts = Expansion(STOPS - 1, every_stack=False, outcomes_of=_events)
    parts.add(game.copy(), np.zeros(1, np.int64))
    stacks, outcomes = parts.stacks[0], parts.returns[0].outcomes
    codes, event_of = np.unique(outcomes, return_inverse=True)
    events, ending_of = np.unique(event_of.reshape(outcomes.shape), axis=0, return_inverse=True)
    by_stack = np.column_stack([stacks.size, ending_of.ravel()[stacks.returns]])
    plans, stack = np.unique(by_stack, axis=0, return_index=True)
    return Plans(
        np.array([len(plans), len(events), len(codes)]),
        plans[:, 0],
        stacks.bads[stack],
        plans[:, 1:],
        events,
        np.minimum(codes, NEXT_ROUND),
        np.column_stack(np.unravel_index(np.maximum(codes - NEXT_ROUND, 0), _FLIPS)),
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


def _events(games: Array) -> Array:
    goods, bads = (games["past"][name][:, 0] for name in ("flipped_goods", "flipped_other"))
    flips = np.ravel_multi_index((goods[:, 1], bads[:, 1], goods[:, 0], bads[:, 0]), _FLIPS)
    winner = games["winner"]
    return np.select([winner == NOBODY, winner == 0], [NEXT_ROUND + flips, WON], LOST)
