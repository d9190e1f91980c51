"""Shortcuts into a batch, for matches and collectors. They trust their arguments."""

import numpy as np

from gfbf_env.engine.batch import draw_weighted_actions, restart_games
from gfbf_env.engine.state import NOBODY
from gfbf_env.envs.batch import BatchEnv, BatchStep
from gfbf_env.support.arrays import Array


def deal_again(batch: BatchEnv, step: BatchStep, places: Array, seeds: Array) -> None:
    """As `reset` with `seeds` and `where`, shown in the latest step."""
    shown = step.observation, step.action_mask, step.player
    restart_games(batch._games, places, seeds.astype(np.uint64), batch._legal, *shown)


def show_in(batch: BatchEnv, observations: Array) -> None:
    """Have a batch that reuses its buffers write its observations here from now on."""
    assert batch._reused
    batch._reused = BatchStep(observations, *batch._reused[1:])


def draw_moves(batch: BatchEnv, weights: Array) -> Array:
    """As `sample_actions`, from float32 weights, and as int8."""
    moves = np.empty(len(weights), np.int8)
    if draw_weighted_actions(batch._legal, batch._action_generators, weights, moves) != NOBODY:
        raise ValueError("no legal action has a probability above zero")
    return moves


def make_moves(batch: BatchEnv, moves: Array) -> BatchStep:
    """As `step`, for legal int8 actions in games that are all in progress."""
    return batch._advance(moves)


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
