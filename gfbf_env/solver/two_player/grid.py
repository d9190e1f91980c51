"""Beliefs as mixtures of grid points, on which a responder's value is kept.

That value is convex in the belief, so the mixture of the points' values bounds it from above
(Lovejoy). The grid is Freudenthal's triangulation of the simplex. Here it holds only the points
that trials have met, and each view has its own level: a spacing of 2 ** -level. Corners that are
missing fall back on a coarser level, and in the end on the vertices, where the deck is known.

Points are numbered: the ends of a game, then the vertices by seat, then the inner points.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.engine.generator import mix
from gfbf_env.solver.two_player.views import ENDS, Views
from gfbf_env.support.arrays import Array

FINEST_LEVEL = 9
MISSING = 0
SLOT = np.dtype([("key", "i8"), ("point", "i8")])


class Grid(NamedTuple):
    finest: int  # keys count in this level's steps
    level: Array  # [views]
    slots: Array  # a hash table of SLOT
    used: Array  # [1]: of the points that are neither ends nor vertices
    views: Array  # of each of those
    beliefs: Array  # [those, decks]


class Cell(NamedTuple):
    """Scratch arrays. Beliefs in them are tails: the mass of each deck and all later ones."""

    tails: Array  # [decks]
    fractions: Array
    order: Array
    steps: Array
    corners: Array  # [decks, decks], in the finest level's steps
    weights: Array  # [decks]: each corner's


class Mixtures(NamedTuple):
    """Weighted points, written one after another."""

    points: Array
    weights: Array


def make_grid(views: Views, most_points: int) -> Grid:
    count, decks = views.seats.shape
    bits = (63 - count.bit_length()) // max(decks - 1, 1)  # that a key has for each coordinate
    return Grid(
        min(FINEST_LEVEL, bits - 1),
        np.zeros(count, np.int8),
        np.zeros(1 << (2 * most_points).bit_length(), SLOT),
        np.zeros(1, np.int64),
        np.zeros(most_points, np.int32),
        np.zeros((most_points, decks)),
    )


def make_cell(decks: int) -> Cell:
    tails, fractions, weights = np.zeros((3, decks))
    order, steps = np.zeros((2, decks), np.int64)
    return Cell(tails, fractions, order, steps, np.zeros((decks, decks), np.int64), weights)


@inlined
def first_inner_point(views: Views) -> int:
    return ENDS + len(views.of_seat)


@inlined
def set_tails(cell: Cell, belief: Array) -> None:
    total = 0.0
    for deck in range(len(belief) - 1, -1, -1):
        total += belief[deck]
        cell.tails[deck] = total


@inlined
def find_corners(cell: Cell, level: int, finest: int) -> None:
    """The corners around `cell.tails`, whose weights add up to its mass."""
    decks, mass = len(cell.tails), cell.tails[0]
    for deck in range(decks):
        scaled = cell.tails[deck] / mass * (1 << level)
        whole = int(scaled)
        cell.corners[0, deck] = whole << finest - level
        place = deck  # an insertion sort, largest fraction first. The first deck's is 0
        while place and cell.fractions[place - 1] <= scaled - whole:
            cell.fractions[place], cell.order[place] = (
                cell.fractions[place - 1],
                cell.order[place - 1],
            )
            place -= 1
        cell.fractions[place], cell.order[place] = scaled - whole, deck
    cell.weights[0] = mass * (1 - cell.fractions[0])
    for corner in range(1, decks):
        cell.weights[corner] = mass * (cell.fractions[corner - 1] - cell.fractions[corner])
        for deck in range(decks):
            cell.corners[corner, deck] = cell.corners[corner - 1, deck]
        cell.corners[corner, cell.order[corner - 1]] += 1 << finest - level


@inlined
def find_point(grid: Grid, views: Views, view: int, corner: Array) -> tuple[int, int, int]:
    """The point, or MISSING, and the slot and key that it has or would have."""
    key, is_vertex, deck = view, True, 0
    for later in range(1, len(corner)):
        key = (key << grid.finest + 1) + corner[later]
        is_vertex &= corner[later] & (1 << grid.finest) - 1 == 0
        deck += corner[later] >> grid.finest
    if is_vertex:
        return ENDS + views.seats[view, deck], 0, key
    slot = int(np.int64(mix(np.uint64(key)))) & len(grid.slots) - 1
    while grid.slots[slot].point != MISSING and grid.slots[slot].key != key:
        slot = (slot + 1) & (len(grid.slots) - 1)
    return grid.slots[slot].point, slot, key


@inlined
def interpolate(grid: Grid, views: Views, view: int, cell: Cell, out: Mixtures, count: int) -> int:
    """Write the points that mix to `cell.tails` after `count` others. Returns the new count."""
    decks = len(cell.tails)
    for level in range(grid.level[view], -1, -1):
        find_corners(cell, level, grid.finest)
        for deck in range(decks):
            cell.tails[deck] = 0
        for corner in range(decks):
            weight = cell.weights[corner]
            if weight > 0:
                point = find_point(grid, views, view, cell.corners[corner])[0]
                if point != MISSING:
                    out.points[count], out.weights[count] = point, weight
                    count += 1
                else:
                    for deck in range(decks):
                        cell.tails[deck] += weight * (
                            cell.corners[corner, deck] / (1 << grid.finest)
                        )
        if cell.tails[0] == 0:
            break
    return count


@compiled
def add_point(grid: Grid, views: Views, view: int, belief: Array, slot: int, key: int) -> int:
    index = grid.used[0]
    grid.used[0] += 1
    grid.views[index] = view
    for deck in range(len(belief)):
        grid.beliefs[index, deck] = belief[deck]
    grid.slots[slot].key, grid.slots[slot].point = key, first_inner_point(views) + index
    return grid.slots[slot].point
