"""Once the card count gives a two-player deal away, an open-deck network can take over.

It plays those positions far more exactly than self-play learns to, which leaves self-play the
opening, where the deal is still in doubt.
"""

import functools
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from gfbf_env.bots.champion import make_champion
from gfbf_env.engine import layout as at
from gfbf_env.learn.common.actors import LogitActor, SparseActor
from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.learn.common.warm_start import network_like
from gfbf_env.rollouts.games import Turn
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_LEFT_OUT = 2
_OPEN_DECK = Rules(num_players=2, open_deck=True)


class Handover(nn.Module):
    """The whole bot: float observations to the opening's logits, or to the endgame's.

    With a `prior_weight`, the opening's are a correction to that share of the endgame's, which
    then come from a guess at the deal.
    """

    def __init__(self, opening: nn.Module, endgame: PolicyNetwork, prior_weight: float = 0) -> None:
        super().__init__()
        self.opening = opening
        self.endgame = endgame.on_whole_observations(at.TABLE_SIZE)
        self.prior_weight = prior_weight

    def forward(self, observations: Tensor) -> Tensor:
        own = self.opening(observations)
        shown, known = with_open_deck(observations)
        solved = self.endgame(shown)
        return torch.where(known, solved, own + self.prior_weight * solved)


class HandoverActor(LogitActor):
    """Plays in training as a `Handover` of the same networks does."""

    def __init__(self, opening: LogitActor, endgame: SparseActor, prior_weight: float = 0) -> None:
        self._opening, self._endgame, self._prior_weight = opening, endgame, prior_weight

    def logits(self, turn: Turn, games: Array) -> Array:
        shown, known = open_turn(turn, games)
        logits = self._endgame.logits(shown, np.arange(len(games)))
        if not known.all():
            own = self._opening.logits(turn, games[~known])
            logits[~known] = own + self._prior_weight * logits[~known]
        return logits


def open_turn(turn: Turn, games: Array) -> tuple[Turn, Array]:
    """`with_open_deck` for these games of a turn. The result has a row for each."""
    shown, known = with_open_deck(torch.from_numpy(turn.obs.take(games, 0)[:, : at.COUNTS_SIZE]))
    return Turn(shown.numpy(), turn.masks.take(games, 0)), known.numpy()[:, 0]


def with_open_deck(observations: Tensor) -> tuple[Tensor, Tensor]:
    """The "table" observations that an open deck would give, and [n, 1] where they are certain.

    Elsewhere the guess is that a Good and a Bad were left out.
    """

    def number(spot: at.Spot, seat: int = 0) -> Tensor:
        start = spot.start + seat * spot.width
        return observations[:, start : start + spot.width].sum(1, keepdim=True)

    goods, bads = number(at.UNSEEN_GOODS), number(at.UNSEEN_BADS)
    most_goods_out = (goods - number(at.KNOWN_GOODS, 1)).clamp(max=_LEFT_OUT)
    most_bads_out = (bads - number(at.KNOWN_BADS, 1)).clamp(max=_LEFT_OUT)
    goods_out = torch.minimum((_LEFT_OUT - most_bads_out).clamp(min=1), most_goods_out)
    bads_out = _LEFT_OUT - goods_out
    parts = (
        observations[:, : at.UNSEEN_GOODS.start],
        (goods - goods_out > torch.arange(at.UNSEEN_GOODS.width)).to(observations.dtype),
        (bads - bads_out > torch.arange(at.UNSEEN_BADS.width)).to(observations.dtype),
        observations[:, at.UNSEEN_WILDS.start : at.TABLE_SIZE],
    )
    return torch.cat(parts, 1), most_goods_out + most_bads_out == _LEFT_OUT


def endgame_network(version: int) -> PolicyNetwork:
    """A copy of the open-deck champion of this version."""
    champion, generator = make_champion(_OPEN_DECK, version), torch.Generator().manual_seed(0)
    return cast(PolicyNetwork, network_like(champion, _OPEN_DECK, "table", generator))


@functools.cache
def frozen_endgame(version: int) -> SparseActor:
    return SparseActor(endgame_network(version))
