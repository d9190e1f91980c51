"""One round of the responder's game, from a view and a belief over the decks."""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.compiling.lanes import LANES
from gfbf_env.engine.generator import index_at, uniform
from gfbf_env.solver.two_player.chances import Chances
from gfbf_env.solver.two_player.grid import Cell, Grid, Mixtures, interpolate, make_cell
from gfbf_env.solver.two_player.trees import (
    Trees,
    count_branches,
    evaluate_tree,
    mark_best_reply,
    most_nodes,
)
from gfbf_env.solver.two_player.views import ENDS, Views
from gfbf_env.support.arrays import Array

RARE = 1e-5  # a branch that is less likely is valued as if it showed the deck


class Model(NamedTuple):
    """The game against one bot, and the beliefs at which its value is kept."""

    views: Views
    trees: Trees
    chances: Chances
    grid: Grid


class Backup(NamedTuple):
    """Scratch arrays for one round."""

    cell: Cell
    onward: Mixtures  # the points that the branches lead to, weighted by chance
    branch: Array  # of each of those
    nodes: Array  # [nodes, LANES]: the values in the round's tree
    marks: Array  # [nodes]: whether the best reply can lead there


def make_backup(model: Model, dtype: type) -> Backup:
    nodes, decks = most_nodes(model.trees), model.views.seats.shape[1]
    room = nodes * decks * (model.grid.finest + 1)
    return Backup(
        make_cell(decks),
        Mixtures(np.zeros(room, np.uint32), np.zeros(room)),
        np.zeros(room, np.uint16),
        np.zeros((nodes, LANES), dtype),
        np.zeros(nodes, np.bool_),
    )


@inlined
def chance_of(model: Model, view: int, deck: int, branch: int) -> float:
    column = model.trees.columns[model.trees.first_branch[model.views.tree[view]] + branch]
    return model.chances.entries[model.chances.rows[view, deck] + column]


@inlined
def view_after(model: Model, view: int, branch: int) -> int:
    event = model.trees.events[model.trees.first_branch[model.views.tree[view]] + branch]
    return model.views.next_view[model.views.first_event[view] + event]


@compiled
def expand(model: Model, view: int, belief: Array, backup: Backup) -> int:
    """List the points that each branch leads to. Returns how many there are."""
    views, trees, cell, onward = model.views, model.trees, backup.cell, backup.onward
    tree, rows, entries = views.tree[view], model.chances.rows[view], model.chances.entries
    first, count = trees.first_branch[tree], 0
    next_views = views.next_view[views.first_event[view] :]
    for branch in range(count_branches(trees, tree)):
        column, mass, decks = trees.columns[first + branch], 0.0, 0
        for deck in range(len(belief) - 1, -1, -1):
            joint = belief[deck] * entries[np.uint64(rows[deck] + column)]
            mass += joint
            decks += joint > 0
            cell.tails[deck], cell.weights[deck] = mass, joint
        if not decks:
            continue
        after, before = next_views[trees.events[first + branch]], count
        if after < 0:
            onward.points[count], onward.weights[count] = ~after, mass
            count += 1
        elif decks > 1 and mass > RARE and model.grid.level[after]:
            count = interpolate(model.grid, views, after, cell, onward, count)
        else:
            for deck in range(len(belief)):
                onward.points[count] = ENDS + views.seats[after, deck]
                onward.weights[count] = cell.weights[deck]
                count += cell.weights[deck] > 0
        for index in range(before, count):
            backup.branch[index] = branch
    return count


@compiled
def best_reply(model: Model, view: int, belief: Array, later: Array, backup: Backup) -> float:
    """Mark the best reply, given each point's value one round later. Returns its value."""
    tree, values = model.views.tree[view], backup.nodes[:, 0]
    values[: count_branches(model.trees, tree)] = 0
    for index in range(expand(model, view, belief, backup)):
        point, weight = backup.onward.points[index], backup.onward.weights[index]
        values[backup.branch[index]] += weight * later[point]
    root = evaluate_tree(model.trees, tree, backup.nodes)
    mark_best_reply(model.trees, tree, values, backup.marks)
    return values[root]


@inlined
def draw_index(chances: Array, generator: Array) -> int:
    return index_at(chances, uniform(generator, 0))


@inlined
def copy_into(source: Array, target: Array) -> None:
    """Numba's assignment to a slice needs its runtime."""
    for index in range(len(source)):
        target[index] = source[index]


@inlined
def draw_branch(model: Model, view: int, deck: int, marks: Array, generator: Array) -> int:
    """How the marked reply turns out. What was dropped comes last, since it is counted for every
    reply, and so can take the sum past 1."""
    left, drawn = uniform(generator, 0), 0
    for branch in range(count_branches(model.trees, model.views.tree[view]) - 1, -1, -1):
        chance = marks[branch] * chance_of(model, view, deck, branch)
        if chance > 0:
            left, drawn = left - chance, branch
            if left < 0:
                break
    return drawn


@inlined
def update_belief(model: Model, view: int, branch: int, belief: Array) -> float:
    """Bayes' rule, in place. Returns the chance that the branch had."""
    total = 0.0
    for deck in range(len(belief)):
        belief[deck] *= chance_of(model, view, deck, branch)
        total += belief[deck]
    for deck in range(len(belief)):
        belief[deck] /= total or 1.0
    return total
