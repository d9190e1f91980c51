"""Ratings from a two-player matrix of mean returns, in which matrix[j, i] = -matrix[i, j]."""

import math

import numpy as np
from scipy import linalg, optimize, special

from gfbf_env.support.arrays import Array

ELO_PER_LOGIT = 400 / math.log(10)


def bradley_terry(matrix: Array, games: int) -> Array:
    """Maximum-likelihood strengths on the Elo scale, with mean 0. A cut-off is half a win each.

    Every pair gets one more game, a draw, so that a bot that never wins has a finite rating.
    """
    shares = 0.5 + 0.5 * matrix * games / (games + 1)

    def unexplained(strengths: Array) -> tuple[Array, Array]:
        """The likelihood's gradient, and its Jacobian. The sum pins the mean at 0."""
        expected = special.expit(strengths[:, None] - strengths)
        slopes = expected * (1 - expected)
        gradient = (expected - shares).sum(axis=1) + strengths.sum()
        return gradient, np.diag(slopes.sum(axis=1)) - slopes + 1

    fit = optimize.root(unexplained, np.zeros(len(matrix)), jac=True, method="lm", tol=1e-14)
    return fit.x * ELO_PER_LOGIT


def nash_mixture(matrix: Array) -> Array:
    """Of the mixtures of bots that no bot beats, the one with the most entropy."""
    weights = _widest_equilibrium(matrix)
    used = weights > -matrix @ weights
    weights[~used] = 0
    # Every equilibrium ties with each bot in use, which mostly leaves no freedom.
    free = linalg.null_space(np.vstack([matrix[used][:, used], np.ones(used.sum())]), 1e-10)
    if free.size:
        weights[used] = _spread(weights[used], free, matrix[~used][:, used])
    return weights / weights.sum()


def _widest_equilibrium(matrix: Array) -> Array:
    """An equilibrium in which each bot either has weight or loses. One always exists."""
    count = len(matrix)
    # The last variable is the least, over bots, of weight plus loss.
    limits = np.block(
        [[matrix, np.zeros((count, 1))], [matrix - np.eye(count), np.ones((count, 1))]]
    )
    margin = np.eye(count + 1)[-1]
    solution = optimize.linprog(-margin, limits, np.zeros(2 * count), [1 - margin], [1])
    return solution.x[:-1].clip(0)


def _spread(start: Array, directions: Array, challengers: Array) -> Array:
    """Raise the entropy along these directions, while no challenger comes to win."""

    def negative_entropy(shift: Array) -> tuple[float, Array]:
        weights = (start + directions @ shift).clip(1e-300)
        return weights @ np.log(weights), directions.T @ np.log(weights)

    rows = np.vstack([np.eye(len(start)), -challengers])
    solution = optimize.minimize(
        negative_entropy,
        np.zeros(directions.shape[1]),
        jac=True,
        method="SLSQP",
        constraints=optimize.LinearConstraint(rows @ directions, -rows @ start),
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    return (start + directions @ solution.x).clip(0)
