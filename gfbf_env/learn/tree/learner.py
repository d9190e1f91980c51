"""A policy network that acts in round trees and learns from their Q-values."""

import copy

import numpy as np
import torch

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import kernel
from gfbf_env.engine.layout import SIZES
from gfbf_env.learn.common.actors import LogitActor, SparseActor
from gfbf_env.learn.common.all_actions import all_actions_loss, fading
from gfbf_env.learn.common.columns import pick
from gfbf_env.learn.common.handover import Handover, HandoverActor, endgame_network, open_turn
from gfbf_env.learn.common.networks import (
    PolicyNetwork,
    choose_device,
    choose_precision,
    masked_log_softmax,
)
from gfbf_env.learn.common.soap import Soap
from gfbf_env.learn.common.state import Part
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.learn.tree.search import Trees
from gfbf_env.learn.tree.stages import StepSizes
from gfbf_env.support.arrays import Array

_LEAST_PRIORITY = 0.002  # in units of return, so that the regularisers act everywhere
# Between these log-probabilities the push on a poor action fades, or its logit would fall for ever.
_FADE_FROM, _FADE_TO = -4.0, -8.0
ENDGAME_VERSION = 2
# Some openings too are won only by one long stack, which sampled trees do not find by themselves.
PRIOR_WEIGHT = 0.6
_ENDGAME_RATE = 0.1  # of the opening's: that network starts out skilled, and is easily spoiled


def handing_over(opening: SparseActor, endgame: SparseActor | None) -> LogitActor:
    return HandoverActor(opening, endgame, PRIOR_WEIGHT) if endgame else opening


class TreeLearner(SparseActor):
    """With an `endgame` to hand over to, it learns only where the deal is unknown.

    An endgame that is a learner too learns from the other decisions.
    """

    def __init__(
        self, network: PolicyNetwork, config: TreeConfig, endgame: SparseActor | None = None
    ) -> None:
        self._config, self.endgame = config, endgame
        self._device = choose_device(config.device)
        self._precision = choose_precision(config.precision, self._device)
        super().__init__(network.to(self._device))
        # A slow average of the weights. The pull toward its policy damps self-play's cycles.
        self.magnet = copy.deepcopy(self.network).requires_grad_(False)
        self._soap = Soap(network.policy_layers).to(self._device)

    def learn(self, trees: Trees, rows: Array, sizes: StepSizes, rng: np.random.Generator) -> None:
        """One gradient step on a sample of these decisions."""
        config = self._config
        if self.endgame:
            turn, known = open_turn(trees.turn, rows)
            if isinstance(self.endgame, TreeLearner):
                own = ("probabilities", "q_values", "reach")
                taken = {name: getattr(trees, name).take(rows, 0) for name in own}
                slower = sizes._replace(learning_rate=_ENDGAME_RATE * sizes.learning_rate)
                shown = trees._replace(turn=turn, **taken)
                self.endgame.learn(shown, known.nonzero()[0], slower, rng)
            rows = rows[~known]
        rows, reach = sample_decisions(trees, rows, config.minibatch, config.revival, rng.random())
        if not len(rows):
            return
        obs, masks, q_values, weights = to_device(
            self._device,
            pick(trees.turn.obs, rows, self.network.columns.obs),
            trees.turn.masks.take(rows, 0),
            trees.q_values.take(rows, 0).T.copy(),
            reach / len(trees.values),
        )
        obs = obs.to(self._precision)
        prior = None
        if self.endgame:
            guessed = self.endgame.logits(open_turn(trees.turn, rows)[0], np.arange(len(rows)))
            prior = torch.from_numpy(PRIOR_WEIGHT * guessed).to(self._device).T

        def log_policy(network: PolicyNetwork) -> torch.Tensor:
            own = network(obs, masks)[0]
            return own if prior is None else masked_log_softmax(own + prior, masks)

        learned = log_policy(self.network)
        loss = all_actions_loss(
            learned,
            q_values,
            masks.T,
            entropy_weight=sizes.entropy,
            weights=weights,
            floors=(config.revival, config.revival * fading(learned, _FADE_FROM, _FADE_TO)),
            log_magnet=log_policy(self.magnet) if sizes.magnet_weight else None,
            magnet_weight=sizes.magnet_weight,
        )
        loss.backward()
        self._soap.step(sizes.learning_rate)
        if sizes.magnet_weight:
            self.magnet.move_toward(self.network, config.magnet_rate)
        self.refresh()

    def as_bot(self, network: PolicyNetwork) -> torch.nn.Module:
        """The module to export for this network, or for an average of it."""
        own = network.on_whole_observations(SIZES[self._config.observation])
        return Handover(own, self.endgame.network, PRIOR_WEIGHT) if self.endgame else own

    def parts(self, name: str) -> dict[str, Part]:
        """Call `refresh` after loading them, and the endgame's too."""
        own = self.endgame.parts(f"{name}_endgame") if isinstance(self.endgame, TreeLearner) else {}
        return own | {name: self.network, f"{name}_magnet": self.magnet, f"{name}_soap": self._soap}


def make_exploiter(network: PolicyNetwork, config: TreeConfig) -> TreeLearner:
    """Its endgame learns, since most is won where it knows the deal and its opponent does not."""
    endgame = TreeLearner(endgame_network(ENDGAME_VERSION), config) if config.hands_over else None
    return TreeLearner(network, config, endgame)


def sample_decisions(
    trees: Trees, rows: Array, size: int, revival: float, draw: float
) -> tuple[Array, Array]:
    """At most `size` of the rows, with weights whose expectations are their reaches.

    Most decisions are already right or hardly reached, so they are drawn by their gradient's size.
    """
    chosen, weights = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
    decisions = trees.probabilities, trees.q_values, trees.turn.masks, trees.reach
    count = _sample(decisions, rows, size, revival, draw, (chosen, weights))
    return chosen[:count], weights[:count]


@kernel
def _sample(trees: tuple, rows: Array, size: int, revival: float, draw: float, out: tuple) -> int:
    """Systematic sampling. `weights` holds the priorities until it is overwritten."""
    (probabilities, q_values, masks, reach), (chosen, weights) = trees, out
    total = 0.0
    for i, row in enumerate(rows):
        value, priority = 0.0, _LEAST_PRIORITY
        for action in range(ACTIONS):
            value += probabilities[row, action] * q_values[row, action]
        for action in range(ACTIONS):
            advantage = (q_values[row, action] - value) * masks[row, action]
            priority += probabilities[row, action] * abs(advantage) + revival * max(advantage, 0)
        weights[i] = reach[row] * priority
        total += weights[i]
    count = 0
    for i, row in enumerate(rows):
        chance = min(1.0, weights[i] * size / total) if weights[i] > 0 else 0.0
        draw += chance
        if draw >= 1:
            draw -= 1
            chosen[count], weights[count] = row, reach[row] / chance
            count += 1
    return count
