"""Reading the layers back out of a bot file, so that other code can play or train them.

Each tensor is given a meaning from those of its node's inputs. A node, an attribute or a use that
is not listed here has none, and so neither has anything that depends on it.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from gfbf_env.cards import ACTIONS
from gfbf_env.support.arrays import Array

_ALLOWED_ATTRIBUTES: dict[str, dict[str, tuple[float, ...]]] = {
    "Cast": {"to": (TensorProto.FLOAT, TensorProto.BOOL)},
    "Flatten": {"axis": (1,)},
    "Gemm": {"alpha": (1,), "beta": (1,), "transA": (0,), "transB": (0, 1)},
    "LogSoftmax": {"axis": (1, -1)},
    "Softmax": {"axis": (1, -1)},
}


class NotPlainError(ValueError):
    """Says why a file is more than plain layers."""


class PlainLayers(NamedTuple):
    layers: list[tuple[Array, Array]]  # float32 weights [outputs, inputs] and biases, in order
    activation: str  # "Relu" or "Tanh", after each layer but the last


class _Meaning(NamedTuple):
    kind: str
    # A constant's array; the layers and activations since the observation; or why it is unknown.
    content: Any = ()


def plain_layers(graph: onnx.GraphProto) -> PlainLayers:
    """The layers of a bot that plays exactly their softmax over the legal actions.

    For any other graph, NotPlainError gives the reason.
    """
    match _meanings(graph).get("probabilities"):
        case ("policy", steps):
            return _as_layers(steps)
        case ("unknown", reason):
            raise NotPlainError(reason)
    raise NotPlainError("it is no network with a softmax over the legal actions")


def first_of_several(graph: onnx.GraphProto) -> PlainLayers:
    """The first of a file's networks, such as a handover's opening. The bot does not play as it."""
    meanings = _meanings(graph)
    products = [meanings[node.output[0]] for node in graph.node if node.op_type == "Gemm"]
    for kind, steps in products[:-1]:
        if kind == "layers" and len(steps[-1][1]) == ACTIONS:
            return _as_layers(steps)
    raise NotPlainError("it does not start with a network of its own")


def _as_layers(steps: tuple[Any, ...]) -> PlainLayers:
    layers, between = list(steps[::2]), steps[1::2]
    alternate = all(isinstance(step, str) == place % 2 for place, step in enumerate(steps))
    if not (alternate and len(steps) % 2 and len(set(between)) <= 1):
        raise NotPlainError("its linear layers do not alternate with one kind of activation")
    fit = all(len(bias) == after.shape[1] for (_, bias), (after, _) in itertools.pairwise(layers))
    if not fit or len(layers[-1][1]) != ACTIONS:
        raise NotPlainError(f"its layers do not lead to {ACTIONS} logits")
    return PlainLayers(layers, between[0] if between else "Relu")


def _meanings(graph: onnx.GraphProto) -> dict[str, _Meaning]:
    found = {"observation": _Meaning("layers"), "action_mask": _Meaning("legal")}
    for tensor in graph.initializer:
        found[tensor.name] = _Meaning("constant", numpy_helper.to_array(tensor))
    for node in graph.node:
        inputs = [found.get(name, _Meaning("unknown", f"it reads {name!r}")) for name in node.input]
        unknown = [each for each in inputs if each.kind == "unknown"]
        unknown.append(
            _Meaning("unknown", f"its {node.op_type} node is no part of a plain network")
        )
        found |= dict.fromkeys(node.output, _meaning_of(node, inputs) or unknown[0])
    return found


def _meaning_of(node: onnx.NodeProto, inputs: list[_Meaning]) -> _Meaning | None:
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "Constant" and "value" in settings:
        return _Meaning("constant", numpy_helper.to_array(settings["value"]))
    allowed = _ALLOWED_ATTRIBUTES.get(node.op_type, {})
    if node.domain or any(value not in allowed.get(name, ()) for name, value in settings.items()):
        return None
    call: Any = node.op_type, *inputs
    match call:
        case ("Identity", _) | ("Flatten", ("layers", _)) | ("Cast", ("legal" | "illegal", _)):
            return inputs[0]
        case "Cast", ("layers" | "logits", _) if settings["to"] == TensorProto.FLOAT:
            return inputs[0]
        case "Gemm", ("layers", steps), ("constant", weight), *bias:
            layer = _layer(weight if settings.get("transB") else weight.T, bias)
            return None if layer is None else _Meaning("layers", (*steps, layer))
        case "Relu" | "Tanh", ("layers", steps):
            return _Meaning("layers", (*steps, node.op_type))
        case "LogSoftmax", ("layers", steps):
            return _Meaning("logits", steps)
        case "Equal", ("legal", _), ("constant", zero) if zero.shape == () and zero == 0:
            return _Meaning("illegal")
        case ("Where", ("legal", _), ("layers" | "logits", steps), ("constant", low)) | (
            "Where", ("illegal", _), ("constant", low), ("layers" | "logits", steps)
        ) if low.shape == () and low <= -1e30:  # fmt: skip
            return _Meaning("masked", steps)
        case ("Softmax", ("masked", steps)) | ("Mul", ("policy", steps), ("legal", _)):
            return _Meaning("policy", steps)
    return None


def _layer(weight: Array, given: list[_Meaning]) -> tuple[Array, Array] | None:
    # torch's exporter leaves out a bias of zeros.
    kind, bias = given[0] if given else ("constant", np.zeros(len(weight), np.float32))
    if kind != "constant" or bias.shape != weight.shape[:1]:
        return None
    # Products that skip zeros would hide a weight that is not finite.
    return (weight, bias) if np.isfinite(weight).all() and np.isfinite(bias).all() else None
