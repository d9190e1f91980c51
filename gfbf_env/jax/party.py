"""What a Good or a Bad does to a Party."""

import jax.numpy as jnp

from gfbf_env.cards import BAD, GOOD
from gfbf_env.engine.state import OVER
from gfbf_env.jax.game import Game, party_has, pick_up_from_party, take_face_up
from gfbf_env.jax.seats import Flag, Number, of, only


def resolve_good(game: Game, player: Number, when: Flag) -> None:
    meets_bad = when & party_has(game, player, BAD)
    pick_up_from_party(game, player, BAD, meets_bad)
    _join(game, player, GOOD, when, leaves=meets_bad & (not game.rules.good_stays))
    wins = when & (of(game.party[GOOD], player) == game.rules.goods_to_win)
    game.winner = jnp.where(wins, player, game.winner)
    game.phase = jnp.where(wins, OVER, game.phase)


def resolve_bad(game: Game, player: Number, when: Flag) -> None:
    chased = when * of(game.party[GOOD], player)
    pick_up_from_party(game, player, GOOD, chased)
    _join(game, player, BAD, when, leaves=(chased > 0) & (not game.rules.bad_stays))
    pick_up_from_party(game, player, BAD, 3 * (of(game.party[BAD], player) == 3))


def _join(game: Game, player: Number, kind: int, when: Flag, leaves: Flag) -> None:
    game.party[kind] += only(player, when & ~leaves)
    take_face_up(game, player, kind, leaves)
