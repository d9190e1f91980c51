"""Backward induction over the rounds left, which makes the points' values upper bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import kernel
from gfbf_env.compiling.lanes import LANES
from gfbf_env.solver.two_player.backups import Backup, Model, expand, make_backup
from gfbf_env.solver.two_player.grid import first_inner_point
from gfbf_env.solver.two_player.trees import Trees, count_branches, evaluate_tree
from gfbf_env.solver.two_player.views import PAYOFFS
from gfbf_env.support.arrays import Array

_EDGES_AT_ONCE = 1 << 20
_NO_POINT = -1
_UP = 2.0**-24  # adding this share before rounding to float32 never rounds down


class _Blocks(NamedTuple):
    """Points with the same tree, side by side in the lanes, and all that they lead to."""

    tree: Array  # [blocks]
    points: Array  # [blocks, LANES]
    ends: Array  # [blocks]: where each one's edges end
    slots: Array  # [edges]: branch * LANES + lane
    targets: Array
    weights: Array


def solve_vertices(
    model: Model, rounds: int, report: Callable[[float], None] = lambda _: None
) -> Array:
    """The values of a responder who is told the deal, as float32 [rounds left, points]."""
    views, ends = model.views, np.tile(PAYOFFS, (rounds + 1, 1))
    return _solve(model, ends, views.of_seat, np.eye(views.seats.shape[1])[views.deck], report)


def solve_inner_points(model: Model, values: Array) -> Array:
    """The vertices' values, which these begin with, and those of all the grid's other points."""
    grid, count = model.grid, model.grid.used[0]
    solved = values[:, : first_inner_point(model.views)]
    return _solve(model, solved, grid.views[:count], grid.beliefs[:count], lambda _: None)


def _solve(
    model: Model, solved: Array, views: Array, beliefs: Array, report: Callable[[float], None]
) -> Array:
    """The solved points' values, and then those at these views and beliefs."""
    backup, first = make_backup(model, np.float64), solved.shape[1]
    parts = _list_edges(model, views.astype(np.int64), beliefs, backup)
    values = np.zeros((len(solved), first + len(views)), np.float32)
    values[:, :first] = solved
    later, now = values[0].astype(np.float64), np.zeros(len(views))
    for left in range(1, len(values)):
        for blocks in parts:
            _sweep(model.trees, blocks, later, backup.nodes, now)
        values[left, first:] = now + _UP * np.abs(now)
        later[:first], later[first:] = values[left, :first], now
        report(left / len(values))
    return values


def _list_edges(model: Model, views: Array, beliefs: Array, backup: Backup) -> list[_Blocks]:
    trees = model.views.tree[views]
    order = np.lexsort((views, trees))
    tree, first, counts = np.unique(trees[order], return_index=True, return_counts=True)
    blocks = -(-counts // LANES)
    points = np.full((blocks.sum(), LANES), _NO_POINT)
    offsets = LANES * (blocks.cumsum() - blocks) - first
    points.ravel()[np.arange(len(order)) + offsets.repeat(counts)] = order
    tree, parts = tree.repeat(blocks), []
    room = _EDGES_AT_ONCE + LANES * len(backup.branch)
    edges = np.empty(room, np.uint16), np.empty(room, np.uint32), np.empty(room)
    while len(tree):
        ends = np.empty(len(tree), np.int64)
        done = _fill(model, views, beliefs, backup, _Blocks(tree, points, ends, *edges))
        kept = (each[: ends[done - 1]].copy() for each in edges)
        parts.append(_Blocks(tree[:done], points[:done], ends[:done], *kept))
        tree, points = tree[done:], points[done:]
    return parts


@kernel
def _fill(model: Model, views: Array, beliefs: Array, backup: Backup, blocks: _Blocks) -> int:
    """Returns the number of blocks whose edges had room."""
    edge = 0
    for block in range(len(blocks.tree)):
        for lane in range(LANES):
            point = blocks.points[block, lane]
            if point != _NO_POINT:
                for index in range(expand(model, views[point], beliefs[point], backup)):
                    blocks.slots[edge] = backup.branch[index] * LANES + lane
                    blocks.targets[edge] = backup.onward.points[index]
                    blocks.weights[edge] = backup.onward.weights[index]
                    edge += 1
        blocks.ends[block] = edge
        if edge >= _EDGES_AT_ONCE:
            return block + 1
    return len(blocks.tree)


@kernel
def _sweep(trees: Trees, blocks: _Blocks, later: Array, nodes: Array, now: Array) -> None:
    slots, first = nodes.flat, 0
    for block, tree in enumerate(blocks.tree):
        for slot in range(np.uint64(LANES * count_branches(trees, tree))):
            slots[slot] = 0
        for edge in range(np.uint64(first), np.uint64(blocks.ends[block])):
            slots[blocks.slots[edge]] += blocks.weights[edge] * later[blocks.targets[edge]]
        first, root = blocks.ends[block], evaluate_tree(trees, tree, nodes)
        for lane in range(LANES):
            if blocks.points[block, lane] != _NO_POINT:
                now[blocks.points[block, lane]] = nodes[root, lane]
