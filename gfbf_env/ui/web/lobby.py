"""All that the page can ask for, as plain data in and out. It knows nothing of HTTP."""

import functools
import itertools
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from gfbf_env.bots.loading import SHIPPED, load_bot
from gfbf_env.bots.protocol import LoadedBot, renamed
from gfbf_env.cards import MAX_PLAYERS
from gfbf_env.records.record import GameRecord, parse_record
from gfbf_env.render.rules_summary import teach_rules
from gfbf_env.rules import Rules
from gfbf_env.support.checks import brief
from gfbf_env.ui.names import short_names
from gfbf_env.ui.narration import Narrator
from gfbf_env.ui.seating import Guest, rules_caveat
from gfbf_env.ui.session import GameSession, choose_seed
from gfbf_env.ui.web.games import Data, WebGame, review_frame, review_odds

MAX_GAMES, MAX_RECORDS = 1000, 100

_Item = TypeVar("_Item")


class GoneError(ValueError):
    """The server does not have this game or record."""


class _Store(OrderedDict[str, _Item]):
    """A least-recently-used cache, with keys that cannot be guessed."""

    def add(self, item: _Item, capacity: int, key: str = "") -> str:
        self[key := key or secrets.token_urlsafe(16)] = item
        if len(self) > capacity:
            self.popitem(last=False)
        return key

    def find(self, request: Data) -> _Item:
        key = request.get("id")
        if not isinstance(key, str) or key not in self:
            raise GoneError("The server no longer has this game.")
        self.move_to_end(key)
        return self[key]


class BotMenu:
    """The bots that the page may ask for. A request only picks among them, so it can name no file.

    A bot's key is its full name, and its label a short one. Its lock is held while it thinks.
    """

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


class Lobby:
    """The games and records of one run of the server. With a `record`, the page starts at that."""

    def __init__(
        self,
        options: Mapping[str, Any],
        opponents: Sequence[Guest],
        adviser: Guest,
        seat: int,
        seed: int | None,
        record: tuple[GameRecord, int | None, Guest | None] | None = None,
    ) -> None:
        self._options, self._seat, self._opening = dict(options), seat, record
        self._seeds = itertools.repeat(None) if seed is None else itertools.count(choose_seed(seed))
        self._run = secrets.token_hex(8)  # lets a page see that the server was restarted
        self._bots = BotMenu([*opponents, adviser, (record and record[2]) or adviser])
        self._opponents = [self._bots.keys[bot] for bot in opponents]
        self._adviser = self._bots.keys[adviser]
        self._games, self._records = _Store[WebGame](), _Store[GameRecord]()

    def menu(self, _: Data) -> Data:
        refusals = {}
        for players in range(2, MAX_PLAYERS + 1):
            try:
                self._rules(players)
            except ValueError as error:
                refusals[players] = f"Not for {players} players: {str(error).split('. ')[0]}."
        return {
            "run": self._run,
            "bots": list(self._bots.labels.items()),
            "opponents": self._opponents,
            "refusals": refusals,
            "lesson": teach_rules(Rules(**self._options)),
            "hasRecord": bool(self._opening),
        }

    def new_game(self, request: Data) -> Data:
        keys = request.get("opponents")
        if not isinstance(keys, list) or not 1 <= len(keys) < MAX_PLAYERS:
            raise ValueError(f"Choose 1 to {MAX_PLAYERS - 1} opponents, not {brief(keys)}.")
        rules, seat = self._rules(len(keys) + 1), min(self._seat, len(keys))
        notes = dict.fromkeys(rules_caveat(self._bots.labelled(key, rules), rules) for key in keys)
        seated = [*keys[:seat], None, *keys[seat:]]
        bots = [key and self._bots.load(key, rules) for key in seated]
        labels = [self._bots.labels[key] if key else "" for key in seated]
        session = GameSession(rules, bots, seat, choose_seed(next(self._seeds)), labels)
        locks = [self._bots.locks.get(key or "") for key in seated]
        game = WebGame(session, locks, {"opponents": keys, "notes": list(filter(None, notes))})
        return {"id": self._games.add(game, MAX_GAMES)} | game.state(0)

    def game(self, request: Data) -> Data:
        return self._games.find(request).state(request.get("turn"))

    def move(self, request: Data) -> Data:
        return self._games.find(request).move(request.get("turn"), request.get("answer"))

    def stop(self, request: Data) -> Data:
        self._games.find(request).end("you did not wait for a bot's move")
        return self.game(request)

    def hint(self, request: Data) -> Data:
        game = self._games.find(request)
        rules = game.session.narrator.rules
        adviser = self._bots.labelled(self._adviser, rules)
        with self._bots.locks[self._adviser]:
            game.check_turn(request.get("turn"))
            return {"hint": game.session.hint(adviser), "note": rules_caveat(adviser, rules)}

    def review(self, request: Data) -> Data:
        """Open an ended game or a record by its `id`, or else from `text`, or the command's own."""
        seat, bot, key, text = None, None, str(request.get("id", "")), request.get("text")
        if key in self._records:
            record = self._records[key]
        elif key and not text and not (text := self._games.find(request).saved):
            raise ValueError("A record shows every card, so it is ready when the game is over.")
        elif isinstance(text, str):
            record = parse_record(text, "This file cannot be opened")
        elif self._opening:
            record, seat, bot = self._opening
        else:
            raise ValueError("Send the text of a record.")
        return {
            "id": self._records.add(record, MAX_RECORDS, key),
            "moves": len(record.moves),
            "names": Narrator(record.rules, record.players, None).names,
            "lesson": teach_rules(record.rules),
            "seat": seat,
            "bot": bot and self._bots.keys[bot],
        }

    def frame(self, request: Data) -> Data:
        return review_frame(self._records.find(request), request)

    def odds(self, request: Data) -> Data:
        record, key = self._records.find(request), request.get("bot")
        bot = self._bots.load(key, record.rules)
        with self._bots.locks[bot.name]:
            return review_odds(record, request, bot, self._bots.labels[bot.name])

    def _rules(self, players: int) -> Rules:
        options: dict[str, Any] = self._options | {"num_players": players}
        return Rules(**options)
