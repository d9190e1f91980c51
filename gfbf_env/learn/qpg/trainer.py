"""Self-play by Q-based policy gradients: a slow policy that follows a quick critic of actions.

Sampled advantages are noisy, and drive self-play round in cycles that end on a nearly pure policy.
With little noise and small steps, the policy can settle where it bluffs.
"""

import copy
import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES
from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.actors import NetworkActor
from gfbf_env.learn.common.all_actions import all_actions_loss, fading
from gfbf_env.learn.common.columns import Columns, pick, saved_columns, varying_columns
from gfbf_env.learn.common.networks import PolicyNetwork, choose_device, plain_network
from gfbf_env.learn.common.soap import Soap
from gfbf_env.learn.common.state import Part, Resumable
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.qpg.config import QPGConfig
from gfbf_env.learn.qpg.targets import Segment, q_targets
from gfbf_env.rollouts.games import FORCED, Games, Turn
from gfbf_env.support.arrays import Array

_ACTIONS_WITHOUT_WILDS = 4
# The floor fades out between these log-probabilities, so that no capacity goes on hopeless actions.
_RARE, _HOPELESS = -5.0, -10.0
_LOGGED = ("policy/entropy", "loss/value")


class _Decisions(NamedTuple):
    inputs: Array  # the policy's, then the hidden cards
    masks: Array
    behaviour: Array  # what the action was drawn from


class QPGTrainer(Resumable):
    def __init__(self, config: QPGConfig) -> None:
        self.config, self._device = config, choose_device(config.device)
        self._stored: list[_Decisions] = []
        seating = np.zeros((config.games, config.rules.num_players), np.int64)
        table = seating, config.rules, config.observation, config.seed
        self._games = Games(*table, random_starts=config.random_starts, privileged=True)
        self._actions = ACTIONS if config.rules.wild_cards else _ACTIONS_WITHOUT_WILDS
        self._make_networks(varying_columns(config.rules, config.observation, privileged=True))

    def act(self, turn: Turn, games: Array) -> Array:
        """The behaviour policy, which mixes in uniform play. Its decisions are stored."""
        masks, share = turn.masks[games], self.config.exploration
        uniform = masks / np.einsum("ij->i", masks).astype(np.float32)[:, None]
        behaviour = (1 - share) * self._actor.act(turn, games) + share * uniform
        inputs = pick(turn.obs, games, np.concatenate(self._columns))
        self._stored.append(_Decisions(inputs, masks, behaviour))
        return behaviour

    def update(self) -> Metrics:
        """Play `steps` moves in every game, and take a gradient step on each slice of the games."""
        config = self.config
        schedule = config.schedule(self.moves / config.moves)
        rollout = self._games.play([self], config.steps, {})
        metrics = {"schedule/learning_rate": schedule[0]} | rollout.metrics({})

        decisions = [np.concatenate(each) for each in zip(*self._stored, strict=True)]
        self._stored.clear()
        decided = rollout.actors != FORCED
        places = decided.cumsum().reshape(decided.shape) - 1
        discounts = np.where(rollout.round_over, np.float32(config.discount), np.float32(1))
        moves = (rollout.players, rollout.actions, rollout.rewards, rollout.done, discounts)
        edges = np.linspace(0, config.games, config.minibatches + 1).astype(int)
        logged = []
        for games in itertools.starmap(slice, itertools.pairwise(edges)):
            chosen = decided[:, games]
            if chosen.any():
                rows = np.where(chosen, chosen.cumsum().reshape(chosen.shape) - 1, -1)
                segment = Segment(rows, *(each[:, games].copy() for each in moves))
                minibatch = _Decisions(*(each[places[:, games][chosen]] for each in decisions))
                logged.append(self._gradient_step(segment, minibatch, schedule))
        if logged:
            metrics |= zip(_LOGGED, np.mean(logged, axis=0).tolist(), strict=True)

        updates = self.moves // (config.games * config.steps)
        averaging_rate = schedules.averaging_rate(config.average_rate, updates)
        self._average.move_toward(self._network, averaging_rate)
        self.moves += config.games * config.steps
        return metrics

    def policy(self) -> nn.Module:
        return self._average.on_whole_observations(SIZES[self.config.observation])

    def load_state_dict(self, state: StateDict) -> None:
        self._make_networks(saved_columns(state, self._columns, self.config.observation))
        super().load_state_dict(state)

    def _make_networks(self, columns: Columns) -> None:
        config, device, self._columns = self.config, self._device, columns
        generator = torch.Generator().manual_seed(config.seed)
        network = PolicyNetwork(Columns(columns.obs, columns.obs[:0]), config.hidden)
        self._network = network.initialise(generator).to(device)
        self._actor = NetworkActor(self._network, device)
        self._average = copy.deepcopy(self._network)
        self._policy_optimiser = Soap(self._network.policy_layers).to(device)

        outputs = (self._actions + 1) * config.rules.num_players
        sizes = [sum(map(len, columns)), *config.critic_hidden, outputs]
        self._critic = plain_network(sizes, generator).to(device)
        self._critic_optimiser = Soap(self._critic).to(device)

    def parts(self) -> dict[str, Part]:
        return {
            "games": self._games,
            "columns": self._columns,
            "network": self._network,
            "average": self._average,
            "critic": self._critic,
            "policy_steps": self._policy_optimiser,
            "critic_steps": self._critic_optimiser,
        }

    def _gradient_step(
        self, segment: Segment, decisions: _Decisions, schedule: tuple[float, float, float]
    ) -> tuple[float, float]:
        """Returns the values of _LOGGED."""
        config, count, device = self.config, len(decisions.masks), self._device
        learning_rate, critic_rate, entropy_weight = schedule
        inputs, masks = to_device(device, decisions.inputs, decisions.masks)
        inputs = inputs.float()
        log_policy, _ = self._network(inputs[:, : len(self._columns.obs)], masks)
        log_policy = log_policy[: self._actions]
        policy = log_policy.detach().exp()
        critic = self._critic(inputs).view(count, self._actions + 1, -1)
        outputs = critic.numpy(force=True), policy.T.cpu().numpy()
        targets = q_targets(segment, *outputs, decisions.behaviour, config.trace)

        q_values, gradient = to_device(device, targets.q_values, targets.gradient)
        floor = config.revival * fading(log_policy, _RARE, _HOPELESS)
        legal = masks.T[: self._actions]
        all_actions_loss(
            log_policy, q_values.T, legal, entropy_weight=entropy_weight, floors=(floor, floor)
        ).backward()
        critic.backward(gradient)
        self._policy_optimiser.step(learning_rate)
        self._critic_optimiser.step(critic_rate)
        entropy = -(policy * log_policy.detach()).sum() / count
        # A game's last decision has no error unless the game ended.
        known = max(np.count_nonzero(targets.errors), 1)
        return float(entropy), float(np.square(targets.errors, dtype=np.float64).sum() / known)
