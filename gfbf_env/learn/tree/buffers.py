"""The arrays that hold a batch of round trees."""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, MAX_PLAYERS
from gfbf_env.engine.state import GAME
from gfbf_env.support.arrays import Array

DECISION, LEAF, GAME_OVER = range(3)

# A parent always comes before its children. The roots come first, in the order of their games.
NODE = np.dtype(
    [
        ("parent", "i4"),  # -1 for a root
        ("tree", "i4"),
        ("row", "i4"),  # among the observations for a DECISION, or the positions for a LEAF
        ("kind", "i1"),
        ("seat", "i1"),  # who decides, or at a LEAF, who owns the next round
        ("action", "i1"),  # from the parent
        ("on_path", "?"),  # whether the real game goes this way
        ("share", "f4"),  # of the parent's value
        # The chance of getting here with trembles, reweighted for pruning. It is 0 below a node
        # that is only sampled, and for that node itself once it has been expanded.
        ("reach", "f4"),
        # For each seat, what turns the reach into the one in which the others tremble less.
        ("belief", "f4", (MAX_PLAYERS,)),
        ("value", "f4", (MAX_PLAYERS,)),
    ]
)


class RowSet(NamedTuple):
    """Distinct int8 rows, numbered as they are first seen. The row after the last is scratch."""

    rows: Array
    words: Array  # the same memory as uint64
    slots: Array  # a hash table of row numbers, with -1 for none
    size: Array  # [1]

    def clear(self) -> None:
        self.slots.fill(-1)
        self.size[0] = 0


class Buffers(NamedTuple):
    """Each array has room for as many entries as `nodes`, a power of two."""

    nodes: Array
    node_count: Array  # [1]
    # The games at the decisions of two successive levels, in the order of their nodes.
    games: Array
    # A row is an observation, then padding, and in its last entry the actor that is asked.
    observations: RowSet
    masks: Array
    probabilities: Array
    draws: Array  # two uniform numbers for each observation: whether to branch, and which action
    positions: RowSet


def make_buffers(capacity: int, observation_size: int, position_size: int) -> Buffers:
    return Buffers(
        nodes=np.zeros(capacity, NODE),
        node_count=np.zeros(1, np.int64),
        games=np.zeros((2, capacity), GAME),
        observations=_row_set(capacity, observation_size + 1),
        masks=np.zeros((capacity, ACTIONS), np.int8),
        probabilities=np.zeros((capacity, ACTIONS), np.float32),
        draws=np.zeros((capacity, 2), np.float32),
        positions=_row_set(capacity, position_size),
    )


def _row_set(capacity: int, size: int) -> RowSet:
    words = np.zeros((capacity, -(-size // 8)), np.uint64)
    return RowSet(words.view(np.int8), words, np.empty(capacity, np.int32), np.zeros(1, np.int64))
