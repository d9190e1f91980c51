"""What every ONNX file that this package writes has in common."""

from collections.abc import Iterator, Mapping

import onnx
from google.protobuf.message import Message
from onnx import helper

from gfbf_env.support.version import __version__

IR_VERSION, OPSET = 8, 17  # old enough for any onnxruntime still in use
PRODUCER = "gfbf_env"


def port(name: str, kind: int, width: int) -> onnx.ValueInfoProto:
    """An input or an output [n, width], of a type from `onnx.TensorProto`."""
    return helper.make_tensor_value_info(name, kind, ["n", width])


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
