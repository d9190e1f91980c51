"""The bots that the page may ask for. A request only picks among them, so it can name no file."""

import functools
import threading
from collections.abc import Iterable, Sequence

from gfbf_env.bots.loading import SHIPPED, load_bot
from gfbf_env.bots.protocol import LoadedBot, renamed
from gfbf_env.rules import Rules
from gfbf_env.support.checks import brief
from gfbf_env.ui.names import short_names
from gfbf_env.ui.seating import Guest


class BotMenu:
    """A bot's key is its full name, and its label a short one. Its lock is held while it thinks."""

    def __init__(self, guests: Sequence[Guest]) -> None:
        listed = list(dict.fromkeys([*SHIPPED, *guests]))
        keys = _numbered(bot if isinstance(bot, str) else bot.name or "unnamed" for bot in listed)
        self.keys = dict(zip(listed, keys, strict=True))
        self.labels = dict(zip(keys, _numbered(short_names(keys)), strict=True))
        self.locks = {key: threading.Lock() for key in keys}
        self._guests, self._load = dict(zip(keys, listed, strict=True)), functools.cache(load_bot)

    def load(self, key: object, rules: Rules) -> LoadedBot:
        if not isinstance(key, str) or key not in self.labels:
            raise ValueError(f"This table was not started with the bot {brief(key)}.")
        return renamed(self._load(self._guests[key], rules=rules), key)

    def labelled(self, key: object, rules: Rules) -> LoadedBot:
        bot = self.load(key, rules)
        return renamed(bot, self.labels[bot.name])


def _numbered(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that is taken."""
    unique: list[str] = []
    for name in names:
        candidates = (name, *(f"{name} ({number})" for number in range(2, len(unique) + 2)))
        unique.append(next(each for each in candidates if each not in unique))
    return unique
