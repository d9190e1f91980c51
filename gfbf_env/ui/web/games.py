"""One tab's game, as the page gets it. Everything here comes from the person's view."""

from collections import deque
from collections.abc import Iterable, Sequence

from gfbf_env.bots.protocol import BotError
from gfbf_env.records.json_text import to_json
from gfbf_env.records.record import GameRecord
from gfbf_env.render.rules_summary import summarise_rules
from gfbf_env.render.view import PlayerView
from gfbf_env.support.checks import brief
from gfbf_env.ui.answers import question
from gfbf_env.ui.narration import Event, Narrator
from gfbf_env.ui.session import GameSession

LOG_LINES = 60

Data = dict[str, object]  # a JSON object, to or from the page


class StaleError(ValueError):
    """A move was meant for a turn that has passed."""


class WebGame:
    """`opponents` are as the request chose them, and `notes` are caveats about them."""

    def __init__(
        self, session: GameSession, opponents: Sequence[object], notes: Sequence[str]
    ) -> None:
        self.session, self._opponents, self._notes = session, list(opponents), list(notes)
        self._log: deque[Data] = deque(maxlen=LOG_LINES)
        self._fault: str | None = None

    @property
    def ended(self) -> bool:
        """A bot's fault ends a game for good, since its record then shows every card."""
        return self.session.over or self._fault is not None

    def move(self, turn: object, answer: object) -> Data:
        """`turn` is the one that the page was showing, so a move sent twice is made once."""
        if turn != self.session.moves:
            raise StaleError("That turn has already been played.")
        if not isinstance(answer, str):
            raise ValueError(f"A move is text, not {brief(answer)}.")
        return self.advance(self.session.answer(answer))

    def advance(self, made: Iterable[Event] = ()) -> Data:
        """Let the bots move, and give the game with the events that the page has yet to show."""
        events = list(made)
        try:
            for event in () if self.ended else self.session.play_bots():
                events.append(event)
        except BotError as error:
            self._fault = str(error)
        told = [event for event in events if event.text]
        self._log.extend(map(log_line, told))
        return self._state() | {"events": [self._scene(event) for event in told]}

    def record(self) -> GameRecord:
        if not self.ended:
            raise ValueError("A record shows every card, so it is ready when the game is over.")
        return self.session.record()

    def saved(self) -> str:
        return to_json(self.record().to_dict())

    def _state(self) -> Data:
        session, narrator = self.session, self.session.narrator
        shown = table(session.view, narrator)
        if self._fault is not None:
            shown["status"] = f"A bot failed in round {session.view['round'] + 1}"
        return {
            "turn": session.moves,
            "opponents": self._opponents,
            "notes": self._notes,
            "table": shown,
            "question": question(session.view, narrator) if session.is_humans_turn else None,
            "maxStack": narrator.rules.max_stack,
            "lesson": summarise_rules(narrator.rules),
            "log": list(self._log),
            "fault": self._fault,
            # The tab keeps it, so that Save still works after the server has stopped.
            "record": self.saved() if self.ended else None,
        }

    def _scene(self, event: Event) -> Data:
        narrator = self.session.narrator
        tables = {"before": table(event.before, narrator), "after": table(event.after, narrator)}
        return {"kind": event.kind, "seat": event.seat} | log_line(event) | tables


def table(view: PlayerView, narrator: Narrator) -> Data:
    shown = {"names": narrator.names, "direction": narrator.rules.direction}
    return {**view, **shown, "status": narrator.status(view)}


def log_line(event: Event) -> Data:
    return {"text": event.text, "card": event.card, "round": event.before["round"]}
