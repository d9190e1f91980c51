"""What a player sees. Seats are counted from the observer, in the direction of play."""

from gfbf_env.cards import BAD, GOOD, GREEDY, KINDS, MAX_PLAYERS, SAD
from gfbf_env.engine import layout as at
from gfbf_env.engine.encode import clear, flag, put, put_depths
from gfbf_env.engine.jit import compiled, inlined
from gfbf_env.engine.layout import Spot
from gfbf_env.engine.state import (
    BUILDING,
    KEEPING,
    OVER,
    PAST_ROUNDS,
    Array,
    Game,
    next_seat,
    seat_at,
)

WILDS = KINDS - GREEDY
OTHER_KINDS = KINDS - BAD


@inlined
def observe(game: Game, player: int, row: Array) -> None:
    """Fill a row. Its length chooses the level; the longest, the state, shows hidden cards."""
    clear(row, 0, at.TABLE_SIZE)
    counting = len(row) >= at.COUNTS_SIZE
    if counting:
        clear(row, at.TABLE_SIZE, at.COUNTS_SIZE)
    show_table(game, player, row, counting)
    if game.rules.has_wilds:
        show_wilds(game, player, row, counting)
    if len(row) >= at.HISTORY_SIZE:
        show_history(game, player, row)
    if len(row) == at.STATE_SIZE:
        show_secrets(game, player, row)


@inlined
def show_table(game: Game, player: int, row: Array, counting: bool) -> None:
    hand = seat_at(game, player).hand
    put(row, at.HAND_GOODS, 0, hand[GOOD])
    put(row, at.HAND_BADS, 0, hand[BAD])
    flag(row, at.PHASE, min(game.phase, OVER), 1)
    flag(row, at.MUST_FLIP, 0, game.must_flip)
    put(row, at.STACK_SIZE, 0, game.stack_size)
    put(row, at.STACK_SENT, 0, game.stack_built * (game.phase != BUILDING))

    if_owner = -int(player == game.owner)  # all bits or none: a branch here is mispredicted
    put_depths(row, at.STACK_BADS, game.stack[BAD] & if_owner)
    goods = face_down(game, GOOD) - hand[GOOD] - (game.stack_counts[GOOD] & if_owner)
    bads = face_down(game, BAD) - hand[BAD] - (game.stack_counts[BAD] & if_owner)

    for place in range(MAX_PLAYERS):
        if place == game.rules.num_players:
            break
        seat = seat_at(game, player)
        flag(row, at.SEATED, place, 1)
        flag(row, at.OWNER, place, player == game.owner)
        flag(row, at.HOLDER, place, player == game.holder)
        put(row, at.HAND_SIZE, place, seat.hand_size)
        put(row, at.PARTY_GOODS, place, seat.party[GOOD])
        put(row, at.PARTY_BADS, place, seat.party[BAD])
        put(row, at.FLIPPED_GOODS, place, seat.flipped_goods)
        flag(row, at.FLIPPED_OTHER, place * OTHER_KINDS, seat.flipped_other == BAD)
        if counting:
            put(row, at.KNOWN_GOODS, place, seat.known[GOOD])
            put(row, at.KNOWN_BADS, place, seat.known[BAD])
        goods -= seat.party[GOOD]
        bads -= seat.party[BAD]
        player = next_seat(game, player)
    put(row, at.UNSEEN_GOODS, 0, goods)
    put(row, at.UNSEEN_BADS, 0, bads)


@inlined
def face_down(game: Game, kind: int) -> int:
    """The deck's cards of a kind, less those that an open deck shows as left out."""
    return game.rules.deck[kind] - game.left_out[kind] * game.rules.open_deck


@compiled
def show_wilds(game: Game, player: int, row: Array, counting: bool) -> None:
    for wild in range(WILDS):
        kind = GREEDY + wild
        held = seat_at(game, player).hand[kind]
        depth = depth_in_stack(game, kind) * (player == game.owner)
        pending = kind == SAD and game.phase == KEEPING
        flag(row, at.HAND_WILDS, wild, held)
        put(row, at.STACK_WILDS, wild, depth)
        flag(row, at.UNSEEN_WILDS, wild, face_down(game, kind) - held - (depth > 0) - pending)
    for place in range(game.rules.num_players):
        seat = seat_at(game, player)
        if seat.party[GREEDY] > 0:
            flag(row, at.PARTY_GREEDY, place, 1)
            flag(row, at.UNSEEN_WILDS, 0, 0)
        show_other_flip(row, at.FLIPPED_OTHER, place, seat.flipped_other)
        if counting:
            for wild in range(WILDS):
                flag(row, at.KNOWN_WILDS, place * WILDS + wild, seat.known[GREEDY + wild])
        player = next_seat(game, player)


@inlined
def depth_in_stack(game: Game, kind: int) -> int:
    """The place of the first such card, counted from 1 at the top; 0 if there is none."""
    for depth in range(game.stack_size):
        if game.stack[kind] >> depth & 1:
            return depth + 1
    return 0


@inlined
def show_other_flip(row: Array, spot: Spot, index: int, kind: int) -> None:
    if kind != GOOD:
        flag(row, spot, index * OTHER_KINDS + kind - BAD, 1)


@compiled
def show_history(game: Game, player: int, row: Array) -> None:
    clear(row, at.COUNTS_SIZE, at.HISTORY_SIZE)
    for bit in range(at.ROUND_BITS):
        flag(row, at.ROUND, bit, game.round >> bit & 1)
    put(row, at.ROUNDS_LEFT, 0, min(game.rules.max_rounds - game.round, at.LAST_ROUNDS))
    for age in range(min(game.round, PAST_ROUNDS)):
        past = game.past[(game.round - 1 - age) % PAST_ROUNDS]
        put(row, at.PAST_SENT, age, past.stack_sent)
        for place in range(game.rules.num_players):
            index = age * MAX_PLAYERS + place
            flag(row, at.PAST_OWNER, index, player == past.owner)
            put(row, at.PAST_GOODS, index, past.flipped_goods[player])
            show_other_flip(row, at.PAST_OTHER, index, past.flipped_other[player])
            player = next_seat(game, player)


@compiled
def show_secrets(game: Game, player: int, row: Array) -> None:
    clear(row, at.HISTORY_SIZE, at.STATE_SIZE)
    for place in range(game.rules.num_players):
        hand = seat_at(game, player).hand
        put(row, at.ALL_GOODS, place, hand[GOOD])
        put(row, at.ALL_BADS, place, hand[BAD])
        for wild in range(WILDS):
            flag(row, at.ALL_WILDS, place * WILDS + wild, hand[GREEDY + wild])
        player = next_seat(game, player)
    put_depths(row, at.TRUE_STACK_BADS, game.stack[BAD])
    for wild in range(WILDS):
        put(row, at.TRUE_STACK_WILDS, wild, depth_in_stack(game, GREEDY + wild))
