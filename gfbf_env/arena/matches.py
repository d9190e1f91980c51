"""Playing a list of games between bots, to the end."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import LEVELS
from gfbf_env.engine.state import Array
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules

# Fixed, since it decides which generator draws each game's actions.
GAMES_AT_ONCE = 4096

Progress = Callable[[int, int], None]  # work done, and in all


class Results(NamedTuple):
    returns: Array  # float64 [games, players]
    cut_off: Array  # bool [games]


def longest_level(bots: Sequence[LoadedBot]) -> str:
    return max((bot.observation for bot in bots), key=LEVELS.index)


def seat_probabilities(
    bots: Sequence[LoadedBot], acting: Array, observations: Array, masks: Array
) -> Array:
    """[games, 7] from the bot that `acting` names in each game. Games marked -1 get the mask."""
    probabilities = masks.astype(np.float32)
    for index, bot in enumerate(bots):
        rows = np.flatnonzero(acting == index)
        if len(rows):
            probabilities[rows] = bot.probabilities(observations[rows], masks[rows])
    return probabilities.reshape(-1, ACTIONS)


def play_games(
    bots: Sequence[LoadedBot],
    lineups: Array,
    deals: Array,
    rules: Rules,
    seed: int,
    progress: Progress | None = None,
) -> Results:
    """Play one game for each row of `lineups` [games, players], which index `bots`.

    `deals` [games] seed the cards, and `seed` the bots' choices.
    """
    total = len(lineups)
    size = min(total, GAMES_AT_ONCE)
    batch = BatchEnv(
        size,
        rules=rules,
        observation=longest_level(bots),
        seed=seed,
        auto_reset=False,
        reuse_buffers=True,
    )
    results = Results(np.zeros((total, rules.num_players)), np.zeros(total, np.bool_))
    playing = np.arange(size)  # the game in each place of the batch
    started, done = size, 0
    step = batch.reset(seeds=deals[playing])
    while done < total:
        acting = np.where(step.player >= 0, lineups[playing, step.player], -1)
        probabilities = seat_probabilities(bots, acting, step.observation, step.action_mask)
        step = batch.step(batch.sample_actions(probabilities))
        ended = np.flatnonzero(step.terminated | step.truncated)
        if not len(ended):
            continue
        results.returns[playing[ended]] = _exact(step.rewards[ended])
        results.cut_off[playing[ended]] = step.truncated[ended]
        done += len(ended)
        if progress:
            progress(done, total)
        if started < total:
            refilled = ended[: total - started]
            playing[refilled] = np.arange(started, started + len(refilled))
            started += len(refilled)
            where = np.zeros(size, np.bool_)
            where[refilled] = True
            step = batch.reset(seeds=deals[playing], where=where)
    return results


def _exact(rewards: Array) -> Array:
    """float32 rewards as the fractions that they stand for."""
    others = rewards.shape[1] - 1
    return np.rint(rewards.astype(np.float64) * others) / others
