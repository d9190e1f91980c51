"""A two-player learner with a second network for a known deal. See common/handover.py."""

import numpy as np
import torch
from torch import nn

from gfbf_env.engine.layout import COUNTS_SIZE, TABLE_SIZE
from gfbf_env.learn.common.actors import SparseActor, Turn
from gfbf_env.learn.common.columns import varying_columns
from gfbf_env.learn.common.handover import open_deck_champion, with_open_deck
from gfbf_env.learn.common.networks import PolicyNetwork, numpy_layers
from gfbf_env.learn.export.writer import varied_positions
from gfbf_env.learn.tree.learner import Prior
from gfbf_env.learn.tree.search import Trees
from gfbf_env.networks.sparse_mlp import masked_softmax
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

CHAMPION_VERSION = 2
# Some openings too are won only by one long stack, which sampled trees do not find by themselves.
PRIOR_WEIGHT = 0.6
_OPEN_DECK = Rules(num_players=2, open_deck=True)


def endgame_network(champion: nn.Sequential | None = None) -> PolicyNetwork:
    """A copy of the open-deck champion that can learn."""
    layers = numpy_layers(champion or open_deck_champion(CHAMPION_VERSION))
    columns = varying_columns(_OPEN_DECK, "table", privileged=False)
    network = PolicyNetwork(columns, [len(bias) for _, bias in layers[:-1]])
    network.initialise(torch.Generator().manual_seed(0))
    network.load_policy(layers, varied_positions(_OPEN_DECK, "table").observation[0])
    return network


class HandoverActor:
    """Plays as `Handover` does with PRIOR_WEIGHT."""

    def __init__(self, opening: SparseActor, endgame: SparseActor) -> None:
        self._opening, self._endgame = opening, endgame

    def act(self, turn: Turn, games: Array) -> Array:
        shown, known = _shown(turn.obs, games)
        logits = self._endgame.logits(shown, np.arange(len(games)))
        own = self._opening.logits(turn.obs, games[~known])
        logits[~known] = own + PRIOR_WEIGHT * logits[~known]
        masked_softmax(logits, turn.masks, games)
        return logits


def prior_of(endgame: SparseActor | None) -> Prior | None:
    if endgame is None:
        return None
    return lambda obs, rows: (
        PRIOR_WEIGHT * endgame.logits(_shown(obs, rows)[0], np.arange(len(rows)))
    )


def split_decisions(trees: Trees, rows: Array) -> tuple[Array, Trees, Array]:
    """The opening's rows; and the trees as the endgame network sees them, with its rows."""
    shown, known = _shown(trees.turn.obs, rows)
    endgame = trees._replace(
        turn=Turn(shown, trees.turn.masks.take(rows, 0)),
        probabilities=trees.probabilities.take(rows, 0),
        q_values=trees.q_values.take(rows, 0),
        reach=trees.reach[rows],
    )
    return rows[~known], endgame, known.nonzero()[0]


def _shown(table: Array, rows: Array) -> tuple[Array, Array]:
    shown, known = with_open_deck(torch.from_numpy(table.take(rows, 0)[:, :COUNTS_SIZE]))
    return shown.numpy().reshape(-1, TABLE_SIZE), known.numpy()[:, 0]
