"""Moving cards into and out of hands, and the public card count that follows them.

A seat's `known` is a lower bound on its hand together with its own stack. It is kept from
public events only.
"""

from gfbf_env.cards import KINDS
from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.engine.state import Game, Seat, seat_at


@inlined
def add_to_hand(seat: Seat, kind: int, count: int) -> None:
    seat.hand[kind] += count
    seat.hand_size += count


@inlined
def learn(game: Game, player: int, kind: int, count: int) -> None:
    """Everyone now knows of `count` more such cards in the player's hand."""
    seat_at(game, player).known[kind] += count
    game.owner_gained[kind] += count * (player == game.owner)


@inlined
def take_face_up(game: Game, player: int, kind: int, count: int) -> None:
    add_to_hand(seat_at(game, player), kind, count)
    learn(game, player, kind, count)


@inlined
def pick_up_from_party(game: Game, player: int, kind: int, count: int) -> None:
    seat_at(game, player).party[kind] -= count
    take_face_up(game, player, kind, count)


@inlined
def reveal_from_stack(game: Game, kind: int) -> None:
    """A flipped card may be one that the owner was known to hold when they built the stack."""
    known = seat_at(game, game.owner).known
    known[kind] -= known[kind] > game.owner_gained[kind]


@compiled
def count_given_cards(game: Game, giver: int, receiver: int, count: int) -> None:
    """The receiver is about to get `count` of the giver's cards, face down."""
    seat = seat_at(game, giver)
    for kind in range(KINDS):
        in_hand = seat.known[kind]
        if giver == game.owner:
            in_hand = max(game.owner_gained[kind], in_hand - game.stack_size)
        could_be_other = seat.hand_size - in_hand
        learn(game, receiver, kind, max(0, count - could_be_other))


@compiled
def count_lost_cards(game: Game, giver: int, count: int) -> None:
    """The giver is about to lose `count` cards face down, and any could be a known one."""
    known = seat_at(game, giver).known
    for kind in range(KINDS):
        known[kind] = max(0, known[kind] - count)
