"""Shortcuts into a batch, for matches and collectors. They trust their arguments."""

import numpy as np

from gfbf_env.engine.batch import restart_games
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.support.arrays import Array


def deal_again(batch: BatchEnv, step: BatchStep, places: Array, seeds: Array) -> None:
    """As `reset` with `seeds` and `where`, shown in the latest step."""
    shown = step.observation, step.action_mask, step.player
    restart_games(batch._games, places, seeds.astype(np.uint64), batch._legal, *shown)


def show_in(batch: BatchEnv, observations: Array) -> None:
    """Have a batch that reuses its buffers write its observations here from now on."""
    assert batch._reused
    batch._reused = batch._reused._replace(observation=observations)


def keep_places(batch: BatchEnv, places: Array, level: str) -> tuple[BatchEnv, BatchStep]:
    """A smaller batch, whose games go on as they would have, with the same random actions."""
    kept = BatchEnv(
        len(places),
        rules=batch.rules,
        observation=level,
        seed=0,
        auto_reset=False,
        reuse_buffers=True,
    )
    kept._games[:], kept._started = batch._games[places], True
    kept._action_generators = batch._action_generators[places]
    return kept, kept.reset(where=np.zeros(len(places), np.bool_))
