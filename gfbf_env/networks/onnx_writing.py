"""What every ONNX file that this package writes has in common."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, helper, numpy_helper

from gfbf_env.cards import ACTIONS
from gfbf_env.support.arrays import Array
from gfbf_env.support.version import __version__

IR_VERSION, OPSET = 8, 17  # old enough for any onnxruntime still in use
PRODUCER = "gfbf_env"


def port(name: str, kind: int, width: int) -> onnx.ValueInfoProto:
    """An input or an output [n, width], of a type from `onnx.TensorProto`."""
    return helper.make_tensor_value_info(name, kind, ["n", width])


def layers_model(layers: Sequence[tuple[Array, Array]], activation: str) -> onnx.ModelProto:
    """The plain bot with these float32 weights [inputs, outputs] and biases."""
    nodes: list[onnx.NodeProto] = []
    constants: list[TensorProto] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"value {len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(array: Array) -> str:
        constants.append(numpy_helper.from_array(array, f"constant {len(constants)}"))
        return constants[-1].name

    scores = node("Cast", "observation", to=TensorProto.FLOAT)
    for place, layer in enumerate(layers):
        scores = node("Gemm", node(activation, scores) if place else scores, *map(constant, layer))
    legal = node("Cast", "action_mask", to=TensorProto.BOOL)
    scores = node("Where", legal, scores, constant(np.array(np.finfo(np.float32).min)))
    node("Mul", node("Softmax", scores, axis=1), node("Cast", legal, to=TensorProto.FLOAT))
    nodes[-1].output[0] = "probabilities"
    inputs = [
        port("observation", TensorProto.INT8, len(layers[0][0])),
        port("action_mask", TensorProto.INT8, ACTIONS),
    ]
    outputs = [port("probabilities", TensorProto.FLOAT, ACTIONS)]
    graph = helper.make_graph(nodes, "layers", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def serialise(model: onnx.ModelProto, metadata: Mapping[str, str]) -> bytes:
    """The file. An exporter's own notes are dropped, since they can hold local paths."""
    model.ir_version, model.producer_name, model.producer_version = (
        IR_VERSION,
        PRODUCER,
        __version__,
    )
    for part in parts_of(model):
        for notes in {"doc_string", "metadata_props"} & set(part.DESCRIPTOR.fields_by_name):
            part.ClearField(notes)
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def parts_of(message: Message) -> Iterator[Message]:
    """The message and all that it holds, at any depth: graphs, nodes, tensors and so on."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from parts_of(part)
