"""Telling whether a bot is still the one that a saved result was measured on."""

import hashlib
import itertools
import json
from collections.abc import Iterator

import numpy as np

from gfbf_env.arena.evaluation import play_rotations
from gfbf_env.arena.failures import attach_record, failing_rows, replayed
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.protocol import BotError, LoadedBot, View
from gfbf_env.bots.text.policy import text_policy
from gfbf_env.engine.generator import seed_words
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules

_GAMES, _MOVES = 64, 64
_FEWEST_TURNS, _MOST_TURNS = 12, 512
_DEALS_IN_RELEASE_1 = 2


def fingerprint(bot: LoadedBot, rules: Rules, deals: int = 1) -> str:
    """A SHA-256 of the bot. It tries the bot out, so most broken ones are caught here.

    An exported bot is all in its file. Python code can read other files, and an object has no
    file, so their answers in fixed positions count too. A bot with memory may be slow or paid by
    the call, so it is asked for a small part of what a match of `deals` deals asks. A text bot
    that names its model is not asked at all.
    """
    if bot.members:
        parts = [[fingerprint(each, rules, deals), f"{share:.12g}"] for each, share in bot.members]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    if (text := text_policy(bot)) and (identity := text.identity()):
        return identity
    if bot.state_size:
        return _digest(bot, _games_among_copies(bot, rules))
    answers = _moves(bot, rules, deals) if bot.has_memory else _probabilities(bot, rules)
    return _digest(bot, answers)


def first_fingerprint(bot: LoadedBot, rules: Rules) -> str:
    """What release 0.1 gave a bot with memory, which is needed only to open its folders."""
    bots, games = [bot, load_bot("random")], _DEALS_IN_RELEASE_1 * rules.num_players
    played = play_rotations(bots, _DEALS_IN_RELEASE_1, rules, 0, 1, None, record=games)
    return _digest(bot, json.dumps(played.actions).encode())


def _digest(bot: LoadedBot, answers: bytes) -> str:
    if bot.pure and bot.digest:
        return bot.digest
    # A few moves say less than thousands of probabilities, so there the name counts too.
    origin = bot.digest or (bot.name if bot.needs_views else None)
    source = json.dumps([origin, bot.observation]).encode()
    return hashlib.sha256(source + answers).hexdigest()


def _probabilities(bot: LoadedBot, rules: Rules) -> bytes:
    batch = BatchEnv(_GAMES, rules=rules, observation=bot.observation, seed=0)
    steps, actions = [batch.reset()], []
    for _ in range(_MOVES):
        actions.append(batch.random_actions())
        steps.append(batch.step(actions[-1]))
    rows = np.concatenate([step.observation for step in steps])
    masks = np.concatenate([step.action_mask for step in steps])
    try:
        return bot.probabilities(rows, masks).tobytes()
    except BotError as error:
        suspects = failing_rows(bot, rows, masks, np.arange(len(rows)))
        made, place = divmod(int(suspects[0]), _GAMES)
        deal = int(seed_words(0, _GAMES)[place])
        env = replayed(rules, deal, (each[place] for each in actions[:made]))
        attach_record(error, env, _names(bot, env, env.agent_selection), len(suspects))
        raise


def _games_among_copies(bot: LoadedBot, rules: Rules) -> bytes:
    """A state means something only along a game, so such a bot is known by the games it plays."""
    played = play_rotations(
        [bot, bot], _GAMES, rules, 0, 1, None, record=_GAMES * rules.num_players
    )
    first = BatchEnv(_GAMES, rules=rules, observation=bot.observation, seed=0).reset()
    return json.dumps(played.actions).encode() + bot.step(*first[:2])[0].tobytes()


def _moves(bot: LoadedBot, rules: Rules, deals: int) -> bytes:
    turns = min(max(deals * rules.num_players, _FEWEST_TURNS), _MOST_TURNS)
    games = (_moves_against_random(bot, rules, game) for game in range(deals))
    return bytes(itertools.islice(itertools.chain.from_iterable(games), turns))


def _moves_against_random(bot: LoadedBot, rules: Rules, game: int) -> Iterator[int]:
    env = GoodFaceBadFaceEnv(rules=rules, observation=bot.observation)
    env.reset(seed=game)
    seat = env.agents[game % rules.num_players]
    own, others = np.random.default_rng(game).spawn(2)
    try:
        player = bot.new_player(own)
        while not any(env.last(observe=False)[2:4]):
            view = View(env)
            if env.agent_selection == seat:
                action = player.act(view)
                yield action
            else:
                action = others.choice(np.flatnonzero(view.action_mask))
            env.step(action)
    except BotError as error:
        attach_record(error, env, _names(bot, env, seat))
        raise


def _names(bot: LoadedBot, env: GoodFaceBadFaceEnv, seat: str) -> list[str]:
    return [bot.name if agent == seat else "random" for agent in env.possible_agents]
