"""PPO's part of a handover to the open-deck `champion-v1`. See common/handover.py."""

import numpy as np
import torch
from torch import nn

from gfbf_env.engine.layout import COUNTS_SIZE
from gfbf_env.learn.common.actors import NetworkActor, Turn
from gfbf_env.learn.common.handover import Handover, open_deck_champion, with_open_deck
from gfbf_env.support.arrays import Array

_CHAMPION_VERSION = 1
# After a handover the network imitates the champion, which teaches it the like positions before.
IMITATION_WEIGHT = 0.1


def with_handover(opening: nn.Module) -> Handover:
    return Handover(opening, open_deck_champion(_CHAMPION_VERSION))


class HandoverActor(NetworkActor):
    """A frozen network in training, which hands over as the exported bot does."""

    def act(self, turn: Turn, games: Array) -> Array:
        champion = champion_probabilities(turn.obs[games], turn.masks[games])
        return handed_over(super().act(turn, games), champion)


def handed_over(own: Array, champion: Array) -> Array:
    """The champion's row where it has one, and otherwise the network's own. All are [n, 7]."""
    return np.where(champion.any(axis=1, keepdims=True), champion, own)


@torch.no_grad()
def champion_probabilities(observations: Array, masks: Array) -> Array:
    """The champion's probabilities [n, 7] where the deal is known, and rows of zeros elsewhere."""
    shown, known = with_open_deck(torch.from_numpy(observations[:, :COUNTS_SIZE]).float())
    rows = known.numpy()[:, 0]
    logits = open_deck_champion(_CHAMPION_VERSION)(shown[rows])
    probabilities = np.zeros(masks.shape, np.float32)
    probabilities[rows] = logits.masked_fill(
        torch.from_numpy(masks[rows] == 0), -torch.inf
    ).softmax(1)
    return probabilities
