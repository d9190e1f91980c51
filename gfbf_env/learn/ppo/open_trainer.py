"""PPO with a user's own network, opponents, starting weights or rewards, on Collector."""

import copy
import dataclasses

import numpy as np
import torch
from torch import Tensor, nn

from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.generator import seed_words
from gfbf_env.engine.layout import SIZES, STATE_SIZE
from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.columns import varying_columns
from gfbf_env.learn.common.hooks import Hooks
from gfbf_env.learn.common.networks import ILLEGAL_LOGIT, choose_device, plain_network
from gfbf_env.learn.common.state import Part, load_parts, save_parts
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.common.warm_start import network_like, plays_like
from gfbf_env.learn.export.writer import bot_file
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.ppo.loss import LOGGED, explained_variance, ppo_loss
from gfbf_env.rollouts.collector import Collector
from gfbf_env.rollouts.rollout import Decisions, Rollout
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

_NOT_OFFERED = ("exploiter_share", "handover", "descent_moves", "rivals")
_SAME_POLICY = 0.01


class OpenTrainer:
    def __init__(self, config: PPOConfig, hooks: Hooks) -> None:
        if unusable := [key for key in _NOT_OFFERED if getattr(config, key)]:
            raise ValueError(f"{hooks.for_trainer()[0]} cannot be used with {', '.join(unusable)}")
        self.config, self._hooks, self.moves = config, hooks, 0
        self.observation = config.observation  # with `probabilities`, this makes it a bot
        self._device = choose_device(config.device)
        self._generator = torch.Generator().manual_seed(config.seed)
        # In eval mode, since dropout would change a probability between acting and learning.
        self._network = _first_network(config, hooks, self._generator).to(self._device).eval()
        self._magnet, self._average = (copy.deepcopy(self._network) for _ in range(2))
        inputs = STATE_SIZE if config.critic_sees_cards else SIZES[config.observation]
        self._critic = plain_network([inputs, *config.hidden, 1], self._generator).to(self._device)
        self._weights = [*self._network.parameters(), *self._critic.parameters()]
        self._optimiser = torch.optim.Adam(self._weights, eps=1e-5)
        self._collector = self._new_collector()

    @torch.no_grad()
    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        obs, masks = to_device(self._device, observations.copy(), action_masks.copy())
        chances = _log_policy(self._network, obs, masks).exp().T.cpu().numpy()
        if np.isnan(chances).any():
            raise ValueError("training diverged: the policy is NaN. Lower learning_rate")
        return chances * action_masks

    def update(self) -> Metrics:
        config = self.config
        learning_rate, entropy_weight = config.schedule(self.moves / config.moves)
        self._optimiser.param_groups[0]["lr"] = learning_rate
        rollout = self._collector.collect(LoadedBot(self, "the policy"), config.steps)
        metrics = {"schedule/learning_rate": learning_rate}
        if rollout.done.any():
            metrics["games/return"] = float(rollout.reward[rollout.done].mean())
        if len(rollout) > 1:
            metrics |= self._learn(self._shaped(rollout), entropy_weight)
        updates = self.moves // (config.games * config.steps)
        _move(self._magnet, self._network, config.magnet_rate)
        _move(self._average, self._network, schedules.averaging_rate(config.average_rate, updates))
        self.moves += config.games * config.steps
        return metrics

    def policy(self) -> nn.Module:
        return copy.deepcopy(self._average).cpu()

    def state_dict(self) -> StateDict:
        return save_parts(self._parts()) | {"moves": np.array(self.moves)}

    def load_state_dict(self, state: StateDict) -> None:
        """The games under way are not saved, since an opponent may be any object."""
        load_parts(self._parts(), state)
        self.moves = int(state["moves"])
        self._collector = self._new_collector()

    def _learn(self, rollout: Rollout, entropy_weight: float) -> Metrics:
        config = self.config
        with torch.no_grad():
            values, later = (
                self._critic(self._for_critic(each).float())[:, 0].cpu().numpy()
                for each in (rollout, rollout.waiting)
            )
        advantages = rollout.advantages(
            values, later, discount=config.discount, gae_lambda=config.gae_lambda
        )
        returns, critic_inputs = self._tensor(advantages + values), self._for_critic(rollout)
        scaled = self._tensor(advantages / (advantages.std() + 1e-8))
        obs, masks = self._tensor(rollout.observation), self._tensor(rollout.action_mask)
        actions, old = self._tensor(rollout.action), self._tensor(rollout.probability).log()

        logged = []
        for _ in range(config.epochs):
            order = torch.randperm(len(rollout), generator=self._generator).to(self._device)
            for rows in order.tensor_split(max(1, len(order) // config.minibatch)):
                with torch.no_grad():
                    log_magnet = _log_policy(self._magnet, obs[rows], masks[rows])
                terms = ppo_loss(
                    _log_policy(self._network, obs[rows], masks[rows]),
                    self._critic(critic_inputs[rows].float())[:, 0],
                    actions[rows],
                    old[rows],
                    scaled[rows],
                    returns[rows],
                    log_magnet,
                    clip=config.clip,
                    value_weight=config.value_weight,
                    entropy_weight=entropy_weight,
                    magnet_weight=config.magnet_weight,
                )
                self._optimiser.zero_grad()
                terms.total.backward()
                nn.utils.clip_grad_norm_(self._weights, config.max_grad_norm)
                self._optimiser.step()
                logged.append(terms.logged())
        fit = explained_variance(self._tensor(values), returns)
        means = torch.stack(logged).mean(0).tolist()
        return dict(zip(LOGGED, means, strict=True)) | {"value/explained_variance": fit}

    def _shaped(self, rollout: Rollout) -> Rollout:
        if self._hooks.shape_rewards is None:
            return rollout
        rewards = np.asarray(self._hooks.shape_rewards(rollout), np.float32)
        if rewards.shape != rollout.reward.shape or not np.isfinite(rewards).all():
            raise ValueError(
                f"shape_rewards must return a finite reward for each of the {len(rollout)} rows, "
                f"not {brief(rewards)}"
            )
        return dataclasses.replace(rollout, reward=rewards)

    def _new_collector(self) -> Collector:
        config = self.config
        return Collector(
            config.games,
            int(seed_words(config.seed, 1, self.moves)[0]),
            self._hooks.opponents,
            observation=config.observation,
            privileged=config.critic_sees_cards,
            random_starts=config.random_starts,
            rules=config.rules,
        )

    def _for_critic(self, rows: Decisions) -> Tensor:
        return self._tensor(rows.state if self.config.critic_sees_cards else rows.observation)

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._device)

    def _parts(self) -> dict[str, Part]:
        return {
            "generator": self._generator,
            "own_network": self._network,
            "magnet": self._magnet,
            "average": self._average,
            "critic": self._critic,
            "adam": self._optimiser,
        }


def _log_policy(network: nn.Module, obs: Tensor, masks: Tensor) -> Tensor:
    """[7, n], as the loss takes it."""
    return network(obs.float()).masked_fill(masks == 0, ILLEGAL_LOGIT).log_softmax(1).T


@torch.no_grad()
def _move(module: nn.Module, toward: nn.Module, rate: float) -> None:
    for own, theirs in zip(module.parameters(), toward.parameters(), strict=True):
        own.lerp_(theirs, rate)


def _first_network(config: PPOConfig, hooks: Hooks, generator: torch.Generator) -> nn.Module:
    if hooks.start_from is not None:
        return _network_of(hooks.start_from, config, generator)
    size = SIZES[config.observation]
    if hooks.network is None:
        return plain_network([size, *config.hidden, ACTIONS], generator)
    if not isinstance(hooks.network, nn.Module):
        raise ValueError(f"network must be a torch module, not {brief(hooks.network)}")
    network = copy.deepcopy(hooks.network).cpu().eval()
    # A network that cannot be exported is refused now, and not after its training.
    bot_file(network, config.rules, config.observation, {})
    logits = network(torch.zeros(2, size))
    if not isinstance(logits, Tensor) or _is_distribution(logits):
        raise ValueError("network must return logits alone, with no softmax and no value")
    if not logits.requires_grad:
        raise ValueError("network has no weights that can learn")
    return network


def _is_distribution(outputs: Tensor) -> bool:
    return bool((outputs >= 0).all() and ((outputs.sum(1) - 1).abs() < 1e-5).all())


def _network_of(source: BotSource, config: PPOConfig, generator: torch.Generator) -> nn.Module:
    bot, rules, level = load_bot(source, rules=config.rules), config.rules, config.observation
    if SIZES[bot.observation] > SIZES[level]:
        raise ValueError(f"start_from needs observation = {bot.observation!r}, not {level!r}")
    network = network_like(bot, rules, level, varying_columns(rules, level, False), generator)
    if network is None or not plays_like(network, bot, rules, level, _SAME_POLICY):
        raise ValueError(f"start_from needs a file of plain layers, and bot {bot.name!r} is none")
    return network.on_whole_observations(SIZES[level])
