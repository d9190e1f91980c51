"""A whole game's tree, in sequence form.

An information set is known by a 64-bit hash of all that its player has seen after each move, and
of their own moves. Sequence 0 is the empty one, and 1 + 7 i + a is action a at information set i.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, FIRST_CARD
from gfbf_env.compiling.jit import inlined, kernel
from gfbf_env.engine.batch import observe_games
from gfbf_env.engine.encode import MASKS
from gfbf_env.engine.generator import mix
from gfbf_env.engine.layout import HISTORY_SIZE
from gfbf_env.engine.moves import apply, legal_actions
from gfbf_env.engine.observe import observe
from gfbf_env.engine.state import DEALING, OVER, int64, payoff
from gfbf_env.engine.trace import Trace
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules
from gfbf_env.solver.whole_game.deals import opening_games
from gfbf_env.support.arrays import Array

MAX_NODES = 2_000_000
_PROBES = 256
_MULTIPLIERS = np.random.SeedSequence(1).generate_state(HISTORY_SIZE, np.uint64) | np.uint64(1)


class InfoSets(NamedTuple):
    """Every turn of every player, forced ones included, by depth."""

    observation: Array  # at the level "history"
    mask: Array
    parent: Array  # the player's own sequence before it
    node: Array  # one of its nodes, counted within its depth


class Endings(NamedTuple):
    chance: Array  # of the deals that lead there
    payoffs: Array  # [n, players]
    sequences: Array  # [n, players]


@dataclass(frozen=True)
class GameTree:
    rules: Rules
    sets: InfoSets
    depths: list[slice]  # of `sets`
    endings: Endings
    roots: Array
    moves: list[tuple[Array, Array]]  # from depth 1: each node's parent, and the move from there

    def traces(self) -> Iterator[Trace]:
        """A game that reaches each information set."""
        for depth, rows in enumerate(self.depths):
            nodes = self.sets.node[rows]
            codes = np.empty((len(nodes), depth), np.uint8)
            for earlier in reversed(range(depth)):
                nodes, codes[:, earlier] = (each[nodes] for each in self.moves[earlier])
            for root, moves in zip(nodes, codes, strict=True):
                yield Trace(self.roots[root : root + 1].tobytes(), bytearray(moves))


def sequences_of(rows: slice) -> slice:
    return slice(1 + ACTIONS * rows.start, 1 + ACTIONS * rows.stop)


@functools.lru_cache(maxsize=1)
def game_tree(rules: Rules) -> GameTree | None:
    """None if it has over MAX_NODES nodes. The last one is kept."""
    if _is_far_too_large(rules):
        return None
    roots, chance = opening_games(rules)
    games = roots
    players = np.arange(rules.num_players)
    seen = np.tile(players.astype(np.uint64), (len(games), 1))
    sequences = np.zeros(seen.shape, np.int64)
    sets: list[InfoSets] = []
    depths: list[slice] = []
    endings, moves, nodes = [], [], len(games)
    while len(games):
        legal, payoffs = np.empty(len(games), np.uint8), np.empty(seen.shape)
        _look(games, _MULTIPLIERS, np.empty(HISTORY_SIZE, np.int8), seen, legal, payoffs)
        over, holder = games["phase"] == OVER, games["holder"].astype(np.int64)
        endings.append(Endings(chance[over], payoffs[over], sequences[over]))

        turns = np.flatnonzero(~over & (games["phase"] != DEALING))
        _, first, own_set = np.unique(seen[turns, holder[turns]], True, True)
        count, first = depths[-1].stop if depths else 0, turns[first]
        depths.append(slice(count, count + len(first)))
        rows = np.zeros((len(first), HISTORY_SIZE), np.int8)
        observe_games(games[first], holder[first], np.ones(len(first), np.bool_), rows)
        sets.append(InfoSets(rows, MASKS[legal[first]], sequences[first, holder[first]], first))

        parent, action = MASKS[legal].nonzero()
        if (nodes := nodes + len(parent)) > MAX_NODES:
            return None
        moves.append((parent, action))
        set_of = np.full(len(games), -1)
        set_of[turns] = count + own_set
        games, chance = games[parent], chance[parent]
        seen, sequences = seen[parent], sequences[parent]
        _advance(games, action, set_of[parent], chance, seen, sequences)
    every_set = InfoSets(*map(np.concatenate, zip(*sets, strict=True)))
    every_ending = Endings(*map(np.concatenate, zip(*endings, strict=True)))
    return GameTree(rules, every_set, depths, every_ending, roots, moves)


def hash_rows(rows: Array) -> Array:
    """A uint64 for each observation."""
    hashes = np.empty(len(rows), np.uint64)
    _hash_rows(np.ascontiguousarray(rows), _MULTIPLIERS, hashes)
    return hashes


def _is_far_too_large(rules: Rules) -> bool:
    """Knuth's estimate of the width at each depth, below one deal, from games of random moves."""
    batch = BatchEnv(_PROBES, rules=rules, observation="table", seed=0, auto_reset=False)
    step, widths = batch.reset(), np.ones(_PROBES)
    while (widths := widths * step.action_mask.sum(axis=1)).any():
        if widths.mean() > 10 * MAX_NODES:
            return True
        step = batch.step(batch.random_actions())
    return False


@inlined
def _hash(row: Array, multipliers: Array) -> np.uint64:
    total = np.uint64(0)
    for place in range(len(row)):
        total += np.uint64(row[place]) * multipliers[place]
    return total


@kernel
def _hash_rows(rows: Array, multipliers: Array, hashes: Array) -> None:
    for index in range(len(rows)):
        hashes[index] = _hash(rows[index], multipliers)


@kernel
def _look(
    games: Array, multipliers: Array, row: Array, seen: Array, legal: Array, payoffs: Array
) -> None:
    for index in range(len(games)):
        game = games[index]
        legal[index] = legal_actions(game)
        for seat in range(game.rules.num_players):
            payoffs[index, seat] = payoff(game, seat)
            if game.phase != DEALING:  # Sad's cards are seen together, once all are dealt
                observe(game, int64(seat), row)
                seen[index, seat] = mix(mix(seen[index, seat]) + _hash(row, multipliers))


@kernel
def _advance(
    games: Array, actions: Array, sets: Array, chance: Array, seen: Array, sequences: Array
) -> None:
    for index, action in enumerate(actions):
        game = games[index]
        if game.phase == DEALING:
            owner = game.seats[game.owner]
            chance[index] *= owner.hand[action - FIRST_CARD] / owner.hand_size
        else:
            seen[index, game.holder] += np.uint64(action)
            sequences[index, game.holder] = 1 + ACTIONS * sets[index] + action
        apply(game, action)
