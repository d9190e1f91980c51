"""One update: a round of every game, with a gradient step after each batch of trees."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.learn.tree.critic import Critic
from gfbf_env.learn.tree.pool import GamePool
from gfbf_env.learn.tree.search import EXPLOITER, HEURISTIC, POLICY, Exploration, Trees, TreeSearch
from gfbf_env.learn.tree.stages import Stage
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


class Rounds:
    def __init__(self, config: TreeConfig, generator: torch.Generator) -> None:
        self._config = config
        # The heuristic counts cards, whatever the policy sees.
        level = "history" if config.observation == "history" else "counts"
        self._search = TreeSearch(config.rules, level, config.discount)
        self.critic = Critic(self._search.position_size, config, generator)
        self.pool = GamePool(
            config.rules, config.games, config.habit_share, config.random_starts, config.seed
        )

    def play(
        self,
        stage: Stage,
        actors: Sequence[Actor],
        learn: Callable[[Trees], None],
        critic_rate: float,
        rng: np.random.Generator,
    ) -> Played:
        config, pool = self._config, self.pool
        seating = _seating(stage, config.games, config.rules.num_players)
        trembles = (config.tremble, config.building_tremble)
        # A bot that does not learn needs no exploration, and is met as it really plays.
        by_actor = [trembles if learns else (0, 0) for learns in (stage.policy, stage.exploiter, 0)]
        exploration = Exploration(config.branch_reach, by_actor, config.belief_tremble)
        moves, losses = 0, []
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
