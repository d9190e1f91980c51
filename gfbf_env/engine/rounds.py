"""The stack's way round the table, and the turn from one round to the next."""

from gfbf_env.cards import GREEDY, KINDS, MAX_PLAYERS
from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.engine.hands import add_to_hand
from gfbf_env.engine.state import (
    BUILDING,
    OFFERED,
    OVER,
    PAST_ROUNDS,
    RETURNED,
    Game,
    next_seat,
    seat_at,
)


@inlined
def hand_over(game: Game) -> None:
    game.holder = next_seat(game, game.holder)
    returned = game.holder == game.owner
    untouched = game.stack_size == game.stack_built
    greedy_waits = seat_at(game, game.holder).party[GREEDY] > 0
    game.phase = RETURNED if returned else OFFERED
    game.must_flip = greedy_waits | (returned & (game.rules.owner_always_flips | untouched))


@inlined
def is_last_holder(game: Game) -> bool:
    return (game.holder == game.owner) | (game.stack_size == 0)


@inlined
def move_on(game: Game) -> None:
    """The holder is done with the stack. The owner takes back what is left of it."""
    if is_last_holder(game):
        end_round(game)
    else:
        hand_over(game)


@compiled
def end_round(game: Game) -> None:
    for kind in range(KINDS):
        add_to_hand(seat_at(game, game.owner), kind, game.stack_counts[kind])
    remember_round(game)
    clear_round(game)
    game.round += 1
    if game.round < game.rules.max_rounds:
        owner = game.owner
        for _ in range(game.rules.num_players):
            owner = next_seat(game, owner)
            if seat_at(game, owner).hand_size > 0:
                start_round(game, owner)
                return
    game.phase = OVER


@inlined
def start_round(game: Game, owner: int) -> None:
    game.owner = owner
    game.holder = owner
    game.phase = BUILDING


@inlined
def remember_round(game: Game) -> None:
    past = game.past[game.round % PAST_ROUNDS]
    past.owner = game.owner
    past.stack_sent = game.stack_built
    for player in range(MAX_PLAYERS):
        past.flipped_goods[player] = game.seats[player].flipped_goods
        past.flipped_other[player] = game.seats[player].flipped_other


@inlined
def clear_round(game: Game) -> None:
    game.stack_size = 0
    game.stack_built = 0
    game.must_flip = False
    for player in range(MAX_PLAYERS):
        game.seats[player].flipped_goods = 0
        game.seats[player].flipped_other = 0
    for kind in range(KINDS):
        game.stack[kind] = 0
        game.stack_counts[kind] = 0
        game.owner_gained[kind] = 0
