"""Where a round can start: both hands and both Parties, the owner's first.

A position is an array [seat, pile, kind], for the piles hand and Party and the kinds Good and Bad.
"""

import math

import numpy as np

from gfbf_env.cards import KINDS, MAX_CARDS, spell
from gfbf_env.engine.batch import place_game
from gfbf_env.engine.state import new_games
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

HAND, PARTY = 0, 1
_SHAPE = (2, 2, 2)
_RADIX = (MAX_CARDS + 1,) * math.prod(_SHAPE)


def keys_of(positions: Array) -> Array:
    """[n, 2, 2, 2] -> a number for each position."""
    return np.asarray(np.ravel_multi_index(tuple(positions.reshape(-1, len(_RADIX)).T), _RADIX))


def positions_of(keys: Array) -> Array:
    return np.stack(np.unravel_index(keys, _RADIX), axis=-1).reshape(-1, *_SHAPE)


def read_positions(games: Array) -> Array:
    """The positions of games that are at the start of a round."""
    seats = games["seats"][:, :2]
    piles = np.stack([seats["hand"][..., :2], seats["party"][..., :2]], axis=2)
    return np.where((games["owner"] == 0)[:, None, None, None], piles, piles[:, ::-1])


def start_games(positions: Array, rules: Rules) -> Array:
    """A game for each position, in which seat 0 owns."""
    games = new_games(rules, len(positions))
    piles = np.zeros((len(positions), 2, 2, KINDS), np.int64)
    piles[..., :2] = positions.swapaxes(1, 2)
    for index, (hands, parties) in enumerate(piles):
        place_game(games, index, hands, parties, 0)
    return games


def spell_piles(position: Array, pile: int) -> tuple[str, str]:
    first, second = position[:, pile].tolist()
    return spell(first), spell(second)


def deals(rules: Rules) -> tuple[Array, Array]:
    """Every first position, and its chance."""
    (goods, bads), size = rules.deck, rules.hand_size
    positions, ways = [], []
    for first in range(max(0, size - bads), min(size, goods) + 1):
        goods_left, bads_left = goods - first, bads - (size - first)
        for second in range(max(0, size - bads_left), min(size, goods_left) + 1):
            positions.append([[[held, size - held], [0, 0]] for held in (first, second)])
            ways.append(
                _hands(goods, bads, first, size) * _hands(goods_left, bads_left, second, size)
            )
    return np.array(positions), np.array(ways) / sum(ways)


def _hands(goods: int, bads: int, goods_held: int, size: int) -> int:
    return math.comb(goods, goods_held) * math.comb(bads, size - goods_held)
