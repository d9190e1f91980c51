"""The table's policy as examples for a network: observations, with the chance of each action."""

import math
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, FLIP, MAX_CARDS, PASS
from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.compiling.words import count_bits
from gfbf_env.engine.encode import put_mask
from gfbf_env.engine.generator import below, uniform
from gfbf_env.engine.layout import COUNTS_SIZE
from gfbf_env.engine.moves import legal_actions
from gfbf_env.engine.observe import show_present
from gfbf_env.engine.state import OFFERED, RETURNED, Game
from gfbf_env.learn.tabular.table import Table
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.plans import STOPS, building_move, play, send_goods_first
from gfbf_env.solver.two_player.policy_table import BOT, Views
from gfbf_env.solver.two_player.views import RECIPIENT
from gfbf_env.support.arrays import Array

_MOST_IN_A_ROUND = MAX_CARDS + 1 + STOPS
_TEMPERATURE = 0.01  # of an owner's flips, so that a near tie is no cliff to learn
_LEAST_CHANCE = 0.02  # of following a move that the table does not make


class Examples(NamedTuple):
    observations: Array  # [n, D]
    masks: Array  # [n, 7]
    targets: Array  # [n, 7]
    views: Array  # [n]


class _Walk(NamedTuple):
    examples: Examples
    written: Array  # [1]: how many examples
    generator: Array  # [1]


def draw_examples(
    graph: Graph, views: Views, table: Table, games: Array, seats: Array, count: int, seed: int
) -> Examples:
    """Play a round in each of `seats`, 2 * start + role, until there are `count` decisions.

    `games` has a game at each start. Rare moves are followed more often than the table makes them.
    """
    rows = count + _MOST_IN_A_ROUND
    examples = Examples(
        np.empty((rows, COUNTS_SIZE), np.int8),
        np.empty((rows, ACTIONS), np.int8),
        np.zeros((rows, ACTIONS), np.float32),
        np.empty(rows, np.int64),
    )
    walk = _Walk(examples, np.zeros(1, np.int64), np.array([seed], np.uint64))
    _play_rounds(graph, views, table, games, seats, count, games[:1].copy(), walk)
    return Examples(*(part[: min(count, walk.written[0])] for part in examples))


@kernel
def _play_rounds(
    graph: Graph,
    views: Views,
    table: Table,
    games: Array,
    seats: Array,
    count: int,
    scratch: Array,
    walk: _Walk,
) -> None:
    for seat in seats:
        if walk.written[0] >= count:
            return
        start, role = divmod(seat, 2)
        scratch[0] = games[start]
        view = views.at[BOT, role, start]
        policy = table.policy[views.first_entry[view] : views.first_entry[view + 1]]
        if role == RECIPIENT:
            _receive(scratch[0], view, policy, walk)
        else:
            layout = graph.layout[start]
            plan = _build(graph, layout, scratch[0], view, policy, walk)
            values = table.event_values[views.first_event[view] :]
            _take_back(graph, layout, plan, scratch[0], view, values, walk)


@compiled
def _build(graph: Graph, layout: int, game: Game, view: int, policy: Array, walk: _Walk) -> int:
    """Send a stack, and return its plan."""
    sizes, bads = graph.plans.sizes[layout], graph.plans.bads[layout]
    plan, total = 0, 0.0
    for other in range(len(policy)):
        weight = math.sqrt(policy[other]) + _LEAST_CHANCE / len(policy)
        total += weight
        plan = other if uniform(walk.generator, 0) * total < weight else plan
    for depth in range(sizes[plan] + 1):
        if count_bits(legal_actions(game)) > 1:
            target = walk.examples.targets[_note(game, view, walk)]
            for other in range(len(policy)):
                if sizes[other] >= depth and (bads[other] ^ bads[plan]) & (1 << depth) - 1 == 0:
                    target[building_move(sizes[other], bads[other], depth)] += policy[other] + 1e-20
            total = target.sum()
            for action in range(ACTIONS):
                target[action] /= total
        play(game, building_move(sizes[plan], bads[plan], depth))
    return plan


@compiled
def _take_back(
    graph: Graph, layout: int, plan: int, game: Game, view: int, values: Array, walk: _Walk
) -> None:
    """The recipient stops at random, and the owner flips on toward the best event."""
    stop = 0
    while game.phase == OFFERED:
        flips = game.must_flip or uniform(walk.generator, 0) < 0.5
        play(game, FLIP if flips else PASS)
        stop += flips
    if game.phase == RETURNED and game.must_flip:
        play(game, FLIP)
    if game.phase != RETURNED:
        return
    events = graph.plans.events[layout, graph.plans.endings[layout, plan, stop]]
    for stop in range(STOPS - 1):
        best = -math.inf
        for later in range(stop + 1, STOPS):
            best = max(best, values[events[later]])
        chance = 1 / (1 + math.exp((values[events[stop]] - best) / _TEMPERATURE))
        if not _flip_or_pass(game, view, chance, walk) or game.phase != RETURNED:
            return


@compiled
def _receive(game: Game, view: int, policy: Array, walk: _Walk) -> None:
    size = 1 + below(walk.generator, 0, len(policy) // STOPS)
    send_goods_first(game, size)
    stops = policy[STOPS * (size - 1) : STOPS * size]
    for stop in range(STOPS - 1):
        going_on = stops[stop + 1 :].sum()
        chance = going_on / (going_on + stops[stop] + 1e-20)
        if not _flip_or_pass(game, view, chance, walk) or game.phase != OFFERED:
            return


@compiled
def _flip_or_pass(game: Game, view: int, chance: float, walk: _Walk) -> bool:
    """Note a decision with this chance of a flip. Returns whether the walk flipped."""
    target = walk.examples.targets[_note(game, view, walk)]
    target[FLIP], target[PASS] = chance, 1 - chance
    flips = uniform(walk.generator, 0) < math.sqrt(chance) + _LEAST_CHANCE
    if flips:
        play(game, FLIP)
    return flips


@compiled
def _note(game: Game, view: int, walk: _Walk) -> int:
    """Add the holder's decision, and return its row."""
    row = walk.written[0]
    walk.written[0] += 1
    show_present(game, game.holder, walk.examples.observations[row])
    put_mask(walk.examples.masks[row], legal_actions(game))
    walk.examples.views[row] = view
    return row
