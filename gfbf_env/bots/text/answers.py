"""What a player may say at one turn, and reading what a model said."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.text.reasoning import without_reasoning
from gfbf_env.cards import FIRST_CARD, FLIP, LETTERS, PASS
from gfbf_env.render.view import PlayerView, acting_seat
from gfbf_env.render.words import CARD_NAMES, counted
from gfbf_env.rules import Rules

_CARDS = {name.lower(): card for card, name in CARD_NAMES.items()}
_VERBS = ("flip", "pass", "keep", "send")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")
_WORD = re.compile(r"[^\W_]+")
_LATEX_COMMAND = re.compile(r"\\[a-z]+\{")
_MOST_LISTED = 20


class BadAnswerError(ValueError):
    """Its message is for the model, and quotes nothing that the model wrote."""


class Answer(NamedTuple):
    verb: str
    cards: str = ""

    def __str__(self) -> str:
        return f"[{' '.join([self.verb, *(CARD_NAMES[card].lower() for card in self.cards)])}]"

    def actions(self) -> list[int]:
        chosen = [FIRST_CARD + LETTERS.index(card) for card in self.cards]
        return chosen + {"flip": [FLIP], "keep": []}.get(self.verb, [PASS])


class Choice(NamedTuple):
    """The answers of one turn. A stack that somebody else has `begun` must go on from there."""

    verbs: tuple[str, ...]
    hand: str = ""
    longest: int = 0
    begun: str = ""

    def answers(self) -> Iterator[Answer]:
        """Every legal answer, with short stacks first."""
        if self.verbs == ("keep",):
            yield from (Answer("keep", card) for card in dict.fromkeys(self.hand))
        elif self.verbs != ("send",):
            yield from map(Answer, self.verbs)
        else:
            stacks = [self.begun]
            while stacks:
                yield from (Answer("send", stack) for stack in stacks if stack)
                stacks = [stack + card for stack in stacks for card in self._may_add(stack)]

    def first(self, count: int) -> list[Answer]:
        return list(itertools.islice(self.answers(), count))

    def forced(self) -> Answer | None:
        first, *others = self.first(2)
        return None if others else first

    def line(self) -> str:
        """The last line of a prompt. All that it has in brackets is legal."""
        listed = self.first(_MOST_LISTED + 1)
        if len(listed) <= _MOST_LISTED:
            return f"Legal answers: {', '.join(map(str, listed))}"
        short = [each for each in listed if len(each.cards) <= len(self.begun) + 2][:_MOST_LISTED]
        return (
            f"Legal answers: {', '.join(map(str, short))}, or in the same form any other stack of "
            f"up to {self.longest} cards from your hand, top card first"
        )

    def read(self, reply: str, cut_off: bool = False) -> Answer:
        """The last answer in brackets outside the reasoning, which must be legal."""
        if cut_off or (said := without_reasoning(reply)) is None:
            raise BadAnswerError("Your reply was not finished. Keep it short.")
        for inside in reversed(_BRACKETED.findall(said)):
            words = _WORD.findall(_LATEX_COMMAND.sub(" ", inside.lower()))
            if words and words[0] in _VERBS:
                return self._checked(words[0], words[1:])
        raise BadAnswerError("There is no answer in square brackets.")

    def at_random(self, rng: np.random.Generator) -> Answer:
        """As the bot `random` plays: each step of a stack is uniform among the legal ones."""
        if self.verbs != ("send",):
            answers = list(self.answers())
            return answers[rng.integers(len(answers))]
        stack = self.begun
        while True:
            steps = self._may_add(stack) + [""] * bool(stack)
            if not (card := steps[rng.integers(len(steps))]):
                return Answer("send", stack)
            stack += card

    def _may_add(self, stack: str) -> list[str]:
        return list(Counter(self.hand) - Counter(stack)) if len(stack) < self.longest else []

    def _checked(self, verb: str, words: list[str]) -> Answer:
        if verb not in self.verbs:
            raise BadAnswerError(f"You cannot {verb} now.")
        if verb in ("flip", "pass"):
            if words:
                raise BadAnswerError(f"Write {verb} alone in the brackets.")
            return Answer(verb)
        if not words or any(word not in _CARDS for word in words):
            raise BadAnswerError(f"After {verb}, name each card, and write nothing else.")
        cards = "".join(_CARDS[word] for word in words)
        if len(cards) > self.longest:
            raise BadAnswerError(f"You can {verb} at most {counted(self.longest, 'card')}.")
        for card in Counter(cards) - Counter(self.hand):
            held = counted(self.hand.count(card), f"{CARD_NAMES[card]} card")
            raise BadAnswerError(f"You hold {held}.")
        if not cards.startswith(self.begun):
            raise BadAnswerError("The stack must start with the cards that are in it already.")
        return Answer(verb, cards)


def choice_in(view: PlayerView, rules: Rules) -> Choice:
    """For the view of the player to act."""
    hand = view["hands"][acting_seat(view)]
    if view["phase"] == "keeping":
        return Choice(("keep",), hand, 1)
    if view["phase"] != "building":
        return Choice(("flip",) if view["must_flip"] else ("flip", "pass"))
    hand = "".join(sorted(hand + view["stack"], key=LETTERS.index))
    return Choice(("send",), hand, min(rules.max_stack or len(hand), len(hand)), view["stack"])
