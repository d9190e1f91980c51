"""Many small zero-sum matrix games at once.

The kernels call nothing outside this file, which Numba watches, so their cache cannot go stale.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.support.arrays import Array

MAX_GAP = 1e-9  # the most that either player could gain by deviating
_GAIN = 1e-13  # a smaller gain is rounding noise
# The games are degenerate, and a pivot near zero ruins a tableau. If one floor fails, try the next.
_PIVOT_FLOORS = (1e-10, 1e-8, 1e-12, 1e-6)
_MAX_PIVOTS = 100


class Equilibria(NamedTuple):
    values: Array  # [games], for the row player
    rows: Array  # [all rows]: the chance of each
    columns: Array  # [games, columns]


def solve_games(payoffs: Array, starts: Array) -> Equilibria:
    """Game i is `payoffs[starts[i]:starts[i + 1]]`, in [-1, 1], and its row player maximises."""
    games, width, tallest = len(starts) - 1, payoffs.shape[1], int(np.diff(starts).max())
    found = Equilibria(np.empty(games), np.empty(len(payoffs)), np.empty((games, width)))
    gaps, labels = np.empty(games), np.empty(width + tallest, np.int64)
    _solve_all(payoffs, starts, *found, gaps, np.empty((tallest + 1, width + 1)), labels)
    for game in np.flatnonzero(~(gaps <= MAX_GAP)):
        rows = slice(starts[game], starts[game + 1])
        found.values[game], found.rows[rows], found.columns[game] = _solve_slowly(payoffs[rows])
    return found


def _solve_slowly(matrix: Array) -> tuple[float, Array, Array]:
    from scipy.optimize import linprog

    height, width = matrix.shape
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    result = linprog(-np.ones(width), matrix + 2, np.ones(height), options=tolerances)
    if not result.success:
        raise ArithmeticError(f"a round's matrix game could not be solved: {result.message}")
    rows, columns = np.maximum(-result.ineqlin.marginals, 0), np.maximum(result.x, 0)
    return -1 / result.fun - 2, rows / rows.sum(), columns / columns.sum()


@kernel
def _solve_all(
    payoffs: Array,
    starts: Array,
    values: Array,
    rows: Array,
    columns: Array,
    gaps: Array,
    tableau: Array,
    labels: Array,
) -> None:
    for game in range(len(values)):
        matrix, mix = (
            payoffs[starts[game] : starts[game + 1]],
            rows[starts[game] : starts[game + 1]],
        )
        for floor in _PIVOT_FLOORS:
            _simplex(matrix, tableau, labels, floor)
            _read_strategies(tableau, labels, mix, columns[game])
            low, high = _guarantees(matrix, mix, columns[game])
            values[game], gaps[game] = (low + high) / 2, high - low
            if high - low <= MAX_GAP:
                break


@compiled
def _simplex(matrix: Array, tableau: Array, labels: Array, floor: float) -> None:
    """Maximise sum(y) subject to (matrix + 2) @ y <= 1, in a tableau with no slack columns."""
    height, width = matrix.shape
    for row in range(height):
        for column in range(width):
            tableau[row, column] = matrix[row, column] + 2
        tableau[row, width] = 1
    for column in range(width):
        tableau[height, column] = -1
    tableau[height, width] = 0
    for label in range(width + height):
        labels[label] = label
    for _ in range(_MAX_PIVOTS):
        column = 0
        for other in range(1, width):
            if tableau[height, other] < tableau[height, column]:
                column = other
        row = _leaving_row(tableau, height, width, column, floor)
        if tableau[height, column] > -_GAIN or row < 0:
            return
        _pivot(tableau, height, width, row, column)
        labels[column], labels[width + row] = labels[width + row], labels[column]


@compiled
def _leaving_row(tableau: Array, height: int, width: int, column: int, floor: float) -> int:
    best, least = -1, np.inf
    for row in range(height):
        if tableau[row, column] > floor:
            # The added margin breaks ties in favour of the largest pivot.
            ratio = (max(tableau[row, width], 0.0) + _GAIN) / tableau[row, column]
            if ratio < least:
                best, least = row, ratio
    return best


@compiled
def _pivot(tableau: Array, height: int, width: int, row: int, column: int) -> None:
    scale = 1 / tableau[row, column]
    tableau[row, column] = 1
    for j in range(width + 1):
        tableau[row, j] *= scale
    for i in range(height + 1):
        factor = tableau[i, column]
        if i != row and factor != 0:
            tableau[i, column] = 0
            for j in range(width + 1):
                tableau[i, j] -= factor * tableau[row, j]


@compiled
def _read_strategies(tableau: Array, labels: Array, rows: Array, columns: Array) -> None:
    height, width = len(rows), len(columns)
    for row in range(height):
        rows[row] = 0
    for column in range(width):
        columns[column] = 0
        if labels[column] >= width:
            rows[labels[column] - width] = tableau[height, column]
    for row in range(height):
        if labels[width + row] < width:
            columns[labels[width + row]] = tableau[row, width]
    _normalise(rows)
    _normalise(columns)


@compiled
def _normalise(weights: Array) -> None:
    total = 0.0
    for i in range(len(weights)):
        if weights[i] < _GAIN:
            weights[i] = 0
        total += weights[i]
    for i in range(len(weights)):
        weights[i] = weights[i] / total if total > 0 else 1 / len(weights)


@compiled
def _guarantees(matrix: Array, rows: Array, columns: Array) -> tuple[float, float]:
    """The least that the rows' mix wins, and the most that the columns' mix loses."""
    low, high = np.inf, -np.inf
    for column in range(len(columns)):
        total = 0.0
        for row in range(len(rows)):
            total += rows[row] * matrix[row, column]
        low = min(low, total)
    for row in range(len(rows)):
        total = 0.0
        for column in range(len(columns)):
            total += columns[column] * matrix[row, column]
        high = max(high, total)
    return low, high
