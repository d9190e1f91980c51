"""Once the card count gives a two-player deal away, an open-deck network can take over.

It plays those positions far more exactly than self-play learns to, which leaves self-play the
opening, where the deal is still in doubt.
"""

import functools

import torch
from torch import Tensor, nn

from gfbf_env.bots.champion import make_champion
from gfbf_env.bots.onnx_file import graph_of
from gfbf_env.engine import layout as at
from gfbf_env.networks.onnx_layers import plain_layers
from gfbf_env.rules import Rules

_LEFT_OUT = 2


class Handover(nn.Module):
    """The whole bot: float observations to the opening's logits, or to the endgame's.

    With a `prior_weight`, the opening's are a correction to that share of the endgame's, which
    then come from a guess at the deal.
    """

    def __init__(self, opening: nn.Module, endgame: nn.Module, prior_weight: float = 0) -> None:
        super().__init__()
        self.opening = opening
        self.endgame = endgame
        self.prior_weight = prior_weight

    def forward(self, observations: Tensor) -> Tensor:
        own = self.opening(observations)
        shown, known = with_open_deck(observations)
        solved = self.endgame(shown)
        return torch.where(known, solved, own + self.prior_weight * solved)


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


@functools.cache
def open_deck_champion(version: int) -> nn.Sequential:
    """The shipped network, from float "table" observations to logits."""
    parts: list[nn.Module] = []
    champion = make_champion(Rules(num_players=2, open_deck=True), version)
    for weight, bias in plain_layers(graph_of(champion)).layers:
        layer = nn.utils.skip_init(nn.Linear, *weight.shape[::-1])
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        parts += [layer, nn.ReLU()]
    return nn.Sequential(*parts[:-1]).requires_grad_(False)
