"""Checks on the arrays that go into a bot and come out of it."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import kernel
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

SUM_TOLERANCE = 1e-4


def row_and_mask(obs: Mapping[str, ArrayLike]) -> tuple[Array, Array]:
    try:
        row, mask = np.asarray(obs["observation"]), np.asarray(obs["action_mask"])
    except (LookupError, TypeError):
        raise ValueError(
            "act() takes a PettingZoo observation, which is a dict of 'observation' and "
            f"'action_mask' such as env.last()[0], not {brief(obs)}"
        ) from None
    if row.ndim != 1 or mask.shape != (ACTIONS,):
        raise ValueError(
            f"act() takes one observation [D] and its action_mask [{ACTIONS}], not shapes "
            f"{row.shape} and {mask.shape}. For a batch, call probabilities()"
        )
    return row, mask


def as_int8(name: str, array: Array) -> Array:
    if array.dtype == np.int8:
        return array
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be arrays of whole numbers, not of dtype {array.dtype}")
    with np.errstate(invalid="ignore"):
        narrow = array.astype(np.int8)
    changed = narrow != array
    if changed.any():
        raise ValueError(
            f"{name} must be whole numbers that fit int8, and these hold {array[changed][0]}. "
            "A bot takes the environment's own values, neither scaled nor normalised"
        )
    return narrow


def count_legal(masks: Array) -> Array:
    """[n, 7] -> [n]. Several times as fast as NumPy's sums, on rows this short."""
    if len(masks) == 1:  # so that a single game compiles nothing here
        return np.array([np.count_nonzero(masks)], np.int8)
    counts = np.empty(len(masks), np.int8)
    _count_legal(np.ascontiguousarray(masks, np.int8).reshape(len(masks) * ACTIONS), counts)
    return counts


@kernel
def _count_legal(masks: Array, counts: Array) -> None:
    """These kernels take flat arrays, whose constant stride lets them be vectorised."""
    for row in range(len(counts)):
        count = 0
        for action in range(ACTIONS):
            count += masks[ACTIONS * row + action] != 0
        counts[row] = count


def probability_fault(result: Array, legal: Array) -> str | None:
    """What is wrong with float64 probabilities, if anything."""
    if result.shape != legal.shape:
        return f"probabilities of shape {result.shape}, not {legal.shape}"
    if len(result) == 1:  # so that a single game compiles nothing here
        valid = cast(Any, _are_distributions).py_func(result[0].tolist(), legal[0].tolist())
    else:
        valid = _are_distributions(result.ravel(), legal.ravel())
    if valid:
        return None
    if not np.isfinite(result).all():
        return "probabilities that are NaN or infinite"
    if result.min() < 0:
        return "negative probabilities"
    if (result * ~legal).any():
        return "probability on an illegal action"
    totals = result.sum(axis=1)
    return f"probabilities that sum to {totals[np.abs(totals - 1).argmax()]:.6g}, not 1"


def state_fault(states: Array, shape: tuple[int, int]) -> str | None:
    if states.shape != shape:
        return f"states of shape {states.shape}, not {shape}"
    finite = not states.size or np.isfinite(states).all()
    return None if finite else "states that are NaN or infinite in float32"


@kernel
def _are_distributions(result: Array, legal: Array) -> bool:
    valid = True
    for entry in range(len(result)):
        valid &= (result[entry] >= 0) & (legal[entry] | (result[entry] == 0))
    for row in range(len(result) // ACTIONS):
        total = 0.0
        for action in range(ACTIONS):
            total += result[ACTIONS * row + action]
        valid &= abs(total - 1) <= SUM_TOLERANCE
    return valid
