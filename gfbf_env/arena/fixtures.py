"""The games of one match: who sits where and on which deal, and how each one ended."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gfbf_env.bots.champion import bot_versions, with_version
from gfbf_env.bots.mixtures import all_members, draw_members, longest_level
from gfbf_env.bots.protocol import BotError, LoadedBot
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.records.record import GameRecord
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

# Of one seed, apart from the two streams that a batch draws from it.
DEAL_STREAM, MOVES_STREAM, SEATING_STREAM, MEMBERS_STREAM, RESAMPLING_STREAM = range(2, 7)


class Fixtures:
    """Arrays have a row for each game. `bots` and `lineups` have mixtures' members in their place.

    Playing fills in `returns` [games, players], `cut_off`, and the `actions` of the first
    games, if they are given lists. A thread writes only the rows of its own games.
    """

    def __init__(
        self, bots: Sequence[LoadedBot], lineups: Array, deals: Array, rules: Rules, seed: int
    ) -> None:
        drawn = draw_members(bots, lineups, stream(seed, MEMBERS_STREAM))
        self.bots, self.lineups = all_members(bots), np.ascontiguousarray(drawn)
        self.deals, self.rules, self.seed, self.level = deals, rules, seed, longest_level(bots)
        self.returns, self.cut_off = np.zeros(lineups.shape), np.zeros(len(lineups), np.bool_)
        self.actions: list[list[int]] = []
        self._entered = lineups
        self._finished = np.zeros(len(lineups), np.bool_)

    def generator(self, game: int) -> np.random.Generator:
        return stream(self.seed, MOVES_STREAM, int(game))

    def score(self, games: Array | int, rewards: Array, cut_off: Array | bool) -> None:
        # float32 rewards become the fractions that they stand for.
        others = self.rules.num_players - 1
        self.returns[games] = np.rint(rewards.astype(np.float64) * others) / others
        self.cut_off[games], self._finished[games] = cut_off, True

    def save(self, folder: Path) -> None:
        """Write the recorded games that have ended."""
        for game in np.flatnonzero(self._finished[: len(self.actions)]).tolist():
            self._record(game, self.actions[game]).save(game_file(folder, game))

    def blame(self, error: BotError, game: int, seat: int) -> None:
        """A mixture answers for its members."""
        error.culprit = int(self._entered[game, seat])

    def attach_record(
        self, error: BotError, game: int, actions: Sequence[int], suspects: int = 1
    ) -> None:
        """`suspects` is the number of games that may be at fault, of which this is the first."""
        with contextlib.suppress(ValueError):  # a game too long for a record must not hide it
            error.record = self._record(game, actions)
            moves = len(error.record.moves)
            error.add_note(f"The error's record holds the game, which stopped after move {moves}.")
            if suspects > 1:
                doubt = f"The game is the first of {suspects:,} that were asked about at once."
                error.add_note(doubt)

    def _record(self, game: int, actions: Sequence[int]) -> GameRecord:
        env, versions = GoodFaceBadFaceEnv(rules=self.rules), bot_versions(self.bots)
        env.reset(seed=int(self.deals[game]))
        for action in actions:
            env.step(action)
        return env.record([with_version(self.bots[i].name, versions) for i in self.lineups[game]])


def stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def game_file(folder: Path, game: int) -> Path:
    return folder / f"game-{game + 1:06}.json"
