"""Games and records as the page gets them, with only the cards that its viewer may see."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice

from gfbf_env.bots.champion import with_version
from gfbf_env.bots.protocol import LoadedBot, renamed
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.records.json_text import to_json
from gfbf_env.records.record import GameRecord, replay_envs
from gfbf_env.render.rules_summary import teach_rules
from gfbf_env.render.text import headline
from gfbf_env.render.view import PlayerView, acting_seat
from gfbf_env.support.checks import brief, check_flag, check_integer
from gfbf_env.ui.advice import action_probabilities, describe_stacks, lacks_answer, only_chooses
from gfbf_env.ui.answers import question
from gfbf_env.ui.narration import Event, Narrator, spell_out
from gfbf_env.ui.seating import rules_caveat
from gfbf_env.ui.session import GameSession, versions_of

LOG_LINES = 60
PATIENCE = 1.0  # seconds that a reply waits for the bots

Data = dict[str, object]  # a JSON object, to or from the page


class StaleError(ValueError):
    """A request was meant for a turn that has passed."""


class WebGame:
    """The bots move in a thread, so that one that hangs holds up no request.

    `locks` has each bot's by seat, and `fixed` is the part of each reply that never changes.
    """

    def __init__(
        self, session: GameSession, locks: Sequence["threading.Lock | None"], fixed: Data
    ) -> None:
        self.session, self._locks, self._fixed = session, locks, fixed
        self.saved: str | None = None  # a record shows every card, so it comes with the end
        self._fault: str | None = None
        self._dealt, self._requests = session.view, threading.RLock()
        self._told: deque[tuple[int, Event]] = deque(maxlen=LOG_LINES)  # each with its turn
        self._start_bots()

    def check_turn(self, turn: object) -> None:
        """`turn` is the one that the page was showing, so a move sent twice is made once."""
        session = self.session
        if turn != session.moves or self.saved or session.view["to_act"] != session.narrator.viewer:
            raise StaleError("That turn was already played. Here is the game as it stands.")

    def move(self, turn: object, answer: object) -> Data:
        if not isinstance(answer, str):
            raise ValueError(f"A move is text, not {brief(answer)}.")
        with self._requests:
            self.check_turn(turn)
            self._tell(self.session.answer(answer))
            self._start_bots()
            return self.state(turn)

    def end(self, fault: str | None) -> None:
        if not self.saved:
            self._fault, self.saved = fault, to_json(self.session.record().to_dict())

    def state(self, shown: object) -> Data:
        """The game, with the events after the turn `shown`, if that is a number."""
        with self._requests:
            self._bots.join(0 if self.saved else PATIENCE)
            thinking = self._bots.is_alive() and not self.saved
            told, saved = list(self._told), None if thinking else self.saved
        narrator = self.session.narrator
        turn, view = (told[-1][0], told[-1][1].after) if told else (0, self._dealt)
        stopped = {"status": f"Stopped in round {view['round'] + 1}"} if self._fault else {}
        return self._fixed | {
            "turn": turn,
            "table": _table(view, narrator) | stopped,
            "thinking": thinking,
            "question": None if thinking or saved else question(view, narrator),
            "maxStack": narrator.rules.max_stack,
            "lesson": teach_rules(narrator.rules),
            "log": [_log_line(event) for _, event in told],
            "events": [_scene(e, narrator) for t, e in told if type(shown) is int and t > shown],
            "fault": self._fault,
            "record": saved,  # the browser keeps it, so that it outlives the server
        }

    def _start_bots(self) -> None:
        self._bots = threading.Thread(target=self._play_bots, daemon=True)
        self._bots.start()

    def _play_bots(self) -> None:
        session = self.session
        try:
            while not session.over and (lock := self._locks[acting_seat(session.view)]):
                with lock:
                    if self.saved:
                        return
                    self._tell([next(session.play_bots())])
        except ValueError as error:
            self.end(str(error))
        if session.over:
            self.end(None)

    def _tell(self, events: Iterable[Event]) -> None:
        if not self.saved:
            self._told.extend([(self.session.moves, event) for event in events if event.told])


def _scene(event: Event, narrator: Narrator) -> Data:
    tables = {"before": _table(event.before, narrator), "after": _table(event.after, narrator)}
    return {"kind": event.kind, "seat": event.seat} | _log_line(event) | tables


def _table(view: PlayerView, narrator: Narrator) -> Data:
    shown = {"names": narrator.names, "direction": narrator.rules.direction}
    return {**view, **shown, "status": headline(view, narrator.names)}


def _log_line(event: Event) -> Data:
    return {"text": event.text, "card": event.card, "round": event.before["round"]}


def review_frame(record: GameRecord, request: Data) -> Data:
    move, env, narrator = _position(record, request)
    start = max(0, move - LOG_LINES)
    events = list(islice(narrator.events(record, start), move - start))
    return {
        "table": _table(narrator.view(env.snapshot()), narrator),
        "log": [_log_line(event) for event in events if event.told],
        "last": _log_line(events[-1]) if events else None,
    }


def review_odds(record: GameRecord, request: Data, bot: LoadedBot, label: str) -> Data:
    """The heading comes with the odds, so that they never stand under another name or version."""
    move, env, narrator = _position(record, request)
    now, version = env.snapshot(), versions_of([bot]).get(bot.name, label)
    if now["to_act"] is None:
        raise ValueError("The game is over.")
    if narrator.viewer not in (None, now["to_act"]):
        raise ValueError("Another player is to move. Tick All cards to see the odds.")
    notes, choice = [rules_caveat(renamed(bot, label), record.rules)], "this move"
    if record.bot_versions.get(bot.name, version) != version:
        notes.append(f"Another version of {label} played this game.")
    if now["phase"] == "building":
        choice = f"the card under {spell_out(now['stack'])}" if now["stack"] else "the top card"
    if lacks_answer(bot, env):
        notes.append("It has no answer here, so it plays at random.")
    elif only_chooses(bot):
        notes.append("This bot gives no probabilities, so this is one choice.")
    elif now["phase"] == "building":
        notes.append(describe_stacks(bot, env))
    played = record.moves[move].action if move < len(record.moves) else None
    chances = action_probabilities(bot, env)
    return {
        "heading": f"Odds of {with_version(label, {label: version})} for {choice}",
        "odds": [each._asdict() | {"played": each.action == played} for each in chances],
        "note": " ".join(filter(None, notes)),
    }


def _position(record: GameRecord, request: Data) -> tuple[int, GoodFaceBadFaceEnv, Narrator]:
    """The game after `move` moves, told to `seat`: by default, whoever is to act."""
    move = check_integer("move", request.get("move"), 0, len(record.moves))
    env, seat = next(replay_envs(record, move, observation="history")), request.get("seat")
    if seat is None:
        seat = env.possible_agents.index(env.agent_selection)
    seat = check_integer("seat", seat, 0, record.rules.num_players - 1)
    viewer = None if check_flag("reveal", request.get("reveal", False)) else seat
    return move, env, Narrator(record.rules, record.players, viewer)
