"""A `PolicyNetwork`'s outputs and gradients by sparse products, in float32 on the CPU.

torch still holds the weights, and works out the loss. The result is the same on any threads.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import threaded_kernel
from gfbf_env.learn.common.networks import CRITIC_WIDTH, Network, PolicyNetwork, choose_precision
from gfbf_env.learn.common.threads import share
from gfbf_env.networks.sparse_layers import (
    TILE,
    SparseLayers,
    backward,
    copy_entries,
    forward,
    matrix,
)
from gfbf_env.networks.sparse_products import CHUNK, aligned_zeros, round_up
from gfbf_env.support.arrays import Array

_PARTS = 8  # of a minibatch, each with a gradient of its own
_SMALLEST_PART = 4 * TILE
_MOST_UNITS = {torch.float32: 1024, torch.bfloat16: 256}  # past these, dense products are quicker


def suits_sparse_products(network: Network, device: torch.device, precision: str) -> bool:
    return (
        isinstance(network, PolicyNetwork)
        and precision == "auto"
        and device.type == "cpu"
        and not network.tanh
        and not any(width % CHUNK for width in network.widths)
        and sum(network.widths) <= _MOST_UNITS[choose_precision(precision, device)]
    )


class SparseNetwork:
    """It works on a copy of the weights, so call `refresh` when they change.

    Inputs are int8 tables with the network's columns, and the rows of them to read.
    """

    def __init__(self, network: PolicyNetwork, with_critic: bool = True) -> None:
        self.network, self._with_critic = network, with_critic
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

    def refresh(self) -> None:
        for parameter, place in self._weights:
            place[...] = parameter.detach().numpy()

    def jobs(
        self, obs: Array, privileged_obs: Array, rows: Array, outputs: Array, keep: bool = False
    ) -> list[Callable[[], None]]:
        """Jobs for `share` that fill `outputs` [8, len(rows)]: seven logits, and then the value.

        With `keep`, the activations are kept for `backward`.
        """
        own, size = self._own, round_up(len(rows), TILE) * self._own.stride
        if keep and len(self._kept) < size + CHUNK:
            self._kept = aligned_zeros(1, size)[0]
        network = own.layers, own.weights, own.stride, self._places

        def run(first: int, stop: int) -> None:
            tile, bits = own.scratch()
            tiles = self._kept[first * own.stride :] if keep else tile
            _forward(obs, privileged_obs, rows, first, stop, *network, tiles, keep, bits, outputs)

        return [partial(run, *part) for part in _parts(len(rows))]

    def backward(self, slopes: Tensor, max_norm: float) -> None:
        """Set each parameter's `grad`, from the loss's gradient by the outputs that were kept.

        It is clipped as by `clip_grad_norm_`, which takes five times as long.
        """
        own, given, parts = self._own, slopes.contiguous().numpy(), _parts(slopes.shape[1])
        for layer, weights in zip(own.layers, own.matrices(own.weights), strict=True):
            target = matrix(self._transposed[layer["weights"] :], layer["width"], layer["learned"])
            target[...] = weights[: layer["learned"]].T
        network = own.layers, self._transposed, own.stride, self._places

        def run(gradient: Array, first: int, stop: int) -> None:
            _backward(given, first, stop, *network, self._kept, *own.scratch(), gradient)

        share(partial(run, self._gradients[i], *part) for i, part in enumerate(parts))
        total = self._gradients[0]
        for gradient in self._gradients[1 : len(parts)]:
            total += gradient
        total *= np.minimum(1, max_norm / (torch.from_numpy(total).norm().item() + 1e-6))
        for parameter, place in self._slopes:
            parameter.grad = torch.from_numpy(place.copy())

    def _pairs(self, flat: Array) -> Iterator[tuple[Tensor, Array]]:
        """Each parameter, with its place in an array that is laid out as the weights are."""
        network, matrices = self.network, self._own.matrices(flat)
        linear = [*network.layers, network.head, network.critic, network.value]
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
def _forward(
    obs: Array,
    privileged_obs: Array,
    rows: Array,
    start: int,
    stop: int,
    layers: Array,
    weights: Array,
    stride: int,
    places: tuple[int, ...],
    tiles: Array,
    keep: bool,
    bits: Array,
    outputs: Array,
) -> None:
    cards, logits, value = places
    for first in range(start, stop, TILE):
        count, tile = min(TILE, stop - first), tiles[keep * (first - start) * stride :]
        for i in range(count):
            row, own = rows[first + i], tile[i * stride :]
            copy_entries(obs[row], obs.shape[1], own)
            copy_entries(privileged_obs[row], privileged_obs.shape[1], own[cards:])
        forward(layers, weights, tile, count, stride, bits)
        for i in range(count):
            for action in range(ACTIONS):
                outputs[action, first + i] = tile[i * stride + logits + action]
            outputs[ACTIONS, first + i] = tile[i * stride + value]


@threaded_kernel
def _backward(
    given: Array,
    start: int,
    stop: int,
    layers: Array,
    transposed: Array,
    stride: int,
    places: tuple[int, ...],
    kept: Array,
    slopes: Array,
    bits: Array,
    gradient: Array,
) -> None:
    _, logits, value = places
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
        backward(layers, transposed, gradient, tiles, count, stride, bits)
