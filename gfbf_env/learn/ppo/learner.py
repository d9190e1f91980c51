"""A network that acts, stores its decisions, and improves on them by PPO."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gfbf_env.learn.common.actors import Actor, Turn
from gfbf_env.learn.common.columns import pick
from gfbf_env.learn.common.networks import PolicyNetwork, choose_device, choose_precision
from gfbf_env.learn.common.rollouts import FORCED, Rollout
from gfbf_env.learn.common.sparse_network import suits_sparse_products
from gfbf_env.learn.common.threads import threads_for_sharing
from gfbf_env.learn.common.trainer import Metrics
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.ppo.advantages import NO_DECISION, compute_advantages
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.ppo.handover import IMITATION_WEIGHT, champion_probabilities, handed_over
from gfbf_env.learn.ppo.loss import LOGGED, explained_variance, imitation_loss, ppo_loss
from gfbf_env.learn.ppo.passes import DensePasses, Inputs, Outputs, SparsePasses
from gfbf_env.support.arrays import Array


class Decisions(NamedTuple):
    """What a learner stores while it acts: a row for each of its n decisions, in their order."""

    obs: Array  # [n, the policy's inputs]
    privileged_obs: Array  # [n, the hidden cards], for the critic alone
    masks: Array  # [n, 7]
    log_policy: Array  # [n, 7]
    values: Array  # [n]
    teacher: Array  # [n, 0], no teacher, unless `handover` makes it [n, 7]


class PPOBatch(NamedTuple):
    """A learner's decisions in one rollout, with what came of each."""

    decisions: Decisions
    actions: Array  # [n]
    advantages: Array  # [n]
    valid: Array  # [n], whether the advantage is known


class _Targets(NamedTuple):
    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    teacher: Tensor


