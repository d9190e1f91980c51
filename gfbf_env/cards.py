"""The kinds of card, and the actions."""

from collections.abc import Iterable
from enum import IntEnum

GOOD, BAD, GREEDY, SAD, BLANK = range(5)
KINDS = 5
LETTERS = "GBRSX"

MAX_PLAYERS = 5
MAX_CARDS = 25


class Action(IntEnum):
    """The seven actions, the same in every variant."""

    FLIP = 0
    PASS = 1
    GOOD = 2
    BAD = 3
    GREEDY = 4
    SAD = 5
    BLANK = 6


# Plain integers, for compiled code and hot loops. Choosing a card is FIRST_CARD + its kind.
FLIP, PASS, FIRST_CARD = 0, 1, 2
ACTIONS = len(Action)


def spell(counts: Iterable[int]) -> str:
    """Counts by kind as letters: (2, 1) is "GGB"."""
    return "".join(letter * count for letter, count in zip(LETTERS, counts, strict=False))


def count_kinds(cards: str) -> list[int]:
    """Letters as counts by kind: "GGB" is [2, 1, 0, 0, 0]."""
    return [cards.count(letter) for letter in LETTERS]
