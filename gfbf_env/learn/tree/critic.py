"""The value network at the ends of a round tree. It sees the true position, and is not exported."""

import numpy as np
import torch
from torch import nn

from gfbf_env.learn.common.networks import choose_device, numpy_layers, plain_network
from gfbf_env.learn.common.soap import Soap
from gfbf_env.learn.common.state import Part
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.networks.sparse_mlp import SparseMLP
from gfbf_env.support.arrays import Array


class Critic:
    """Positions at the start of a round, to values of the seats from the owner on that sum to 0."""

    def __init__(self, position_size: int, config: TreeConfig, generator: torch.Generator) -> None:
        self._device = choose_device(config.device)
        sizes = [position_size, *config.critic_hidden, config.rules.num_players]
        self._network = plain_network(sizes, generator).to(self._device)
        self._optimiser = Soap(self._network).to(self._device)
        self._inference = SparseMLP(self._centred_layers())

    def __call__(self, positions: Array) -> Array:
        return self._inference(positions, np.arange(len(positions)))

    def learn(self, positions: Array, values: Array, learning_rate: float) -> float:
        """One step toward the trees' values at their roots. Returns the mean squared error."""
        inputs, targets = to_device(self._device, positions, values)
        outputs = self._network(inputs.float())
        predicted = outputs - outputs.mean(1, keepdim=True)
        loss = nn.functional.mse_loss(predicted, targets)
        if not loss.isfinite():
            raise ValueError("training diverged: a value is not finite. Lower the learning rates")
        loss.backward()
        self._optimiser.step(learning_rate)
        self.refresh()
        return loss.item()

    def refresh(self) -> None:
        self._inference.load(self._centred_layers())

    def parts(self) -> dict[str, Part]:
        """Call `refresh` after loading them."""
        return {"critic": self._network, "critic_soap": self._optimiser}

    def _centred_layers(self) -> list[tuple[Array, Array]]:
        *hidden, (weight, bias) = numpy_layers(self._network)
        return [*hidden, (weight - weight.mean(0), bias - bias.mean())]
