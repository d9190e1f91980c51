"""Who sits where in a single-agent game, and the random draws of the bots' actions."""

import numpy as np

from gfbf_env.bots.loading import OpponentSource, weighted_opponents
from gfbf_env.bots.seats import SeatedBots
from gfbf_env.compiling.jit import kernel
from gfbf_env.engine.generator import game_word, index_at, mix, uniform
from gfbf_env.engine.layout import LEVELS
from gfbf_env.envs.settings import EnvOptions, Settings
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.copies import IndependentCopies

LEARNER = -1
_STREAM = np.uint64(0x5EA75)  # keeps these generators apart from a deal's with the same seed


class Opponents:
    """One bot, a list of equally likely ones, or a dict from bots to their weights."""

    def __init__(self, given: OpponentSource, rules: Rules) -> None:
        self.bots, self.weights = weighted_opponents(given, rules)

    def game_keywords(self, settings: Settings) -> EnvOptions:
        """Those of the game underneath, whose observations serve the learner and every bot."""
        levels = (settings.observation, *(bot.observation for bot in self.bots))
        return {
            "rules": settings.rules,
            "observation": max(levels, key=LEVELS.index),
            "illegal_action": "forfeit",
            "render_mode": settings.render_mode,
        }


class Seating(IndependentCopies):
    """Each game has its own generator, so it goes the same way alone or in any batch."""

    def __init__(self, opponents: Opponents, games: int, players: int) -> None:
        self.seats = np.zeros(games, np.int64)  # the learner's
        self.lineups = np.zeros((games, players), np.int64)  # indices of bots, or LEARNER
        self.bots = SeatedBots(opponents.bots, games, players)
        self._weights = opponents.weights
        self.generators = np.zeros(games, np.uint64)

    def seed(self, game: int, seed: int) -> None:
        _seed(self.generators, game, np.uint64(game_word(seed)))

    def draw(self, games: Array) -> None:
        """New seats and bots for these games."""
        _draw_lineups(self.generators, games, self._weights, self.seats, self.lineups)
        self.bots.restart(games)

    def bot_actions(self, games: Array, seats: Array, observations: Array, masks: Array) -> Array:
        """The move of the bot in one seat of each of these games. None needs views."""
        actions = masks.argmax(axis=1)  # stands where the move is forced
        acting = self.lineups[games, seats]
        for rows, probabilities in self.bots.ask(acting, seats, observations, masks, games):
            drawn = np.empty(len(rows), np.int64)
            _draw_actions(self.generators, games[rows], probabilities, drawn)
            actions[rows] = drawn
        return actions


@kernel
def _seed(generators: Array, game: int, word: np.uint64) -> None:
    generators[game] = mix(mix(word) ^ _STREAM)


@kernel
def _pick(weights: Array, draw: float) -> int:
    return index_at(weights, draw * weights.sum())


@kernel
def _draw_lineups(
    generators: Array, games: Array, weights: Array, seats: Array, lineups: Array
) -> None:
    players = lineups.shape[1]
    for game in games:
        for seat in range(players):
            lineups[game, seat] = _pick(weights, uniform(generators, game))
        seats[game] = int(uniform(generators, game) * players)
        lineups[game, seats[game]] = LEARNER


@kernel
def _draw_actions(generators: Array, games: Array, probabilities: Array, actions: Array) -> None:
    for row in range(len(games)):
        actions[row] = _pick(probabilities[row], uniform(generators, games[row]))
