"""Giving a bot's error the record of the game in which it failed."""

import contextlib
from collections.abc import Sequence

import numpy as np

from gfbf_env.bots.protocol import BotError, LoadedBot
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.support.arrays import Array


def attach_record(
    error: BotError, env: GoodFaceBadFaceEnv, names: Sequence[str], suspects: int = 1
) -> None:
    """`suspects` is the number of games that may be at fault, of which this is the first."""
    with contextlib.suppress(ValueError):  # a game too long for a record must not hide the error
        error.record = record = env.record(names)
        note = f"The error's record holds the game, which stopped after move {len(record.moves)}."
        if suspects > 1:
            note += f" It is the first of {suspects:,} that were asked about at once."
        error.add_note(note)


def failing_rows(
    bot: LoadedBot, observations: Array, masks: Array, rows: Array, states: Array | None = None
) -> Array:
    """Narrow down the `rows` on which a bot failed, by asking about half of them at a time."""

    def fails(part: Array) -> bool:
        try:
            bot.step(observations[part], masks[part], None if states is None else states[part])
        except BotError:
            return True
        return False

    while len(rows) > 1:
        half = next(filter(fails, np.array_split(rows, 2)), None)
        if half is None:
            break
        rows = half
    return rows
