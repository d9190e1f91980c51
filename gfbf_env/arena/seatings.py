"""Ways of seating bots, as `lineups` [deals, games, players]: a bot's index for each seat."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from gfbf_env.arena.fixtures import SEATING_STREAM, stream
from gfbf_env.support.arrays import Array

MAX_LINEUPS = 20_000

Lineup = tuple[int, ...]


def against_copies(deals: int, players: int) -> Array:
    """Bot 0 in each seat in turn, among copies of bot 1."""
    return np.tile(1 - np.eye(players, dtype=np.int8), (deals, 1, 1))


def count_tables(bots: int, players: int) -> int:
    return -(-bots // players)


def mixed_tables(bots: int, players: int, deals: int, seed: int) -> Array:
    """Every bot has every seat of every deal.

    For each deal the bots are shuffled and split into tables. Spare seats go to the first bots of
    the shuffle. Each table then plays the deal once for each rotation.
    """
    # A generator for each shuffle, so that more deals begin with the same lineups.
    rng = stream(seed, SEATING_STREAM)
    shuffled = rng.permuted(np.tile(np.arange(bots, dtype=np.int8), (deals, 1)), axis=1)
    places = np.arange(count_tables(bots, players) * players).reshape(-1, players) % bots
    tables = rng.spawn(1)[0].permuted(shuffled[:, places], axis=2)
    return np.concatenate([np.roll(tables, turn, axis=2) for turn in range(players)], axis=1)


def rotations(lineup: Lineup) -> list[Lineup]:
    return [lineup[turn:] + lineup[:turn] for turn in range(len(lineup))]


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
    return [each for each in every if len(set(each)) > 1 and each == min(rotations(each))]


def fill_tensor(returns: Mapping[Lineup, Sequence[float]], bots: int, players: int) -> Array:
    """[bots] * players + [players], from each seat's mean return in the `distinct_lineups`."""
    sums = np.zeros((bots,) * players + (players,))
    # A lineup such as (0, 1, 0, 1) is its own rotation, and gets the mean.
    counts = np.zeros((bots,) * players + (1,))
    for lineup, means in returns.items():
        for turn, rotated in enumerate(rotations(lineup)):
            sums[rotated] += np.roll(means, -turn)
            counts[rotated] += 1
    return sums / counts.clip(1)
