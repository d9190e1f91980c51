"""Inference for small ReLU networks that skips every product with zero.

That is quicker than a matrix product, above all for the small batches of a tree's levels.
"""

from collections.abc import Sequence

import numpy as np

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import kernel, threaded_kernel
from gfbf_env.networks.sparse_layers import TILE, SparseLayers, copy_entries, forward
from gfbf_env.support.arrays import Array

_LOWEST_LOGIT = np.float32(-30)  # products of smaller chances underflow, which is slow

Layer = tuple[Array, Array]  # a weight [outputs, inputs] and a bias, as torch has them


class SparseMLP:
    """Layers with ReLU between them, on int8 rows. Several threads may call it at once.

    `columns` are the entries of a row that the first layer reads; by default, its first ones.
    """

    def __init__(self, layers: Sequence[Layer], columns: Array | None = None) -> None:
        self._columns = np.arange(layers[0][0].shape[1]) if columns is None else columns
        self._size = int(self._columns.max(initial=0)) + 1
        self._outputs = len(layers[-1][1])
        sizes = [self._size, *(len(bias) for _, bias in layers)]
        self._network = SparseLayers(sizes, [(range(i, i + 1), i + 1) for i in range(len(layers))])
        self._matrices = self._network.matrices(self._network.weights)
        self.load(layers)

    def load(self, layers: Sequence[Layer]) -> None:
        """Take new weights of the same shapes."""
        for place, (weight, bias) in enumerate(layers):
            inputs = slice(weight.shape[1]) if place else self._columns
            self._matrices[place][inputs, : len(bias)] = weight.T
            self._matrices[place][-1, : len(bias)] = bias

    def __call__(self, table: Array, rows: Array) -> Array:
        """The outputs, as float32 [len(rows), outputs], for these rows of an int8 table."""
        if table.shape[1] < self._size:
            raise ValueError(f"the network reads {self._size} entries, and got {table.shape[1]}")
        outputs, own = np.empty((len(rows), self._outputs), np.float32), self._network
        _run(table, rows, self._size, own.layers, own.weights, own.stride, *own.scratch(), outputs)
        return outputs


@kernel
def masked_softmax(logits: Array, masks: Array, games: Array) -> bool:
    """In place. `logits` has a row for each of `games`, which index `masks`.

    Returns whether every result is a number.
    """
    valid = True
    for i, game in enumerate(games):
        row, mask = logits[i], masks[game]
        highest, total = np.float32(-np.inf), np.float32(0)
        for action in range(ACTIONS):
            highest = max(highest, row[action]) if mask[action] else highest
        for action in range(ACTIONS):
            row[action] = np.exp(max(row[action] - highest, _LOWEST_LOGIT)) if mask[action] else 0
            total += row[action]
        for action in range(ACTIONS):
            row[action] /= total
        valid &= bool(total >= 1)
    return valid


@threaded_kernel
def _run(
    table: Array,
    rows: Array,
    size: int,
    layers: Array,
    weights: Array,
    stride: int,
    tile: Array,
    bits: Array,
    outputs: Array,
) -> None:
    for first in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - first)
        for i in range(count):
            copy_entries(table[rows[first + i]], size, tile[i * stride :])
        forward(layers, weights, tile, count, stride, bits)
        for i in range(count):
            copy_entries(
                tile[i * stride + layers[-1].output :], outputs.shape[1], outputs[first + i]
            )
