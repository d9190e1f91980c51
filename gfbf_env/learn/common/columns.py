"""Which entries of an observation a network reads.

The layout has room for five seats and every wild card. Under most rules a third of it or more
never changes, and leaving that out saves as large a part of the first layer's work.
"""

import functools
from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import kernel
from gfbf_env.engine.layout import HISTORY_SIZE, SIZES, STATE_SIZE, observation_layout
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.learn.common.trainer import StateDict
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_GAMES, _STEPS = 1024, 128
_RANDOM_STARTS = 0.5
_CLOCKS = ("round", "rounds_left")


class Columns(NamedTuple):
    """Places in the acting player's state. Only a critic may read the privileged ones."""

    obs: Array
    privileged_obs: Array

    def state_dict(self) -> StateDict:
        return {f"columns/{name}": places for name, places in self._asdict().items()}


def saved_columns(state: StateDict, probed: Columns, observation: str) -> Columns:
    """The columns that a checkpoint's weights read. Release 0.1 stored none, and read `probed`."""
    obs, privileged = (state.get(name, own) for name, own in probed.state_dict().items())
    limits = range(SIZES[observation]), range(HISTORY_SIZE, STATE_SIZE)
    for places, allowed in zip((obs, privileged), limits, strict=True):
        if places.ndim != 1 or not np.isin(places, allowed).all():
            raise ValueError(f"its input columns are not those of {observation!r} observations")
    return Columns(obs.astype(np.int64), privileged.astype(np.int64))


@functools.lru_cache
def varying_columns(rules: Rules, observation: str, privileged: bool) -> Columns:
    """The entries that change in a sample of random play."""
    batch = BatchEnv(_GAMES, rules=rules, seed=0, random_starts=_RANDOM_STARTS)
    step = batch.reset()
    first = batch.state(step.player)[0]
    varies = np.zeros(len(first), np.bool_)
    for _ in range(_STEPS):
        varies |= (batch.state(step.player) != first).any(axis=0)
        step = batch.step(batch.random_actions())
    for name in _CLOCKS:  # the sample is too short to reach the late rounds
        varies[observation_layout("history")[name]] = True
    places = np.flatnonzero(varies)
    hidden = places[places >= HISTORY_SIZE]
    return Columns(places[places < SIZES[observation]], hidden if privileged else hidden[:0])


def pick(table: Array, rows: Array, columns: Array) -> Array:
    """table[rows][:, columns] for int8, at a fraction of NumPy's cost."""
    picked = np.empty((len(rows), len(columns)), np.int8)
    if not _pick(table, rows, columns, picked):
        raise ValueError(f"the network reads entries outside the {table.shape[1]} that it is given")
    return picked


@kernel
def _pick(table: Array, rows: Array, columns: Array, picked: Array) -> bool:
    for column in columns:
        if not 0 <= column < table.shape[1]:
            return False
    for i in range(len(rows)):
        source, target = table[np.uint32(rows[i])], picked[i]
        for j in range(len(columns)):
            target[j] = source[np.uint32(columns[j])]
    return True
