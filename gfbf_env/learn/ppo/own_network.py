"""A user's own network, or a bot's layers, as a `Network` for PPO."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.engine.layout import SIZES, STATE_SIZE
from gfbf_env.learn.common.columns import Columns
from gfbf_env.learn.common.hooks import Hooks
from gfbf_env.learn.common.networks import Network, masked_log_softmax, plain_network
from gfbf_env.learn.common.warm_start import is_plain, network_like
from gfbf_env.learn.export.modules import is_distribution
from gfbf_env.learn.export.writer import bot_file
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.support.checks import brief

_LOWEST_LOGIT = -1e30  # in place of minus infinity, for which p log p is NaN


class OwnNetwork(Network):
    """Any policy on whole observations, beside a critic of `hidden` layers."""

    def __init__(self, policy: nn.Module, config: PPOConfig, generator: torch.Generator) -> None:
        super().__init__()
        size = SIZES[config.observation]
        inputs = STATE_SIZE if config.critic_sees_cards else size
        self.columns = Columns(np.arange(size), np.arange(size, inputs))
        # In eval mode, since dropout would change a probability between acting and learning.
        self.policy = policy.eval()
        self.critic = plain_network([inputs, *config.hidden, 1], generator)

    def forward(
        self, obs: Tensor, masks: Tensor, privileged_obs: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        with torch.autocast(obs.device.type, torch.bfloat16, enabled=obs.dtype == torch.bfloat16):
            logits = self.policy(obs.to(torch.float32, copy=True))  # it may edit its input
            values = None
            if privileged_obs is not None:
                values = self.critic(torch.cat([obs, privileged_obs], 1).float())[:, 0].float()
        return masked_log_softmax(logits.float().T.clamp(min=_LOWEST_LOGIT), masks), values

    def on_whole_observations(self, size: int) -> nn.Module:
        return copy.deepcopy(self.policy).cpu()


def own_policy(hooks: Hooks, config: PPOConfig, generator: torch.Generator) -> nn.Module | None:
    """A checked copy of `network`, or the layers of `start_from`."""
    if hooks.start_from is not None:
        return _layers_of(hooks.start_from, config, generator)
    if hooks.network is None:
        return None
    if not isinstance(hooks.network, nn.Module):
        raise ValueError(f"network must be a torch module, not {brief(hooks.network)}")
    network = copy.deepcopy(hooks.network).cpu().eval()
    # A network that cannot be exported is refused now, and not after its training.
    bot_file(network, config.rules, config.observation, {})
    logits = network(torch.zeros(2, SIZES[config.observation]))
    if not isinstance(logits, Tensor) or is_distribution(logits.numpy(force=True)):
        raise ValueError("network must return logits alone, with no softmax and no value")
    if not logits.requires_grad:
        raise ValueError("network has no weights that can learn")
    return network


def _layers_of(bot: LoadedBot, config: PPOConfig, generator: torch.Generator) -> nn.Module:
    rules, level = config.rules, config.observation
    if SIZES[bot.observation] > SIZES[level]:
        raise ValueError(f"start_from needs observation = {bot.observation!r}, not {level!r}")
    network = network_like(bot, rules, level, generator)
    if network is None or not is_plain(bot):
        raise ValueError(f"start_from needs a file of plain layers, and bot {bot.name!r} is none")
    return network.on_whole_observations(SIZES[level])
