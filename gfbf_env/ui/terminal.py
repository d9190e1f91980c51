"""Playing, watching and stepping through a game in a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.records.record import GameRecord, replay_envs, snapshots
from gfbf_env.render.rules_summary import teach_rules
from gfbf_env.render.text import headline
from gfbf_env.render.view import HIDDEN, PlayerView, acting_seat
from gfbf_env.render.words import counted
from gfbf_env.support.checks import brief, printable
from gfbf_env.ui.advice import describe_policy
from gfbf_env.ui.answers import question
from gfbf_env.ui.narration import Event, Narrator
from gfbf_env.ui.session import GameSession

MAX_PAUSE = 60
_PIPE_WIDTH = 200
_STYLES = {"G": "bold yellow", "B": "bold red", "R": "bold green", "S": "bold blue", "X": "bold"}
_QUIT = (None, "q", "quit", "exit")
_STEP_KEYS = "[Enter] next  [b] back  [a number] go to that move  [e] end  [q] quit"


class Screen:
    """`pause` is the seconds after each move that is told. A pipe or a file gets no pauses."""

    def __init__(self, narrator: Narrator, pause: float = 0, pausing: bool = True) -> None:
        is_number = isinstance(pause, int | float) and not isinstance(pause, bool)
        if not (is_number and 0 <= pause <= MAX_PAUSE):
            raise ValueError(f"pause must be from 0 to {MAX_PAUSE} seconds, not {brief(pause)}")
        live = sys.stdout.isatty()
        self.narrator, self._pause = narrator, pause if live and pausing else 0
        self._console = Console(
            width=None if live else _PIPE_WIDTH,
            force_jupyter=False,  # a notebook would get a block of HTML for each line
            markup=False,  # a name such as "[red]" stays text
            emoji=False,
            highlight=False,
        )

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(self._encodable(text), style=style)

    def ask(self, prompt: str) -> str | None:
        """A line in lower case, or None at the end of input."""
        try:
            return input(prompt).strip().lower()
        except UnicodeDecodeError:
            return "\N{REPLACEMENT CHARACTER}"
        except EOFError:
            self.say()
            return None

    def tell(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.told:
                self.say(f"  {event.text}", _STYLES.get(event.card, ""))
                time.sleep(self._pause)

    def rules(self) -> None:
        for card, line in teach_rules(self.narrator.rules):
            self.say(f"{f'[{card.lower()}]' if card else ' - '} {line}")

    def table(self, view: PlayerView) -> None:
        titles = ("", "", "Party", "Hand")
        grid = Table(*(Column(each, overflow="fold") for each in titles), box=None)
        grid.header_style = "dim"
        for seat, name in enumerate(self.narrator.names):
            party = _cards(view["parties"][seat].ljust(view["goods_to_win"], "."))
            label = Text(self._encodable(name))
            grid.add_row(">" * (seat == view["to_act"]), label, party, _hand(view, seat))
        self.say()
        self.say(headline(view, self.narrator.names), "bold")
        self._console.print(grid)
        if view["stack"]:
            sent = f" ({view['stack_sent']} sent)" if view["stack_sent"] else ""
            self._pile(f"Stack{sent}, top first: ", view["stack"])
        if view["left_out"].strip(HIDDEN):
            self._pile("Left out: ", view["left_out"])

    def _pile(self, title: str, cards: str) -> None:
        self._console.print(Padding(Text(title) + _cards(cards), (0, 0, 0, 4), expand=False))

    def _encodable(self, text: str) -> str:
        """Letters that the console lacks are spelt out, since "??" would make names look alike."""
        encoding = self._console.encoding
        return text.encode(encoding, "backslashreplace").decode(encoding)


def _cards(cards: str) -> Text:
    return Text(" ").join(Text(card, _STYLES.get(card, "dim")) for card in cards)


def _hand(view: PlayerView, seat: int) -> Text:
    hand, known = view["hands"][seat], view["known"][seat]
    if hand and HIDDEN not in hand:
        return _cards(hand)
    size = Text(counted(len(hand), "card"))
    return size + Text(", known: ", "dim") + _cards(known) if known else size


def play_in_terminal(session: GameSession, adviser: LoadedBot, screen: Screen) -> None:
    """Play until the game ends or the person leaves."""
    screen.say("Good Face Bad Face", "bold")
    screen.rules()
    screen.say()
    while True:
        screen.tell(session.play_bots())
        screen.table(session.view)
        if session.over or not _take_turn(session, adviser, screen):
            return


def narrate(events: Iterable[Event], start: PlayerView, screen: Screen) -> None:
    """Tell a whole game, with the table before each round and at the end."""
    screen.table(start)
    for event in events:
        screen.tell([event])
        if event.after["round"] != event.before["round"] or event.after["to_act"] is None:
            screen.table(event.after)


def replay_in_terminal(record: GameRecord, bot: LoadedBot | None, screen: Screen) -> None:
    """Step through a game on request, or tell all of it if nobody is there to ask."""
    narrator = screen.narrator
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        events = _with_advice(record, bot, screen) if bot else narrator.events(record)
        narrate(events, narrator.view(next(snapshots(record))), screen)
        return
    screen.say(_STEP_KEYS, "dim")
    move: int | None = 0
    while move is not None:
        if move:
            screen.tell([next(narrator.events(record, move - 1))])
        env = next(replay_envs(record, move, observation="history"))
        screen.table(narrator.view(env.snapshot()))
        if bot:
            _advise(env, bot, screen)
        move = _next_move(move, len(record.moves), screen)


def _with_advice(record: GameRecord, bot: LoadedBot, screen: Screen) -> Iterator[Event]:
    envs = replay_envs(record, observation="history")
    for event, env in zip(screen.narrator.events(record), envs, strict=False):
        _advise(env, bot, screen)
        yield event


def _keys(view: PlayerView) -> str:
    hand = view["hands"][acting_seat(view)].lower()
    if view["phase"] == "building":
        example = hand[-1] + " " + hand[0] if len(hand) > 1 else hand
        moves = f'Type its cards, such as "{example}".'
    elif view["phase"] == "keeping":
        moves = f'Type the card, such as "{hand[0]}".'
    elif view["must_flip"]:
        moves = "[f] flip"
    else:
        moves = f"[f] flip  [p] {'take back' if view['phase'] == 'returned' else 'pass'}"
    return f"{moves}  [h] hint  [?] rules  [q] quit"


def _take_turn(session: GameSession, adviser: LoadedBot, screen: Screen) -> bool:
    """Ask until the person moves. Returns False if they leave instead."""
    screen.say(question(session.view, session.narrator), "bold")
    screen.say(_keys(session.view), "dim")
    while (answer := screen.ask("> ")) not in _QUIT:
        try:
            if answer in ("?", "help", "rules"):
                screen.rules()
                screen.say(_keys(session.view), "dim")
            elif answer in ("h", "hint"):
                screen.say(session.hint(adviser))
            else:
                screen.tell(session.answer(answer or ""))
                return True
        except ValueError as error:  # an adviser's fault must not end the game either
            screen.say(printable(str(error)))
    return False


def _advise(env: GoodFaceBadFaceEnv, bot: LoadedBot, screen: Screen) -> None:
    seat = env.snapshot()["to_act"]
    # A bot's chances in another seat would hint at that seat's cards.
    if seat is not None and screen.narrator.viewer in (None, seat):
        screen.say(f"    {describe_policy(bot, env)}", "dim")


def _next_move(move: int, total: int, screen: Screen) -> int | None:
    while (answer := screen.ask(f"move {move} of {total}> ")) not in _QUIT:
        if answer in ("", "n", "next"):
            return move + 1 if move < total else None
        if answer in ("b", "back"):
            return max(move - 1, 0)
        if answer in ("e", "end"):
            return total
        if answer and answer.isdecimal() and len(answer) < 10 and int(answer) <= total:
            return int(answer)
        screen.say(f"The game has {counted(total, 'move')}. {_STEP_KEYS}")
    return None
