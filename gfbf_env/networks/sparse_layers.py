"""ReLU networks on sparse products. Most of an observation is zero, and so are most hidden units.

A position's inputs and the outputs of all its layers stand in one row of activations. Up to TILE
rows go through a layer together.
"""

import threading
from collections.abc import Sequence

import numpy as np

from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.networks.sparse_products import (
    CHUNK,
    LINE,
    add_product,
    add_transposed_product,
    aligned_zeros,
    round_up,
    stride_for,
)
from gfbf_env.support.arrays import Array

TILE = CHUNK
# `first` and `output` are places in a row of activations, and `weights` in the network's weights,
# where a layer has a row for each input and then its bias. The first `learned` inputs are outputs
# of an earlier layer.
LAYER = np.dtype(
    [(name, np.int64) for name in ("first", "inputs", "learned", "output", "width", "weights")]
    + [("relu", np.bool_)]
)


class SparseLayers:
    """A row of activations has a block for each of `sizes`.

    Each of `links` is a layer, in order: the neighbouring blocks that it reads, and the one that
    it writes. ReLU follows a layer that another reads. Blocks that no layer writes are inputs.
    """

    def __init__(self, sizes: Sequence[int], links: Sequence[tuple[range, int]]) -> None:
        self.starts = np.cumsum([0, *(round_up(size, LINE) for size in sizes)])
        widths, written = np.diff(self.starts), {block for _, block in links}
        self.layers, self.size = np.zeros(len(links), LAYER), 0
        for place, (read, block) in enumerate(links):
            inputs, learned = widths[read].sum(), widths[read[0]] * (read[0] in written)
            hidden = any(block in others for others, _ in links)
            own = self.starts[read[0]], inputs, learned, self.starts[block], widths[block]
            self.layers[place] = *own, self.size, hidden
            self.size += int((inputs + LINE) * (widths[block] + LINE))  # room for its transpose too
        self.stride = stride_for(int(self.starts[-1]))
        self.weights = aligned_zeros(1, self.size)[0]
        self._own = threading.local()

    def matrices(self, flat: Array) -> list[Array]:
        """Each layer's [inputs + 1, width] in `weights`, or in an array like it."""
        places = self.layers[["weights", "inputs", "width"]].tolist()
        return [matrix(flat[start:], inputs + 1, width) for start, inputs, width in places]

    def scratch(self) -> tuple[Array, Array]:
        """This thread's own tile of activations, and its spare words."""
        if not hasattr(self._own, "scratch"):
            self._own.scratch = aligned_zeros(1, TILE * self.stride)[0], np.zeros(CHUNK, np.uint64)
        return self._own.scratch


def matrix(flat: Array, rows: int, width: int) -> Array:
    return flat[: rows * stride_for(width)].reshape(rows, -1)[:, :width]


@inlined
def copy_entries(source: Array, size: int, target: Array) -> None:
    for place in range(np.uint64(size)):
        target[place] = source[place]


@compiled
def forward(
    layers: Array, weights: Array, tile: Array, rows: int, stride: int, bits: Array
) -> None:
    """Fill in the layers' outputs, in a tile that has its inputs."""
    for layer in layers:
        own, outputs = weights[layer.weights :], tile[layer.output :]
        shape, strides = (
            (rows, layer.inputs, layer.width),
            (stride, stride_for(layer.width), stride),
        )
        for row in range(rows):
            copy_entries(own[layer.inputs * strides[1] :], layer.width, outputs[row * stride :])
        add_product(tile[layer.first :], own, outputs, shape, strides, bits)
        for row in range(rows if layer.relu else 0):
            units = outputs[row * stride :]
            for unit in range(np.uint64(layer.width)):
                units[unit] = np.float32(0) if units[unit] < 0 else units[unit]


@compiled
def backward(
    layers: Array,
    transposed: Array,
    gradient: Array,
    tiles: tuple[Array, Array],
    rows: int,
    stride: int,
    bits: Array,
) -> None:
    """Add to `gradient`, which is laid out as the weights are.

    `tiles` are the activations, and the loss's slopes by them: zero but for the last outputs.
    `transposed` has each layer's [width, learned] weights, where the weights have the layer.
    """
    tile, slopes = tiles
    for place in range(len(layers) - 1, -1, -1):
        layer = layers[place]
        own, outgoing = gradient[layer.weights :], slopes[layer.output :]
        shape, strides = (
            (rows, layer.inputs, layer.width),
            (stride, stride, stride_for(layer.width)),
        )
        bias = own[layer.inputs * strides[2] :]
        for row in range(rows):
            units, slope = tile[row * stride + layer.output :], outgoing[row * stride :]
            for unit in range(np.uint64(layer.width if layer.relu else 0)):
                slope[unit] = slope[unit] if units[unit] > 0 else np.float32(0)
            for unit in range(np.uint64(layer.width)):
                bias[unit] += slope[unit]
        add_transposed_product(tile[layer.first :], outgoing, own, shape, strides, bits)
        if layer.learned:
            shape, incoming = (rows, layer.width, layer.learned), slopes[layer.first :]
            strides = stride, stride_for(layer.learned), stride
            add_product(outgoing, transposed[layer.weights :], incoming, shape, strides, bits)
