"""A batch's games in progress as plain arrays, for checkpoints."""

import numpy as np

from gfbf_env.engine.invariants import are_sound
from gfbf_env.engine.state import GAME, Array
from gfbf_env.envs.batch import BatchEnv, BatchStep


def save_games(batch: BatchEnv) -> dict[str, Array]:
    return {"records": batch._games.copy(), "action_generators": batch._action_generators.copy()}


def restore_games(batch: BatchEnv, saved: dict[str, Array]) -> BatchStep:
    """Put saved games into a batch of the same size and rules, and show them."""
    records, generators = saved["records"], saved["action_generators"]
    fits = records.dtype == GAME and records.shape == generators.shape == (batch.num_games,)
    if not (fits and (records["rules"] == batch._games["rules"]).all() and are_sound(records)):
        raise ValueError("its games in progress are not valid for this run")
    batch._games[:] = records
    batch._action_generators = generators.astype(np.uint64)
    return batch.reset(where=np.zeros(batch.num_games, np.bool_))
