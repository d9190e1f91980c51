"""Starting a network from a bot's own weights."""

import itertools

import numpy as np
import torch

from gfbf_env.bots.onnx_file import graph_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES
from gfbf_env.learn.common.columns import Columns
from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.learn.export.writer import varied_positions
from gfbf_env.networks.onnx_layers import linear_layers
from gfbf_env.rules import Rules

_AGREEMENT = 0.01


def network_like(
    bot: LoadedBot, rules: Rules, observation: str, columns: Columns, generator: torch.Generator
) -> PolicyNetwork | None:
    """A network that plays as the bot does, if its file holds a plain stack of layers.

    Of a file with several networks, such as a handover, it is the first, however that plays.
    """
    if bot.has_memory:
        return None
    graph = graph_of(bot)
    layers = linear_layers(graph)
    ends = [place + 1 for place, (_, bias) in enumerate(layers) if len(bias) == ACTIONS]
    several = any(weight.shape[1] != ACTIONS for end in ends for weight, _ in layers[end : end + 1])
    if several:
        layers = layers[: ends[0]]
    size = SIZES[bot.observation]
    inputs = [size, *(len(bias) for _, bias in layers)]
    shapes = [weight.shape[::-1] for weight, _ in layers]
    if len(layers) < 2 or inputs[-1] != ACTIONS or shapes != list(itertools.pairwise(inputs)):
        return None

    tanh = any(node.op_type == "Tanh" for node in graph.node)
    network = PolicyNetwork(columns, inputs[1:-1], tanh).initialise(generator)
    network.load_policy(layers, varied_positions(rules, observation).observation[0])
    return network if several or plays_like(network, bot, rules, observation, _AGREEMENT) else None


@torch.no_grad()
def plays_like(
    network: PolicyNetwork, bot: LoadedBot, rules: Rules, observation: str, tolerance: float
) -> bool:
    """Whether the mean distance between their probabilities, on a sample, is under `tolerance`."""
    rows, masks = varied_positions(rules, observation)[:2]
    obs = torch.tensor(rows[:, network.columns.obs]).float()
    own = network(obs, torch.tensor(masks))[0].exp().numpy().T
    return bool(np.abs(own - bot.probabilities(rows, masks)).sum(axis=1).mean() < tolerance)
