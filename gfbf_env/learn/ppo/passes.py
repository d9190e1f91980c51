"""Two ways to run PPO's networks: torch's own, on any device, and sparse products on the CPU."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import kernel
from gfbf_env.learn.common.networks import ILLEGAL_LOGIT, Network, PolicyNetwork
from gfbf_env.learn.common.sparse_network import SparseNetwork
from gfbf_env.learn.common.threads import share, start
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.support.arrays import Array

_HUGE = np.float32(1e30)


class Inputs(NamedTuple):
    """int8, with a row for each decision."""

    obs: Tensor
    privileged_obs: Tensor
    masks: Tensor


class Outputs(NamedTuple):
    log_policy: Tensor  # [7, n]
    values: Tensor  # [n]
    log_magnet: Tensor | None


class DensePasses:
    def __init__(
        self,
        network: Network,
        magnet: Network | None,
        device: torch.device,
        precision: torch.dtype,
    ) -> None:
        self._network, self._magnet = network, magnet
        self._device, self._precision = device, precision

    def refresh(self) -> None:
        """It reads the networks' own weights."""

    @torch.no_grad()
    def infer(self, obs: Array, privileged_obs: Array, masks: Array) -> tuple[Array, Array]:
        """Log-probabilities [7, n] and values [n], with one transfer each way."""
        own, cards, legal = to_device(self._device, obs, privileged_obs, masks)
        outputs = torch.vstack(self._network(own.to(self._precision), legal, cards)).cpu().numpy()
        return outputs[:ACTIONS], outputs[ACTIONS]

    def forward(self, inputs: Inputs, minibatches: Sequence[Tensor]) -> Iterator[Outputs]:
        """The outputs for each minibatch's rows, from the weights as they are by then."""
        for rows in minibatches:
            obs, privileged_obs, masks = (each.index_select(0, rows) for each in inputs)
            obs = obs.to(self._precision)
            log_policy, values = self._network(obs, masks, privileged_obs)
            yield Outputs(log_policy, values, self._magnet(obs, masks)[0] if self._magnet else None)

    def backward(self, loss: Tensor, max_norm: float) -> None:
        """Set the parameters' gradients, clipped to that norm, for the latest minibatch."""
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), max_norm, foreach=True)


class SparsePasses:
    """As `DensePasses`. `refresh` must follow any change to the weights, before `infer`."""

    def __init__(self, network: PolicyNetwork, magnet: PolicyNetwork | None) -> None:
        self._network = SparseNetwork(network)
        self._magnet = SparseNetwork(magnet, with_critic=False) if magnet else None

    def refresh(self) -> None:
        self._network.refresh()
        if self._magnet:
            self._magnet.refresh()

    def infer(self, obs: Array, privileged_obs: Array, masks: Array) -> tuple[Array, Array]:
        outputs, rows = np.empty((ACTIONS + 1, len(obs)), np.float32), np.arange(len(obs))
        share(self._network.jobs(obs, privileged_obs, rows, outputs))
        logits = outputs[:ACTIONS]
        _mask(logits, masks, rows)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits, outputs[ACTIONS]

    def forward(self, inputs: Inputs, minibatches: Sequence[Tensor]) -> Iterator[Outputs]:
        obs, privileged_obs, masks = (each.numpy() for each in inputs)
        # The magnet runs a minibatch ahead, while the loss and the optimiser hold just one thread.
        magnets = (
            self._start_magnet(obs, privileged_obs, masks, rows.numpy()) for rows in minibatches
        )
        coming = next(magnets, None)
        for rows in map(Tensor.numpy, minibatches):
            self._network.refresh()
            outputs = np.empty((ACTIONS + 1, len(rows)), np.float32)
            share(self._network.jobs(obs, privileged_obs, rows, outputs, keep=True))
            _mask(outputs[:ACTIONS], masks, rows)
            log_magnet = coming() if coming else None
            coming = next(magnets, None)

            # The loss's gradient stops at these, and `backward` carries it on to the weights.
            self._outputs = torch.from_numpy(outputs).requires_grad_()
            logits, values = self._outputs.split(ACTIONS)
            yield Outputs(logits.log_softmax(0), values[0], log_magnet)

    def backward(self, loss: Tensor, max_norm: float) -> None:
        slopes = torch.autograd.grad(loss, self._outputs)[0]
        slopes.numpy()[:ACTIONS] *= self._outputs.numpy(force=True)[:ACTIONS] != ILLEGAL_LOGIT
        self._network.backward(slopes, max_norm)

    def _start_magnet(
        self, obs: Array, privileged_obs: Array, masks: Array, rows: Array
    ) -> Callable[[], Tensor] | None:
        """A function that waits for its log-probabilities."""
        if not self._magnet:
            return None
        outputs = np.empty((ACTIONS + 1, len(rows)), np.float32)
        finish = start(self._magnet.jobs(obs, privileged_obs, rows, outputs))

        def log_policy() -> Tensor:
            finish()
            _mask(outputs[:ACTIONS], masks, rows)
            return torch.from_numpy(outputs[:ACTIONS]).log_softmax(0)

        return log_policy


@kernel
def _mask(logits: Array, masks: Array, rows: Array) -> None:
    """What `masked_log_softmax` does before its softmax, in place, with these rows of `masks`."""
    for i, row in enumerate(rows):
        best = np.float32(-np.inf)
        for action in range(ACTIONS):  # by products, since a branch on the mask is slow
            best = max(best, logits[action, i] - _HUGE * np.float32(1 - masks[row, action]))
        for action in range(ACTIONS):
            legal = np.float32(masks[row, action])
            logits[action, i] = legal * (logits[action, i] - best) + (1 - legal) * ILLEGAL_LOGIT
