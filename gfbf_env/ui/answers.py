"""What a person may do now, and turning what they type into legal actions."""

import re
from collections import Counter

from gfbf_env.cards import FIRST_CARD, FLIP, LETTERS, MAX_CARDS, PASS
from gfbf_env.render.view import PlayerView, acting_seat
from gfbf_env.render.words import CARD_NAMES, counted
from gfbf_env.ui.narration import Narrator

_LONGEST_ANSWER = 1000
_CARD_WORDS = {
    name.lower() + plural: card for card, name in CARD_NAMES.items() for plural in ("", "s")
}
_FILLERS = {"a", "and", "card", "cards", "keep", "send", "stack", "the", "then"}
_FLIP_WORDS = {"f", "flip", "flip it", "flip again"}
_PASS_WORDS = {"p", "pass", "pass it", "pass it on"}
_TAKE_WORDS = {"t", "take", "back", "take back", "take it back"}


def question(view: PlayerView, narrator: Narrator) -> str:
    """What the player to act is asked."""
    seat = acting_seat(view)
    if view["phase"] == "building":
        most = narrator.rules.max_stack
        limit = f" of up to {counted(most, 'card')}" if most else ""
        return f"Build a stack{limit} for {narrator.next_after(seat)}, top card first."
    if view["phase"] == "keeping":
        return f"Keep one card. The rest go to {narrator.names[view['owner']]}."
    if view["must_flip"]:
        cause = "Greedy is in your Party" if "R" in view["parties"][seat] else "Your stack is back"
        return f"{cause}, so you must flip the top card."
    if view["phase"] == "returned":
        return "Flip your own top card, or take the rest back?"
    return f"Flip the top card, or pass the stack to {narrator.next_after(seat)}?"


def parse_answer(text: str, view: PlayerView, max_stack: int | None) -> list[int]:
    """The actions that an answer stands for. All are legal, or else it raises ValueError."""
    if len(text) > _LONGEST_ANSWER:
        raise ValueError(f"An answer has at most {_LONGEST_ANSWER:,} characters.")
    words = re.findall(r"[0-9]+|[^\s0-9,.;!'\"-]+", text.lower())
    if view["phase"] not in ("building", "keeping"):
        return [_flip_or_pass(" ".join(words), view)]
    cards = _cards(words, view["hands"][acting_seat(view)])
    actions = [FIRST_CARD + LETTERS.index(card) for card in cards]
    if view["phase"] == "keeping":
        if len(cards) > 1:
            raise ValueError("You may keep only one card.")
        return actions
    if max_stack and len(cards) > max_stack:
        raise ValueError(f"A stack holds at most {counted(max_stack, 'card')}.")
    return [*actions, PASS]


def _flip_or_pass(answer: str, view: PlayerView) -> int:
    if answer in _FLIP_WORDS:
        return FLIP
    if view["must_flip"]:
        raise ValueError("You must flip: type f.")
    own = view["phase"] == "returned"
    if answer in _PASS_WORDS or (own and answer in _TAKE_WORDS):
        return PASS
    raise ValueError(f"Type f to flip, or p to {'take the rest back' if own else 'pass'}.")


def _cards(words: list[str], hand: str) -> str:
    """Letters or names, each of which may follow a count: "gbg", "good bad", "2g b"."""
    cards, times = "", None
    unclear = ValueError(f"Type cards from your hand, which is {' '.join(hand).lower()}.")
    for word in words:
        if word.isascii() and word.isdigit():
            if times is not None or not 1 <= int(word) <= MAX_CARDS:
                raise unclear
            times = int(word)
        elif word not in _FILLERS:
            run = _CARD_WORDS.get(word, word.upper())
            if set(run) - set(LETTERS):
                raise unclear
            cards, times = cards + run[0] * (times or 1) + run[1:], None
    if not cards or times is not None:
        raise unclear
    for card in Counter(cards) - Counter(hand):
        held = f"only {hand.count(card)}" if card in hand else "no"
        raise ValueError(f"You hold {held} {CARD_NAMES[card]}{'s' * (hand.count(card) > 1)}.")
    return cards
