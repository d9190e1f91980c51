"""Running PPO's networks by torch's own products, on any device, or by the fast path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from gfbf_env.cards import ACTIONS
from gfbf_env.learn.common.networks import Network, PolicyNetwork, choose_precision
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.ppo.loss import Outputs
from gfbf_env.learn.ppo.sparse_passes import SparsePasses
from gfbf_env.networks.sparse_products import CHUNK
from gfbf_env.support.arrays import Array

_MOST_UNITS = {torch.float32: 1024, torch.bfloat16: 256}  # past these, dense products are quicker


@dataclass
class DensePasses:
    """Its inputs are the int8 observations, privileged observations and masks of some decisions."""

    network: Network
    magnet: Network | None
    device: torch.device
    precision: torch.dtype

    def refresh(self) -> None:
        """It reads the networks' own weights."""

    @torch.no_grad()
    def infer(self, *inputs: Array) -> tuple[Array, Array]:
        """Log-probabilities [7, n] and values [n], with one transfer each way."""
        own, cards, legal = to_device(self.device, *inputs)
        outputs = torch.vstack(self.network(own.to(self.precision), legal, cards)).cpu().numpy()
        return outputs[:ACTIONS], outputs[ACTIONS]

    def forward(self, inputs: Sequence[Tensor], minibatches: Sequence[Tensor]) -> Iterator[Outputs]:
        """The outputs for each minibatch's rows, from the weights as they are by then."""
        for rows in minibatches:
            obs, privileged_obs, masks = (each.index_select(0, rows) for each in inputs)
            obs = obs.to(self.precision)
            log_policy, values = self.network(obs, masks, privileged_obs)
            yield Outputs(log_policy, values, self.magnet(obs, masks)[0] if self.magnet else None)

    def backward(self, loss: Tensor, max_norm: float) -> None:
        """Set the parameters' gradients, clipped to that norm, for the latest minibatch."""
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), max_norm, foreach=True)


def choose_passes(
    network: Network, magnet: Network | None, device: torch.device, precision: str
) -> DensePasses | SparsePasses:
    ours = isinstance(network, PolicyNetwork)
    # A user's layers may suit no precision but their own.
    dtype = choose_precision(precision if ours else precision.replace("auto", "float32"), device)
    if (
        isinstance(network, PolicyNetwork)
        and (precision, device.type, network.tanh) == ("auto", "cpu", False)
        and not any(width % CHUNK for width in network.widths)
        and sum(network.widths) <= _MOST_UNITS[dtype]
    ):
        return SparsePasses(network, cast(PolicyNetwork | None, magnet))
    return DensePasses(network, magnet, device, dtype)
