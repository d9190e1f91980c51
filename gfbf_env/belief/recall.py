"""All that one player has seen of a game, read from the engine while a trace is replayed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from gfbf_env.cards import FIRST_CARD, FLIP, LETTERS, PASS, SAD, spell
from gfbf_env.engine import single
from gfbf_env.engine.single import HOLDER_MASK, HOLDER_SHIFT, PHASE_SHIFT
from gfbf_env.engine.state import BUILDING, DEALING
from gfbf_env.engine.trace import FORFEIT, Trace, play, thaw
from gfbf_env.render.view import PlayerView, player_view, take_snapshot
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

STACKS, PASSES, FLIPS, KEEPS, DEALS, FORFEITS = "spfkdx"


class Event(NamedTuple):
    """One move, or the whole of Sad's deal, as the player saw it."""

    round: int
    seat: int
    what: str
    card: str = ""  # the card stacked, flipped or kept, if the player saw it
    gains: tuple[str, ...] = ()  # by seat, the cards that went face up into its hand
    receivers: tuple[int, ...] = ()  # who got each card that Sad moved face down, in order
    given: str = ""  # those of them that the player gave or got, sorted


@dataclass(frozen=True)
class InfoState:
    """An information state. It holds nothing that its player has not seen."""

    rules: Rules
    text: str
    # The text fixes these, so they need not be hashed or compared.
    seat: int = field(compare=False)
    opening: PlayerView = field(compare=False)  # of the start of the game
    events: tuple[Event, ...] = field(compare=False)


class InfoStateCache:
    """Each player's information state in one trace, updated only when it is asked for."""

    def __init__(self) -> None:
        # By seat: what they knew after so many moves, and the game's record at that point.
        self._cached: dict[int, tuple[InfoState, int, bytes]] = {}

    def recall(self, trace: Trace, rules: Rules, seat: int) -> InfoState:
        """What the seat knows now. Sad's deal is seen only once it is complete."""
        if seat not in self._cached:
            self._cached[seat] = _first_info_state(trace, rules, seat), 0, trace.start
        info_state, done, record = self._cached[seat]
        if done < len(trace.moves):
            reader = _EventReader(thaw(record), rules, seat)
            info_state = _extended(info_state, tuple(reader.read(trace.moves[done:])))
            self._cached[seat] = info_state, done + reader.done, reader.record
        return info_state

    def assume(self, info_state: InfoState, trace: Trace, game: Array) -> None:
        """Spare the replay of a trace that was made to fit this information state."""
        self._cached[info_state.seat] = info_state, len(trace.moves), game.tobytes()

    def __deepcopy__(self, memo: dict[int, object]) -> "InfoStateCache":
        copy = InfoStateCache()
        copy._cached = dict(self._cached)  # an entry never changes, so copies can share it
        return copy

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return InfoStateCache, ()  # all of it can be worked out again


@lru_cache(maxsize=64)
def _rules_id(rules: Rules) -> str:
    return rules.id


def _first_info_state(trace: Trace, rules: Rules, seat: int) -> InfoState:
    view = player_view(take_snapshot(thaw(trace.start)[0]), rules, seat)
    piles = view["hands"], view["parties"]
    hands, parties = ("/".join(pile or "-" for pile in each) for each in piles)
    text = (
        f"player_{seat} rules={_rules_id(rules)} hands={hands} parties={parties} "
        f"left_out={view['left_out'] or '-'} owner={view['owner']}"
    )
    return InfoState(rules, text, seat, view, ())


def _extended(info_state: InfoState, events: tuple[Event, ...]) -> InfoState:
    parts = [info_state.text]
    last_round = info_state.events[-1].round if info_state.events else None
    for event in events:
        gap = " " if event.round == last_round else "\n"
        given = f":{event.given}" if event.given else ""
        parts.append(f"{gap}{event.seat}{event.what}{event.card}{given}")
        last_round = event.round
    return replace(info_state, text="".join(parts), events=info_state.events + events)


class _EventReader:
    """Plays moves in a game and tells what one seat sees. It learns each effect from the engine."""

    def __init__(self, game: Array, rules: Rules, seat: int) -> None:
        self.done = 0  # the moves behind the events so far
        self.record = game.tobytes()  # the game after those
        self._game, self._seat = game, seat
        self._status = single.status_of(game)
        self._hands = game["seats"]["hand"][0, : rules.num_players]
        self._stack, self._stack_counts = game["stack"][0], game["stack_counts"][0]
        self._round, self._owner = game["round"], game["owner"]

    def read(self, moves: bytearray) -> Iterator[Event]:
        place = 0
        while place < len(moves):
            event = self._event(moves, place)
            if event is None:
                return
            place += len(event.receivers) if event.what == DEALS else 1
            self.done, self.record = place, self._game.tobytes()
            yield event

    def _event(self, moves: bytearray, place: int) -> Event | None:
        move, phase = moves[place], self._status >> PHASE_SHIFT
        when, who = self._round.item(), self._status >> HOLDER_SHIFT & HOLDER_MASK
        if phase == DEALING:
            return self._deal(when, who, moves[place:])
        if move == FLIP:
            return self._flip(when, who)
        if move in (PASS, FORFEIT):
            self._play(move)
            return Event(when, who, PASSES if move == PASS else FORFEITS)
        card = LETTERS[move - FIRST_CARD] if who == self._seat else ""
        if phase == BUILDING:
            self._play(move)
            return Event(when, who, STACKS, card)
        owner, given = self._owner.item(), self._hands[who].tolist()
        given[move - FIRST_CARD] -= 1
        self._play(move)
        seen = spell(given) if self._seat in (who, owner) else ""
        return Event(when, who, KEEPS, card, self._takes_sad(who), (owner,) * sum(given), seen)

    def _flip(self, when: int, who: int) -> Event:
        kind = [depths & 1 for depths in self._stack.tolist()].index(1)
        owner, before = self._owner.item(), self._holdings()
        before[owner][kind] -= 1
        self._play(FLIP)
        gains = tuple(
            "" if old == new else spell(map(int.__sub__, new, old))
            for old, new in zip(before, self._holdings(), strict=True)
        )
        return Event(when, who, FLIPS, LETTERS[kind], gains)

    def _deal(self, when: int, who: int, moves: bytearray) -> Event | None:
        receivers, seen = [], [0] * len(LETTERS)
        for move in moves:
            self._play(move)
            receivers.append(self._game["dealt_to"].item())
            seen[move - FIRST_CARD] += self._seat in (who, receivers[-1])
            if self._status >> PHASE_SHIFT != DEALING:
                gains = self._takes_sad(who)
                return Event(when, who, DEALS, "", gains, tuple(receivers), spell(seen))
        return None

    def _play(self, move: int) -> None:
        self._status = play(self._game, move)

    def _holdings(self) -> list[list[int]]:
        """Each hand with its own stack, so that taking a stack back is not a gain."""
        hands, owner = self._hands.tolist(), self._owner.item()
        hands[owner] = list(map(int.__add__, hands[owner], self._stack_counts.tolist()))
        return hands

    def _takes_sad(self, who: int) -> tuple[str, ...]:
        return tuple(LETTERS[SAD] * (seat == who) for seat in range(len(self._hands)))
