"""Writing a torch policy as one ONNX file."""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from gfbf_env.bots.onnx_file import INPUTS, MAX_BOT_BYTES, OUTPUT, OnnxPolicy, bot_metadata
from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import ROUND_BITS, observation_layout
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.learn.export import modules
from gfbf_env.learn.export.graphs import SCORES, convert
from gfbf_env.networks.onnx_writing import parts_of, port, serialise
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.files import AnyPath, write_atomically

_LEAST_PROBABILITY = np.float32(1e-37)  # so that a legal action's log is finite
_DRAWS = ("Random", "Bernoulli", "Multinomial")
_OTHER_FLOATS = {TensorProto.BFLOAT16: "bfloat16", TensorProto.FLOAT16: "float16"}


def write_bot(
    module: nn.Module, path: AnyPath, rules: Rules, observation: str, training: dict[str, Any]
) -> None:
    """Export a module that gives logits."""
    write_atomically(path, bot_file(module, rules, observation, training, logits=True))


def bot_file(
    module: nn.Module,
    rules: Rules,
    observation: str,
    training: dict[str, Any],
    *,
    state_size: int = 0,
    greedy: bool = False,
    logits: bool = False,
) -> bytes:
    """The file, once it is seen to play as the module does.

    A greedy bot takes the legal action with the highest output. Outputs that are a distribution in
    every position are taken as one, unless they are known to be `logits`.
    """
    module = _unwrapped(module)
    with modules.evaluating(module):
        if state_size:
            *inputs, masks = _along_games(module, rules, observation, state_size)
        else:
            *inputs, masks = check_positions(rules, observation)
            modules.refuse_a_state(module, inputs[0])
        answers = modules.Answers(module, inputs, masks, greedy, logits)
        model = convert(module, inputs)
    _add_choice(model.graph, answers.are_probabilities, greedy)
    data = serialise(model, bot_metadata(rules, observation, training, state_size > 0))
    if len(data) > MAX_BOT_BYTES:
        raise ValueError(f"the module is too large: a bot file's limit is {MAX_BOT_BYTES >> 20} MB")
    try:
        distance = _distance(OnnxPolicy(data), answers, inputs[0], masks, *inputs[1:])
        problem = f"the exported bot differs from it by {distance:.2g}.{answers.rounding()}"
    except Exception as error:  # onnxruntime's errors share no narrower base
        distance, problem = np.inf, f"onnxruntime cannot run it: {describe(error)}"
    if not distance <= modules.TOLERANCE:
        raise ValueError(f"cannot export the module: {_precision(model)}{problem}")
    if any(getattr(part, "op_type", "").startswith(_DRAWS) for part in parts_of(model)):
        raise ValueError("cannot export the module: it is random, and a bot gives probabilities")
    return data


def _unwrapped(module: nn.Module) -> nn.Module:
    module = getattr(module, "_orig_mod", module)  # what torch.compile was given
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise ValueError("cannot export TorchScript: export the module that it was made from")
    return module.module if isinstance(module, nn.DataParallel) else module


def _distance(bot: OnnxPolicy, answers: modules.Answers, *arrays: Array) -> float:
    """Of the file's answers in one batch, and with some rows alone."""
    play: Any = bot.step if bot.state_size else lambda *given: [bot.probabilities(*given)]
    apart = modules.in_parts(play, arrays, modules.ROWS_ALONE)
    return np.maximum(answers.distance(*play(*arrays)), answers.distance(*apart))


def _precision(model: onnx.ModelProto) -> str:
    used = {getattr(part, "elem_type", None) for part in parts_of(model)}
    names = " and ".join(name for kind, name in _OTHER_FLOATS.items() if kind in used)
    return names and f"it computes in {names}, so make it float32. As it is, "


def _add_choice(graph: onnx.GraphProto, from_probabilities: bool, greedy: bool) -> None:
    """Extend a graph of scores with the mask, and the softmax or the best action."""

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"gfbf/{len(graph.node)}"
        graph.node.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(value: object) -> str:
        return node("Constant", value=numpy_helper.from_array(np.asarray(value)))

    scores = SCORES
    if from_probabilities:
        last = next(each for each in graph.node if SCORES in each.output)
        if last.op_type == "Softmax":  # its logits, since the legal actions' share may underflow
            scores = last.input[0]
        else:
            scores = node("Log", node("Max", scores, constant(_LEAST_PROBABILITY)))
    legal = node("Cast", INPUTS[1], to=TensorProto.BOOL)
    scores = node("Where", legal, scores, constant(np.finfo(np.float32).min))
    if greedy:
        best = node("Equal", node("ArgMax", scores, axis=1), constant(np.arange(ACTIONS)))
        choice = node("Cast", best, to=TensorProto.FLOAT)
    else:
        choice = node("Softmax", scores, axis=1)
    node("Mul", choice, node("Cast", legal, to=TensorProto.FLOAT))
    graph.node[-1].output[0] = OUTPUT
    graph.input.append(port(INPUTS[1], TensorProto.INT8, ACTIONS))
    graph.output[0].CopyFrom(port(OUTPUT, TensorProto.FLOAT, ACTIONS))


def check_positions(rules: Rules, observation: str) -> tuple[Array, Array]:
    """1,536 observations and masks of random play, from the deal to late in the game."""
    steps = _random_play(rules, observation, 128, 100)[::9]
    rows = np.concatenate([step.observation for step in steps])
    if observation == "history":  # random play is over long before the cut-off
        rounds = np.random.default_rng(0).integers(rules.max_rounds, size=(len(rows[::2]), 1))
        rows[::2, observation_layout("history")["round"]] = rounds >> np.arange(ROUND_BITS) & 1
    return rows, np.concatenate([step.action_mask for step in steps])


def _along_games(module: nn.Module, rules: Rules, observation: str, size: int) -> list[Array]:
    """The observations, the module's states and the masks at 1,536 turns of random play."""
    games, turns = np.arange(16), []
    states = np.zeros((len(games), rules.num_players, size), np.float32)
    for step in _random_play(rules, observation, len(games), 96):
        states[step.terminated | step.truncated] = 0
        before = states[games, step.player]
        states[games, step.player] = modules.run(module, step.observation, before)[1]
        turns.append((step.observation, before, step.action_mask))
    return [np.concatenate(each) for each in zip(*turns, strict=True)]


def _random_play(rules: Rules, observation: str, games: int, steps: int) -> list[BatchStep]:
    batch = BatchEnv(games, rules=rules, observation=observation, seed=0)
    return [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(steps - 1))]
