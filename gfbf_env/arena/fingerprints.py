"""Telling whether a bot is still the one that a saved result was measured on."""

import hashlib
import json

import numpy as np

from gfbf_env.arena.evaluation import play_rotations
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules

_GAMES, _MOVES = 64, 64
_DEALS_WITH_MEMORY = 2


def fingerprint(bot: LoadedBot, rules: Rules) -> str:
    """A SHA-256 of the bot. It tries the bot out, so most broken ones are caught here.

    An exported bot is all in its file. Python code can read other files, and an object has no
    file, so their answers in fixed positions count too.
    """
    answers = _moves(bot, rules) if bot.has_memory else _probabilities(bot, rules)
    if bot.pure and bot.digest:
        return bot.digest
    # A few games say less than thousands of probabilities, so there the name counts too.
    origin = bot.digest or (bot.name if bot.has_memory else None)
    source = json.dumps([origin, bot.observation]).encode()
    return hashlib.sha256(source + answers).hexdigest()


def _probabilities(bot: LoadedBot, rules: Rules) -> bytes:
    batch = BatchEnv(_GAMES, rules=rules, observation=bot.observation, seed=0)
    steps = [batch.reset()] + [batch.step(batch.random_actions()) for _ in range(_MOVES)]
    rows = np.concatenate([step.observation for step in steps])
    masks = np.concatenate([step.action_mask for step in steps])
    return bot.probabilities(rows, masks).tobytes()


def _moves(bot: LoadedBot, rules: Rules) -> bytes:
    bots, games = [bot, load_bot("random")], _DEALS_WITH_MEMORY * rules.num_players
    played = play_rotations(bots, _DEALS_WITH_MEMORY, rules, 0, 1, None, record=games)
    return json.dumps(played.actions).encode()
