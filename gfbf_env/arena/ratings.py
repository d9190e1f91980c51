"""Ratings from a two-player matrix of mean returns, in which matrix[j, i] = -matrix[i, j]."""

import math

import numpy as np
from scipy import linalg, optimize, special

from gfbf_env.arena.fixtures import RESAMPLING_STREAM, stream
from gfbf_env.support.arrays import Array

ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 1000
_MOST_GROUPS = 1000  # more deals than this are saved and resampled in groups
_MOST_STEPS = 1000


def bradley_terry(matrix: Array, games: int) -> Array:
    """Maximum-likelihood strengths on the Elo scale, with mean 0. A cut-off is half a win each.

    Every pair gets one more game, a draw, so that a bot that never wins has a finite rating.
    It takes a stack of matrices too.
    """
    shares = 0.5 + 0.5 * matrix * games / (games + 1)
    strengths = np.zeros(matrix.shape[:-1])
    for _ in range(_MOST_STEPS):
        # Newton's method. The sum of the strengths, added to the gradient, pins their mean at 0.
        expected = special.expit(strengths[..., None] - strengths[..., None, :])
        gradient = (expected - shares).sum(axis=-1) + strengths.sum(axis=-1, keepdims=True)
        slopes = expected * (1 - expected)
        jacobian = np.eye(len(strengths.T)) * slopes.sum(axis=-1, keepdims=True) - slopes + 1
        step = np.linalg.solve(jacobian, gradient[..., None])[..., 0]
        size = np.ptp(step, axis=-1, keepdims=True)
        strengths -= step * np.log2(1 + size.clip(1)) / size.clip(1)  # a long one would overshoot
        if size.max() < 1e-7:
            break
    return strengths * ELO_PER_LOGIT


def sums_by_group(by_deal: Array) -> Array:
    """All that `rating_intervals` needs of a match, in a bounded size."""
    return np.bincount(np.arange(len(by_deal)) % _MOST_GROUPS, by_deal)


def rating_intervals(matrix: Array, sums: Array, deals: int, seed: int) -> Array:
    """[bots, 2]: 95% Bayesian bootstrap intervals. `sums` has the pairs above the diagonal.

    The pairs played the same deals, so they are weighted together. Each pair's extra draw becomes a
    random part of a game won and of one lost, as in Jeffreys' interval. Without that, a bot that
    has won every game would have an interval of no width.
    """
    rng, sizes = stream(seed, RESAMPLING_STREAM), sums_by_group(np.ones(deals))
    weights = rng.exponential(2, (_RESAMPLES, len(sizes)))  # in games, two for a deal
    won, lost = rng.gamma(0.5, size=(2, _RESAMPLES, len(sums)))
    means = (weights @ sums.T + won - lost) / ((weights @ sizes)[:, None] + won + lost)
    upper = np.zeros((_RESAMPLES, *matrix.shape))
    upper[:, *np.triu_indices(len(matrix), 1)] = means
    fits = bradley_terry(upper - upper.mT, 200 * deals)  # so that its own draw hardly counts
    # A bootstrap of few deals is too narrow, as a normal interval is beside Student's.
    tail = special.ndtr(special.stdtrit(max(deals - 1, 1), 0.025))
    low, high = np.quantile(fits, [tail, 1 - tail], axis=0)
    ratings = bradley_terry(matrix, 2 * deals)
    return np.column_stack([np.minimum(low, ratings), np.maximum(high, ratings)])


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
