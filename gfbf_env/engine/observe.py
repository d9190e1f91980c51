"""What a player sees. Seats are counted from the observer, in the direction of play."""

import itertools

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from gfbf_env.cards import BAD, GOOD, GREEDY, KINDS, MAX_CARDS, MAX_PLAYERS, SAD
from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.compiling.words import packed
from gfbf_env.engine import layout as at
from gfbf_env.engine.encode import clear, flag, put
from gfbf_env.engine.row_writer import Source, bit, byte, row_writer, seat_field
from gfbf_env.engine.state import (
    BUILDING,
    KEEPING,
    OVER,
    PAST_ROUNDS,
    Game,
    Seat,
    int64,
    next_seat,
    seat_at,
)
from gfbf_env.support.arrays import Array

OTHER_KINDS = KINDS - BAD
_WILDS = range(GREEDY, KINDS)
_PLACES = range(MAX_PLAYERS)


def _of_seats(field: str, *indices: int) -> list[Source]:
    return [seat_field(place, field, index) for place in _PLACES for index in indices or [0]]


# The words that are given to a row's writer. Each but the first has a number in every byte.
_STACK_BADS, _DEPTHS, _UNSEEN, _TURN = range(4)
_PHASE, _MUST_FLIP, _SIZE, _SENT, _PLAYERS, _OWNER, _HOLDER = (byte(_TURN, i) for i in range(7))
_SOURCES = {
    "hand_goods": [seat_field(0, "hand", GOOD)],
    "hand_bads": [seat_field(0, "hand", BAD)],
    "hand_wilds": [seat_field(0, "hand", kind) for kind in _WILDS],
    "unseen_goods": [byte(_UNSEEN, GOOD)],
    "unseen_bads": [byte(_UNSEEN, BAD)],
    "unseen_wilds": [byte(_UNSEEN, kind) for kind in _WILDS],
    "phase": [*map(_PHASE.equals, range(OVER)), _PHASE.exceeds(OVER - 1)],
    "must_flip": [_MUST_FLIP],
    "stack_size": [_SIZE],
    "stack_sent": [_SENT],
    "stack_bads": [bit(_STACK_BADS, depth) for depth in range(MAX_CARDS)],
    "stack_wilds": [byte(_DEPTHS, kind) for kind in _WILDS],
    "seated": [_PLAYERS.exceeds(place) for place in _PLACES],
    "owner": [_OWNER.equals(place) for place in _PLACES],
    "holder": [_HOLDER.equals(place) for place in _PLACES],
    "hand_size": _of_seats("hand_size"),
    "party_goods": _of_seats("party", GOOD),
    "party_bads": _of_seats("party", BAD),
    "party_greedy": _of_seats("party", GREEDY),
    "flipped_goods": _of_seats("flipped_goods"),
    "flipped_other": [
        flipped.equals(kind) for flipped in _of_seats("flipped_other") for kind in range(BAD, KINDS)
    ],
    "known_goods": _of_seats("known", GOOD),
    "known_bads": _of_seats("known", BAD),
    "known_wilds": _of_seats("known", *_WILDS),
    "all_hand_goods": _of_seats("hand", GOOD),
    "all_hand_bads": _of_seats("hand", BAD),
    "all_hand_wilds": _of_seats("hand", *_WILDS),
    "true_stack_bads": [bit(_STACK_BADS, depth) for depth in range(MAX_CARDS)],
    "true_stack_wilds": [byte(_DEPTHS, kind) for kind in _WILDS],
}
_write_table = row_writer(_SOURCES, 0, at.TABLE_SIZE)
_write_counts = row_writer(_SOURCES, 0, at.COUNTS_SIZE)
_write_secrets = row_writer(_SOURCES, at.HISTORY_SIZE, at.STATE_SIZE)

# By the number of players, the rules' `turn` and the observer: the seat in each place, and then
# each seat's place. The places that are empty get the seats that are, whose records are zeros.
_SEATING = np.zeros((8, 8, 8, 2, 8), np.uint8)
for _players, _observer in itertools.product(range(2, MAX_PLAYERS + 1), _PLACES):
    for _turn in (1, _players - 1):
        _seats = [(_observer + i * _turn) % _players if i < _players else i for i in range(8)]
        _SEATING[_players, _turn, _observer] = _seats, np.argsort(_seats)


