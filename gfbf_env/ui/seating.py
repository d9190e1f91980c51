"""Which bots sit at a table, and under which rules."""

from collections.abc import Mapping, Sequence
from typing import Any

from gfbf_env.bots.loading import SHIPPED, load_bot
from gfbf_env.bots.mixtures import all_members
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.render.words import counted
from gfbf_env.rules import Rules

# A shipped name stays a name, since the rules choose what it stands for.
Guest = str | LoadedBot


def read_once(given: BotSource | Sequence[BotSource], *more: BotSource) -> list[Guest]:
    """Load each of the user's bots now, so that a later edit to its files changes nothing."""
    listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    bots = [*listed, *more]
    keys = [bot if isinstance(bot, str) else id(bot) for bot in bots]
    sources = dict(zip(keys, bots, strict=True))
    loaded = {key: load_bot(bot) for key, bot in sources.items() if key not in SHIPPED}
    return [loaded.get(key, str(key)) for key in keys]


def table_options(given: Mapping[str, Any], bots: Sequence[Guest]) -> dict[str, Any]:
    """The options `given`, on top of the bots' own rules unless they name another game."""
    if any(given.get(option) is not None for option in ("rules", "preset", "num_players")):
        return dict(given)
    given = {option: value for option, value in given.items() if option != "rules"}
    # Of the shipped bots, `solver` alone has rules of its own.
    loaded = all_members([load_bot(b) for b in bots if b == "solver" or not isinstance(b, str)])
    makers = {Rules(**b.rules.changes() | given): b for b in loaded if b.rules and not b.built_as}
    if len(makers) > 1:
        listed = ", and ".join(f"{bot.name} for {bot.rules}" for bot in makers.values())
        raise ValueError(f"the bots were made for different rules: {listed}. Give --players")
    return next((rules.changes() for rules in makers), given)


def rules_caveat(bot: LoadedBot, rules: Rules) -> str:
    """How the bot is out of place under these rules, or ""."""
    played = rules.to_dict()
    made = [member.rules.changes() for member in all_members([bot]) if member.rules]
    options = [o for o in played if any(each.get(o) != rules.changes().get(o) for each in made)]
    listed = ", ".join(option.removeprefix("num_").replace("_", " ") for option in options)
    return listed and f"{bot.name} was made for other rules. They differ in: {listed}."


def fill_seats(bots: Sequence[Guest], seats: int) -> list[Guest]:
    """A short list is repeated."""
    if not 1 <= len(bots) <= seats:
        raise ValueError(
            f"{counted(len(bots), 'bot')} cannot fill {counted(seats, 'seat')}: "
            "change the bots, or --players"
        )
    return [bots[seat % len(bots)] for seat in range(seats)]
