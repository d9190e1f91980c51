"""Bot files as JAX functions, and a JAX network's layers as a bot file."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Unpack

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.bots.champion import champion_name, is_champion
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.onnx_file import OnnxPolicy, bot_metadata, graph_of
from gfbf_env.bots.protocol import BotError, BotSource, LoadedBot, describe
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import LEVELS, SIZES
from gfbf_env.jax.graphs import UnknownGraphError, run_graph
from gfbf_env.networks.onnx_writing import layers_model, serialise
from gfbf_env.rules import RuleOptions, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_choice
from gfbf_env.support.files import AnyPath, as_path, write_atomically

_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh"}
_ALL_NETWORKS = champion_name(2)


def policy(
    bot: BotSource, **rule_options: Unpack[RuleOptions]
) -> Callable[[jax.Array, jax.Array], jax.Array]:
    """A trained network as a pure function: observations [..., D], masks [..., 7] -> probabilities.

    The arguments are those of `load_bot`. The observations may be of a longer level than the bot's.
    For a bot that is not a file of plain layers, BotError gives the reason.
    """
    loaded = load_bot(bot, **rule_options)
    if reason := _why_not_in_jax(loaded):
        advice = f". Use {_ALL_NETWORKS}, whose files are all plain" if is_champion(loaded) else ""
        raise BotError(f"bot {loaded.name!r} cannot run in JAX: {reason}{advice}")
    graph = graph_of(loaded)

    @jax.jit
    def probabilities(observation: jax.Array, mask: jax.Array) -> jax.Array:
        if not observation.ndim or mask.shape != (*observation.shape[:-1], ACTIONS):
            raise ValueError(
                f"a policy takes arrays of shapes [..., D] and [..., {ACTIONS}], "
                f"not {observation.shape} and {mask.shape}"
            )
        size = loaded.input_size(observation.shape[-1])
        rows, legal = observation[..., :size].reshape(-1, size), mask.reshape(-1, ACTIONS) != 0
        return run_graph(graph, jnp.int8(rows), jnp.int8(legal)).reshape(mask.shape)

    return probabilities


def _why_not_in_jax(bot: LoadedBot) -> str | None:
    if bot.members:
        return "it is a mixture. Take each member's policy, and draw one for each game and seat"
    if bot.has_memory:
        return "it has memory, and a policy sees one observation"
    if not isinstance(bot.policy, OnnxPolicy):
        return "it is code or a table, not a bot file that holds a network"
    shapes = (jax.ShapeDtypeStruct((2, n), jnp.int8) for n in (SIZES[bot.observation], ACTIONS))
    try:
        jax.eval_shape(lambda *inputs: run_graph(graph_of(bot), *inputs), *shapes)
    except UnknownGraphError as error:
        return str(error)
    except (TypeError, ValueError, LookupError) as error:  # an unknown attribute, for instance
        return f"its graph is more than a plain network ({describe(error)})"
    return None


def export_bot(
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    path: AnyPath,
    *,
    activation: str,
    **rule_options: Unpack[RuleOptions],
) -> Path:
    """Write a bot file from linear layers: pairs of weights [inputs, outputs] and biases.

    They lead from an observation, of any level, to 7 logits. The `activation`, "relu" or "tanh",
    follows each but the last. The file adds the mask and the softmax.
    """
    rules, file = resolve_rules(rule_options, ("activation",)), as_path(path, "path", "bot file")
    if file.suffix.lower() != ".onnx":
        raise ValueError(f"a bot file's name ends in .onnx, and {file} does not")
    operator = _ACTIVATIONS[check_choice("activation", activation, _ACTIVATIONS)]
    try:
        arrays = [(np.asarray(w, np.float32), np.asarray(b, np.float32)) for w, b in layers]
    except (TypeError, ValueError) as error:
        raise ValueError(f"layers must be pairs of weights and biases: {error}") from None
    metadata = bot_metadata(rules, _level_of(arrays), {"library": "jax"})
    write_atomically(file, serialise(layers_model(arrays, operator), metadata))
    return file


def _level_of(layers: list[tuple[Array, Array]]) -> str:
    if not all(np.isfinite(array).all() for layer in layers for array in layer):
        raise ValueError("the layers hold NaN or infinity")
    shapes = [(weights.shape, biases.shape) for weights, biases in layers]
    for level in LEVELS:
        widths = [SIZES[level], *(biases.size for _, biases in layers[:-1]), ACTIONS]
        if shapes == [((ins, outs), (outs,)) for ins, outs in itertools.pairwise(widths)]:
            return level
    sizes = ", ".join(str(SIZES[level]) for level in LEVELS)
    raise ValueError(
        f"weights [inputs, outputs] and biases must lead from an observation ({sizes} entries) "
        f"to {ACTIONS} logits, and these have the shapes {shapes}"
    )
