"""A policy on observations as a table, so that a responder can be trained against it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, FLIP, MAX_CARDS, PASS
from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.engine.encode import put_mask
from gfbf_env.engine.layout import COUNTS_SIZE
from gfbf_env.engine.moves import legal_actions
from gfbf_env.engine.observe import show_present
from gfbf_env.engine.state import OFFERED, Game
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.plans import STOPS, building_move, play, send_goods_first
from gfbf_env.solver.two_player.policy_table import BOT, Views, bots_seats
from gfbf_env.solver.two_player.views import OWNER
from gfbf_env.support.arrays import Array

_ENTRIES_AT_ONCE = 1 << 14


class _Paths(NamedTuple):
    """Decisions, and the moves that make up each entry."""

    observations: Array  # [decisions, D]
    masks: Array  # [decisions, 7]
    moves: Array  # [moves, 3]: the entry, the decision and the action
    decisions_written: Array  # [1]
    moves_written: Array  # [1]
    built: Array  # for each unfinished stack, its latest decision


def tabulate(
    graph: Graph, views: Views, games: Array, log_policy: Callable[[Array, Array], Array]
) -> Array:
    """The bot's entries, in order. `log_policy` takes observations [n, D] and masks to [n, 7].

    Stacks that no plan stands for are left out, and the chances of the others scaled up.
    """
    own, seats = bots_seats(graph, views)
    sizes = np.diff(views.first_entry)[own]
    chunks = np.flatnonzero(np.diff(sizes.cumsum() // _ENTRIES_AT_ONCE)) + 1
    most = (_ENTRIES_AT_ONCE + sizes.max()) * (MAX_CARDS + 1)
    paths = _Paths(
        observations=np.empty((most, COUNTS_SIZE), np.int8),
        masks=np.empty((most, ACTIONS), np.int8),
        moves=np.empty((most, 3), np.int64),
        decisions_written=np.zeros(1, np.int64),
        moves_written=np.zeros(1, np.int64),
        built=np.zeros(2 << int(graph.plans.sizes.max()), np.int64),
    )
    parts = []
    for chunk, entries in zip(np.split(seats, chunks), np.split(sizes, chunks), strict=True):
        paths.decisions_written[:], paths.moves_written[:], paths.built[:] = 0, 0, -1
        _list_paths(graph, views, games, chunk, games[:1].copy(), paths)
        decisions, moves = paths.decisions_written[0], paths.moves_written[0]
        entry, decision, action = paths.moves[:moves].T
        logs = log_policy(paths.observations[:decisions], paths.masks[:decisions])
        chances = np.exp(np.bincount(entry, logs[decision, action], entries.sum())) + 1e-30
        parts.append(chances * (np.bincount(entry, minlength=len(chances)) > 0))
    policy = np.concatenate(parts)
    runs = views.choices[own].repeat(sizes // views.choices[own])
    return (policy / np.add.reduceat(policy, runs.cumsum() - runs).repeat(runs)).astype(np.float32)


@kernel
def _list_paths(
    graph: Graph, views: Views, games: Array, seats: Array, scratch: Array, paths: _Paths
) -> None:
    entry = 0
    for seat in seats:
        start, role = divmod(seat, 2)
        view, layout = views.at[BOT, role, start], graph.layout[start]
        entries = views.first_entry[view + 1] - views.first_entry[view]
        first_decision = paths.decisions_written[0]
        for index in range(entries if role == OWNER else entries // STOPS):
            scratch[0] = games[start]
            if role == OWNER:
                size, bads = graph.plans.sizes[layout, index], graph.plans.bads[layout, index]
                _list_building(scratch[0], size, bads, entry + index, first_decision, paths)
            else:
                send_goods_first(scratch[0], index + 1)
                _list_stops(scratch[0], entry + STOPS * index, paths)
        entry += entries


@compiled
def _list_building(
    game: Game, size: int, bads: int, entry: int, first_decision: int, paths: _Paths
) -> None:
    for depth in range(size + 1):
        stack = 1 << depth | bads & (1 << depth) - 1
        if paths.built[stack] < first_decision:
            paths.built[stack] = _add_decision(game, paths)
        action = building_move(size, bads, depth)
        _add_move(entry, paths.built[stack], action, paths)
        play(game, action)


@compiled
def _list_stops(game: Game, entry: int, paths: _Paths) -> None:
    """A stop is so many flips, and then a pass unless the last flip ended the turn."""
    first = paths.decisions_written[0]
    for stop in range(STOPS):
        for flipped in range(stop):
            _add_move(entry + stop, first + flipped, FLIP, paths)
        if game.phase != OFFERED:
            return
        _add_move(entry + stop, _add_decision(game, paths), PASS, paths)
        play(game, FLIP)


@compiled
def _add_decision(game: Game, paths: _Paths) -> int:
    row = paths.decisions_written[0]
    paths.decisions_written[0] += 1
    show_present(game, game.holder, paths.observations[row])
    put_mask(paths.masks[row], legal_actions(game))
    return row


@compiled
def _add_move(entry: int, decision: int, action: int, paths: _Paths) -> None:
    move = paths.moves[paths.moves_written[0]]
    move[0], move[1], move[2] = entry, decision, action
    paths.moves_written[0] += 1
