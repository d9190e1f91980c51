"""The order in which a checkpoint lists positions and decisions.

It follows from their contents alone, so the solver is free to number its tree in another way.
It must never change.
"""

import numpy as np

from gfbf_env.support.arrays import Array


def position_order(positions: Array) -> Array:
    """Lexicographic."""
    return np.lexsort(positions.reshape(len(positions), -1).T[::-1])


def decision_order(obs: Array) -> Array:
    """By a 64-bit hash of the observation."""
    weights = np.asarray(np.random.PCG64(0).random_raw(obs.shape[1])).view(np.int64)
    return np.argsort(np.einsum("ij,j->i", obs, weights), kind="stable")
