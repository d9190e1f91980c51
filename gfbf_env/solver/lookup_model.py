"""A table of probabilities as an ONNX bot."""

from typing import NamedTuple

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from gfbf_env.bots.onnx_file import INPUTS, OUTPUT
from gfbf_env.bots.solver import KNOWN
from gfbf_env.cards import ACTIONS
from gfbf_env.engine import layout
from gfbf_env.networks.onnx_writing import OPSET, port, serialise
from gfbf_env.support.arrays import Array

STORED_ACTIONS = 4  # the others are wild cards
_ML_DOMAIN = "ai.onnx.ml"


class Lookup(NamedTuple):
    """A policy at some "table" observations. Elsewhere every legal action is as likely."""

    observations: Array
    entries: Array  # for each observation, an index into `chances`
    chances: Array  # float32 [entries, rounds, STORED_ACTIONS]; the first entry is all zeros


def lookup_model(lookup: Lookup, metadata: dict[str, str]) -> bytes:
    """The bot file. At the level "history" it reads the round, and else plays as in the first."""
    graph = _graph(lookup, layout.SIZES[metadata["observation"]])
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_ML_DOMAIN, 2)]
    return serialise(helper.make_model(graph, opset_imports=opsets), metadata)


def _graph(lookup: Lookup, size: int) -> GraphProto:
    rounds = lookup.chances.shape[1]
    key_weights, round_weights = _weights(size)
    constants = {
        "key_weights": key_weights,
        "round_weights": round_weights,
        "last_round": np.array([rounds - 1]),
        "table": lookup.chances.reshape(-1, STORED_ACTIONS),
        "padding": np.array([0, 0, 0, ACTIONS - STORED_ACTIONS]),
        "across": np.array([1]),
        "zero": np.zeros(1, np.float32),
        "tiny": np.full(1, 1e-30, np.float32),
    }
    keys = np.einsum("ij,j->i", lookup.observations, key_weights[: layout.TABLE_SIZE])
    rows = {"keys_int64s": keys.tolist(), "values_int64s": (lookup.entries * rounds).tolist()}
    node = helper.make_node
    nodes = [
        node("Cast", [INPUTS[0]], ["numbers"], to=TensorProto.INT64),
        node("MatMul", ["numbers", "key_weights"], ["key"]),
        node("LabelEncoder", ["key"], ["first_row"], domain=_ML_DOMAIN, default_int64=0, **rows),
        node("MatMul", ["numbers", "round_weights"], ["round"]),
        node("Min", ["round", "last_round"], ["offset"]),
        node("Add", ["first_row", "offset"], ["row"]),
        node("Gather", ["table", "row"], ["stored"]),
        node("Pad", ["stored", "padding"], ["padded"]),
        node("Cast", [INPUTS[1]], ["mask"], to=TensorProto.FLOAT),
        node("Mul", ["padded", "mask"], ["legal"]),
        node("ReduceSum", ["legal", "across"], ["found"]),
        node("Greater", ["found", "zero"], [KNOWN]),
        node("Where", [KNOWN, "legal", "mask"], ["weights"]),
        node("ReduceSum", ["weights", "across"], ["total"]),
        node("Max", ["total", "tiny"], ["divisor"]),
        node("Div", ["weights", "divisor"], [OUTPUT]),
    ]
    inputs = [port(INPUTS[0], TensorProto.INT8, size), port(INPUTS[1], TensorProto.INT8, ACTIONS)]
    outputs = [port(OUTPUT, TensorProto.FLOAT, ACTIONS), port(KNOWN, TensorProto.BOOL, 1)]
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return helper.make_graph(nodes, "lookup", inputs, outputs, tensors)


def _weights(size: int) -> tuple[Array, Array]:
    """What to multiply an observation by for its key, a random sum that cannot overflow, and for
    its round."""
    keys, rounds = np.zeros((2, layout.HISTORY_SIZE), np.int64)
    keys[: layout.TABLE_SIZE] = np.random.PCG64(0).random_raw(layout.TABLE_SIZE) >> 10
    rounds[layout.observation_layout("history")["round"]] = 1 << np.arange(layout.ROUND_BITS)
    return keys[:size], rounds[:size]
