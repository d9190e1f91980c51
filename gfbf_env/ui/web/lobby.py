"""All that the page can ask for, as plain data in and out. It knows nothing of HTTP."""

import secrets
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from gfbf_env.bots.protocol import BotSource, LoadedBot, renamed
from gfbf_env.cards import MAX_PLAYERS
from gfbf_env.records.record import GameRecord, parse_record
from gfbf_env.render.rules_summary import summarise_rules
from gfbf_env.rules import Rules
from gfbf_env.support.checks import brief
from gfbf_env.ui.caveats import rules_caveat
from gfbf_env.ui.session import HUMAN, GameSession, choose_seed
from gfbf_env.ui.web.games import Data, WebGame
from gfbf_env.ui.web.menu import BotMenu
from gfbf_env.ui.web.reviews import frame, summary

MAX_GAMES, MAX_RECORDS = 1000, 100

_Item = TypeVar("_Item")


class GoneError(ValueError):
    """The server does not have this game or record."""


class _Store(OrderedDict[str, _Item]):
    """A least-recently-used cache, with keys that cannot be guessed."""

    def __init__(self, what: str, capacity: int) -> None:
        super().__init__()
        self._what, self._capacity = what, capacity

    def add(self, item: _Item) -> str:
        key = secrets.token_urlsafe(16)
        self[key] = item
        if len(self) > self._capacity:
            self.popitem(last=False)
        return key

    def find(self, request: Data) -> _Item:
        key = request.get("id")
        if not isinstance(key, str) or key not in self:
            raise GoneError(f"The server no longer has this {self._what}.")
        self.move_to_end(key)
        return self[key]


class Lobby:
    """The games and records of one run of the server."""

    def __init__(
        self,
        options: Mapping[str, Any],
        opponents: Sequence[BotSource],
        adviser: BotSource,
        seat: int,
        seed: int | None,
    ) -> None:
        self._options, self._seat = dict(options), seat
        self._seed = None if seed is None else choose_seed(seed)
        self._run = secrets.token_hex(8)  # lets a page see that the server was restarted
        self._bots = BotMenu()
        self._opponents = [self._bots.add(bot) for bot in opponents]
        self._adviser = self._bots.add(adviser)
        self._games = _Store[WebGame]("game", MAX_GAMES)
        self._records = _Store[GameRecord]("record", MAX_RECORDS)
        self._opening: tuple[GameRecord, Data] | None = None

    def check_bots(self) -> None:
        """Load the command's own bots, so that a mistake shows before the page does."""
        for place in (*self._opponents, self._adviser):
            self._bots.load(place, Rules(**self._options))

    def start_with(self, record: GameRecord, seat: int | None, bot: BotSource | None) -> None:
        """Have each tab open this record first, and not a game."""
        self._opening = record, {"seat": seat, "bot": None if bot is None else self._bots.add(bot)}

    def menu(self, _: Data) -> Data:
        refusals = {str(count): self._refusal(count) for count in range(2, MAX_PLAYERS + 1)}
        return {
            "run": self._run,
            "bots": self._bots.labels,
            "keys": self._bots.keys,
            "opponents": self._opponents,
            "refusals": {count: reason for count, reason in refusals.items() if reason},
            "lesson": summarise_rules(Rules(**self._options)),
            "hasRecord": bool(self._opening),
        }

    def new_game(self, request: Data) -> Data:
        choices = request.get("opponents")
        if not isinstance(choices, list) or not 1 <= len(choices) < MAX_PLAYERS:
            raise ValueError(f"Choose 1 to {MAX_PLAYERS - 1} opponents, not {brief(choices)}.")
        if reason := self._refusal(len(choices) + 1):
            raise ValueError(reason)
        rules, seat = self._rules(len(choices) + 1), min(self._seat, len(choices))
        bots = [self._bots.load(choice, rules) for choice in choices]
        labels = [self._bots.label(choice) for choice in choices]
        session = GameSession(
            rules,
            [*bots[:seat], None, *bots[seat:]],
            seat,
            choose_seed(self._seed),
            [*labels[:seat], HUMAN, *labels[seat:]],
        )
        if self._seed is not None:
            self._seed += 1
        notes = [rules_caveat(self._labelled(choice, rules), rules) for choice in choices]
        game = WebGame(session, choices, [note for note in dict.fromkeys(notes) if note])
        return {"id": self._games.add(game)} | game.advance()

    def game(self, request: Data) -> Data:
        return self._games.find(request).advance()

    def move(self, request: Data) -> Data:
        return self._games.find(request).move(request.get("turn"), request.get("answer"))

    def hint(self, request: Data) -> Data:
        session = self._games.find(request).session
        rules = session.narrator.rules
        adviser = self._labelled(self._adviser, rules)
        return {"hint": session.hint(adviser), "note": rules_caveat(adviser, rules)}

    def save(self, request: Data) -> Data:
        return {"text": self._games.find(request).saved()}

    def review(self, request: Data) -> Data:
        """Open a finished game, the text of an uploaded record, or the command's own record."""
        choices: Data = {"seat": None, "bot": None}
        if "id" in request:
            record = self._games.find(request).record()
        elif isinstance(text := request.get("text"), str):
            record = parse_record(text, "This file cannot be opened")
        elif self._opening:
            record, choices = self._opening
        else:
            raise ValueError("Send the text of a record.")
        return {"id": self._records.add(record)} | summary(record) | choices

    def frame(self, request: Data) -> Data:
        record, choice = self._records.find(request), request.get("bot")
        get_bot = None if choice is None else lambda: self._labelled(choice, record.rules)
        return frame(record, request, get_bot)

    def _labelled(self, choice: object, rules: Rules) -> LoadedBot:
        return renamed(self._bots.load(choice, rules), self._bots.label(choice))

    def _rules(self, players: int) -> Rules:
        options: dict[str, Any] = self._options | {"num_players": players}
        return Rules(**options)

    def _refusal(self, players: int) -> str:
        """Why the command's rules cannot be played by this many, or ""."""
        wilds = [name.capitalize() for name in Rules(**self._options).wild_cards]
        if players == 2 and len(wilds) > 1:
            listed = f"{', '.join(wilds[:-1])} and {wilds[-1]}"
            return f"Two players may use only one wild card, and this table has {listed}."
        if self._can_deal(players):
            return ""
        most = max(filter(self._can_deal, range(2, MAX_PLAYERS + 1)))
        return f"This table's deck has cards for at most {most} players."

    def _can_deal(self, players: int) -> bool:
        try:
            self._rules(players)
        except ValueError:
            return False
        return True
