"""PPO in self-play. Observations are relative to the seat, so one network can play every seat.

Most games have the main network in every seat, or alone among a user's opponents. A share of them
put it alone among one of its past versions, or give one seat to an exploiter: a second network that
learns only to beat it.
"""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES
from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.actors import LogitActor, NetworkActor, SparseActor
from gfbf_env.learn.common.columns import saved_columns, varying_columns
from gfbf_env.learn.common.handover import Handover, HandoverActor, frozen_endgame
from gfbf_env.learn.common.hooks import NO_HOOKS, Hooks
from gfbf_env.learn.common.networks import Network, PolicyNetwork, numpy_layers, plain_network
from gfbf_env.learn.common.state import Part, Resumable
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.ppo.learner import ENDGAME_VERSION, PPOLearner, make_games
from gfbf_env.learn.ppo.own_network import OwnNetwork, own_policy
from gfbf_env.rollouts.games import Actor
from gfbf_env.support.arrays import Array

MAIN, EXPLOITER, PAST, OPPONENTS = range(4)  # places in the list of actors
PAST_VERSIONS = 8


class PPOTrainer(Resumable):
    def __init__(self, config: PPOConfig, hooks: Hooks = NO_HOOKS) -> None:
        self.config, self._hooks = config, hooks
        # In a league, they take the place of past versions.
        self.rivals: Sequence[Network | LoadedBot] = ()
        self._generator = torch.Generator().manual_seed(config.seed)
        self._opponents = [] if hooks.opponents is None else [hooks.opponents]
        self._games = make_games(config, _seating(config, bool(self._opponents)), self._opponents)
        if (policy := own_policy(hooks, config, self._generator)) is not None:
            self._start_with(OwnNetwork(policy, config, self._generator))
        else:
            # Our network skips the entries of an observation that never change under these rules.
            columns = varying_columns(config.rules, config.observation, config.critic_sees_cards)
            self._start_with(PolicyNetwork(columns, config.hidden).initialise(self._generator))

    def update(self) -> Metrics:
        """One PPO iteration: `steps` moves in every game, and then `epochs` passes over them."""
        config, main, exploiter = self.config, self.main, self._exploiter
        updates = self.moves // (config.games * config.steps)
        learning_rate, entropy_weight = config.schedule(self.moves / config.moves)
        buffers = {MAIN: main.buffer}
        if config.exploiter_share:
            buffers[EXPLOITER] = exploiter.buffer

        with main.threads():
            self._refresh_opponents(updates)
            actors: list[Actor | LoadedBot] = [main, exploiter, self._past_or_rival(updates)]
            moves = self._games.play([*actors, *self._opponents], config.steps, buffers)
            losses = main.learn(learning_rate, entropy_weight, self._generator)
            # The exploiter starts again often, so it has no schedule.
            exploiter.learn(config.learning_rate / 2, config.exploiter_entropy, self._generator)
            averaging_rate = schedules.averaging_rate(config.average_rate, updates)
            self.average.move_toward(main.network, averaging_rate)
        self.moves += config.games * config.steps

        seating = self._games.seating
        own = seating == MAIN
        if self._opponents:
            own &= seating[:, 1:2] == OPPONENTS
        games = moves.metrics({"games/return": own, "games/exploiter_return": seating == EXPLOITER})
        return {"schedule/learning_rate": learning_rate} | games | losses

    def policy(self) -> nn.Module:
        """The moving average of the main network's weights, which is steadier than the latest."""
        own = self.average.on_whole_observations(SIZES[self.config.observation])
        if not self.config.handover:
            return own
        return Handover(own, frozen_endgame(ENDGAME_VERSION).network)

    def load_state_dict(self, state: StateDict) -> None:
        config = self.config
        # A run that release 0.2 began with other hooks has plain layers and a separate critic.
        if isinstance(self.average, PolicyNetwork) and "network/policy.0.weight" in state:
            sizes = [SIZES[config.observation], *config.hidden, ACTIONS]
            policy = plain_network(sizes, self._generator)
            self._start_with(OwnNetwork(policy, config, self._generator))
        elif isinstance(self.average, PolicyNetwork):
            columns = saved_columns(state, self.average.columns, config.observation)
            self._start_with(PolicyNetwork(columns, config.hidden))
        super().load_state_dict(state)

    def start_from(self, other: Network | nn.Sequential) -> None:
        """Give the network, its magnet and its average a like network's weights, or a policy's."""
        for network in (self.main.network, self.main.magnet, self.average):
            if isinstance(other, Network):
                network.move_toward(other, rate=1.0)
            else:
                assert isinstance(network, PolicyNetwork)
                network.load_policy(numpy_layers(other), self.config.rules, self.config.observation)

    def _start_with(self, network: Network) -> None:
        self.main = PPOLearner(network, self.config, self._hooks.shape_rewards)
        self.average = copy.deepcopy(network)
        unregularised = self.config.model_copy(update={"magnet_weight": 0.0, "handover": False})
        self._exploiter = PPOLearner(copy.deepcopy(network), unregularised)
        self._past = [copy.deepcopy(network) for _ in range(PAST_VERSIONS)]

    def _refresh_opponents(self, updates: int) -> None:
        """Now and then, copy the main network over the exploiter and the oldest past version."""
        config = self.config
        if updates % config.exploiter_life == 0:
            self._exploiter.network.move_toward(self.main.network, rate=1.0)
        if updates % config.past_every == 0:
            oldest = self._past[updates // config.past_every % PAST_VERSIONS]
            oldest.move_toward(self.main.network, rate=1.0)

    def _past_or_rival(self, updates: int) -> Actor | LoadedBot:
        """The rivals, or else the past versions kept so far, take turns by update."""
        pool = self.rivals or self._past[: updates // self.config.past_every + 1]
        chosen, main = pool[updates % len(pool)], self.main
        if isinstance(chosen, LoadedBot):
            return chosen
        actor: LogitActor = NetworkActor(chosen, main.device, main.passes.precision)
        # On the CPU it saves the GPU a transfer each way at every step.
        if isinstance(chosen, PolicyNetwork) and (main.sparse or main.device.type != "cpu"):
            actor = SparseActor(chosen)
        if self.config.handover:
            actor = HandoverActor(actor, frozen_endgame(ENDGAME_VERSION))
        return actor

    def parts(self) -> dict[str, Part]:
        return {
            "games": self._games,
            "columns": self.average.columns,
            "generator": self._generator,
            "network": self.main.network,
            "magnet": self.main.magnet,
            "adam": self.main.optimiser,
            "average": self.average,
            "exploiter": self._exploiter.network,
            "exploiter_adam": self._exploiter.optimiser,
            **{f"past{i}": past for i, past in enumerate(self._past)},
        }


def _seating(config: PPOConfig, has_opponents: bool) -> Array:
    """Each seat's actor, [games, players]. Who starts is random, so no seat is special."""
    seating = np.full((config.games, config.rules.num_players), MAIN)
    exploited = int(config.games * config.exploiter_share)
    rest = exploited + int(config.games * config.past_share)
    seating[:exploited, 0] = EXPLOITER
    seating[exploited:rest, 1:] = PAST
    if has_opponents:
        if rest >= config.games:
            raise ValueError("past_share and exploiter_share leave no games for the opponents")
        seating[rest:, 1:] = OPPONENTS
    return seating
