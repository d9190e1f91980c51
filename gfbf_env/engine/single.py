"""Kernels for one game, held in an array of one record. Callers check every argument."""

import numpy as np

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.jit import direct_kernel, inlined, kernel
from gfbf_env.engine.encode import put_mask
from gfbf_env.engine.generator import mix
from gfbf_env.engine.moves import apply, apply_plain, chance_action, forfeit, legal_actions
from gfbf_env.engine.observe import observe, show_present
from gfbf_env.engine.state import GAME, Game, payoff
from gfbf_env.support.arrays import Array

# A status packs what Python needs after each move into one integer, the cheapest thing to return.
LEGAL_MASK = (1 << ACTIONS) - 1
HOLDER_SHIFT, HOLDER_MASK = 8, 7
PHASE_SHIFT = 12

_GAMES = np.zeros(1, GAME)
_ROW = np.zeros(1, np.int8)


@inlined
def _status(game: Game) -> int:
    return legal_actions(game) | game.holder << HOLDER_SHIFT | game.phase << PHASE_SHIFT


@kernel
def seed_game(games: Array, word: np.uint64) -> None:
    games[0].generator[0] = mix(word)


@direct_kernel(_GAMES)
def status_of(games: Array) -> int:
    return _status(games[0])


@direct_kernel(_GAMES, 0)
def apply_move(games: Array, action: int) -> int:
    apply(games[0], action)
    return _status(games[0])


@direct_kernel(_GAMES, 0)
def apply_plain_move(games: Array, action: int) -> int:
    apply_plain(games[0], action)
    return _status(games[0])


@kernel
def draw_chance(games: Array) -> int:
    return chance_action(games[0])


@kernel
def forfeit_game(games: Array) -> int:
    forfeit(games[0])
    return _status(games[0])


@direct_kernel(_GAMES, 0)
def payoff_of(games: Array, player: int) -> float:
    return payoff(games[0], player)


@direct_kernel(_GAMES, 0, _ROW, _ROW)
def observe_present(games: Array, player: int, row: Array, mask: Array) -> None:
    """`observe_game` for the two shorter levels, which most programs use. It compiles sooner."""
    game = games[0]
    show_present(game, player, row)
    put_mask(mask, legal_actions(game) * (player == game.holder))


@direct_kernel(_GAMES, 0, _ROW, _ROW)
def observe_game(games: Array, player: int, row: Array, mask: Array) -> None:
    game = games[0]
    observe(game, player, row)
    put_mask(mask, legal_actions(game) * (player == game.holder))
