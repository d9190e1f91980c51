"""A game as its start and every move since. Playing them again gives the same game."""

import enum
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS
from gfbf_env.engine import single
from gfbf_env.engine.state import GAME
from gfbf_env.support.arrays import Array

FORFEIT = ACTIONS  # stands for any illegal action that ended the game


class Concession(enum.IntEnum):
    """What a text bot with no legal answer plays. An AEC game takes it, whatever its settings."""

    FORFEIT = FORFEIT


class Trace(NamedTuple):
    """`start` is the game record before the first move.

    `moves` are actions or FORFEIT. A card that chance deals for an owner's Sad is there too,
    as the action that names it, so a replay draws nothing from the generator.
    """

    start: bytes
    moves: bytearray


def thaw(record: bytes) -> Array:
    """A record's bytes as a game of its own, ready for the kernels."""
    return np.frombuffer(bytearray(record), GAME)


def play(game: Array, move: int) -> int:
    """Make one move of a trace, unchecked, and return the engine's status."""
    return single.forfeit_game(game) if move == FORFEIT else single.apply_move(game, move)


def holder_after(trace: Trace) -> int:
    """Who is to move at the end of a trace."""
    game = thaw(trace.start)
    for move in trace.moves:
        play(game, move)
    return game["holder"].item()
