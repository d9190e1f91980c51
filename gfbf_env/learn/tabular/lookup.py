"""A table's most visited views as observations, each with the chance of each action."""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import FLIP, MAX_CARDS, PASS
from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.compiling.words import count_bits
from gfbf_env.engine.layout import COUNTS_SIZE
from gfbf_env.engine.moves import legal_actions
from gfbf_env.engine.observe import show_present
from gfbf_env.engine.state import OFFERED, RETURNED, Game
from gfbf_env.learn.tabular.belief_games import BotTable, best_event
from gfbf_env.solver.lookup_model import COUNTS_KEY_WEIGHTS, STORED_ACTIONS
from gfbf_env.solver.two_player.chances import longest_stacks
from gfbf_env.solver.two_player.plans import STOPS, building_move, play, send_goods_first
from gfbf_env.solver.two_player.trees import Trees
from gfbf_env.solver.two_player.views import OWNER, Views
from gfbf_env.support.arrays import Array

_RAREST_PLAN = 0.002
_LEVELS = 255  # to which chances are rounded, so that observations share rows
_MOVES_AN_OBSERVATION = 6  # room for so many, since a plan's first moves are also other plans'
_MOVE = np.dtype([("key", "i8"), ("action", "i8"), ("weight", "f8")])


class _Walk(NamedTuple):
    games: Array  # [2]: scratch
    observation: Array
    moves: Array  # of _MOVE
    used: Array  # [1]


def look_up(
    views: Views, trees: Trees, bot: BotTable, games: Array, most: int
) -> tuple[Array, Array]:
    """At most so many keys, and their whole-number weights [keys, STORED_ACTIONS].

    Two views can look alike in mid-round. Their moves are then merged by their visits.
    """
    order = np.argsort(-bot.visits, kind="stable")[: np.count_nonzero(bot.visits)]
    room = _MOVES_AN_OBSERVATION * most
    longest_view = bot.plans.sizes.shape[1] * (MAX_CARDS + STOPS**2) + 2 * STOPS * MAX_CARDS
    moves, count = np.zeros(room + longest_view, _MOVE), np.zeros(1, np.int64)
    walk = _Walk(games[:1].repeat(2), np.zeros(COUNTS_SIZE, np.int8), moves, count)
    _list_moves(views, trees, bot, games, longest_stacks(games), order, room, walk)
    moves = moves[: count[0]]
    keys, first, row = np.unique(moves["key"], return_index=True, return_inverse=True)
    weights = np.zeros((len(keys), STORED_ACTIONS))
    np.add.at(weights, (row, moves["action"]), moves["weight"])
    kept = np.sort(first.argsort()[:most])
    return keys[kept], (_LEVELS * weights[kept] / weights[kept].sum(axis=1, keepdims=True)).round()


@kernel
def _list_moves(
    views: Views,
    trees: Trees,
    bot: BotTable,
    games: Array,
    longest: Array,
    order: Array,
    room: int,
    walk: _Walk,
) -> None:
    for view in order:
        if walk.used[0] > room:
            return
        start, role = divmod(views.seat[view], 2)
        policy, layout = bot.policy[bot.first_entry[view] :], views.tree[view]
        for index in range(bot.plans.counts[layout, 0] if role == OWNER else longest[start]):
            walk.games[0] = games[start]
            if role != OWNER:
                _receive(index + 1, policy[STOPS * index :], bot.visits[view], walk)
            elif policy[index] > _RAREST_PLAN:
                _send(trees, bot, view, layout, index, bot.visits[view] * policy[index], walk)


@compiled
def _receive(size: int, stops: Array, weight: float, walk: _Walk) -> None:
    game, going_on = walk.games[0], 1.0
    send_goods_first(game, size)
    for stop in range(STOPS):
        if game.phase == OFFERED:
            going_on -= stops[stop]
            _note(game, PASS, weight * (stops[stop] + 1e-12), walk)
            _note(game, FLIP, weight * max(going_on, 0), walk)
            play(game, FLIP)


@compiled
def _send(
    trees: Trees, bot: BotTable, view: int, layout: int, plan: int, weight: float, walk: _Walk
) -> None:
    game, plans = walk.games[0], bot.plans
    for depth in range(plans.sizes[layout, plan] + 1):
        action = building_move(plans.sizes[layout, plan], plans.bads[layout, plan], depth)
        _note(game, action, weight, walk)
        play(game, action)
    for flips in range(trees.plan_flips[layout, plan] + 1):
        walk.games[1] = game
        if game.phase == OFFERED:
            play(walk.games[1], PASS)
            play(game, FLIP)
        events = plans.events[layout, plans.endings[layout, plan, flips]]
        _take_back(walk.games[1], events, bot.event_values[bot.first_event[view] :], weight, walk)


@compiled
def _take_back(game: Game, events: Array, values: Array, weight: float, walk: _Walk) -> None:
    best = best_event(events, values)
    if game.must_flip:
        play(game, FLIP)
    for event in events:
        if game.phase == RETURNED:
            action = PASS if event == best else FLIP
            _note(game, action, weight, walk)
            play(game, action)


@compiled
def _note(game: Game, action: int, weight: float, walk: _Walk) -> None:
    if count_bits(legal_actions(game)) > 1:
        show_present(game, game.holder, walk.observation)
        move = walk.moves[walk.used[0]]
        move.action, move.weight = action, weight
        for entry in range(COUNTS_SIZE):
            move.key += COUNTS_KEY_WEIGHTS[entry] * walk.observation[entry]
        walk.used[0] += 1
