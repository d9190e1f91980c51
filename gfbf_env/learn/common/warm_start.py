"""Starting a network from a bot's own weights."""

import contextlib

import torch

from gfbf_env.bots.onnx_file import graph_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.learn.common.columns import varying_columns
from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.networks.onnx_layers import NotPlainError, first_of_several, plain_layers
from gfbf_env.rules import Rules


def network_like(
    bot: LoadedBot, rules: Rules, level: str, generator: torch.Generator, privileged: bool = False
) -> PolicyNetwork | None:
    """A network that plays as the bot does, if its file holds a plain stack of layers.

    Of a file with several networks, such as a handover, it is the first, however that plays.
    """
    read = plain_layers if is_plain(bot) else first_of_several
    try:
        layers, activation = read(graph_of(bot))
    except NotPlainError:
        return None
    if bot.has_memory or len(layers) < 2:
        return None
    columns, hidden = varying_columns(rules, level, privileged), [len(b) for _, b in layers[:-1]]
    network = PolicyNetwork(columns, hidden, activation == "Tanh").initialise(generator)
    network.load_policy(layers, rules, level)
    return network


def is_plain(bot: LoadedBot) -> bool:
    """Whether its file is one stack of layers, and nothing else."""
    with contextlib.suppress(NotPlainError):
        return bool(plain_layers(graph_of(bot)))
    return False
