"""The exploiter's networks."""

import numpy as np
import torch

from gfbf_env.engine.layout import SIZES
from gfbf_env.learn.common.handover import Handover, endgame_network, open_turn
from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.learn.common.state import Part
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.learn.tree.learner import ENDGAME_VERSION, PRIOR_WEIGHT, TreeLearner, handing_over
from gfbf_env.learn.tree.search import EXPLOITER, Trees
from gfbf_env.learn.tree.stages import StepSizes

_ENDGAME_RATE = 0.1  # of the opening's: that network starts out skilled, and is easily spoiled


class Responder:
    """One network; or in the standard two-player game, a second one for a known deal.

    That one learns too: most is won where the exploiter knows the deal and its opponent does not.
    """

    def __init__(self, network: PolicyNetwork, config: TreeConfig) -> None:
        self._size = SIZES[config.observation]
        self._endgame = None
        if config.hands_over:
            self._endgame = TreeLearner(endgame_network(ENDGAME_VERSION), config)
        self._main = TreeLearner(network, config, self._endgame)
        self.actor = handing_over(self._main, self._endgame)

    def learn(self, trees: Trees, sizes: StepSizes, rng: np.random.Generator) -> None:
        rows = trees.decisions_of(EXPLOITER)
        if self._endgame:
            turn, known = open_turn(trees.turn, rows)
            shown = trees._replace(
                turn=turn,
                probabilities=trees.probabilities.take(rows, 0),
                q_values=trees.q_values.take(rows, 0),
                reach=trees.reach[rows],
            )
            slower = sizes._replace(learning_rate=_ENDGAME_RATE * sizes.learning_rate)
            self._endgame.learn(shown, known.nonzero()[0], slower, rng)
        self._main.learn(trees, rows, sizes, rng)

    def policy(self) -> torch.nn.Module:
        main = self._main.network.on_whole_observations(self._size)
        return Handover(main, self._endgame.network, PRIOR_WEIGHT) if self._endgame else main

    def parts(self) -> dict[str, Part]:
        """Call `refresh` after loading them."""
        endgame = self._endgame.parts("exploiter_endgame") if self._endgame else {}
        return self._main.parts("exploiter") | endgame

    def refresh(self) -> None:
        self._main.refresh()
        if self._endgame:
            self._endgame.refresh()
