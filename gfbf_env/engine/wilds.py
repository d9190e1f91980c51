"""Greedy, Sad and Blank."""

from gfbf_env.cards import BAD, BLANK, GOOD, GREEDY, KINDS, SAD
from gfbf_env.compiling.jit import compiled
from gfbf_env.engine.hands import add_to_hand, count_given_cards, count_lost_cards, take_face_up
from gfbf_env.engine.party import clear_party, resolve_bad, resolve_good, swap_parties
from gfbf_env.engine.rounds import move_on
from gfbf_env.engine.state import DEALING, KEEPING, OVER, Game, next_seat, seat_at
from gfbf_env.rules import BLANK_EFFECTS

CLEAR_PARTY = BLANK_EFFECTS.index("clear_party")
CLEAR_ALL_PARTIES = BLANK_EFFECTS.index("clear_all_parties")
SWAP_PARTIES = BLANK_EFFECTS.index("swap_parties")


@compiled
def resolve_greedy(game: Game) -> None:
    party = seat_at(game, game.holder).party
    if game.holder == game.owner:
        party[GREEDY] = 1
    else:
        take_face_up(game, game.holder, GREEDY, 1)
        kind = BAD if party[BAD] > 0 else GOOD
        if party[kind] > 0:
            party[kind] -= 1
            give_to_owner(game, kind)
    if game.phase != OVER:
        move_on(game)


@compiled
def give_to_owner(game: Game, kind: int) -> None:
    if not game.rules.greedy_to_party:
        take_face_up(game, game.owner, kind, 1)
    elif kind == GOOD:
        resolve_good(game, game.owner)
    else:
        resolve_bad(game, game.owner)


@compiled
def resolve_sad(game: Game) -> None:
    spare = seat_at(game, game.holder).hand_size - 1
    if spare <= 0:
        finish_sad(game)
    elif game.holder != game.owner:
        game.phase = KEEPING
    else:
        others = game.rules.num_players - 1
        receiver = game.owner
        for order in range(others):
            receiver = next_seat(game, receiver)
            count_given_cards(game, game.owner, receiver, (spare - order + others - 1) // others)
        count_lost_cards(game, game.owner, spare)
        game.dealt_to = game.owner
        game.phase = DEALING


@compiled
def keep_card(game: Game, kept: int) -> None:
    """Sad's flipper keeps one card and gives the rest to the owner."""
    seat = seat_at(game, game.holder)
    count_given_cards(game, game.holder, game.owner, seat.hand_size - 1)
    count_lost_cards(game, game.holder, seat.hand_size - 1)
    for kind in range(KINDS):
        given = seat.hand[kind] - (kind == kept)
        add_to_hand(seat, kind, -given)
        add_to_hand(seat_at(game, game.owner), kind, given)
    finish_sad(game)


@compiled
def deal_away(game: Game, kind: int) -> None:
    """An owner who flipped Sad deals one card, until they are left with one."""
    game.dealt_to = next_seat(game, game.dealt_to)
    if game.dealt_to == game.owner:
        game.dealt_to = next_seat(game, game.dealt_to)
    add_to_hand(seat_at(game, game.owner), kind, -1)
    add_to_hand(seat_at(game, game.dealt_to), kind, 1)
    if seat_at(game, game.owner).hand_size == 1:
        finish_sad(game)


@compiled
def finish_sad(game: Game) -> None:
    take_face_up(game, game.holder, SAD, 1)
    move_on(game)


@compiled
def resolve_blank(game: Game) -> None:
    for effect in game.rules.blank_effects:
        if effect == CLEAR_PARTY:
            clear_party(game, game.holder)
        elif effect == CLEAR_ALL_PARTIES:
            for player in range(game.rules.num_players):
                clear_party(game, player)
        elif effect == SWAP_PARTIES:
            swap_parties(game, game.holder, next_seat(game, game.holder))
    take_face_up(game, game.holder, BLANK, 1)
    move_on(game)
