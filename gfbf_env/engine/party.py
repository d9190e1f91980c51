"""What a Good or a Bad does to a Party."""

from gfbf_env.cards import BAD, GOOD
from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.engine.hands import pick_up_from_party, take_face_up
from gfbf_env.engine.state import OVER, Game, seat_at


# These two count with conditions in place of branches, which the processor cannot foresee.
@inlined
def resolve_good(game: Game, player: int) -> None:
    party = seat_at(game, player).party
    cancels = party[BAD] > 0
    leaves = cancels & (not game.rules.good_stays)
    pick_up_from_party(game, player, BAD, cancels)
    take_face_up(game, player, GOOD, leaves)
    party[GOOD] += not leaves
    if party[GOOD] == game.rules.goods_to_win:
        game.winner = player
        game.phase = OVER


@inlined
def resolve_bad(game: Game, player: int) -> None:
    party = seat_at(game, player).party
    leaves = (party[GOOD] > 0) & (not game.rules.bad_stays)
    pick_up_from_party(game, player, GOOD, party[GOOD])
    take_face_up(game, player, BAD, leaves)
    party[BAD] += not leaves
    pick_up_from_party(game, player, BAD, 3 * (party[BAD] == 3))


@compiled
def clear_party(game: Game, player: int) -> None:
    for kind in (GOOD, BAD):
        pick_up_from_party(game, player, kind, seat_at(game, player).party[kind])


@compiled
def swap_parties(game: Game, player: int, other: int) -> None:
    first, second = seat_at(game, player).party, seat_at(game, other).party
    for kind in (GOOD, BAD):
        first[kind], second[kind] = second[kind], first[kind]
