"""Where a best responder's winnings come from."""

from typing import NamedTuple

import numpy as np

from gfbf_env.arena.solving.best_response import BOT, RESPONDER, BestResponse
from gfbf_env.arena.solving.positions import HAND, PARTY, keys_of, spell_piles
from gfbf_env.engine.state import Array

POSITIONS_LISTED = 10
_NOISE = 1e-9


class DealResult(NamedTuple):
    """The responder's return from one deal, averaged over who owns first."""

    bot_hand: str
    responder_hand: str
    chance: float
    value: float
    perfect_value: float  # against a perfect bot that sees the deal


class WeakPosition(NamedTuple):
    """The start of a round, with totals for one game against the best responder."""

    bot_hand: str
    responder_hand: str
    bot_party: str
    responder_party: str
    bot_owns: bool
    visits: float
    loss: float  # how far these rounds move the game's value; over all positions, the whole figure


def by_deal(response: BestResponse, perfect: Array) -> tuple[DealResult, ...]:
    """`perfect` is the owner's value under best play, [rounds left, position]."""
    tree, first = response.tree, response.values[-1]
    hands = tree.positions[tree.deals]
    turned = keys_of(tree.positions).searchsorted(keys_of(hands[:, ::-1]))
    values = (first[BOT, tree.deals] + first[RESPONDER, turned]) / 2
    fair = (perfect[-1, turned] - perfect[-1, tree.deals]) / 2
    figures = np.column_stack([tree.deal_chances, values, fair]).tolist()
    return tuple(
        DealResult(*spell_piles(deal, HAND), *row) for deal, row in zip(hands, figures, strict=True)
    )


def weak_positions(response: BestResponse, perfect: Array) -> tuple[WeakPosition, ...]:
    visits, losses = response.losses(perfect)
    worst = np.argsort(-losses, axis=None, kind="stable")[:POSITIONS_LISTED]
    found = []
    for owner, index in zip(*np.unravel_index(worst, losses.shape), strict=True):
        bot_first = response.tree.positions[index, :: 1 if owner == BOT else -1]
        piles = (*spell_piles(bot_first, HAND), *spell_piles(bot_first, PARTY))
        figures = float(visits[owner, index]), float(losses[owner, index])
        found.append(WeakPosition(*piles, bool(owner == BOT), *figures))
    return tuple(position for position in found if position.loss > _NOISE)
