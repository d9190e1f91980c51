"""A `PolicyNetwork`'s outputs and gradients by sparse products, in float32 on the CPU.

torch still holds the weights, and works out the loss. The result is the same on any threads.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import threaded_kernel
from gfbf_env.learn.common.networks import CRITIC_WIDTH, ILLEGAL_LOGIT, PolicyNetwork
from gfbf_env.learn.common.threads import share
from gfbf_env.learn.ppo.loss import Outputs
from gfbf_env.networks import sparse_layers
from gfbf_env.networks.sparse_layers import TILE, SparseLayers, copy_entries, matrix
from gfbf_env.networks.sparse_products import CHUNK, aligned_zeros, round_up
from gfbf_env.support.arrays import Array

_PARTS = 8  # of a minibatch, each with a gradient of its own
_SMALLEST_PART = 4 * TILE
_HUGE = np.float32(1e30)


class SparsePasses:
    """As `DensePasses`, on a copy of the weights. So `refresh` must follow any change to them."""

    precision = torch.float32

    def __init__(
        self, network: PolicyNetwork, magnet: PolicyNetwork | None, with_critic: bool = True
    ) -> None:
        self.network, self._with_critic = network, with_critic
        self._magnet = SparsePasses(magnet, None, with_critic=False) if magnet else None
        sizes, depth = [len(network.columns.obs), *network.widths], len(network.widths)
        sizes += [len(network.columns.privileged_obs), ACTIONS, CRITIC_WIDTH, 1]
        cards, logits, features, value = range(depth + 1, depth + 5)
        links = [(range(i, i + 1), i + 1) for i in range(depth)] + [(range(depth, cards), logits)]
        if with_critic:
            links += [(range(depth, logits), features), (range(features, value), value)]
        self._own = SparseLayers(sizes, links)
        self._places = tuple(self._own.starts[[cards, logits, value]].tolist())
        self._transposed = aligned_zeros(1, self._own.size)[0]
        self._gradients = aligned_zeros(_PARTS, self._own.size)
        self._kept = aligned_zeros(1, 0)[0]
        self._weights = list(self._pairs(self._own.weights))
        self._slopes = list(self._pairs(self._gradients[0]))
        self.refresh()

    def refresh(self, with_magnet: bool = True) -> None:
        for parameter, place in self._weights:
            place[...] = parameter.detach().numpy()
        if self._magnet and with_magnet:
            self._magnet.refresh()

    def infer(self, *inputs: Array) -> tuple[Array, Array]:
        outputs = self._start(inputs, np.arange(len(inputs[0])))()
        logits = outputs[:ACTIONS]
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits, outputs[ACTIONS]

    def forward(self, inputs: Sequence[Tensor], minibatches: Sequence[Tensor]) -> Iterator[Outputs]:
        tables, batches = [each.numpy() for each in inputs], [rows.numpy() for rows in minibatches]
        # The magnet runs a minibatch ahead, while the loss and the optimiser hold just one thread.
        magnet = self._magnet
        magnets = (magnet._start(tables, rows, ahead=True) for rows in batches if magnet)
        coming = next(magnets, None)
        for rows in batches:
            self.refresh(with_magnet=False)
            outputs = self._start(tables, rows, keep=True)()
            log_magnet = torch.from_numpy(coming()[:ACTIONS]).log_softmax(0) if coming else None
            coming = next(magnets, None)

            # The loss's gradient stops at these, and `backward` carries it on to the weights.
            self._outputs = torch.from_numpy(outputs).requires_grad_()
            logits, values = self._outputs.split(ACTIONS)
            yield Outputs(logits.log_softmax(0), values[0], log_magnet)

    def backward(self, loss: Tensor, max_norm: float) -> None:
        """It clips as `clip_grad_norm_` does, which takes five times as long."""
        given = torch.autograd.grad(loss, self._outputs)[0].contiguous().numpy()
        given[:ACTIONS] *= self._outputs.numpy(force=True)[:ACTIONS] != ILLEGAL_LOGIT
        own, parts = self._own, _parts(given.shape[1])
        for layer, weights in zip(own.layers, own.matrices(own.weights), strict=True):
            target = matrix(self._transposed[layer["weights"] :], layer["width"], layer["learned"])
            target[...] = weights[: layer["learned"]].T
        network = own.layers, self._transposed, own.stride, self._places

        def run(gradient: Array, part: tuple[int, int]) -> None:
            _backward(given, part, network, (self._kept, *own.scratch()), gradient)

        jobs = (partial(run, self._gradients[i], part) for i, part in enumerate(parts))
        total, *others = share(jobs, self._gradients[: len(parts)])()
        for gradient in others:
            total += gradient
        total *= np.minimum(1, max_norm / (torch.from_numpy(total).norm().item() + 1e-6))
        for parameter, place in self._slopes:
            parameter.grad = torch.from_numpy(place.copy())

    def _start(
        self, inputs: Sequence[Array], rows: Array, keep: bool = False, ahead: bool = False
    ) -> Callable[[], Array]:
        """Begin on these rows of the int8 observations, privileged observations and masks.

        The function returned waits for the outputs [8, len(rows)]: seven masked logits, and the
        value. `ahead` says that it is not called at once. `keep` prepares for `backward`.
        """
        own, size = self._own, round_up(len(rows), TILE) * self._own.stride
        if keep and len(self._kept) < size + CHUNK:
            self._kept = aligned_zeros(1, size)[0]
        network = own.layers, own.weights, own.stride, self._places
        outputs = np.empty((ACTIONS + 1, len(rows)), np.float32)

        def run(part: tuple[int, int]) -> None:
            tile, bits = own.scratch()
            tiles = self._kept[part[0] * own.stride :] if keep else tile
            _forward((*inputs, rows), part, network, (tiles, keep, bits), outputs)

        return share((partial(run, part) for part in _parts(len(rows))), outputs, ahead)

    def _pairs(self, flat: Array) -> Iterator[tuple[Tensor, Array]]:
        """Each parameter, with its place in an array that is laid out as the weights are."""
        network, matrices = self.network, self._own.matrices(flat)
        linear = [*network.policy_layers, network.critic, network.value]
        for layer, own in zip(linear, matrices, strict=False):
            weight, bias = layer.parameters()
            yield weight, own[: weight.shape[1], : len(bias)].T
            yield bias, own[-1, : len(bias)]
        if self._with_critic:
            yield network.secrets, matrices[-2][network.widths[-1] :][: len(network.secrets)]


def _parts(rows: int) -> list[tuple[int, int]]:
    count = min(_PARTS, max(1, rows // _SMALLEST_PART))
    size = max(TILE, round_up(-(-rows // count), TILE))
    return [(first, min(first + size, rows)) for first in range(0, rows, size)]


@threaded_kernel
def _forward(inputs: tuple, part: tuple, network: tuple, scratch: tuple, outputs: Array) -> None:
    (obs, privileged_obs, masks, rows), (start, stop), (tiles, keep, bits) = inputs, part, scratch
    layers, weights, stride, (cards, logits, value) = network
    for first in range(start, stop, TILE):
        count, tile = min(TILE, stop - first), tiles[keep * (first - start) * stride :]
        for i in range(count):
            row, own = rows[first + i], tile[i * stride :]
            copy_entries(obs[row], obs.shape[1], own)
            copy_entries(privileged_obs[row], privileged_obs.shape[1], own[cards:])
        sparse_layers.forward(layers, weights, tile, count, stride, bits)
        for i in range(count):
            # What `masked_log_softmax` does before its softmax. By products, as branches are slow.
            mask, raw, best = masks[rows[first + i]], tile[i * stride + logits :], -_HUGE
            for action in range(ACTIONS):
                best = max(best, raw[action] - _HUGE * np.float32(1 - mask[action]))
            for action in range(ACTIONS):
                legal, shifted = np.float32(mask[action]), raw[action] - best
                outputs[action, first + i] = legal * shifted + (1 - legal) * ILLEGAL_LOGIT
            outputs[ACTIONS, first + i] = tile[i * stride + value]


@threaded_kernel
def _backward(given: Array, part: tuple, network: tuple, scratch: tuple, gradient: Array) -> None:
    (start, stop), (kept, slopes, bits) = part, scratch
    layers, transposed, stride, (_, logits, value) = network
    for place in range(np.uint64(len(gradient))):
        gradient[place] = 0
    for first in range(start, stop, TILE):
        count = min(TILE, stop - first)
        for place in range(np.uint64(count * stride)):
            slopes[place] = 0
        for i in range(count):
            for action in range(ACTIONS):
                slopes[i * stride + logits + action] = given[action, first + i]
            slopes[i * stride + value] = given[ACTIONS, first + i]
        tiles = kept[first * stride :], slopes
        sparse_layers.backward(layers, transposed, gradient, tiles, count, stride, bits)
