"""A table of probabilities as an ONNX bot."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from gfbf_env.bots.onnx_file import INPUTS, OUTPUT
from gfbf_env.bots.solver import KNOWN
from gfbf_env.cards import ACTIONS
from gfbf_env.engine import layout
from gfbf_env.networks.onnx_writing import OPSET, port, serialise
from gfbf_env.support.arrays import Array

STORED_ACTIONS = 4  # the others are wild cards
_ML_DOMAIN = "ai.onnx.ml"
# An observation's key is its product with these. Keys are short, since they are most of a file.
COUNTS_KEY_WEIGHTS = (np.random.PCG64(0).random_raw(layout.COUNTS_SIZE) >> 21).astype(np.int64)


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


def lookup_over_network(keys: Array, chances: Array, network: bytes) -> bytes:
    """A "counts" bot file that plays these `chances`, [n, STORED_ACTIONS] in any scale, at the
    observations with these `keys`, and asks the bot file `network` about the others only."""
    model = onnx.load_from_string(network)
    inner = onnx.compose.add_prefix_graph(model.graph, "network/")
    rows, entries = np.unique(np.vstack([0 * chances[:1], chances]), axis=0, return_inverse=True)
    constants: dict[str, Array] = {
        "key_weights": COUNTS_KEY_WEIGHTS,
        "table": rows.astype(np.float32),
    }
    node = helper.make_node
    nodes = [
        *_finding(keys, entries.ravel()[1:], "row"),
        *_reading(),
        node("Max", ["found", "tiny"], ["divisor"]),
        node("Div", ["legal", "divisor"], ["looked_up"]),
        node("Not", [KNOWN], ["unknown"]),
        node("Squeeze", ["unknown", "across"], ["misses"]),
        node("NonZero", ["misses"], ["missed"]),
        node("Transpose", ["missed"], ["places"]),
        *(node("GatherND", [name, "places"], [f"network/{name}"]) for name in INPUTS),
        *inner.node,
        node("ScatterND", ["looked_up", "places", f"network/{OUTPUT}"], [OUTPUT]),
    ]
    tensors = [*_tensors(constants), *inner.initializer]
    graph = helper.make_graph(nodes, "lookup", model.graph.input, model.graph.output, tensors)
    opsets = [*model.opset_import, helper.make_opsetid(_ML_DOMAIN, 2)]
    metadata = {each.key: each.value for each in model.metadata_props}
    return serialise(helper.make_model(graph, opset_imports=opsets), metadata)


def _finding(keys: Array, rows: Array, output: str) -> list[NodeProto]:
    pairs = {"keys_int64s": keys.tolist(), "values_int64s": rows.tolist(), "default_int64": 0}
    return [
        helper.make_node("Cast", [INPUTS[0]], ["numbers"], to=TensorProto.INT64),
        helper.make_node("MatMul", ["numbers", "key_weights"], ["key"]),
        helper.make_node("LabelEncoder", ["key"], [output], domain=_ML_DOMAIN, **pairs),
    ]


def _reading() -> list[NodeProto]:
    """From a `row` of the table to its `legal` chances, their sum `found`, and KNOWN."""
    return [
        helper.make_node("Gather", ["table", "row"], ["stored"]),
        helper.make_node("Pad", ["stored", "padding"], ["padded"]),
        helper.make_node("Cast", [INPUTS[1]], ["mask"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["padded", "mask"], ["legal"]),
        helper.make_node("ReduceSum", ["legal", "across"], ["found"]),
        helper.make_node("Greater", ["found", "zero"], [KNOWN]),
    ]


def _tensors(constants: dict[str, Array]) -> list[TensorProto]:
    shared = {
        "padding": np.array([0, 0, 0, ACTIONS - STORED_ACTIONS]),
        "across": np.array([1]),
        "zero": np.zeros(1, np.float32),
        "tiny": np.full(1, 1e-30, np.float32),
    }
    return [numpy_helper.from_array(array, name) for name, array in (constants | shared).items()]


def _graph(lookup: Lookup, size: int) -> GraphProto:
    rounds = lookup.chances.shape[1]
    key_weights, round_weights = _weights(size)
    constants = {
        "key_weights": key_weights,
        "round_weights": round_weights,
        "last_round": np.array([rounds - 1]),
        "table": lookup.chances.reshape(-1, STORED_ACTIONS),
    }
    keys = np.einsum("ij,j->i", lookup.observations, key_weights[: layout.TABLE_SIZE])
    node = helper.make_node
    nodes = [
        *_finding(keys, lookup.entries * rounds, "first_row"),
        node("MatMul", ["numbers", "round_weights"], ["round"]),
        node("Min", ["round", "last_round"], ["offset"]),
        node("Add", ["first_row", "offset"], ["row"]),
        *_reading(),
        node("Where", [KNOWN, "legal", "mask"], ["weights"]),
        node("ReduceSum", ["weights", "across"], ["total"]),
        node("Max", ["total", "tiny"], ["divisor"]),
        node("Div", ["weights", "divisor"], [OUTPUT]),
    ]
    inputs = [port(INPUTS[0], TensorProto.INT8, size), port(INPUTS[1], TensorProto.INT8, ACTIONS)]
    outputs = [port(OUTPUT, TensorProto.FLOAT, ACTIONS), port(KNOWN, TensorProto.BOOL, 1)]
    return helper.make_graph(nodes, "lookup", inputs, outputs, _tensors(constants))


def _weights(size: int) -> tuple[Array, Array]:
    """What to multiply an observation by for its key, a random sum that cannot overflow, and for
    its round."""
    keys, rounds = np.zeros((2, layout.HISTORY_SIZE), np.int64)
    keys[: layout.TABLE_SIZE] = np.random.PCG64(0).random_raw(layout.TABLE_SIZE) >> 10
    rounds[layout.observation_layout("history")["round"]] = 1 << np.arange(layout.ROUND_BITS)
    return keys[:size], rounds[:size]
