"""Running a bot file's graph in JAX, node by node.

The operators are those of plain layers, and of a handover between two networks. Their keywords are
ONNX's attributes. A graph with any other operator or attribute is refused.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import onnx
from onnx import TensorProto, helper, numpy_helper

from gfbf_env.bots.onnx_file import INPUTS, OUTPUT

# With no wider type, a graph gives the same numbers with or without x64.
_TYPES: dict[int, Any] = {TensorProto.FLOAT: jnp.float32, TensorProto.BOOL: jnp.bool_}


class UnknownGraphError(ValueError):
    """Says which part of a graph is not understood."""


def _cast(x: Any, *, to: int) -> Any:
    if to not in _TYPES:
        raise UnknownGraphError(f"it casts to {TensorProto.DataType.Name(to)}")
    return x.astype(_TYPES[to])


def _matmul(a: Any, b: Any) -> Any:
    return jnp.matmul(a, b, precision="highest")  # a GPU's default keeps about three digits


def _gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    product = alpha * _matmul(a.T if transA else a, b.T if transB else b)
    return product if c is None else product + beta * c


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        if steps is not None and steps[i] != 1:
            raise UnknownGraphError("it slices with a step")
        index[axis] = slice(starts[i], ends[i])
    return x[tuple(index)]


def _sum(x: Any, axes: Any = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
    if axes is None or not len(axes):
        raise UnknownGraphError("it has a sum with no axis")
    return x.sum(tuple(axes), keepdims=bool(keepdims))


def _of_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """For an operator whose meaning in any other case depends on the opset, or mixes games."""

    def operator(x: Any, *, axis: int = 1) -> Any:
        if x.ndim != 2 or axis not in (1, -1):
            raise UnknownGraphError(f"it works along axis {axis} of {x.ndim}")
        return function(x)

    return operator


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": jnp.add,
    "Cast": _cast,
    "Clip": lambda x, low=None, high=None, /: jnp.clip(x, low, high),
    "Concat": lambda *parts, axis: jnp.concatenate(parts, axis),
    "Constant": lambda *, value: numpy_helper.to_array(value),
    "Equal": jnp.equal,
    "Flatten": _of_rows(lambda x: x),
    "Gemm": _gemm,
    "Greater": jnp.greater,
    "Identity": lambda x: x,
    "LogSoftmax": _of_rows(jax.nn.log_softmax),
    "MatMul": _matmul,
    "Max": lambda *parts: functools.reduce(jnp.maximum, parts),
    "Min": lambda *parts: functools.reduce(jnp.minimum, parts),
    "Mul": jnp.multiply,
    "ReduceSum": _sum,
    "Relu": jax.nn.relu,
    "Slice": _slice,
    "Softmax": _of_rows(jax.nn.softmax),
    "Sub": jnp.subtract,
    "Tanh": jnp.tanh,
    "Where": jnp.where,
}


def run_graph(graph: onnx.GraphProto, observations: jax.Array, masks: jax.Array) -> jax.Array:
    """int8 [n, D], int8 [n, 7] -> float32 [n, 7]."""
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values |= dict(zip(INPUTS, (observations, masks), strict=True))
    for node in _needed_nodes(graph):
        inputs = [values[name] if name else None for name in node.input]
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.domain or node.op_type not in _OPERATORS:
            raise UnknownGraphError(f"its {node.op_type} node is no part of a plain network")
        values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **attributes)
    return values[OUTPUT]


def _needed_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those that the probabilities depend on, in order."""
    names, nodes = {OUTPUT}, []
    for node in reversed(graph.node):
        if names.intersection(node.output):
            names.update(node.input)
            nodes.append(node)
    return nodes[::-1]
