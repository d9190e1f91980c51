"""A record's moves: as words, as a trace, and checked one by one against the engine."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gfbf_env.cards import ACTIONS, FIRST_CARD, LETTERS, Action, refusal
from gfbf_env.engine import single
from gfbf_env.engine.single import HOLDER_MASK, HOLDER_SHIFT, LEGAL_MASK, PHASE_SHIFT
from gfbf_env.engine.state import DEALING, OVER
from gfbf_env.engine.trace import FORFEIT, Trace, play, thaw
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import as_integer, brief

_ACTIONS = {**{each.name.lower(): each for each in Action}, "forfeit": None}
MOVE = re.compile(rf"([0-9]) ({'|'.join(_ACTIONS)})(?: ([{LETTERS}]+))?")


class Move(NamedTuple):
    """One step of the environment. `action` is None for an illegal one that forfeited the game.

    `dealt` are the cards that an owner who flipped Sad then dealt away, in order.
    """

    seat: int
    action: Action | None
    dealt: str = ""

    def __str__(self) -> str:
        word = "forfeit" if self.action is None else Action(self.action).name.lower()
        return f"{self.seat} {word} {self.dealt}".rstrip()

    def codes(self) -> list[int]:
        """What a trace holds for it."""
        first = FORFEIT if self.action is None else int(self.action)
        return [first, *(FIRST_CARD + LETTERS.index(card) for card in self.dealt)]


def parse_moves(words: Iterable[object]) -> Iterator[Move]:
    for number, word in enumerate(words, 1):
        found = MOVE.fullmatch(word) if isinstance(word, str) else None
        if not found:
            raise ValueError(
                f"move {number} is {brief(word)}, not a seat and an action such as '0 flip'. "
                f"Actions: {', '.join(_ACTIONS)}"
            )
        yield Move(int(found[1]), _ACTIONS[found[2]], found[3] or "")


def moves_of(trace: Trace) -> list[Move]:
    game = thaw(trace.start)
    status = single.status_of(game)
    moves: list[Move] = []
    for code in trace.moves:
        if status >> PHASE_SHIFT == DEALING:
            moves[-1] = moves[-1]._replace(dealt=moves[-1].dealt + LETTERS[code - FIRST_CARD])
        else:
            moves.append(Move(_holder(status), None if code == FORFEIT else Action(code)))
        status = play(game, code)
    return moves


def play_checked(game: Array, moves: Iterable[Move]) -> None:
    """Make the moves. Compiled code trusts its input, so it is given only those that are legal."""
    status = single.status_of(game)
    for number, move in enumerate(moves, 1):
        try:
            status = _deal(game, _act(game, status, move), move.dealt)
        except ValueError as error:
            raise ValueError(f"move {number} is illegal: {error}") from None


def _holder(status: int) -> int:
    return status >> HOLDER_SHIFT & HOLDER_MASK


def _act(game: Array, status: int, move: Move) -> int:
    if status >> PHASE_SHIFT == OVER:
        raise ValueError("the game is already over")
    if move.seat != _holder(status):
        raise ValueError(f"it is player_{_holder(status)}'s turn, not player_{move.seat}'s")
    if move.action is None:
        return play(game, FORFEIT)
    action = as_integer(move.action)
    if action is None or not (0 <= action < ACTIONS and status >> action & 1):
        raise ValueError(refusal(move.seat, move.action, status & LEGAL_MASK))
    return play(game, action)


def _deal(game: Array, status: int, cards: str) -> int:
    for card in cards:
        if status >> PHASE_SHIFT != DEALING:
            raise ValueError(f"it lists more dealt cards, {brief(cards)}, than Sad deals here")
        if card not in LETTERS or not status >> FIRST_CARD + LETTERS.index(card) & 1:
            raise ValueError(f"Sad deals {card!r}, which the owner does not hold")
        status = play(game, FIRST_CARD + LETTERS.index(card))
    if status >> PHASE_SHIFT == DEALING:
        raise ValueError("the owner flipped Sad, and some of the cards it deals are not listed")
    return status
