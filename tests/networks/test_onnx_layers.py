"""Layers are read only from a file that is nothing but those layers."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from paths import FORMATS, ROOT

import gfbf_env
from gfbf_env.bots.cached_network import cached_network
from gfbf_env.networks.onnx_layers import NotPlainError, plain_layers

SHIPPED = ROOT / "gfbf_env" / "bots" / "shipped"
WITH_TANH = FORMATS / "run-v1-ppo-network" / "bot.onnx"  # which the fast path does not take
PLAIN = [
    *(path for path in sorted(SHIPPED.glob("champion-v[12]-*")) if path.stem != "champion-v1-2p"),
    *sorted(set(FORMATS.glob("run-v1-*/bot.onnx")) - {WITH_TANH}),
    FORMATS / "bot-v1.onnx",
]


@pytest.mark.parametrize("path", PLAIN, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_network_takes_the_fast_path_to_the_same_answers(path):
    bot = gfbf_env.load_bot(path)
    batch = gfbf_env.BatchEnv(100, rules=bot.rules, observation=bot.observation, seed=0)
    batch.reset()
    rows, masks = [batch.step(batch.random_actions()) for _ in range(30)][-1][:2]
    found = cached_network(bot, 1).probabilities(rows, masks, np.arange(100))
    np.testing.assert_allclose(found, bot.probabilities(rows, masks), atol=1e-4)


def last(graph, kind):
    return [node for node in graph.node if node.op_type == kind][-1]


def setting(kind, **attributes):
    def change(graph):
        node = last(graph, kind)
        kept = [each for each in node.attribute if each.name not in attributes]
        del node.attribute[:]
        node.attribute.extend([*kept, *(helper.make_attribute(*x) for x in attributes.items())])

    return change


def following(kind, new, *constants, **attributes):
    def change(graph):
        node = last(graph, kind)
        names = [f"constant {place}" for place in range(len(constants))]
        graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        added = helper.make_node(new, ["before", *names], list(node.output), **attributes)
        node.output[0] = "before"
        graph.node.insert(list(graph.node).index(node) + 1, added)

    return change


def nan_weight(graph):
    weight = numpy_helper.to_array(graph.initializer[0]).copy()
    weight[0, 0] = np.nan
    graph.initializer[0].CopyFrom(numpy_helper.from_array(weight, graph.initializer[0].name))


CHANGES = {
    "Mul node": following("Gemm", "Mul", np.array(1.000001, np.float32)),
    "Cast node": following("Gemm", "Cast", to=TensorProto.INT32),
    "Softmax node": setting("Softmax", axis=0),
    "Gemm node": setting("Gemm", alpha=2.0),
    "its Gemm": setting("Gemm", beta=0.0),
    "Gemm node is": nan_weight,
    "Where node": setting("Constant", value=numpy_helper.from_array(np.array(-9, np.float32))),
    "its Softmax": following("Softmax", "Softmax"),
    "Relu node": lambda graph: setattr(last(graph, "Relu"), "domain", "custom"),
    "alternate": following("Gemm", "Relu"),
    "one kind": lambda graph: setattr(last(graph, "Relu"), "op_type", "Tanh"),
}


@pytest.mark.parametrize("name", ["champion-v1-4p", "champion-v2-4p"])
@pytest.mark.parametrize("reason", CHANGES)
def test_any_other_node_or_attribute_is_named(name, reason):
    graph = onnx.load(SHIPPED / f"{name}.onnx").graph
    CHANGES[reason](graph)
    with pytest.raises(NotPlainError, match=reason):
        plain_layers(graph)


@pytest.mark.parametrize("name", ["champion-v1-2p", "solver"])
def test_a_handover_and_a_table_are_not_plain(name):
    with pytest.raises(NotPlainError):
        plain_layers(onnx.load(SHIPPED / f"{name}.onnx").graph)
