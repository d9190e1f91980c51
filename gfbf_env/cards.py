"""The kinds of card, the seats and the actions."""

from collections.abc import Iterable
from enum import IntEnum

from gfbf_env.support.checks import brief

GOOD, BAD, GREEDY, SAD, BLANK = range(5)
KINDS = 5
LETTERS = "GBRSX"

MAX_PLAYERS = 5
MAX_CARDS = 25
AGENTS = tuple(f"player_{seat}" for seat in range(MAX_PLAYERS))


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


def refusal(player: int, action: object, legal: int) -> str:
    """Why an action is refused, given the bits of the legal ones."""
    names = ", ".join(f"{each.name} ({each.value})" for each in Action if legal >> each & 1)
    if isinstance(action, int) and not isinstance(action, bool) and 0 <= action < ACTIONS:
        problem = f"cannot play {Action(action).name} ({int(action)}) now"
    else:
        problem = f"played {brief(action)}, which is not an action (0 to {ACTIONS - 1})"
    return f"player_{player} {problem}. Legal actions: {names}"
