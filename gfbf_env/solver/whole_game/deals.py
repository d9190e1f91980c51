"""Every way in which a game can start."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from gfbf_env.cards import GREEDY, KINDS
from gfbf_env.engine.batch import place_game
from gfbf_env.engine.state import deck_counts, new_games
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_Hands = tuple[tuple[int, ...], ...]


def opening_games(rules: Rules) -> tuple[Array, Array]:
    """A game for each deal and first owner, and its chance."""
    starts = list(itertools.product(_deals(rules), range(rules.num_players)))
    games, parties = new_games(rules, len(starts)), np.zeros((rules.num_players, KINDS), np.int64)
    for index, ((hands, _), owner) in enumerate(starts):
        place_game(games, index, np.array(hands, np.int64), parties, owner)
    ways = np.array([ways for (_, ways), _ in starts], np.float64)
    return games, ways / ways.sum()


def _deals(rules: Rules) -> Iterator[tuple[_Hands, int]]:
    for hands, ways in _hands(tuple(deck_counts(rules)), rules.hand_size, rules.num_players):
        # Two players always have their one wild card in play.
        wilds = sum(sum(hand[GREEDY:]) for hand in hands)
        if rules.num_players > 2 or wilds == len(rules.wild_cards):
            yield hands, ways


def _hands(deck: tuple[int, ...], size: int, seats: int) -> Iterator[tuple[_Hands, int]]:
    if not seats:
        yield (), 1
        return
    for hand in itertools.product(*(range(count + 1) for count in deck)):
        if sum(hand) == size:
            ways = math.prod(map(math.comb, deck, hand))
            for later, more in _hands(tuple(map(int.__sub__, deck, hand)), size, seats - 1):
                yield (hand, *later), ways * more
