"""Drawing a whole game that fits an information state. The true game is never an input.

A card that another player stacks or keeps unseen counts as drawn at random from their hand.
"""

import random
from collections import Counter
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

import numpy as np

from gfbf_env.belief.piles import AWAY, Piles
from gfbf_env.belief.recall import DEALS, FLIPS, FORFEITS, KEEPS, PASSES, STACKS, Event, InfoState
from gfbf_env.cards import (
    FIRST_CARD,
    FLIP,
    GREEDY,
    KINDS,
    LETTERS,
    MAX_PLAYERS,
    PASS,
    count_kinds,
    spell,
)
from gfbf_env.engine import single
from gfbf_env.engine.generator import seed_words
from gfbf_env.engine.positions import Position, start_from
from gfbf_env.engine.state import deck_counts, new_games
from gfbf_env.engine.trace import FORFEIT, Trace, play, thaw
from gfbf_env.render.view import HIDDEN
from gfbf_env.support.arrays import Array

# A seat's pile is its hand with its own stack. The player's own hand is known, so their pile
# only holds cards on the way to or from it.
_DECK, _STACK = MAX_PLAYERS, MAX_PLAYERS + 1
_ANY_CARD = 255  # a stacked card that nothing later depends on
_OPEN_MOVES = {PASSES: PASS, FLIPS: FLIP, FORFEITS: FORFEIT}
_STREAM = 2  # keeps a sample's generator apart from that of a game with the same seed


@lru_cache(maxsize=4)  # a search asks for many samples of one information state
class _Sampler:
    """A trace with gaps, and for each gap the unseen draw that fills it."""

    def __init__(self, info_state: InfoState) -> None:
        self._me, self._opening = info_state.seat, info_state.opening
        self._blank = new_games(info_state.rules, 1).tobytes()
        self._known_hands = np.array([count_kinds(hand) for hand in self._opening["hands"]])
        self._parties = np.array([count_kinds(party) for party in self._opening["parties"]])
        self._piles = Piles()
        self._dealt: list[tuple[int, int]] = []  # seat, draw
        self._moves = bytearray()
        self._gaps: list[tuple[int, int]] = []  # place among the moves, draw
        self._deal(spell(deck_counts(info_state.rules)))
        for _, events in groupby(info_state.events, attrgetter("round")):
            self._round(list(events))

    def sample(self, seed: int | None) -> tuple[Trace, Array]:
        words = seed_words(seed, 2, _STREAM)
        kinds = self._piles.sample(random.Random(int(words[0])))
        hands, moves = self._known_hands.copy(), self._moves.copy()
        for seat, draw in self._dealt:
            hands[seat, kinds[draw]] += 1
        for place, draw in self._gaps:
            moves[place] = FIRST_CARD + kinds[draw]
        game = thaw(self._blank)
        game["generator"] = words[1]
        start_from(game, 0, Position(hands, self._parties, self._opening["owner"]))
        start = game.tobytes()
        for place, move in enumerate(moves):
            if move == _ANY_CARD:
                move = moves[place] = single.draw_chance(game)
            play(game, move)
        return Trace(start, moves), game

    def _deal(self, deck: str) -> None:
        hands, parties = self._opening["hands"], self._opening["parties"]
        unseen = Counter(deck) - Counter("".join((*hands, *parties, self._opening["left_out"])))
        gaps = [hand.count(HIDDEN) for hand in hands]
        if len(hands) == 2:  # their wild is never left out, so an unseen one is in the other hand
            other = 1 - self._me
            for kind in range(GREEDY, KINDS):
                if unseen.pop(LETTERS[kind], 0):
                    self._known_hands[other, kind] = 1
                    self._piles.add(other, LETTERS[kind])
                    gaps[other] -= 1
        self._piles.add(_DECK, "".join(unseen.elements()))
        for seat, count in enumerate(gaps):
            self._dealt += [(seat, self._piles.draw(_DECK, seat)) for _ in range(count)]

    def _round(self, events: list[Event]) -> None:
        set_aside = self._build(events)
        for event in events:
            if event.what == KEEPS:
                self._keep(event)
            elif event.what == DEALS:
                self._deal_away(event)
            elif event.what != STACKS:
                self._moves.append(_OPEN_MOVES[event.what])
            for seat, cards in enumerate(event.gains):
                if cards and seat != self._me:
                    self._piles.add(seat, cards)
        for _ in range(set_aside):
            self._piles.draw(_STACK, events[0].seat)

    def _build(self, events: list[Event]) -> int:
        """Write the round's stack. Returns how many of its cards were put in a pile apart."""
        owner = events[0].seat
        stack = [event.card for event in events if event.what == STACKS]
        if owner == self._me:
            self._write("".join(stack))
            return 0
        flipped = "".join(event.card for event in events if event.what == FLIPS)
        self._piles.show(owner, AWAY, flipped)
        self._write(flipped)
        rest = len(stack) - len(flipped)
        # The rest go back to the hand, so which they are matters only if Sad's deal spares them.
        if events[-1].what != DEALS:
            self._moves.extend([_ANY_CARD] * rest)
            return 0
        for _ in range(rest):
            self._leave_gap(self._piles.draw(owner, _STACK))
        return rest

    def _keep(self, event: Event) -> None:
        giver, owner = event.seat, event.receivers[0]
        if giver == self._me:
            self._piles.add(owner, event.given)
            self._write(event.card)
            return
        if owner == self._me:
            self._piles.show(giver, AWAY, event.given)
        else:
            for _ in event.receivers:
                self._piles.draw(giver, owner)
        self._leave_gap(self._piles.draw(giver, giver))  # names the one card that is left

    def _deal_away(self, event: Event) -> None:
        if event.seat == self._me:
            self._piles.add(self._me, event.given)
        else:
            self._piles.show(event.seat, self._me, event.given)
        for receiver in event.receivers:
            # The player knows which cards they got, but not in what order.
            route = (self._me, AWAY) if receiver == self._me else (event.seat, receiver)
            self._leave_gap(self._piles.draw(*route))

    def _write(self, cards: str) -> None:
        self._moves.extend(FIRST_CARD + LETTERS.index(card) for card in cards)

    def _leave_gap(self, draw: int) -> None:
        self._gaps.append((len(self._moves), draw))
        self._moves.append(_ANY_CARD)


def sample_game(info_state: InfoState, seed: int | None) -> tuple[Trace, Array]:
    """A trace that the player cannot tell from the one they saw, and the game at its end."""
    return _Sampler(info_state).sample(seed)
