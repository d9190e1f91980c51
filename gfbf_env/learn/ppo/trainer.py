"""PPO in self-play. Observations are relative to the seat, so one network can play every seat.

Most games have the main network in every seat. A share of them put it alone among one of its past
versions, or give one seat to an exploiter: a second network that learns only to beat it.
"""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gfbf_env.engine.layout import SIZES
from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.actors import Actor, NetworkActor, SparseActor
from gfbf_env.learn.common.columns import Columns, saved_columns, varying_columns
from gfbf_env.learn.common.networks import PolicyNetwork, numpy_layers
from gfbf_env.learn.common.rollouts import RolloutCollector
from gfbf_env.learn.common.state import Part, load_parts, nest, nested, save_parts
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.export.writer import varied_positions
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.ppo.handover import HandoverActor, with_handover
from gfbf_env.learn.ppo.learner import PPOLearner, make_batches
from gfbf_env.support.arrays import Array

MAIN, EXPLOITER, OPPONENT = range(3)  # places in the list of actors
PAST_VERSIONS = 8


class PPOTrainer:
    def __init__(self, config: PPOConfig) -> None:
        self.config = config
        self.moves = 0
        self.samples = 0  # the moves that the main network has learned from, in this process
        self.rivals: Sequence[Actor] = ()  # in a league, they take the place of past versions
        self._generator = torch.Generator().manual_seed(config.seed)
        self._collector = RolloutCollector(
            _seating(config),
            config.rules,
            config.observation,
            config.seed,
            random_starts=config.random_starts,
            privileged=config.critic_sees_cards,
        )
        # The networks skip the entries of an observation that never change under these rules.
        columns = varying_columns(config.rules, config.observation, config.critic_sees_cards)
        self._make_networks(columns)

    def update(self) -> Metrics:
        """One PPO iteration: `steps` moves in every game, and then `epochs` passes over them."""
        with self._main.threads():
            return self._update()

    def _update(self) -> Metrics:
        config = self.config
        updates = self.moves // (config.games * config.steps)
        learning_rate, entropy_weight = config.schedule(self.moves / config.moves)
        self._refresh_opponents(updates)

        actors = [self._main, self._exploiter, self._opponent(updates)]
        rollout = self._collector.collect(actors, config.steps)
        batches = make_batches(rollout, actors, config.discount, config.gae_lambda)

        metrics = {"schedule/learning_rate": learning_rate} | rollout.metrics()
        if batch := batches.get(self._main):
            self.samples += int(batch.valid.sum())
            metrics |= self._main.learn(batch, learning_rate, entropy_weight, self._generator)
        if batch := batches.get(self._exploiter):
            rate = config.learning_rate / 2  # it starts again often, so it has no schedule
            self._exploiter.learn(batch, rate, config.exploiter_entropy, self._generator)
        averaging_rate = schedules.averaging_rate(config.average_rate, updates)
        self.average.move_toward(self._main.network, averaging_rate)
        self.moves += config.games * config.steps

        exploited = rollout.done & (self._collector.seating[:, 0] == EXPLOITER)
        if exploited.any():
            metrics["games/exploiter_return"] = float(rollout.rewards[exploited, 0].mean())
        return metrics

    def policy(self) -> nn.Module:
        """The moving average of the main network's weights, which is steadier than the latest."""
        own = self.average.on_whole_observations(SIZES[self.config.observation])
        return with_handover(own) if self.config.handover else own

    def state_dict(self) -> StateDict:
        return (
            save_parts(self._parts())
            | self.average.columns.state_dict()
            | nest("games", self._collector.state_dict())
            | {"moves": np.array(self.moves)}
        )

    def load_state_dict(self, state: StateDict) -> None:
        self.moves = int(state["moves"])
        self._make_networks(saved_columns(state, self.average.columns, self.config.observation))
        load_parts(self._parts(), state)
        self._collector.load_state_dict(nested(state, "games"))

    def start_from_policy(self, policy: nn.Sequential) -> None:
        """Give the network, its magnet and its average this policy on whole observations."""
        obs = varied_positions(self.config.rules, self.config.observation).observation[0]
        for network in (self._main.network, self._main.magnet, self.average):
            network.load_policy(numpy_layers(policy), obs)

    def start_from_network(self, other: PolicyNetwork) -> None:
        """The same from a network of the same shape, with its critic."""
        for network in (self._main.network, self._main.magnet, self.average):
            network.move_toward(other, rate=1.0)

    def frozen(self, network: PolicyNetwork) -> NetworkActor:
        """An actor that plays this network and does not learn."""
        kind = HandoverActor if self.config.handover else NetworkActor
        return kind(network, self._main.device, self._main.precision)

    def _make_networks(self, columns: Columns) -> None:
        config = self.config
        network = PolicyNetwork(columns, config.hidden).initialise(self._generator)
        self._main = PPOLearner(network, config)
        self.average = copy.deepcopy(network)
        unregularised = config.model_copy(update={"magnet_weight": 0.0, "handover": False})
        self._exploiter = PPOLearner(copy.deepcopy(network), unregularised)
        self._past = [self.frozen(copy.deepcopy(network)) for _ in range(PAST_VERSIONS)]

    def _refresh_opponents(self, updates: int) -> None:
        """Now and then, copy the main network over the exploiter and the oldest past version."""
        config = self.config
        if updates % config.exploiter_life == 0:
            self._exploiter.network.move_toward(self._main.network, rate=1.0)
        if updates % config.past_every == 0:
            oldest = self._past[updates // config.past_every % PAST_VERSIONS]
            oldest.network.move_toward(self._main.network, rate=1.0)

    def _opponent(self, updates: int) -> Actor:
        """The rivals, or else the past versions kept so far, take turns by update."""
        pool = self.rivals or self._past[: updates // self.config.past_every + 1]
        chosen, main = pool[updates % len(pool)], self._main
        # On the CPU it saves the GPU a transfer each way at every step.
        if type(chosen) is NetworkActor and (main.sparse or main.device.type != "cpu"):
            return SparseActor(chosen.network)
        return chosen

    def _parts(self) -> dict[str, Part]:
        return {
            "generator": self._generator,
            "network": self._main.network,
            "magnet": self._main.magnet,
            "adam": self._main.optimiser,
            "average": self.average,
            "exploiter": self._exploiter.network,
            "exploiter_adam": self._exploiter.optimiser,
            **{f"past{i}": past.network for i, past in enumerate(self._past)},
        }


def _seating(config: PPOConfig) -> Array:
    """Each seat's actor, [games, players]. Who starts is random, so no seat is special."""
    seating = np.full((config.games, config.rules.num_players), MAIN)
    exploited = int(config.games * config.exploiter_share)
    seating[:exploited, 0] = EXPLOITER
    seating[exploited : exploited + int(config.games * config.past_share), 1:] = OPPONENT
    return seating