class PPOLearner:
    """`network` is an MLP with a policy head, and a value head that also reads the hidden cards."""

    def __init__(self, network: PolicyNetwork, config: PPOConfig) -> None:
        self.config, self.device = config, choose_device(config.device)
        self.network = network.to(self.device)
        self.precision = choose_precision(config.precision, self.device)
        # A slow average of the weights. The pull toward its policy damps self-play's cycles.
        self.magnet = copy.deepcopy(self.network).requires_grad_(False)
        self.optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)
        self._stored: list[Decisions] = []
        self.sparse = suits_sparse_products(network, self.device, config.precision)
        networks = self.network, self.magnet if config.magnet_weight else None
        self._passes = (
            SparsePasses(*networks)
            if self.sparse
            else DensePasses(*networks, self.device, self.precision)
        )

    def threads(self) -> AbstractContextManager[None]:
        """The context in which to act and learn."""
        return threads_for_sharing() if self.sparse else nullcontext()

    def act(self, turn: Turn, games: Array) -> Array:
        """Probabilities [len(games), 7] for these game indices. The collector draws from them."""
        # A row of turn.obs has the player's observation, and then the hidden cards.
        obs, privileged_obs = (pick(turn.obs, games, part) for part in self.network.columns)
        masks = turn.masks.take(games, 0)
        if not self._stored:  # the weights may have changed since the last rollout
            self._passes.refresh()
        log_policy, values = self._passes.infer(obs, privileged_obs, masks)
        log_policy = log_policy.T  # the network gives [7, n], which is quicker
        if np.isnan(log_policy).any():
            raise ValueError("training diverged: the policy is NaN. Lower learning_rate")
        probabilities, teacher = np.exp(log_policy), np.zeros((len(games), 0), np.float32)
        if self.config.handover:
            teacher = champion_probabilities(turn.obs[games], masks)
            probabilities = handed_over(probabilities, teacher)
        self._stored.append(Decisions(obs, privileged_obs, masks, log_policy, values, teacher))
        return probabilities

    def pop_decisions(self) -> Decisions | None:
        """All that was stored since the last call."""
        stored, self._stored = self._stored, []
        return Decisions(*map(np.concatenate, zip(*stored, strict=True))) if stored else None

    def learn(
        self,
        batch: PPOBatch,
        learning_rate: float,
        entropy_weight: float,
        generator: torch.Generator,
    ) -> Metrics:
        """Take `epochs` passes over the batch, in shuffled minibatches."""
        config, decisions = self.config, batch.decisions
        valid = torch.from_numpy(np.flatnonzero(batch.valid))
        if len(valid) < 2:
            return {}
        self.optimiser.param_groups[0]["lr"] = learning_rate
        # Advantages are scaled over the whole batch, and not centred. The teacher's moves get none.
        scale = batch.advantages[batch.valid].std() + 1e-8
        advantages = batch.advantages * ~decisions.teacher.any(axis=1) / scale
        old_log_probs = np.take_along_axis(decisions.log_policy, batch.actions[:, None], 1)[:, 0]
        returns = batch.advantages + decisions.values
        seen = decisions.obs, decisions.privileged_obs, decisions.masks
        wanted = batch.actions, old_log_probs, advantages, returns, decisions.teacher
        moved = to_device(self.device, *seen, *wanted)
        inputs, targets = Inputs(*moved[: len(seen)]), _Targets(*moved[len(seen) :])
        logged = []
        size = min(config.minibatch, len(valid))
        for _ in range(config.epochs):
            order = valid[torch.randperm(len(valid), generator=generator)].to(self.device)
            # The few rows left over are dropped, so that every step has the same shape.
            splits = order[: len(order) // size * size].split(size)
            for rows, outputs in zip(splits, self._passes.forward(inputs, splits), strict=True):
                minibatch = _Targets(*(each.index_select(0, rows) for each in targets))
                logged.append(self._gradient_step(outputs, minibatch, entropy_weight))
        self.magnet.move_toward(self.network, config.magnet_rate)

        metrics = dict(zip(LOGGED, torch.stack(logged).mean(0).tolist(), strict=True))
        fitted = (torch.from_numpy(each[batch.valid]) for each in (decisions.values, returns))
        return metrics | {"value/explained_variance": explained_variance(*fitted)}

    def _gradient_step(
        self, outputs: Outputs, minibatch: _Targets, entropy_weight: float
    ) -> Tensor:
        """Returns the values of LOGGED."""
        config, (log_policy, values, log_magnet) = self.config, outputs
        terms = ppo_loss(
            log_policy,
            values,
            minibatch.actions,
            minibatch.old_log_probs,
            minibatch.advantages,
            minibatch.returns,
            log_magnet,
            clip=config.clip,
            value_weight=config.value_weight,
            entropy_weight=entropy_weight,
            magnet_weight=config.magnet_weight,
        )
        loss = terms.total
        if config.handover:
            loss = loss + IMITATION_WEIGHT * imitation_loss(log_policy, minibatch.teacher.T)

        self._passes.backward(loss, config.max_grad_norm)
        self.optimiser.step()
        return terms.logged()


def make_batches(
    rollout: Rollout, actors: Sequence[Actor], discount: float, gae_lambda: float
) -> dict[PPOLearner, PPOBatch]:
    """A batch for each learner among the actors that made a decision in this rollout."""
    learners = {i: actor for i, actor in enumerate(actors) if isinstance(actor, PPOLearner)}
    decisions = {i: own for i, learner in learners.items() if (own := learner.pop_decisions())}
    # `rollout.players` has the seat of each move, and `rollout.actors` the actor that chose it, or
    # FORCED. An actor is asked step by step and game by game, as this boolean index reads.
    made_by = {i: rollout.actors == i for i in decisions}
    values = np.zeros(rollout.actors.shape, np.float32)
    for i, own in decisions.items():
        values[made_by[i]] = own.values
    players = np.where(rollout.actors == FORCED, NO_DECISION, rollout.players)
    discounts = rollout.discounts(discount)  # gamma on a move that ends a round, else 1
    advantages, valid = compute_advantages(
        players, values, rollout.rewards, rollout.done, discounts, gae_lambda
    )
    return {
        learners[i]: PPOBatch(decisions[i], rollout.actions[own], advantages[own], valid[own])
        for i, own in made_by.items()
    }
