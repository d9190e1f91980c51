"""The champions: sets of shipped networks, each under a version that never changes.

To add a set, put its number in VERSIONS and its new files in shipped/. It inherits the others.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gfbf_env.bots.mixtures import all_members
from gfbf_env.bots.onnx_file import open_model
from gfbf_env.bots.protocol import PROMPT_KEY, LoadedBot, renamed
from gfbf_env.rules import Rules

VERSIONS: tuple[int, ...] = (1, 2, 3)  # oldest first
NEWEST = "champion"  # the name that stands for the last of them
FOLDER = Path(__file__).parent / "shipped"
_VERSION_KEY = "bot_version"


def champion_name(version: int) -> str:
    return f"champion-v{version}"


def make_champion(rules: Rules, version: int) -> LoadedBot:
    """The network of this version whose rules are nearest to those asked for."""
    name = champion_name(version)
    files = (FOLDER / f"{champion_name(n)}-{_variant(rules)}.onnx" for n in range(version, 0, -1))
    bot = open_model(next(file for file in files if file.exists()).read_bytes(), name)
    bot.metadata[_VERSION_KEY] = name
    return bot


def make_newest_champion(rules: Rules) -> LoadedBot:
    return renamed(make_champion(rules, VERSIONS[-1]), NEWEST)


def is_champion(bot: LoadedBot) -> bool:
    return _VERSION_KEY in bot.metadata


def heir_version(bot: LoadedBot) -> str | None:
    """A champion's version, if it has its file from an earlier one."""
    name = bot.metadata.get(_VERSION_KEY)
    if name and bot.rules and not (FOLDER / f"{name}-{_variant(bot.rules)}.onnx").exists():
        return name
    return None


def bot_versions(bots: Iterable[LoadedBot]) -> dict[str, str]:
    """The version of each champion among the bots, and of each text bot's prompt."""
    every = all_members(list(bots))
    keys = (_VERSION_KEY, PROMPT_KEY)
    return {bot.name: bot.metadata[key] for bot in every for key in keys if key in bot.metadata}


def with_version(name: str, versions: Mapping[str, str]) -> str:
    """A bot's name for people to read, which says its version if `versions` has one."""
    version = versions.get(name, name)
    return version if name in (NEWEST, version) else f"{name} ({version})"


def _variant(rules: Rules) -> str:
    if rules.num_players == 2 and rules.open_deck:
        return "2p-open"
    if rules.num_players == 4 and {"greedy", "sad"} & set(rules.wild_cards):
        return "4p-wild"
    return f"{rules.num_players}p"
