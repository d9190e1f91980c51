"""Turning a name, a file or an object into a checked bot."""

import copy
import functools
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from gfbf_env.bots import champion
from gfbf_env.bots.heuristic import HeuristicBot
from gfbf_env.bots.mixtures import all_members, check_weights, make_mixture, unmix
from gfbf_env.bots.onnx_file import load_onnx
from gfbf_env.bots.population import STYLES, RandomBot, StyleBot
from gfbf_env.bots.protocol import BotError, BotSource, LoadedBot, describe, renamed
from gfbf_env.bots.scripts import Script
from gfbf_env.bots.solver import SolverBot, make_solver, why_no_solution
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, unknown

BOT_FILE = "bot.onnx"
_TEXT_PREFIXES = ("openai:", "hf:")
# A Mapping is invariant in its keys, which are each a BotSource.
OpponentSource: TypeAlias = BotSource | Sequence[BotSource] | Mapping[Any, float]


def _style(name: str, rules: Rules) -> LoadedBot:
    return LoadedBot(StyleBot(name, rules), name, pure=True)


SHIPPED: dict[str, Callable[[Rules], LoadedBot]] = {
    "random": lambda rules: LoadedBot(RandomBot(), "random", pure=True),
    "heuristic": lambda rules: LoadedBot(HeuristicBot(rules), "heuristic", pure=True),
    champion.NEWEST: champion.make_newest_champion,
    "solver": lambda rules: make_solver(),
    **{name: functools.partial(_style, name) for name in STYLES},
    **{
        champion.champion_name(version): functools.partial(champion.make_champion, version=version)
        for version in champion.VERSIONS
    },
}
_BUILT_FROM_RULES = {"heuristic", *STYLES}


def load_bot(bot: BotSource, **rule_options: Unpack[RuleOptions]) -> LoadedBot:
    """A bot from a shipped name, an .onnx file, a run or its checkpoint, a .py file or an object.

    The rule keywords say what it will play. A bot trained under other rules gives a warning.
    A loaded shipped bot plays them as its name would, except a champion that was given rules.
    A .py file is run, and must define `make_bot()`. "openai:MODEL" and "hf:MODEL" are text bots.
    """
    rules = resolve_rules(rule_options)
    loaded = _load(bot, rules)
    if not rule_options:
        return loaded
    loaded = fitted(loaded, rules)
    for each in all_members([loaded]):
        if each.rules not in (None, rules):
            message = f"bot {each.name!r} was trained under {each.rules} and is playing {rules}"
            warnings.warn(message, stacklevel=2)
    return loaded


def fitted(bot: LoadedBot, rules: Rules) -> LoadedBot:
    """The bot as it plays these rules."""
    if reason := why_cannot_play(bot, rules):
        raise BotError(reason)
    if bot.members:
        members, chances = zip(*bot.members, strict=True)
        return make_mixture([fitted(each, rules) for each in members], chances, bot.name)
    if bot.built_as is None or bot.built_as[1] == rules:
        return bot
    name = bot.built_as[0]
    twin = renamed(SHIPPED[name](rules), bot.name)
    twin.built_as = (name, rules) if name in _BUILT_FROM_RULES else None
    return twin


def why_cannot_play(bot: LoadedBot, rules: Rules) -> str | None:
    has_solver = any(isinstance(each.policy, SolverBot) for each in all_members([bot]))
    return why_no_solution(rules) if has_solver else None


def mixture(
    members: Iterable[tuple[BotSource, float]] | Mapping[Any, float],
    *,
    name: str = "mixture",
    **rule_options: Unpack[RuleOptions],
) -> LoadedBot:
    """A bot that draws one member for each game and seat, and keeps it for that game.

    `members` are (bot, weight) pairs, and each bot is anything that `load_bot` takes.
    """
    resolve_rules(rule_options, ("name",))
    given = members.items() if isinstance(members, Mapping) else members
    pairs: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, tuple | list) and len(each) == 2 for each in pairs):
        raise ValueError(f"a mixture takes a list of (bot, weight) pairs, not {brief(members)}")
    bots = [load_bot(bot, **rule_options) for bot, _ in pairs]
    return make_mixture(bots, [weight for _, weight in pairs], str(name))


def weighted_opponents(given: OpponentSource, rules: Rules | None) -> tuple[list[LoadedBot], Array]:
    """From one bot, a list of equally likely ones, or a dict from bots to their weights.

    Each mixture's members take its place.
    """
    listed: list[Any] = list(given) if isinstance(given, Mapping | list | tuple) else [given]
    weights = list(given.values()) if isinstance(given, Mapping) else [1] * len(listed)
    scaled = check_weights("opponents", weights)
    return unmix([load_bot(bot, rules=rules) if rules else load_bot(bot) for bot in listed], scaled)


def name_of(bot: BotSource) -> str:
    """For a bot that may not load. A text bot's options are left out, in case one is a key."""
    if isinstance(bot, str) and bot.startswith(_TEXT_PREFIXES):
        return bot.partition("?")[0]
    if isinstance(bot, str | os.PathLike):
        return str(Path(bot))
    name = getattr(bot, "name", None)
    return name if isinstance(name, str) else type(bot).__name__


def distinct_names(names: list[str]) -> list[str]:
    """The names, with " #2" and so on after those that came before."""
    result: list[str] = []
    for name in names:
        numbered = (f"{name} #{number}" for number in itertools.count(2))
        unused = (each for each in numbered if each not in result and each not in names)
        result.append(next(unused) if name in result else name)
    return result


def _load(bot: BotSource, rules: Rules) -> LoadedBot:
    if isinstance(bot, LoadedBot):
        return bot
    if not isinstance(bot, str | os.PathLike):
        return LoadedBot(bot, name_of(bot))
    if isinstance(bot, str) and bot in SHIPPED:
        loaded = SHIPPED[bot](rules)
        if bot in _BUILT_FROM_RULES or champion.is_champion(loaded):
            loaded.built_as = bot, rules if bot in _BUILT_FROM_RULES else None
        return loaded
    if isinstance(bot, str) and bot.startswith(_TEXT_PREFIXES):
        from gfbf_env.bots.text.api import named_text_bot

        return named_text_bot(bot)
    path = Path(bot)
    if not path.exists() and not path.suffix and len(path.parts) <= 1:
        raise BotError(f"{unknown('bot', str(bot), SHIPPED)}, or an .onnx or .py file")
    if path.is_dir():
        return load_onnx(path / BOT_FILE)
    if path.suffix.lower() == ".py":
        return _run(Script(path))
    if path.suffix.lower() != ".npz" or not path.exists():
        return load_onnx(path)
    if not path.with_suffix(".onnx").exists():
        raise BotError(
            f"checkpoint {path} has no .onnx file beside it. Train with keep_every to get "
            "those, or use `gfbf export` for a run's newest checkpoint"
        )
    return load_onnx(path.with_suffix(".onnx"))


def _run(script: Script) -> LoadedBot:
    try:
        made = script.make_bot()
    except (Exception, SystemExit) as error:
        raise BotError(f"bot file {script.name} failed to load: {describe(error)}") from error
    if not isinstance(made, LoadedBot):
        made = LoadedBot(made, script.name)
    members = [copy.copy(each) for each in all_members([made])]
    for each in members:
        each.script = each.script or script
    if made.members:
        return make_mixture(members, [chance for _, chance in made.members], script.name)
    return renamed(members[0], script.name)
