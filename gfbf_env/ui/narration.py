"""What happened, in words. It is told from a player's view alone, so it gives nothing away."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gfbf_env.cards import FIRST_CARD, FLIP
from gfbf_env.records.moves import Move
from gfbf_env.records.record import GameRecord, snapshots
from gfbf_env.render.view import HIDDEN, PlayerView, Snapshot, player_view
from gfbf_env.render.words import BLANK_DOES, CARD_NAMES, YOU, counted, does
from gfbf_env.rules import Rules
from gfbf_env.support.checks import check_integer
from gfbf_env.ui.names import short_names


class Event(NamedTuple):
    """A move as one player saw it."""

    kind: str  # "stack", "send", "pass", "take", "flip", "keep" or "forfeit"
    seat: int
    card: str  # the one that was flipped
    text: str
    before: PlayerView
    after: PlayerView

    @property
    def told(self) -> bool:
        """A stack is told when it is sent, and not card by card."""
        return self.kind != "stack"


class Narrator:
    """Tells a game to the seat `viewer`, or with None to someone who sees every card.

    If the viewer is `playing`, they are called "You".
    """

    def __init__(
        self, rules: Rules, players: Sequence[str], viewer: int | None, playing: bool = False
    ) -> None:
        last = rules.num_players - 1
        self.rules = rules
        self.viewer = None if viewer is None else check_integer("seat", viewer, 0, last)
        you = viewer if playing else None
        names = short_names([YOU if seat == you else name for seat, name in enumerate(players)])
        self.names = [
            f"{name} {seat}" if names.count(name) > 1 and seat != you else name
            for seat, name in enumerate(names)
        ]

    def view(self, snapshot: Snapshot) -> PlayerView:
        return player_view(snapshot, self.rules, self.viewer)

    def event(self, move: Move, before: Snapshot, after: Snapshot) -> Event:
        """`before` and `after` are snapshots."""
        card = before["stack"][0] if move.action == FLIP else ""
        kind = kind_of(move.action, before["phase"])
        event = Event(kind, move.seat, card, "", self.view(before), self.view(after))
        return event._replace(text=self._text(event))

    def events(self, record: GameRecord, start: int = 0) -> Iterator[Event]:
        """An event for each move after the first `start`."""
        later = snapshots(record, start)
        before = next(later)
        for move, after in zip(record.moves[start:], later, strict=True):
            yield self.event(move, before, after)
            before = after

    def next_after(self, seat: int) -> str:
        turn = 1 if self.rules.direction == "left" else -1
        return self._whom((seat + turn) % self.rules.num_players)

    def _whom(self, seat: int) -> str:
        return "you" if self.names[seat] == YOU else self.names[seat]

    def _text(self, event: Event) -> str:
        seat, stack, owner = event.seat, event.before["stack"], event.before["owner"]
        name, cards = self.names[seat], counted(len(stack), "card")
        match event.kind:
            case "stack":
                card = event.after["stack"][-1]
                return f"{does(name, 'add')} {CARD_NAMES.get(card, 'a card')} to the stack."
            case "send":
                shown = "" if HIDDEN in stack else f": {spell_out(stack)}"
                return f"{does(name, 'send')} {cards} to {self.next_after(seat)}{shown}."
            case "pass":
                return f"{does(name, 'pass')} to {self.next_after(seat)}."
            case "take":
                return f"{does(name, 'take')} back {cards}."
            case "keep":
                given = counted(len(event.before["hands"][seat]) - 1, "card")
                return f"{does(name, 'give')} {given} to {self._whom(owner)}."
            case "flip":
                card = ("a " if event.card in "GB" else "") + CARD_NAMES[event.card]
                return f"{does(name, 'flip')} {card}{self._effect(event)}"
        return f"{does(name, 'forfeit')}."

    def _effect(self, event: Event) -> str:
        party, their = event.before["parties"][event.seat], self._their(event.seat)
        goods, bads = party.count("G"), party.count("B")
        if event.card == "G" and bads:
            moved = "It sends a Bad" if self.rules.good_stays else "It cancels a Bad, and both go"
            return f". {moved} to {their} hand."
        if event.card == "G":
            return f": {goods + 1} of {self.rules.goods_to_win}."
        if event.card == "B" and goods:
            return f"! It chases {counted(goods, 'Good')} out of {their} Party."
        if event.card == "B" and bads == 2:
            return f", the third. All three go to {their} hand."
        if event.card == "B":
            return f". It joins {their} Party."
        return f": {self._wild_effect(event)}."

    def _wild_effect(self, event: Event) -> str:
        seat, owner, their = event.seat, event.before["owner"], self._their(event.seat)
        if event.card == "X":
            return ", then ".join(BLANK_DOES[effect] for effect in self.rules.blank_effect)
        if event.card == "S":
            if len(event.before["hands"][seat]) < 2:
                return f"{their} hand has nothing to spare"
            to = "the others" if seat == owner else self._whom(owner)
            return f"all of {their} hand but one card goes to {to}"
        if seat == owner:
            return f"it waits in {their} Party and forces {their} next flip"
        party = event.before["parties"][seat]
        lost = "Bad" if "B" in party else "Good" if "G" in party else ""
        if not lost:
            return f"{their} Party has nothing to give"
        return f"a {lost} from {their} Party goes to {self._whom(owner)}"

    def _their(self, seat: int) -> str:
        return "your" if self.names[seat] == YOU else "their"


def spell_out(cards: str) -> str:
    """Names for a few cards, and letters for many."""
    return ", ".join(map(CARD_NAMES.__getitem__, cards)) if len(cards) <= 5 else " ".join(cards)


def kind_of(action: int | None, phase: str) -> str:
    if action is None:
        return "forfeit"
    if action >= FIRST_CARD:
        return "stack" if phase == "building" else "keep"
    if action == FLIP:
        return "flip"
    return {"building": "send", "offered": "pass", "returned": "take"}[phase]
