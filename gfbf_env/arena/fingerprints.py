"""Showing that a bot is still the one that a saved result was measured on."""

import hashlib
import json

import numpy as np

from gfbf_env.arena.contents import digest_of_contents
from gfbf_env.bots.champion import heir_version
from gfbf_env.bots.heuristic import HeuristicBot
from gfbf_env.bots.onnx_file import OnnxPolicy
from gfbf_env.bots.population import RandomBot, StyleBot
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.bots.solver import SolverBot
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules

_GAMES, _MOVES = 64, 64


def fingerprint(bot: LoadedBot, rules: Rules) -> str | None:
    """A SHA-256 of all that decides the bot's play, or None if that cannot be known."""
    policy, kind = bot.policy, type(bot.policy)
    if bot.members:
        parts = [[fingerprint(each, rules), f"{share:.12g}"] for each, share in bot.members]
        return digest_of(parts) if all(mark for mark, _ in parts) else None
    if kind is OnnxPolicy:
        # Versions that share a file are told apart, so that a result keeps the one that it had.
        heir = heir_version(bot)
        return digest_of([heir, bot.digest]) if heir else bot.digest
    if kind is SolverBot:  # it plays as its file does only with the deck open
        return bot.digest if rules.open_deck else digest_of(["solver", bot.digest])
    if kind in (RandomBot, HeuristicBot, StyleBot):
        return _of_fixed_code(bot, rules)
    try:
        contents = digest_of_contents(policy)
    except OSError as error:  # such as from a server that is asked which model it has
        raise bot.failure(error) from error
    except Exception:  # or whatever a user's object raises when it is taken apart
        return None
    return digest_of([contents, bot.script and bot.script.digest])


def digest_of(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _of_fixed_code(bot: LoadedBot, rules: Rules) -> str:
    """A result's versions vouch for our own code, so its answers need only say which bot it is."""
    batch = BatchEnv(_GAMES, rules=rules, observation=bot.observation, seed=0)
    steps = [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(_MOVES))]
    rows, masks = (np.concatenate([step[field] for step in steps]) for field in (0, 1))
    level = json.dumps([None, bot.observation]).encode()
    return hashlib.sha256(level + bot.probabilities(rows, masks).tobytes()).hexdigest()
