"""Games of three to five players in which the bots are mixed at random."""

from collections.abc import Sequence

import numpy as np

from gfbf_env.arena.evaluation import deal_seeds
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.record_writer import RecordWriter
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.progress import Progress

_SEATING_STREAM = 4


def count_tables(bots: int, players: int) -> int:
    return -(-bots // players)


def draw_lineups(bots: int, players: int, deals: int, seed: int) -> Array:
    """[deals, games, players], in which every bot has every seat of every deal.

    For each deal the bots are shuffled and split into tables. Spare seats go to the first bots of
    the shuffle. Each table then plays the deal once for each rotation.
    """
    # A generator for each shuffle, so that more deals begin with the same lineups.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_SEATING_STREAM,)))
    shuffled = rng.permuted(np.tile(np.arange(bots, dtype=np.int8), (deals, 1)), axis=1)
    places = np.arange(count_tables(bots, players) * players).reshape(-1, players) % bots
    tables = rng.spawn(1)[0].permuted(shuffled[:, places], axis=2)
    return np.concatenate([np.roll(tables, turn, axis=2) for turn in range(players)], axis=1)


def play_mixed_tables(
    bots: Sequence[LoadedBot],
    deals: int,
    rules: Rules,
    seed: int,
    threads: int,
    progress: Progress | None,
    writer: RecordWriter | None = None,
) -> list[Array]:
    """Each bot's mean return on each deal."""
    lineups = draw_lineups(len(bots), rules.num_players, deals, seed)
    seeds = deal_seeds(seed, deals).repeat(lineups.shape[1])
    games = lineups.reshape(-1, rules.num_players)
    results = play_games(bots, games, seeds, rules, seed, progress, threads=threads, writer=writer)
    returns = results.returns.reshape(lineups.shape)
    return [returns.mean(axis=(1, 2), where=lineups == bot) for bot in range(len(bots))]
