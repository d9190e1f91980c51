"""Real-time dynamic programming: games that find the grid points which the bound depends on.

Nothing here is trusted. A point's estimate is kept at LANES numbers of rounds left, the knots, with
straight lines between them, so that one backup serves a whole game.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import compiled, inlined, kernel
from gfbf_env.compiling.lanes import LANES, add_scaled
from gfbf_env.engine.generator import seed_words, uniform
from gfbf_env.solver.two_player.backups import (
    Backup,
    Model,
    copy_into,
    draw_branch,
    draw_index,
    expand,
    make_backup,
    update_belief,
    view_after,
)
from gfbf_env.solver.two_player.grid import (
    MISSING,
    add_point,
    find_corners,
    find_point,
    first_inner_point,
    interpolate,
    set_tails,
)
from gfbf_env.solver.two_player.trees import count_branches, evaluate_tree, mark_best_reply
from gfbf_env.solver.two_player.views import opening_beliefs
from gfbf_env.support.arrays import Array

_VISITS_A_POINT = 4  # on average, before its view gets a finer grid


class Trials(NamedTuple):
    knots: Array  # [1 + LANES]: 0, and each lane's rounds left
    estimates: Array  # [points, LANES]: for one round fewer than the knot, as a backup reads them
    credit: Array  # [views]: visits, less those that the view's points have used up
    openings: Array  # the views at which a game starts
    opening_chances: Array
    opening_beliefs: Array
    backup: Backup
    belief: Array  # [2, decks]: the game's, and a corner's
    path: Array  # the points that the game has met
    generator: Array


def make_trials(model: Model, values: Array, seed: int) -> Trials:
    """`values` are the vertices'."""
    rounds, solved = len(values) - 1, values.shape[1]
    lanes = np.arange(LANES + 1)
    knots = np.maximum((rounds * (lanes / LANES) ** 2).round().astype(int), lanes.clip(max=rounds))
    estimates = np.zeros((solved + len(model.grid.views), LANES), np.float32)
    estimates[:solved] = values[knots[1:] - 1].T
    joint = opening_beliefs(model.views)
    openings = np.flatnonzero(joint.any(axis=1))
    chances = joint[openings].sum(axis=1)
    return Trials(
        knots,
        estimates,
        np.zeros(len(joint)),
        openings,
        chances,
        joint[openings] / chances[:, None],
        make_backup(model, np.float32),
        np.zeros((2, joint.shape[1])),
        np.zeros(rounds, np.int64),
        seed_words(seed, 1),
    )


@kernel
def run_trials(model: Model, trials: Trials, rounds: int, on_grid: bool) -> float:
    """Play about so many rounds, and back up along each game in reverse.

    Games `on_grid` move the belief to a random corner of its cell, and so lower the bound. The
    others keep the exact belief, and mend the responder. For those, this returns how much less
    than the estimate it earned in a game.
    """
    belief, nodes, generator = trials.belief[0], trials.backup.nodes, trials.generator
    inner, games, shortfall = first_inner_point(model.views), 0, 0.0
    while rounds > 0:
        opening = draw_index(trials.opening_chances, generator)
        view, met, expected = trials.openings[opening], 0, 0.0
        copy_into(trials.opening_beliefs[opening], belief)
        games, rounds = games + 1, rounds - 1
        for left in range(trials.knots[-1], 0, -1):
            if view < 0 or max(belief) == 1:
                break
            lane = _draw_lane(trials, left)
            point = _visit(model, trials, view, belief)
            if point >= inner:
                trials.path[met] = point
                met += 1
                if on_grid:
                    copy_into(model.grid.beliefs[point - inner], belief)
            elif on_grid:
                break
            if not on_grid:
                _estimate(model, trials, view, belief)
                expected = nodes[0, lane]
            root = _back_up(model, trials, view, belief)
            shortfall += expected - _one_round_fewer(trials, root, lane)
            mark_best_reply(
                model.trees, model.views.tree[view], nodes[:, lane], trials.backup.marks
            )
            deck = draw_index(belief, generator)
            branch = draw_branch(model, view, deck, trials.backup.marks, generator)
            update_belief(model, view, branch, belief)
            view, rounds = view_after(model, view, branch), rounds - 1
        for place in range(met - 1, -1, -1):
            point = trials.path[place]
            view, corner = model.grid.views[point - inner], model.grid.beliefs[point - inner]
            root = _back_up(model, trials, view, corner)
            for lane in range(LANES):
                trials.estimates[point, lane] = _one_round_fewer(trials, root, lane)
    return shortfall / max(games, 1)


@compiled
def _visit(model: Model, trials: Trials, view: int, belief: Array) -> int:
    """A random corner of the belief's cell, added if it is new and there is room."""
    grid, cell = model.grid, trials.backup.cell
    trials.credit[view] += 1
    if trials.credit[view] > 0 and grid.level[view] < grid.finest:
        grid.level[view] += 1
        trials.credit[view] = 0
    set_tails(cell, belief)
    find_corners(cell, grid.level[view], grid.finest)
    corner = cell.corners[draw_index(cell.weights, trials.generator)]
    point, slot, key = find_point(grid, model.views, view, corner)
    if point != MISSING or grid.used[0] == len(grid.views):
        return point
    rounded, later = trials.belief[1], 0
    for deck in range(len(belief) - 1, -1, -1):
        rounded[deck], later = (corner[deck] - later) / (1 << grid.finest), corner[deck]
    _estimate(model, trials, view, rounded)
    point = add_point(grid, model.views, view, rounded, slot, key)
    copy_into(trials.backup.nodes[0], trials.estimates[point])
    trials.credit[view] -= _VISITS_A_POINT
    return point


@compiled
def _estimate(model: Model, trials: Trials, view: int, belief: Array) -> None:
    """Put the estimate at a belief in the first node."""
    backup = trials.backup
    set_tails(backup.cell, belief)
    backup.nodes[0] = 0
    for index in range(interpolate(model.grid, model.views, view, backup.cell, backup.onward, 0)):
        weight, point = backup.onward.weights[index], backup.onward.points[index]
        add_scaled(backup.nodes, 0, weight, trials.estimates, point)


@compiled
def _back_up(model: Model, trials: Trials, view: int, belief: Array) -> int:
    """Fill the nodes, and return the root."""
    backup, tree = trials.backup, model.views.tree[view]
    slots = backup.nodes.flat
    for slot in range(np.uint64(LANES * count_branches(model.trees, tree))):
        slots[slot] = 0
    for index in range(np.uint64(expand(model, view, belief, backup))):
        weight, point = backup.onward.weights[index], backup.onward.points[index]
        add_scaled(backup.nodes, backup.branch[index], weight, trials.estimates, point)
    return evaluate_tree(model.trees, tree, backup.nodes)


@inlined
def _one_round_fewer(trials: Trials, node: int, lane: int) -> float:
    values = trials.backup.nodes[node]
    earlier, gap = values[lane - 1] if lane else 0.0, trials.knots[lane + 1] - trials.knots[lane]
    return values[lane] + (earlier - values[lane]) / max(gap, 1)


@inlined
def _draw_lane(trials: Trials, left: int) -> int:
    """One of the knots on either side of `left`, the nearer more often."""
    lane = 0
    while trials.knots[lane + 1] < left:
        lane += 1
    gap = trials.knots[lane + 1] - trials.knots[lane]
    return lane - (uniform(trials.generator, 0) * gap >= left - trials.knots[lane])
