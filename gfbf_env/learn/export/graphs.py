"""A torch module as an ONNX model from `observation` to its scores for the actions."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.distributions import Distribution

from gfbf_env.bots.onnx_file import INPUTS, NEXT_STATE, STATE
from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.learn.export.modules import Scores, device_of
from gfbf_env.networks.onnx_writing import OPSET, port
from gfbf_env.support.arrays import Array

SCORES = "gfbf/scores"
_TORCH_OPSET = 18  # its oldest: what it converts down from that is often invalid
# The layers that are one ONNX node each. A layer's parameters are its node's further inputs.
_NODES: dict[type[nn.Module], Callable[[Any], tuple[str, dict[str, Any]]]] = {
    nn.Linear: lambda _: ("Gemm", {"transB": 1}),
    nn.ReLU: lambda _: ("Relu", {}),
    nn.PReLU: lambda _: ("PRelu", {}),
    nn.Tanh: lambda _: ("Tanh", {}),
    nn.ELU: lambda layer: ("Elu", {"alpha": float(layer.alpha)}),
    nn.LeakyReLU: lambda layer: ("LeakyRelu", {"alpha": float(layer.negative_slope)}),
    nn.Softmax: lambda layer: ("Softmax", {"axis": 1 if layer.dim is None else layer.dim}),
}
_DO_NOTHING = (nn.Identity, nn.Dropout, nn.Flatten)  # to [n, D], in evaluation mode


def convert(module: nn.Module, inputs: Sequence[Array]) -> onnx.ModelProto:
    """`inputs` are some int8 observations, and their states if the module has any."""
    layers = list(_layers(module))
    if len(inputs) == 1 and all(type(each) in _NODES and is_unaltered(each) for each in layers):
        return _from_layers(layers, inputs[0].shape[1])
    example = tuple(torch.tensor(each[:3], device=device_of(module)) for each in inputs)
    try:
        with _quiet():
            exported = torch.onnx.export(
                _capture(Scores(module, torch.float32), example),
                input_names=[INPUTS[0], STATE][: len(example)],
                output_names=[SCORES, NEXT_STATE][: len(example)],
                opset_version=_TORCH_OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:  # the exporter fails in many ways
        raise ValueError(f"cannot export the module: {_why_not_captured(error)}") from error
    assert exported is not None
    model = exported.model_proto
    for each in (*model.graph.input, *model.graph.output):
        each.type.tensor_type.shape.dim[0].dim_param = "n"
    return model


def is_unaltered(module: nn.Module) -> bool:
    """Whether it does what its class does: it has no hook, and no method of its own."""
    every = nn.modules.module
    hooks = module._forward_hooks, module._forward_pre_hooks
    patched = (name for name, value in vars(module).items() if callable(value))
    return not (
        any((*hooks, every._global_forward_hooks, every._global_forward_pre_hooks))
        or any(hasattr(type(module), name) for name in patched)
    )


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    if type(module) is nn.Sequential and is_unaltered(module):
        for part in module:
            yield from _layers(part)
    elif type(module) not in _DO_NOTHING or not is_unaltered(module):
        yield module


def _from_layers(layers: list[nn.Module], size: int) -> onnx.ModelProto:
    """Most policies are a plain stack, which takes a millisecond here and seconds in torch's."""
    nodes = [helper.make_node("Cast", [INPUTS[0]], ["features"], to=TensorProto.FLOAT)]
    weights: list[TensorProto] = []
    for place, layer in enumerate(layers):
        own = [
            numpy_helper.from_array(values.numpy(force=True), f"{place}.{name}")
            for name in ("weight", "bias")
            if (values := getattr(layer, name, None)) is not None
        ]
        weights += own
        inputs = [nodes[-1].output[0], *(each.name for each in own)]
        kind, attributes = _NODES[type(layer)](layer)
        nodes.append(helper.make_node(kind, inputs, [f"{place}.output"], **attributes))
    nodes[-1].output[0] = SCORES
    ports = [port(INPUTS[0], TensorProto.INT8, size)], [port(SCORES, TensorProto.FLOAT, ACTIONS)]
    graph = helper.make_graph(nodes, "bot", *ports, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def _capture(scores: Scores, example: tuple[Tensor, ...]) -> torch.export.ExportedProgram:
    """A graph that holds for every input and batch size, or an error. Nothing is traced."""
    rows = torch.export.Dim("n")
    shapes = tuple({0: rows} for _ in example)
    try:
        return torch.export.export(scores, example, dynamic_shapes=shapes, strict=False)
    except Exception as error:
        if "Constraints violated" not in str(error):
            raise
    # Python's len() fixes the batch size, unless torch reads the bytecode, which is slower.
    return torch.export.export(scores, example, dynamic_shapes=shapes, strict=True)


def _why_not_captured(error: BaseException) -> str:
    if "data-dependent" in str(error).lower():
        return (
            "it branches or loops on its input in Python, and a file would keep only one path. "
            "Use torch.where, and take out any assert on a tensor"
        )
    if "Constraints violated" in str(error):
        return "it branches or loops on the size of the batch"
    if "numpy" in str(error).lower():
        return "it computes outside torch, in NumPy"
    return f"torch cannot capture it as an ONNX graph: {describe(error.__cause__ or error)}"


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter reports at length even when it succeeds. Distributions' checks are branches."""
    with contextlib.ExitStack() as undo:
        undo.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        undo.callback(Distribution.set_default_validate_args, Distribution._validate_args)
        Distribution.set_default_validate_args(False)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
