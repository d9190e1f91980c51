"""Exact inference about face-down piles, when cards are drawn from them at random.

It knows no rules. It keeps every arrangement of the piles that fits what has been shown, with its
weight, and samples the unseen draws from the last back to the first.
"""

import math
import random
from bisect import bisect_left
from functools import cache
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import KINDS, LETTERS
from gfbf_env.support.arrays import Array

# An arrangement is an integer with a byte for each pile: five bits count its Bads, and one marks
# each wild. Sizes are public, so the rest are Goods.
PILES = 7
AWAY = PILES  # where a card goes when it need not be followed
_UNITS = [[unit << 8 * pile for unit in (0, 1, 32, 64, 128)] for pile in range(PILES)]
_UNITS.append([0] * KINDS)


@cache
def _log_counts(size: int) -> Array:
    """[kinds, 256]: for each byte, the log of how many cards of a kind a pile of this size has."""
    byte = np.arange(256)
    others = np.array([byte & 31, byte >> 5 & 1, byte >> 6 & 1, byte >> 7])
    with np.errstate(divide="ignore"):
        return np.log(np.vstack([(size - others.sum(axis=0)).clip(0), others]))


class _Draw(NamedTuple):
    """An unseen draw, and what was possible just before it."""

    arrangements: memoryview  # sorted
    weights: memoryview
    log_counts: memoryview
    source: int
    changes: list[int]  # to an arrangement, by the kind drawn
    offset: int


class Piles:
    """Piles 0 to PILES - 1, empty at first."""

    def __init__(self) -> None:
        self._sizes = [0] * (PILES + 1)
        self._arrangements: Array = np.zeros(1, np.int64)
        # Logs, since an arrangement that a long game made very unlikely may yet prove true.
        self._weights: Array = np.zeros(1)
        self._offset = 0  # what seen cards have added to every arrangement since the last draw
        self._draws: list[_Draw] = []

    def add(self, pile: int, cards: str) -> None:
        """Put known cards into a pile."""
        self._sizes[pile] += len(cards)
        self._shift(sum(_UNITS[pile][LETTERS.index(card)] for card in cards))

    def show(self, source: int, target: int, cards: str) -> None:
        """Move cards that were drawn at random and turned out to be these."""
        for kind in map(LETTERS.index, cards):
            weights = self._weights + _log_counts(self._sizes[source])[kind][self._bytes(source)]
            possible = weights > -np.inf
            self._arrangements, self._weights = self._arrangements[possible], weights[possible]
            self._shift(self._move(source, target)[kind])

    def draw(self, source: int, target: int) -> int:
        """Move a random card unseen. Returns its place in the result of `sample`."""
        logs, changes = _log_counts(self._sizes[source]), self._move(source, target)
        before = self._arrangements.data, self._weights.data, logs.data
        self._draws.append(_Draw(*before, source, changes, self._offset))
        self._offset = 0
        weights = self._weights + logs[:, self._bytes(source)]
        possible = weights > -np.inf
        reached = (self._arrangements + np.array(changes)[:, None])[possible]
        order = reached.argsort(kind="stable")
        reached = reached[order]
        firsts = np.flatnonzero(np.concatenate(([True], reached[1:] != reached[:-1])))
        self._arrangements = reached[firsts]
        self._weights = np.logaddexp.reduceat(weights[possible][order], firsts)
        return len(self._draws) - 1

    def sample(self, rng: random.Random) -> list[int]:
        """The kind of every unseen draw, given all that was shown before and after it."""
        totals = np.exp(self._weights - self._weights.max()).cumsum()
        place = totals.searchsorted(rng.random() * totals[-1])
        arrangement = int(self._arrangements[place]) - self._offset
        kinds = []
        for draw in reversed(self._draws):
            kinds.append(_kind_drawn(draw, arrangement, rng))
            arrangement -= draw.changes[kinds[-1]] + draw.offset
        return kinds[::-1]

    def _bytes(self, pile: int) -> Array:
        return self._arrangements >> 8 * pile & 255

    def _move(self, source: int, target: int) -> list[int]:
        self._sizes[source] -= 1
        self._sizes[target] += 1
        return [into - out for out, into in zip(_UNITS[source], _UNITS[target], strict=True)]

    def _shift(self, change: int) -> None:
        if change:
            self._arrangements = self._arrangements + change
            self._offset += change


def _kind_drawn(draw: _Draw, after: int, rng: random.Random) -> int:
    """Choose among the draws that lead to this arrangement, each by its weight."""
    logs = {}
    for kind, change in enumerate(draw.changes):
        before = after - change
        log_count = draw.log_counts[kind, before >> 8 * draw.source & 255]
        if log_count > -math.inf:
            place = bisect_left(draw.arrangements, before)
            if place < len(draw.arrangements) and draw.arrangements[place] == before:
                logs[kind] = draw.weights[place] + log_count
    if len(logs) == 1:
        return next(iter(logs))
    most = max(logs.values())
    return rng.choices(list(logs), [math.exp(log - most) for log in logs.values()])[0]
