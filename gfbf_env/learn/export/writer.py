"""Writing a torch policy as one ONNX file."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import Message
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from gfbf_env.bots.onnx_file import INPUTS, MAX_BOT_BYTES, OUTPUT, bot_metadata, open_model
from gfbf_env.bots.protocol import LoadedBot, describe
from gfbf_env.cards import ACTIONS
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.learn.export import modules
from gfbf_env.learn.export.graphs import SCORES, converters
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.files import AnyPath, write_atomically
from gfbf_env.support.version import __version__

IR_VERSION = 8  # old enough for any onnxruntime still in use
_ROWS_ALONE = 8


def write_bot(
    module: nn.Module, path: AnyPath, rules: Rules, observation: str, training: dict[str, Any]
) -> None:
    """Export the module, and write the file only once it is seen to play as the module does."""
    write_atomically(path, bot_file(module, rules, observation, training))


def bot_file(
    module: nn.Module,
    rules: Rules,
    observation: str,
    training: dict[str, Any],
    *,
    greedy: bool = False,
    surely_logits: bool = False,
) -> bytes:
    """The checked file. A greedy bot takes the legal action with the highest output.

    Outputs that are a distribution in every position are taken as one, unless `surely_logits`.
    """
    metadata = bot_metadata(rules, observation, training)
    observations, masks = check_positions(rules, observation)
    rows = torch.tensor(observations, device=modules.device_of(module))
    scores = modules.Scores(module)
    with modules.evaluating(scores):
        expected, take_log = modules.checked_scores(
            scores, rows, masks, observation, greedy, surely_logits
        )

        def gap(bot: LoadedBot) -> float:
            played = _play(bot, observations, masks)
            return max(modules.difference(each, expected, masks, greedy) for each in played)

        return checked_file(scores, [rows[:3].clone()], metadata, take_log, greedy, gap)


def checked_file(
    scores: nn.Module,
    example: list[torch.Tensor],
    metadata: dict[str, str],
    take_log: bool,
    greedy: bool,
    gap: Callable[[LoadedBot], float],
) -> bytes:
    """The first conversion whose `gap` from the module is small enough."""
    problem = ""
    for convert in converters(scores):
        try:
            model = convert(scores, *example)
            _add_choice(model.graph, take_log, greedy)
            data = _serialise(model, metadata)
            distance = gap(open_model(data, "the exported bot"))
        except Exception as error:  # each exporter fails in many ways
            problem = describe(error)
            continue
        if distance <= modules.TOLERANCE:
            break
        problem = (
            f"the exported bot differs from it by {distance:.2g}. "
            "Does it branch on its input, or compute outside torch?"
        )
    else:
        raise ValueError(f"cannot export the module: {problem}")
    if len(data) > MAX_BOT_BYTES:
        raise ValueError(f"the module is too large: a bot file's limit is {MAX_BOT_BYTES >> 20} MB")
    return data


def _play(bot: LoadedBot, observations: Array, masks: Array) -> tuple[Array, Array]:
    """The file's answers in one batch, and with some rows alone, as a single game asks."""
    parts = (np.split(each, range(1, _ROWS_ALONE + 1)) for each in (observations, masks))
    apart = np.concatenate(list(map(bot.probabilities, *parts)))
    return bot.probabilities(observations, masks), apart


def _add_choice(graph: onnx.GraphProto, take_log: bool, greedy: bool) -> None:
    """Extend a graph of scores with the mask, and the softmax or the best action."""

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"gfbf/{len(graph.node)}"
        graph.node.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(value: object) -> str:
        return node("Constant", value=numpy_helper.from_array(np.asarray(value)))

    scores = SCORES
    if take_log:
        scores = node("Log", node("Max", scores, constant(np.float32(modules.LEAST_PROBABILITY))))
    legal = node("Cast", INPUTS[1], to=TensorProto.BOOL)
    scores = node("Where", legal, scores, constant(np.float32(-1e30)))
    if greedy:
        best = node("Equal", node("ArgMax", scores, axis=1), constant(np.arange(ACTIONS)))
        choice = node("Cast", best, to=TensorProto.FLOAT)
    else:
        choice = node("Softmax", scores, axis=1)
    node("Mul", choice, node("Cast", legal, to=TensorProto.FLOAT))
    graph.node[-1].output[0] = OUTPUT
    graph.input.append(helper.make_tensor_value_info(INPUTS[1], TensorProto.INT8, ["n", ACTIONS]))
    graph.output[0].CopyFrom(
        helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["n", ACTIONS])
    )


def _serialise(model: onnx.ModelProto, metadata: dict[str, str]) -> bytes:
    model.ir_version = IR_VERSION
    model.producer_name, model.producer_version = "gfbf_env", __version__
    _strip_notes(model)
    helper.set_model_props(model, metadata)
    return model.SerializeToString()


def _strip_notes(message: Message) -> None:
    """They can hold local paths. Older onnx's helper for this fails on a new protobuf."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                _strip_notes(part)


def check_positions(rules: Rules, observation: str) -> tuple[Array, Array]:
    """1,536 observations and masks of random play, from the deal to late in the game."""
    batch = BatchEnv(128, rules=rules, observation=observation, seed=0)
    steps = [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(99))][::9]
    return (
        np.concatenate([step.observation for step in steps]),
        np.concatenate([step.action_mask for step in steps]),
    )


def varied_positions(rules: Rules, observation: str) -> BatchStep:
    batch = BatchEnv(256, rules=rules, observation=observation, seed=0)
    step = batch.reset()
    for _ in range(50):
        step = batch.step(batch.random_actions())
    return step
