"""One update: a round of every game, with a gradient step after each batch of trees."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.networks import choose_device, numpy_layers, plain_network
from gfbf_env.learn.common.soap import Soap
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.learn.tree.pool import GamePool
from gfbf_env.learn.tree.search import EXPLOITER, HEURISTIC, POLICY, Exploration, Trees, TreeSearch
from gfbf_env.learn.tree.stages import Stage
from gfbf_env.networks.sparse_mlp import SparseMLP
from gfbf_env.rollouts.games import Actor
from gfbf_env.support.arrays import Array

_GOLDEN_RATIO = 0.6180339887498949


class Played(NamedTuple):
    """What an update did. The arrays are of the ordinary games that ended."""

    moves: int
    value_loss: float
    seating: Array  # [n, players]
    payoffs: Array  # [n], the first seat's
    rounds: Array  # [n]


class Critic:
    """Positions at the start of a round, to values of the seats from the owner on that sum to 0.

    It sees the true position, and is not exported.
    """

    def __init__(self, position_size: int, config: TreeConfig, generator: torch.Generator) -> None:
        self._device = choose_device(config.device)
        sizes = [position_size, *config.critic_hidden, config.rules.num_players]
        self.network = plain_network(sizes, generator).to(self._device)
        self.optimiser = Soap(self.network).to(self._device)
        self._inference = SparseMLP(self._centred_layers())

    def __call__(self, positions: Array) -> Array:
        return self._inference(positions, np.arange(len(positions)))

    def learn(self, positions: Array, values: Array, learning_rate: float) -> float:
        """One step toward the trees' values at their roots. Returns the mean squared error."""
        inputs, targets = to_device(self._device, positions, values)
        outputs = self.network(inputs.float())
        predicted = outputs - outputs.mean(1, keepdim=True)
        loss = nn.functional.mse_loss(predicted, targets)
        if not loss.isfinite():
            raise ValueError("training diverged: a value is not finite. Lower the learning rates")
        loss.backward()
        self.optimiser.step(learning_rate)
        self.refresh()
        return loss.item()

    def refresh(self) -> None:
        self._inference.load(self._centred_layers())

    def _centred_layers(self) -> list[tuple[Array, Array]]:
        *hidden, (weight, bias) = numpy_layers(self.network)
        return [*hidden, (weight - weight.mean(0), bias - bias.mean())]


class Rounds:
    def __init__(self, config: TreeConfig, generator: torch.Generator) -> None:
        self._config = config
        # The heuristic counts cards, whatever the policy sees.
        level = "history" if config.observation == "history" else "counts"
        self._search = TreeSearch(config.rules, level, config.discount)
        self.critic = Critic(self._search.position_size, config, generator)
        self.pool = GamePool(config)

    def play(
        self,
        stage: Stage,
        progress: float,
        actors: Sequence[Actor],
        learn: Callable[[Trees], None],
        rng: np.random.Generator,
    ) -> Played:
        config, pool = self._config, self.pool
        seating = _seating(stage, config.games, config.rules.num_players)
        trembles = (config.tremble, config.building_tremble)
        # A bot that does not learn needs no exploration, and is met as it really plays.
        by_actor = [trembles if learns else (0, 0) for learns in (stage.policy, stage.exploiter, 0)]
        exploration = Exploration(config.branch_reach, by_actor, config.belief_tremble)
        moves, losses, critic_rate = 0, [], schedules.linear(*stage.critic_rate, progress)
        for first in range(0, config.games, config.trees):
            part = slice(first, first + config.trees)
            games, seed = pool.games[part], int(rng.integers(1 << 63))
            trees = self._search(
                games, seating[part], pool.habits[part], actors, self.critic, exploration, seed
            )
            learn(trees)
            losses.append(self.critic.learn(trees.positions, trees.values, critic_rate))
            games[:] = trees.next_games
            moves += trees.moves
        places, payoffs, rounds = pool.restart(stage.game_rounds, rng)
        return Played(moves, float(np.mean(losses)), seating[places], payoffs, rounds)


def _seating(stage: Stage, games: int, players: int) -> Array:
    """Each seat's actor. Who starts is random, so no seat is special."""
    spread = np.arange(games) * _GOLDEN_RATIO % 1  # so that every batch has each kind of table
    seating = np.full((games, players), POLICY, np.int8)
    seating[spread < stage.exploiter_share, 0] = EXPLOITER
    seating[spread >= 1 - stage.heuristic_share, 1:] = HEURISTIC
    return seating
