"""A table of probabilities as an ONNX bot.

The file is encoded here, since saving a solution should not need the training extra. The field
numbers are those of onnx.proto.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.bots.onnx_file import INPUTS, OUTPUT
from gfbf_env.bots.solver import KNOWN
from gfbf_env.cards import ACTIONS
from gfbf_env.engine import layout
from gfbf_env.support.arrays import Array
from gfbf_env.support.version import __version__

STORED_ACTIONS = 4  # the others are wild cards
_IR_VERSION, _OPSETS = 8, {"": 17, "ai.onnx.ml": 2}
_FLOAT, _INT8, _INT64, _BOOL = 1, 3, 7, 9
_AN_INT, _INTS = 2, 7  # kinds of attribute


class Lookup(NamedTuple):
    """A policy at some "table" observations. Elsewhere every legal action is as likely."""

    observations: Array
    entries: Array  # for each observation, an index into `chances`
    chances: Array  # float32 [entries, rounds, STORED_ACTIONS]; the first entry is all zeros


def lookup_model(lookup: Lookup, metadata: dict[str, str]) -> bytes:
    """The bot file. At the level "history" it reads the round, and else plays as in the first."""
    opsets = [_field(8, _field(1, domain) + _field(2, n)) for domain, n in _OPSETS.items()]
    properties = [_field(14, _field(1, key) + _field(2, text)) for key, text in metadata.items()]
    graph = _field(7, _graph(lookup, layout.SIZES[metadata["observation"]]))
    header = _field(1, _IR_VERSION) + _field(2, "gfbf_env") + _field(3, __version__)
    return b"".join([header, graph, *opsets, *properties])


def _graph(lookup: Lookup, size: int) -> bytes:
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
    find = {"keys_int64s": keys, "values_int64s": lookup.entries * rounds, "default_int64": 0}
    nodes = [
        _node("Cast", [INPUTS[0]], "numbers", {"to": _INT64}),
        _node("MatMul", ["numbers", "key_weights"], "key"),
        _node("LabelEncoder", ["key"], "first_row", find, domain="ai.onnx.ml"),
        _node("MatMul", ["numbers", "round_weights"], "round"),
        _node("Min", ["round", "last_round"], "offset"),
        _node("Add", ["first_row", "offset"], "row"),
        _node("Gather", ["table", "row"], "stored"),
        _node("Pad", ["stored", "padding"], "padded"),
        _node("Cast", [INPUTS[1]], "mask", {"to": _FLOAT}),
        _node("Mul", ["padded", "mask"], "legal"),
        _node("ReduceSum", ["legal", "across"], "found"),
        _node("Greater", ["found", "zero"], KNOWN),
        _node("Where", [KNOWN, "legal", "mask"], "weights"),
        _node("ReduceSum", ["weights", "across"], "total"),
        _node("Max", ["total", "tiny"], "divisor"),
        _node("Div", ["weights", "divisor"], OUTPUT),
    ]
    return b"".join(
        [
            *(_field(1, node) for node in nodes),
            _field(2, "lookup"),
            *(_field(5, _tensor(name, array)) for name, array in constants.items()),
            _field(11, _port(INPUTS[0], _INT8, size)),
            _field(11, _port(INPUTS[1], _INT8, ACTIONS)),
            _field(12, _port(OUTPUT, _FLOAT, ACTIONS)),
            _field(12, _port(KNOWN, _BOOL, 1)),
        ]
    )


def _weights(size: int) -> tuple[Array, Array]:
    """What to multiply an observation by for its key, a random sum that cannot overflow, and for
    its round."""
    keys, rounds = np.zeros((2, layout.HISTORY_SIZE), np.int64)
    keys[: layout.TABLE_SIZE] = np.random.PCG64(0).random_raw(layout.TABLE_SIZE) >> 10
    rounds[layout.observation_layout("history")["round"]] = 1 << np.arange(layout.ROUND_BITS)
    return keys[:size], rounds[:size]


def _node(
    operator: str, inputs: list[str], output: str, settings: dict | None = None, domain: str = ""
) -> bytes:
    parts = [*(_field(1, name) for name in inputs), _field(2, output), _field(4, operator)]
    parts += [_field(5, _attribute(name, value)) for name, value in (settings or {}).items()]
    return b"".join([*parts, _field(7, domain)])


def _attribute(name: str, value: int | Array) -> bytes:
    if isinstance(value, int):
        return _field(1, name) + _field(3, value) + _field(20, _AN_INT)
    return _field(1, name) + _field(8, b"".join(map(_varint, value.tolist()))) + _field(20, _INTS)


def _tensor(name: str, array: Array) -> bytes:
    kind, dtype = (_FLOAT, "<f4") if array.dtype.kind == "f" else (_INT64, "<i8")
    parts = [*(_field(1, length) for length in array.shape), _field(2, kind), _field(8, name)]
    return b"".join([*parts, _field(9, np.asarray(array, dtype).tobytes())])


def _port(name: str, kind: int, width: int) -> bytes:
    shape = _field(1, _field(2, "n")) + _field(1, _field(1, width))
    return _field(1, name) + _field(2, _field(1, _field(1, kind) + _field(2, shape)))


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    digits.append(number)
    return bytes(digits)
