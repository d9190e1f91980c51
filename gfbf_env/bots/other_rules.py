"""Saying that a bot plays other rules than those that it was made for."""

from collections.abc import Iterable, Mapping

from gfbf_env.bots.mixtures import members_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.rules import Rules
from gfbf_env.support.checks import printable


def other_rules(bots: Iterable[LoadedBot], rules: Rules) -> dict[str, str]:
    """By name, the rules that a bot or its members were made for, where those are not `rules`."""
    found = {}
    for bot in bots:
        own = [member.rules for member, _ in members_of(bot) if member.rules not in (None, rules)]
        if own:
            found[bot.name] = " and ".join(dict.fromkeys(map(repr, own)))
    return found


def describe_other_rules(found: Mapping[str, str]) -> list[str]:
    return [f"{printable(name)} was made for other rules: {own}" for name, own in found.items()]