@inlined
def observe(game: Game, player: int, row: Array) -> None:
    """Fill a row. Its length chooses the level; the longest, the state, shows hidden cards."""
    show_present(game, player, row)
    show_the_rest(game, player, row)


@inlined
def show_the_rest(game: Game, player: int, row: Array) -> None:
    if len(row) >= at.HISTORY_SIZE:
        show_history(game, player, row)
    if len(row) == at.STATE_SIZE:
        show_secrets(game, player, row)


@inlined
def show_present(game: Game, player: int, row: Array) -> None:
    """The level "table", and "counts" too if the row is long enough."""
    if_owner = -(player == game.owner)  # all bits or none: a branch here is mispredicted
    depths = wild_depths(game) & if_owner if game.rules.has_wilds else 0
    places = _SEATING[seating_of(game, player)][1]
    turn = (
        game.phase
        | game.must_flip << 8
        | game.stack_size << 16
        | game.stack_built * (game.phase != BUILDING) << 24
        | game.rules.num_players << 32
        | int64(places[np.uint8(game.owner)]) << 40
        | int64(places[np.uint8(game.holder)]) << 48
    )
    words = (game.stack[BAD] & if_owner, depths, unseen(game, player, if_owner), turn)
    if len(row) >= at.COUNTS_SIZE:
        _write_counts(row, seats_from(game, player), words)
    else:
        _write_table(row, seats_from(game, player), words)


@inlined
def seating_of(game: Game, player: int) -> tuple[np.uint8, np.uint8, np.uint8]:
    return np.uint8(game.rules.num_players), np.uint8(game.rules.turn), np.uint8(player)


@inlined
def seats_from(game: Game, player: int) -> tuple[Seat, Seat, Seat, Seat, Seat]:
    seats, order = game.seats, _SEATING[seating_of(game, player)][0]
    return seat_at(game, player), seats[order[1]], seats[order[2]], seats[order[3]], seats[order[4]]


@inlined
def unseen(game: Game, player: int, if_owner: int) -> int:
    """The cards that the player cannot see, with a byte for each kind."""
    seen = packed(seat_at(game, player).hand) + (packed(game.stack_counts) & if_owner)
    seen += packed(game.left_out) * game.rules.open_deck + ((game.phase == KEEPING) << 8 * SAD)
    for seat in range(MAX_PLAYERS):
        seen += packed(seat_at(game, seat).party)
    return packed(game.rules.deck) - seen


@inlined
def wild_depths(game: Game) -> int:
    """A byte for each kind: a wild card's place in the stack, from 1 at the top, or else 0."""
    depths = 0
    for kind in range(GREEDY, KINDS):
        depths |= 64 - leading_zeros(int64(game.stack[kind])) << 8 * kind
    return depths


@compiled
def show_history(game: Game, player: int, row: Array) -> None:
    clear(row, at.COUNTS_SIZE, at.HISTORY_SIZE)
    for digit in range(at.ROUND_BITS):
        flag(row, at.ROUND, digit, game.round >> digit & 1)
    put(row, at.ROUNDS_LEFT, 0, min(game.rules.max_rounds - game.round, at.LAST_ROUNDS))
    for age in range(min(game.round, PAST_ROUNDS)):
        past = game.past[(game.round - 1 - age) % PAST_ROUNDS]
        put(row, at.PAST_SENT, age, past.stack_sent)
        for place in range(game.rules.num_players):
            index = age * MAX_PLAYERS + place
            flag(row, at.PAST_OWNER, index, player == past.owner)
            put(row, at.PAST_GOODS, index, past.flipped_goods[player])
            if past.flipped_other[player] != GOOD:
                flag(row, at.PAST_OTHER, index * OTHER_KINDS + past.flipped_other[player] - BAD, 1)
            player = next_seat(game, player)


@compiled
def show_secrets(game: Game, player: int, row: Array) -> None:
    _write_secrets(row, seats_from(game, player), (game.stack[BAD], wild_depths(game)))
