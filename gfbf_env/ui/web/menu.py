"""The bots that the page may ask for. A request only picks among them, so it can name no file."""

from collections.abc import Iterable

from gfbf_env.bots.loading import SHIPPED, load_bot
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.rules import Rules
from gfbf_env.support.checks import brief, check_integer, printable
from gfbf_env.ui.names import short_names


class BotMenu:
    """A bot's key is its full name, which means the same after a restart. Its place may not."""

    def __init__(self) -> None:
        self._sources: list[BotSource] = list(SHIPPED)
        self._loaded: dict[tuple[int, Rules], LoadedBot] = {}
        self.keys, self.labels = list(SHIPPED), list(SHIPPED)

    def add(self, bot: BotSource) -> int:
        """List a bot, unless it is there already, and give its place."""
        for place, listed in enumerate(self._sources):
            if listed is bot or (isinstance(bot, str) and listed == bot):
                return place
        self._sources.append(bot)
        self.keys = _numbered(printable(_name_of(each)) for each in self._sources)
        self.labels = _numbered(short_names(self.keys))
        return len(self._sources) - 1

    def label(self, choice: object) -> str:
        return self.labels[self._place(choice)]

    def load(self, choice: object, rules: Rules) -> LoadedBot:
        place = self._place(choice)
        if (place, rules) not in self._loaded:
            self._loaded[place, rules] = load_bot(self._sources[place], rules=rules)
        return self._loaded[place, rules]

    def _place(self, choice: object) -> int:
        """`choice` is a key, or a place."""
        if not isinstance(choice, str):
            return check_integer("a bot", choice, 0, len(self.keys) - 1)
        if choice not in self.keys:
            raise ValueError(f"This table was not started with the bot {brief(choice)}.")
        return self.keys.index(choice)


def _name_of(bot: BotSource) -> str:
    is_path = isinstance(bot, str) or hasattr(bot, "__fspath__")
    return str(bot if is_path else getattr(bot, "name", type(bot).__name__))


def _numbered(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that is taken."""
    unique: list[str] = []
    for name in names:
        candidates = (name, *(f"{name} ({number})" for number in range(2, len(unique) + 2)))
        unique.append(next(each for each in candidates if each not in unique))
    return unique
