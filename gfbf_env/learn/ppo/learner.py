"""A network that acts, stores its decisions, and improves on them by PPO."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
import torch

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.bots.seats import has_choice
from gfbf_env.engine.layout import SIZES, STATE_SIZE
from gfbf_env.learn.common.actors import DIVERGED
from gfbf_env.learn.common.columns import pick
from gfbf_env.learn.common.handover import frozen_endgame, open_turn
from gfbf_env.learn.common.hooks import RewardShaper, shaped_rewards
from gfbf_env.learn.common.networks import Network, PolicyNetwork, choose_device
from gfbf_env.learn.common.threads import threads_for_sharing
from gfbf_env.learn.common.trainer import Metrics
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.ppo.loss import Targets, explained_variance, ppo_loss
from gfbf_env.learn.ppo.passes import DensePasses, choose_passes
from gfbf_env.rollouts.buffer import DecisionBuffer
from gfbf_env.rollouts.games import Games, Turn
from gfbf_env.rollouts.rollout import estimate_advantages
from gfbf_env.support.arrays import Array

ENDGAME_VERSION = 1  # of the open-deck champion that `handover` uses


class _Choices(NamedTuple):
    """What a learner stores while it acts: a row for each of its n unforced turns, in order."""

    obs: Array  # [n, the policy's inputs]
    privileged_obs: Array  # [n, the hidden cards], for the critic alone
    masks: Array  # [n, 7]
    log_policy: Array  # [n, 7]
    values: Array  # [n]
    teacher: Array  # [n, 0], no teacher, unless `handover` makes it [n, 7]


class PPOLearner:
    """Seat it in `Games.play` with its `buffer`, and then call `learn`."""

    def __init__(
        self, network: Network, config: PPOConfig, shape_rewards: RewardShaper | None = None
    ) -> None:
        self.config, self.device = config, choose_device(config.device)
        self.network, self._shape_rewards = network.to(self.device), shape_rewards
        self.samples = 0  # the decisions that it has learned from, in this process
        # A slow average of the weights. The pull toward its policy damps self-play's cycles.
        self.magnet = copy.deepcopy(self.network).requires_grad_(False)
        ours = isinstance(network, PolicyNetwork)  # a user's layers may not suit the fused step
        self.optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=ours)
        magnet = self.magnet if config.magnet_weight else None
        self.passes = choose_passes(network, magnet, self.device, config.precision)
        self.sparse = not isinstance(self.passes, DensePasses)
        self._choices: list[_Choices] = []
        # Only `shape_rewards` reads whole observations from the rollout.
        sizes = SIZES[config.observation], 0, STATE_SIZE * config.critic_sees_cards
        self.buffer = DecisionBuffer(
            config.games, config.rules.num_players, *(sizes if shape_rewards else (0, 0, 0))
        )

    def threads(self) -> AbstractContextManager[None]:
        """The context in which to act and learn."""
        return threads_for_sharing() if self.sparse else nullcontext()

    def act(self, turn: Turn, games: Array) -> Array:
        """Probabilities [len(games), 7] for these game indices. The games draw from them."""
        # A row of turn.obs has the player's observation, and then the hidden cards.
        obs, privileged_obs = (pick(turn.obs, games, part) for part in self.network.columns)
        masks = turn.masks.take(games, 0)
        if not self._choices:  # the weights may have changed since the last rollout
            self.passes.refresh()
        log_policy, values = self.passes.infer(obs, privileged_obs, masks)
        log_policy = log_policy.T  # the network gives [7, n], which is quicker
        if np.isnan(log_policy).any() or not np.isfinite(values).all():
            raise ValueError(DIVERGED)
        probabilities, teacher = np.exp(log_policy), np.zeros((len(games), 0), np.float32)
        if self.config.handover:
            shown, known = open_turn(turn, games)
            teacher = frozen_endgame(ENDGAME_VERSION).act(shown, np.arange(len(games)))
            probabilities[known], teacher[~known] = teacher[known], 0
        self._choices.append(_Choices(obs, privileged_obs, masks, log_policy, values, teacher))
        return probabilities

    def learn(
        self, learning_rate: float, entropy_weight: float, generator: torch.Generator
    ) -> Metrics:
        """Take `epochs` passes over the latest rollout, in shuffled minibatches."""
        config, stored, self._choices = self.config, self._choices, []
        if not stored:
            return {}
        choices = _Choices(*map(np.concatenate, zip(*stored, strict=True)))
        actions, advantages = self._outcomes(choices.values)
        known = ~np.isnan(advantages)
        valid = torch.from_numpy(np.flatnonzero(known))
        if len(valid) < 2:
            return {}
        self.samples += len(valid)
        self.optimiser.param_groups[0]["lr"] = learning_rate
        returns = advantages + choices.values
        # Advantages are scaled over the whole batch, and not centred. The teacher's moves get none.
        scaled = advantages * ~choices.teacher.any(axis=1) / (advantages[known].std() + 1e-8)
        old_log_probs = np.take_along_axis(choices.log_policy, actions[:, None], 1)[:, 0]
        seen = choices.obs, choices.privileged_obs, choices.masks
        wanted = actions, old_log_probs, scaled, returns, choices.teacher
        moved = to_device(self.device, *seen, *wanted)
        inputs, targets = moved[: len(seen)], moved[len(seen) :]
        logged = []
        size = min(config.minibatch, len(valid))
        for _ in range(config.epochs):
            order = valid[torch.randperm(len(valid), generator=generator)].to(self.device)
            # The few rows left over are dropped, so that every step has the same shape.
            splits = order[: len(order) // size * size].split(size)
            for rows, outputs in zip(splits, self.passes.forward(inputs, splits), strict=True):
                minibatch = Targets(*(each.index_select(0, rows) for each in targets))
                loss, terms = ppo_loss(outputs, minibatch, config, entropy_weight)
                self.passes.backward(loss, config.max_grad_norm)
                self.optimiser.step()
                logged.append(torch.stack([*terms.values()]).detach())
        self.magnet.move_toward(self.network, config.magnet_rate)

        metrics = dict(zip(terms, torch.stack(logged).mean(0).tolist(), strict=True))
        fitted = (torch.from_numpy(each[known]) for each in (choices.values, returns))
        return metrics | {"value/explained_variance": explained_variance(*fitted)}

    def _outcomes(self, values: Array) -> tuple[Array, Array]:
        """The action and the advantage of each choice.

        A player's last choice in an unfinished game has NaN, since nothing follows it in this
        rollout. Its value still bootstraps the one before, as in single-agent PPO.
        """
        config, rollout = self.config, self.buffer.take_rollout()
        rewards = shaped_rewards(rollout, self._shape_rewards)
        discounts = np.float32(config.discount) ** rollout.rounds.astype(np.float32)
        # The last reward comes when the game ends, which may be some rounds after the turn.
        rewards = np.where(rollout.done, discounts * rewards, rewards)
        both, order = (rollout, rollout.waiting), self.buffer.play_order
        rows = order[np.concatenate([has_choice(each.action_mask) for each in both])[order]]
        all_values = np.full(len(order), np.nan, np.float32)  # a forced turn has none
        all_values[rows] = values
        advantages = estimate_advantages(
            rewards, discounts, rollout.next_row, all_values, config.gae_lambda
        )
        return np.concatenate([each.action for each in both])[rows], advantages[rows]


def make_games(config: PPOConfig, seating: Array, bots: Sequence[LoadedBot]) -> Games:
    table = seating, config.rules, config.observation, config.seed
    return Games(
        *table, random_starts=config.random_starts, privileged=config.critic_sees_cards, bots=bots
    )
