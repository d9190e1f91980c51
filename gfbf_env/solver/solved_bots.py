"""An equilibrium as a bot that sees only its observation, and how much that costs it."""

from collections.abc import Callable, Iterable

import numpy as np

from gfbf_env.solver.best_response import best_response, value_against_schedule
from gfbf_env.solver.equilibrium import play_round, policy_of
from gfbf_env.solver.expansion import distinct_rows
from gfbf_env.solver.lookup_model import STORED_ACTIONS, Lookup
from gfbf_env.solver.tree import RoundTree
from gfbf_env.support.arrays import Array

MAX_TABLE_BYTES = 256 << 20
_ROUNDS_TRIED = 16


def table_bot(tree: RoundTree, values: Array) -> tuple[Lookup, float]:
    """The stationary equilibrium as a lookup table, and its exploitability."""
    chances, exploitability = stationary_equilibrium(tree, values)
    return _lookup(tree, lambda: [chances], 1), exploitability


def stationary_equilibrium(tree: RoundTree, values: Array) -> tuple[Array, float]:
    """One round's equilibrium to play in all rounds, [choices, STORED_ACTIONS], and its
    exploitability. A choice that the player's own moves never lead to gets zeros.

    That of an early round waits for ever, and that of a late one is rash, so several are tried.
    """
    rounds = len(values) - 1

    def tried(rounds_left: int) -> tuple[Array, float]:
        chances = _stored(tree, values[rounds_left - 1])
        return chances, best_response(tree, _as_played(tree, chances), rounds).value

    candidates = np.unique(np.geomspace(1, rounds, _ROUNDS_TRIED).round().astype(int))
    return min(map(tried, candidates), key=lambda pair: pair[1])


def history_bot(tree: RoundTree, values: Array) -> tuple[Lookup, float]:
    """Each round's own equilibrium, and the exploitability of that."""
    rounds = len(values) - 1
    last_first = range(1, rounds + 1)
    lookup = _lookup(tree, lambda: (_stored(tree, values[-1 - n]) for n in last_first), rounds)
    policies = (_as_played(tree, _stored(tree, values[n - 1])) for n in last_first)
    return lookup, value_against_schedule(tree, policies)


def _stored(tree: RoundTree, later: Array) -> Array:
    return policy_of(tree, play_round(tree, later))[:, :STORED_ACTIONS].astype(np.float32)


def _as_played(tree: RoundTree, chances: Array) -> Array:
    """The policy of the file that stores these chances."""
    policy = tree.masks.astype(np.float64)
    known = np.einsum("ij->i", chances) > 0
    policy[known, :STORED_ACTIONS] = chances[known]
    return policy / np.einsum("ij->i", policy)[:, None]


def _lookup(tree: RoundTree, each_round: Callable[[], Iterable[Array]], rounds: int) -> Lookup:
    """Choices that are played alike in every round share an entry. Two passes bound the memory."""
    kinds = np.zeros(len(tree.masks), np.int64)
    known = np.zeros(len(tree.masks), np.bool_)
    for chances in each_round():
        known |= np.einsum("ij->i", chances) > 0
        rows = np.column_stack([kinds[known], chances[known].view(np.int32)])
        first, kind = distinct_rows(rows)
        kinds[known] = kind + 1
        if len(first) * rounds * STORED_ACTIONS * chances.itemsize > MAX_TABLE_BYTES:
            raise ValueError(
                f"the equilibrium of all {rounds:,} rounds takes over {MAX_TABLE_BYTES >> 20} MB. "
                "Save it at the level 'table', or lower max_rounds"
            )
    examples = np.flatnonzero(known)[first]
    table = np.zeros((1 + len(examples), rounds, STORED_ACTIONS), np.float32)
    for index, chances in enumerate(each_round()):
        table[1:, index] = chances[examples]
    return Lookup(tree.observations[known], kinds[known], table)
