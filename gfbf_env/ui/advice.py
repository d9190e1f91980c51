"""What a bot would do in a player's place, knowing only what that player knows."""

import copy
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np

from gfbf_env.bots.protocol import BotError, LoadedBot, Player, View
from gfbf_env.bots.solver import SolverBot
from gfbf_env.cards import FIRST_CARD, LETTERS, PASS
from gfbf_env.engine.layout import TABLE_SIZE
from gfbf_env.engine.trace import FORFEIT
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.records.record import Step
from gfbf_env.render.words import CARD_NAMES
from gfbf_env.ui.names import short_name
from gfbf_env.ui.narration import kind_of, spell_out

_RARE = 0.05


class ActionProbability(NamedTuple):
    action: int
    label: str
    chance: float


def only_chooses(bot: LoadedBot) -> bool:
    return bot.has_memory and not bot.state_size


def action_probabilities(
    bot: LoadedBot, env: GoodFaceBadFaceEnv, seed: int = 0
) -> list[ActionProbability]:
    """The bot's policy over the legal actions. A bot that gives none chooses once."""
    view, phase = View(env), env.snapshot()["phase"]
    if only_chooses(bot):
        chances = np.eye(len(view.action_mask))[_choose(_player(bot, env, seed), view)]
    else:
        state = None
        for step in _own_steps(bot, env):
            state = bot.step(step.observation[None], step.action_mask[None], state)[1]
        chances = bot.step(view.observation[None], view.action_mask[None], state)[0][0]
    legal = np.flatnonzero(view.action_mask).tolist()
    return [ActionProbability(each, _label(each, phase), float(chances[each])) for each in legal]


def describe_policy(bot: LoadedBot, env: GoodFaceBadFaceEnv, seed: int = 0) -> str:
    ranked = sorted(action_probabilities(bot, env, seed), key=lambda each: -each.chance)
    if only_chooses(bot) or len(ranked) == 1:
        return f"{_speaker(bot, env)} would choose: {ranked[0].label}."
    chances = ", ".join(f"{each.label} {each.chance:.0%}" for each in ranked)
    return f"{_speaker(bot, env)} would choose: {chances}."


def hint(bot: LoadedBot, view: View, seed: int) -> str:
    """Advice for a whole turn. It is worked out in a resampled game, never in the true one."""
    env = view.resample(seed)
    if env.snapshot()["phase"] != "building":
        return describe_policy(bot, env, seed)
    name, player, cards = _speaker(bot, env), _player(bot, env, seed), ""
    while (action := _choose(player, View(env))) != PASS:
        cards += LETTERS[action - FIRST_CARD]
        env.step(action)
    return f"{name} might send: {spell_out(cards)}."


def lacks_answer(bot: LoadedBot, env: GoodFaceBadFaceEnv) -> bool:
    """Whether the bot is `solver`, and has a choice to make that its table does not hold."""
    view = View(env)
    if not isinstance(bot.policy, SolverBot) or view.action_mask.sum() < 2:
        return False
    row = view.observation[None, :TABLE_SIZE]
    return not bot.policy.table_weights(row, view.action_mask[None]).any()


def describe_stacks(bot: LoadedBot, env: GoodFaceBadFaceEnv) -> str:
    """The likeliest ways for the bot to finish the stack that is being built."""
    likeliest = sorted(_stacks(bot, env, 1.0), reverse=True)[:3]
    listed = ", ".join(f"{stack} {chance:.0%}" for chance, stack in likeliest)
    return listed and f"Likeliest whole stacks, top first: {listed}."


def _stacks(bot: LoadedBot, env: GoodFaceBadFaceEnv, so_far: float) -> Iterator[tuple[float, str]]:
    for action, _, chance in action_probabilities(bot, env):
        if so_far * chance < _RARE:
            continue
        if action == PASS:
            yield so_far * chance, env.snapshot()["stack"]
        else:
            longer = copy.deepcopy(env)
            longer.step(action)
            yield from _stacks(bot, longer, so_far * chance)


def _label(action: int, phase: str) -> str:
    kind = kind_of(action, phase)
    verb = {"stack": "Add", "take": "Take back"}.get(kind, kind.capitalize())
    return f"{verb} {CARD_NAMES[LETTERS[action - FIRST_CARD]]}" if action >= FIRST_CARD else verb


def _speaker(bot: LoadedBot, env: GoodFaceBadFaceEnv) -> str:
    return short_name(bot.name) + " (no answer here, so at random)" * lacks_answer(bot, env)


def _choose(player: Player, view: View) -> int:
    if (action := player.act(view)) == FORFEIT:
        raise BotError("The model gave no legal answer here, and would forfeit the game.")
    return action


def _own_steps(bot: LoadedBot, env: GoodFaceBadFaceEnv) -> Iterable[Step]:
    """The earlier turns of the player to act, from which a bot's state is built."""
    if not bot.state_size:
        return ()
    return env.record().steps(bot.observation, env.possible_agents.index(env.agent_selection))


def _player(bot: LoadedBot, env: GoodFaceBadFaceEnv, seed: int) -> Player:
    rng = np.random.default_rng(seed)
    if bot.members:
        members, chances = zip(*bot.members, strict=True)
        bot = members[rng.choice(len(members), p=chances)]
    player = bot.new_player(rng)
    for step in _own_steps(bot, env):
        player.act(cast(View, step))  # a bot with a state reads only these two arrays of a view
    return player
