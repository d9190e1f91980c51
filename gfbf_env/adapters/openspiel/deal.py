"""The start of a game as OpenSpiel's chance nodes: a card at a time, then the first owner.

An outcome is a card, numbered like the action that names it, or FIRST_SEAT plus a seat.
"""

import random
from collections.abc import Sequence

import numpy as np

from gfbf_env.cards import ACTIONS, FIRST_CARD, GREEDY, KINDS
from gfbf_env.engine.positions import Position, start_from
from gfbf_env.engine.state import deck_counts, new_games
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

FIRST_SEAT = ACTIONS

Chances = list[tuple[int, float]]


def card_chances(counts: Sequence[int]) -> Chances:
    total = sum(counts)
    return [(FIRST_CARD + kind, count / total) for kind, count in enumerate(counts) if count]


class Deal:
    """Two players always have their wild in play, so their deal begins with the seat to get it."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._deck = rules, deck_counts(rules)
        places_wild = rules.num_players == 2 and rules.wild_cards
        self._placed = self._deck.index(1, GREEDY) if places_wild else None
        if self._placed is not None:
            self._deck[self._placed] = 0
        self.length = rules.num_players * rules.hand_size + 1

    def chances(self, outcomes: bytes) -> Chances:
        """The next outcome's chances, after these."""
        if len(outcomes) == self.length - 1 or (self._placed is not None and not outcomes):
            players = self._rules.num_players
            return [(FIRST_SEAT + seat, 1 / players) for seat in range(players)]
        return card_chances(
            [count - outcomes.count(FIRST_CARD + kind) for kind, count in enumerate(self._deck)]
        )

    def game(self, outcomes: bytes) -> Array:
        """The game that a complete deal starts."""
        hands = np.zeros((self._rules.num_players, KINDS), np.int64)
        if self._placed is not None:
            hands[outcomes[0] - FIRST_SEAT, self._placed] = 1
        cards = (outcome - FIRST_CARD for outcome in outcomes if outcome < FIRST_SEAT)
        for hand in hands:
            for _ in range(self._rules.hand_size - hand.sum()):
                hand[next(cards)] += 1
        game = new_games(self._rules, 1)
        start_from(game, 0, Position(hands, np.zeros_like(hands), outcomes[-1] - FIRST_SEAT))
        return game

    def outcomes(self, game: Array, rng: random.Random) -> list[int]:
        """One of the deals that start this game, all equally likely."""
        outcomes: list[int] = []
        for seat, hand in enumerate(game["seats"]["hand"][0].tolist()):
            if self._placed is not None and hand[self._placed]:
                hand[self._placed] = 0
                outcomes.insert(0, FIRST_SEAT + seat)
            if any(hand):
                outcomes += rng.sample(range(FIRST_CARD, ACTIONS), sum(hand), counts=hand)
        return [*outcomes, FIRST_SEAT + game["owner"].item()]
