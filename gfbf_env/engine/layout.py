"""The one table of observation features. Encoding, decoding and the manual all follow it.

Every feature is an array of whole numbers, and every number is written as a tally of `width`
entries that add up to it: ones, then zeros, with any excess in the last entry. In a width of 4,
2 is [1, 1, 0, 0] and 6 is [1, 1, 1, 3]. A flag is a tally of width 1.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.cards import MAX_CARDS, MAX_PLAYERS
from gfbf_env.engine.state import PAST_ROUNDS
from gfbf_env.rules import MAX_ROUNDS
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_choice

LEVELS = ("table", "counts", "history")
ROUND_BITS = MAX_ROUNDS.bit_length()
LAST_ROUNDS = 8


class Spot(NamedTuple):
    """Where a feature lies, in the form that compiled code takes as a constant."""

    start: int
    width: int


@dataclass(frozen=True)
class Feature:
    name: str
    level: str
    start: int
    shape: tuple[int, ...]
    width: int
    most: int
    meaning: str

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape) * self.width


FEATURES: list[Feature] = []


def _add(
    level: str, name: str, shape: tuple[int, ...], width: int, meaning: str, most: int = MAX_CARDS
) -> Spot:
    start = FEATURES[-1].stop if FEATURES else 0
    FEATURES.append(Feature(name, level, start, shape, width, 1 if width == 1 else most, meaning))
    return Spot(start, width)


_SEATS = (MAX_PLAYERS,)
_PAST = (PAST_ROUNDS,)

# fmt: off
HAND_GOODS = _add("table", "hand_goods", (), 8, "Goods in your hand")
HAND_BADS = _add("table", "hand_bads", (), 5, "Bads in your hand")
HAND_WILDS = _add("table", "hand_wilds", (3,), 1, "Greedy, Sad, Blank in your hand")
UNSEEN_GOODS = _add("table", "unseen_goods", (), 10, "Goods that you cannot see")
UNSEEN_BADS = _add("table", "unseen_bads", (), 5, "Bads that you cannot see")
UNSEEN_WILDS = _add("table", "unseen_wilds", (3,), 1, "Greedy, Sad, Blank that you cannot see")
PHASE = _add("table", "phase", (5,), 1, "Building, offered, returned, keeping (after Sad), over")
MUST_FLIP = _add("table", "must_flip", (), 1, "The holder may not pass")
STACK_SIZE = _add("table", "stack_size", (), 6, "Cards in the stack now")
STACK_SENT = _add("table", "stack_sent", (), 6, "Cards in the stack as sent; 0 while building")
STACK_BADS = _add("table", "stack_bads", (MAX_CARDS,), 1,
                  "Your own stack, top first: the card is a Bad. One with no mark is a Good")
STACK_WILDS = _add("table", "stack_wilds", (3,), 3,
                   "Your own stack: the place of Greedy, Sad, Blank. 1 is the top, 0 is absent")
SEATED = _add("table", "seated", _SEATS, 1, "The seat has a player")
OWNER = _add("table", "owner", _SEATS, 1, "The seat owns the stack")
HOLDER = _add("table", "holder", _SEATS, 1, "The seat has the stack and is to act")
HAND_SIZE = _add("table", "hand_size", _SEATS, 8, "Cards in the seat's hand")
PARTY_GOODS = _add("table", "party_goods", _SEATS, 3, "Goods in the seat's Party", most=4)
PARTY_BADS = _add("table", "party_bads", _SEATS, 2, "Bads in the seat's Party", most=2)
PARTY_GREEDY = _add("table", "party_greedy", _SEATS, 1, "Greedy is in the seat's Party")
FLIPPED_GOODS = _add("table", "flipped_goods", _SEATS, 3, "Goods that the seat flipped this round")
FLIPPED_OTHER = _add("table", "flipped_other", (*_SEATS, 4), 1,
                     "The seat then flipped a Bad, Greedy, Sad, Blank")

KNOWN_GOODS = _add("counts", "known_goods", _SEATS, 4, "Goods that the seat is known to hold")
KNOWN_BADS = _add("counts", "known_bads", _SEATS, 3, "Bads that the seat is known to hold")
KNOWN_WILDS = _add("counts", "known_wilds", (*_SEATS, 3), 1,
                   "The seat is known to hold Greedy, Sad, Blank")

ROUND = _add("history", "round", (ROUND_BITS,), 1, "Finished rounds in binary, lowest bit first")
ROUNDS_LEFT = _add("history", "rounds_left", (), LAST_ROUNDS,
                   f"Rounds before the cut-off, counted up to {LAST_ROUNDS}", most=LAST_ROUNDS)
PAST_OWNER = _add("history", "past_owner", _PAST + _SEATS, 1,
                  f"`owner` in each of the last {PAST_ROUNDS} rounds, latest first")
PAST_SENT = _add("history", "past_stack_sent", _PAST, 6, "`stack_sent` in those rounds")
PAST_GOODS = _add("history", "past_flipped_goods", _PAST + _SEATS, 3,
                  "`flipped_goods` in those rounds")
PAST_OTHER = _add("history", "past_flipped_other", (*_PAST, *_SEATS, 4), 1,
                  "`flipped_other` in those rounds")

ALL_GOODS = _add("state", "all_hand_goods", _SEATS, 8, "Goods in the seat's hand")
ALL_BADS = _add("state", "all_hand_bads", _SEATS, 5, "Bads in the seat's hand")
ALL_WILDS = _add("state", "all_hand_wilds", (*_SEATS, 3), 1, "Wild cards in the seat's hand")
TRUE_STACK_BADS = _add("state", "true_stack_bads", (MAX_CARDS,), 1, "`stack_bads` of any owner")
TRUE_STACK_WILDS = _add("state", "true_stack_wilds", (3,), 3, "`stack_wilds` of any owner")
# fmt: on

SIZES = {feature.level: feature.stop for feature in FEATURES}
TABLE_SIZE, COUNTS_SIZE, HISTORY_SIZE, STATE_SIZE = SIZES.values()


def check_level(level: object) -> str:
    return check_choice("observation level", level, LEVELS)


def features_within(size: int) -> list[Feature]:
    return [feature for feature in FEATURES if feature.stop <= size]


def observation_layout(level: str = "counts") -> dict[str, slice]:
    """Each feature's name and slice, in order, for an observation level or for "state"."""
    size = SIZES[check_choice("observation level", level, SIZES)]
    return {feature.name: slice(feature.start, feature.stop) for feature in features_within(size)}


def decode_observation(observation: ArrayLike) -> dict[str, Array]:
    """The numbers in an observation or a state, by feature name. Takes [D] or [..., D]."""
    array = np.asarray(observation)
    if array.ndim == 0 or array.shape[-1] not in SIZES.values():
        raise ValueError(f"an observation's length is one of {SIZES}; this has shape {array.shape}")
    if array.dtype.kind == "f" and not (np.isfinite(array) & (array == array.round())).all():
        raise ValueError("an observation holds whole numbers, and this has fractions or NaN")
    return {
        feature.name: array[..., feature.start : feature.stop]
        .reshape(*array.shape[:-1], *feature.shape, feature.width)
        .sum(axis=-1, dtype=np.int64)
        for feature in features_within(array.shape[-1])
    }


def tally(number: int, width: int) -> list[int]:
    return [int(number > place) for place in range(width - 1)] + [max(0, number - width + 1)]


def upper_bounds(size: int) -> Array:
    """The largest value of each entry."""
    bounds = []
    for feature in features_within(size):
        bounds += tally(feature.most, feature.width) * math.prod(feature.shape)
    return np.array(bounds, np.int8)
