"""Each seat's mean return for every way of seating some bots."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from gfbf_env.arena.evaluation import deal_seeds
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.record_writer import RecordWriter
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.progress import Progress

MAX_LINEUPS = 20_000

Lineup = tuple[int, ...]


def distinct_lineups(bots: int, players: int) -> list[Lineup]:
    """One of each set of lineups that are rotations of each other, since no seat is special.

    Those of one bot alone are left out: they return 0.
    """
    if bots**players > MAX_LINEUPS:
        raise ValueError(
            f"the payoff tensor of {bots} bots has {bots**players:,} lineups, "
            f"and the limit is {MAX_LINEUPS:,}"
        )
    every = itertools.product(range(bots), repeat=players)
    return [each for each in every if len(set(each)) > 1 and each == min(_rotations(each))]


def play_lineup(
    bots: Sequence[LoadedBot],
    lineup: Lineup,
    deals: int,
    rules: Rules,
    seed: int,
    threads: int,
    progress: Progress | None,
    writer: RecordWriter | None,
) -> list[float]:
    """The mean return at each place of the lineup, which plays each deal in every rotation."""
    # Only the bots that sit down are passed on, so that the others cannot change the result.
    seated, places = np.unique(lineup, return_inverse=True)
    players, present = rules.num_players, [bots[index] for index in seated]
    games = np.tile(_rotations(tuple(places.tolist())), (deals, 1))
    seeds = deal_seeds(seed, deals).repeat(players)
    played = play_games(
        present, games, seeds, rules, seed, progress, threads=threads, writer=writer
    )
    by_rotation = played.returns.reshape(deals, players, players).mean(axis=0)
    return np.mean([np.roll(each, turn) for turn, each in enumerate(by_rotation)], axis=0).tolist()


def fill_tensor(returns: Mapping[Lineup, Sequence[float]], bots: int, players: int) -> Array:
    """[bots] * players + [players], from the results of `distinct_lineups`."""
    sums = np.zeros((bots,) * players + (players,))
    # A lineup such as (0, 1, 0, 1) is its own rotation, and gets the mean.
    counts = np.zeros((bots,) * players + (1,))
    for lineup, means in returns.items():
        for turn, rotated in enumerate(_rotations(lineup)):
            sums[rotated] += np.roll(means, -turn)
            counts[rotated] += 1
    return sums / counts.clip(1)


def _rotations(lineup: Lineup) -> list[Lineup]:
    return [lineup[turn:] + lineup[:turn] for turn in range(len(lineup))]
