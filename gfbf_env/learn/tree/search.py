"""A batch of round trees, from the games at their roots to values and Q-values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, MAX_PLAYERS
from gfbf_env.compiling.jit import kernel
from gfbf_env.engine.layout import SIZES
from gfbf_env.engine.state import int64
from gfbf_env.learn.tree.buffers import DECISION, LEAF, make_buffers
from gfbf_env.learn.tree.growth import FULL, Batch, expand, plant, position_size
from gfbf_env.rollouts.games import Actor, Turn
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

POLICY, EXPLOITER, HEURISTIC = range(3)  # places in the list of actors
MAX_NODES = 1 << 21
_FIRST_CAPACITY = 1 << 12

# int8 positions [n, P] to the values [n, players] of the seats from the owner on.
Evaluator = Callable[[Array], Array]


class Exploration(NamedTuple):
    branch_reach: float
    trembles: Sequence[tuple[float, float]]  # for each actor: elsewhere, and while building
    belief_tremble: float = 1.0


class Trees(NamedTuple):
    """What a search found. The arrays are overwritten by the next one."""

    turn: Turn  # the n distinct decisions, with each one's actor in its last entry
    probabilities: Array  # [n, 7]
    q_values: Array  # [n, 7]: the mean over the histories, by their reach
    reach: Array  # [n], summed over the histories
    positions: Array  # [games, P], the roots as the critic sees them
    values: Array  # [games, players], of the seats from the owner on
    next_games: Array
    moves: int

    def decisions_of(self, actor: int) -> Array:
        """The rows where this actor's Q-values are known."""
        return ((self.reach > 0) & (self.turn.obs[:, -1] == actor)).nonzero()[0]


class TreeSearch:
    def __init__(self, rules: Rules, observation: str, discount: float) -> None:
        self.position_size = position_size(rules.num_players, bool(rules.wild_cards))
        self._sizes, self._discount = (SIZES[observation], self.position_size), discount
        self._buffers = make_buffers(_FIRST_CAPACITY, *self._sizes)

    def __call__(
        self,
        games: Array,
        seating: Array,
        habits: Array,
        actors: Sequence[Actor],
        evaluate: Evaluator,
        exploration: Exploration,
        seed: int,
    ) -> Trees:
        """Search the round that starts in each game. `Batch` explains the arrays."""
        start_rows, next_games = np.empty(len(games), np.int64), np.empty_like(games)
        branch_reach, trembles, belief_tremble = exploration
        how = np.array(trembles, float), float(belief_tremble), float(branch_reach), self._sizes[0]
        while True:
            generator, moves = np.array([seed], np.uint64), np.zeros(1, np.int64)
            batch = Batch(games, next_games, seating, habits, *how, generator, moves)
            if self._grow(batch, actors, start_rows):
                break
            if (capacity := 2 * len(self._buffers.nodes)) > MAX_NODES:
                raise ValueError(
                    f"the round trees of one step have over {MAX_NODES:,} nodes. "
                    "Raise branch_reach, or lower trees"
                )
            self._buffers = make_buffers(capacity, *self._sizes)

        buffers = self._buffers
        positions = buffers.positions.rows[: buffers.positions.size[0], : self.position_size]
        count = buffers.observations.size[0]
        q_values, reach = np.zeros((count, ACTIONS), np.float32), np.zeros(count, np.float32)
        values = np.empty(seating.shape, np.float32)
        leaf_values = evaluate(buffers.positions.rows[: len(positions)])
        nodes = buffers.nodes[: buffers.node_count[0]]
        _back_up(nodes, games, seating, leaf_values, self._discount, (q_values, reach, values))
        turn = Turn(buffers.observations.rows[:count], buffers.masks[:count])
        decisions = turn, buffers.probabilities[:count], q_values, reach
        return Trees(*decisions, positions[start_rows], values, next_games, int(moves[0]))

    def _grow(self, batch: Batch, actors: Sequence[Actor], start_rows: Array) -> bool:
        """False if the buffers are too small. The same seed then grows the same trees again."""
        buffers = self._buffers
        turn = Turn(buffers.observations.rows, buffers.masks)
        if 2 * len(batch.games) >= len(buffers.nodes):
            return False
        buffers.observations.clear()
        buffers.positions.clear()
        decisions, level, first, answered = plant(batch, buffers, start_rows), 0, 0, 0
        while decisions > 0:
            asked = turn.obs[answered : buffers.observations.size[0], -1]
            for index, actor in enumerate(actors):
                if len(rows := (asked == index).nonzero()[0] + answered):
                    buffers.probabilities[rows] = actor.act(turn, rows)
            answered += len(asked)
            last = buffers.node_count[0]
            decisions, level, first = expand(batch, buffers, level, first), level + 1, last
        return decisions != FULL


@kernel
def _back_up(
    nodes: Array, games: Array, seating: Array, leaf_values: Array, discount: float, sums: tuple
) -> None:
    q_values, reach, root_values = sums
    players, turn = games[0].rules.num_players, games[0].rules.turn
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.kind == LEAF:
            seat = int64(node.seat)
            for place in range(players):
                node.value[seat] = discount * leaf_values[node.row, place]
                seat += turn - players * (seat + turn >= players)
        elif node.kind == DECISION:
            reach[node.row] += node.reach * node.belief[node.seat]
        if node.parent < 0:
            for place in range(players):
                seat = (games[index].owner + place * turn) % players
                root_values[index, place] = node.value[seat]
            continue
        parent = nodes[node.parent]
        for seat in range(MAX_PLAYERS):
            parent.value[seat] += node.share * node.value[seat]
        # At the exploiter's table, every other seat plays to lower the exploiter's return.
        opposes = seating[node.tree, 0] == EXPLOITER and parent.seat != 0
        value = -node.value[0] if opposes else node.value[parent.seat]
        q_values[parent.row, node.action] += parent.reach * parent.belief[parent.seat] * value
    for row in range(len(reach)):
        for action in range(ACTIONS):
            q_values[row, action] *= 1 / reach[row] if reach[row] > 0 else 0
