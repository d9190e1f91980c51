"""Printing a table and its moves in a terminal."""

import sys
import time
from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from gfbf_env.render.text import headline
from gfbf_env.render.view import HIDDEN, PlayerView
from gfbf_env.render.words import counted
from gfbf_env.ui.narration import Event, Narrator

_PIPE_WIDTH = 200
_STYLES = {"G": "bold yellow", "B": "bold red", "R": "bold green", "S": "bold blue", "X": "bold"}


class Screen:
    """`pause` is the seconds after each move that is told. A pipe or a file gets no pauses."""

    def __init__(self, narrator: Narrator, pause: float = 0) -> None:
        live = sys.stdout.isatty()
        self._narrator, self._pause = narrator, pause if live else 0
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

    def table(self, view: PlayerView) -> None:
        titles = ("", "", "Party", "Hand")
        grid = Table(*(Column(each, overflow="fold") for each in titles), box=None)
        grid.header_style = "dim"
        for seat, name in enumerate(self._narrator.names):
            party = _cards(view["parties"][seat].ljust(view["goods_to_win"], "."))
            label = Text(self._encodable(name))
            grid.add_row(">" * (seat == view["to_act"]), label, party, _hand(view, seat))
        self.say()
        self.say(headline(view, self._narrator.names), "bold")
        self._console.print(grid)
        for title, cards in self._piles(view):
            self._console.print(Padding(Text(title) + _cards(cards), (0, 0, 0, 4), expand=False))

    def _encodable(self, text: str) -> str:
        """Letters that the console lacks are spelt out, since "??" would make names look alike."""
        encoding = self._console.encoding
        return text.encode(encoding, "backslashreplace").decode(encoding)

    def _piles(self, view: PlayerView) -> Iterable[tuple[str, str]]:
        if view["stack"]:
            sent = f" ({view['stack_sent']} sent)" if view["stack_sent"] else ""
            yield f"Stack{sent}, top first: ", view["stack"]
        if view["left_out"].strip(HIDDEN):
            yield "Left out: ", view["left_out"]


def _cards(cards: str) -> Text:
    return Text(" ").join(Text(card, _STYLES.get(card, "dim")) for card in cards)


def _hand(view: PlayerView, seat: int) -> Text:
    hand, known = view["hands"][seat], view["known"][seat]
    if hand and HIDDEN not in hand:
        return _cards(hand)
    size = Text(counted(len(hand), "card"))
    return size + Text(", known: ", "dim") + _cards(known) if known else size
