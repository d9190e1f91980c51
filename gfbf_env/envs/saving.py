"""A batch's games in progress as plain arrays, for checkpoints."""

import numpy as np
from numpy.lib import recfunctions

from gfbf_env.engine.invariants import are_sound
from gfbf_env.engine.state import GAME
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.support.arrays import Array

_NOT_VALID = "its games in progress are not valid for this run"


def save_games(batch: BatchEnv) -> dict[str, Array]:
    return {"records": batch._games.copy(), "action_generators": batch._action_generators.copy()}


def restore_games(batch: BatchEnv, saved: dict[str, Array]) -> BatchStep:
    """Put saved games into a batch of the same size and rules, and show them."""
    records = checked_records(saved["records"], batch._games)
    generators = saved["action_generators"]
    if generators.shape != records.shape:
        raise ValueError(_NOT_VALID)
    batch._games[:] = records
    batch._action_generators = generators.astype(np.uint64)
    return batch.reset(where=np.zeros(batch.num_games, np.bool_))


def checked_records(saved: Array, like: Array) -> Array:
    """Records from a file that are safe for compiled code, with the number and rules of `like`."""
    records = _as_records(saved)
    fits = records.shape == like.shape and (records["rules"] == like["rules"]).all()
    if not (fits and are_sound(records)):
        raise ValueError(_NOT_VALID)
    return records


def _as_records(saved: Array) -> Array:
    """Copy by field name, so that the engine may reorder, widen or drop fields of its record.

    A new field needs a migration here, since no default would be right in the middle of a game.
    """
    if missing := _field_names(GAME) - _field_names(saved.dtype) - {"padding"}:
        raise ValueError(f"its games in progress lack {', '.join(sorted(missing))}")
    return recfunctions.require_fields(saved, GAME)


def _field_names(record: np.dtype) -> set[str]:
    names = record.base.names or ()
    inner = {f"{name}.{each}" for name in names for each in _field_names(record.base[name])}
    return {*names, *inner}
