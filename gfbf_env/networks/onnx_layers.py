"""Reading the weights back out of an exported bot."""

import itertools

import numpy as np
import onnx

from gfbf_env.cards import ACTIONS
from gfbf_env.support.arrays import Array

_MASKED_SOFTMAX = {"Cast", "Constant", "Equal", "Where", "Softmax", "Mul"}


def relu_layers(graph: onnx.GraphProto, inputs: int) -> list[tuple[Array, Array]]:
    """The layers, if the graph is one chain of them with ReLU between, and then only what a masked
    softmax is made of. Otherwise none. The caller checks that it computes that."""
    layers = linear_layers(graph)
    nodes = [node for node in graph.node if node.op_type != "Identity"]
    kinds = ["Cast", *["Gemm", "Relu"] * len(layers)][:-1]
    chain, rest = nodes[: len(kinds)], nodes[len(kinds) :]
    if not layers or [node.op_type for node in chain] != kinds:
        return []
    links = [graph.input[0].name, *(node.output[0] for node in chain[:-1])]
    sizes = [inputs, *(len(bias) for _, bias in layers)]
    is_plain = (
        [node.input[0] for node in chain] == links
        and [weight.shape[::-1] for weight, _ in layers] == list(itertools.pairwise(sizes))
        and sizes[-1] == ACTIONS
        and all(node.op_type in _MASKED_SOFTMAX for node in rest)
        and set(links).isdisjoint(name for node in rest for name in node.input)
    )
    return layers if is_plain else []


def linear_layers(graph: onnx.GraphProto) -> list[tuple[Array, Array]]:
    """Each layer's weight and bias, in the order in which they run."""
    values = {each.name: each for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in values:  # equal weights are stored once
            values[node.output[0]] = values[node.input[0]]
    layers = []
    for node in graph.node:
        if node.op_type != "Gemm":
            continue
        if not set(node.input[1:]) <= set(values):
            return []
        weight, *biases = (onnx.numpy_helper.to_array(values[name]) for name in node.input[1:])
        if not any(each.name == "transB" and each.i for each in node.attribute):
            weight = weight.T
        # torch's exporter leaves out a bias of zeros.
        bias = biases[0].reshape(-1) if biases else np.zeros(len(weight), weight.dtype)
        layers.append((weight, bias))
    return layers
