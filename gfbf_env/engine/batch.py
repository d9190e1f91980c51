"""Kernels for many games. Callers check every shape, and every index but the actions.

`legal` holds each game's legal-action bits apart from its record, so that checking and drawing
actions touch one byte a game.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gfbf_env.cards import ACTIONS, BAD, FIRST_CARD, FLIP, GOOD, PASS
from gfbf_env.compiling.jit import compiled, inlined, kernel, threaded_kernel
from gfbf_env.compiling.words import count_bits
from gfbf_env.engine.deal import deal, place, scramble
from gfbf_env.engine.encode import MASKS, put_mask
from gfbf_env.engine.generator import below, mix, uniform
from gfbf_env.engine.layout import HISTORY_SIZE
from gfbf_env.engine.moves import (
    chance_action,
    choose_card,
    forfeit,
    legal_actions,
    resolve_wild,
    take_top_card,
    turn_up,
)
from gfbf_env.engine.observe import observe, show_present, show_the_rest
from gfbf_env.engine.rounds import end_round, hand_over, is_last_holder
from gfbf_env.engine.state import DEALING, NOBODY, OVER, RETURNED, Game, int64, is_decided, payoff
from gfbf_env.support.arrays import Array

NO_MOVE, FORFEIT = -1, -2
_TILE = 64  # games that are moved and then shown, while they are in the cache: the bits of a word

# For each set of legal-action bits, all the actions, with those first.
_LISTED = np.argsort(-MASKS, kind="stable").astype(np.uint8)

# A step's observation, action_mask, player, rewards, terminated and truncated.
Outputs = tuple[Array, Array, Array, Array, Array, Array]


@kernel
def seed_games(games: Array, seeds: Array, chosen: Array) -> None:
    for i in range(len(games)):
        if chosen[i]:
            games[i].generator[0] = mix(seeds[i])


@kernel
def deal_games(games: Array, chosen: Array, random_starts: float) -> None:
    for i in range(len(games)):
        if chosen[i]:
            _start(games[i], random_starts)


@kernel
def deal_game(games: Array, i: int) -> None:
    deal(games[i])


@kernel
def place_game(games: Array, i: int, hands: Array, parties: Array, owner: int) -> None:
    place(games[i], hands, parties, owner)


@inlined
def _start(game: Game, random_starts: float) -> None:
    deal(game)
    if random_starts > 0 and uniform(game.generator, 0) < random_starts:
        scramble(game)


@kernel
def accept_actions(
    legal: Array, actions: Array, chosen: Array, forfeiting: bool, moves: Array
) -> int:
    """Turn the actions of live, chosen games into `moves`, and give the others NO_MOVE.

    Returns the first game whose action cannot be played, or NOBODY.
    """
    # The first loop has no branch, so that it is vectorised. The second runs only on an error.
    found = False
    for i in range(len(legal)):
        action = actions[i]
        found |= chosen[i] & _refuses(legal[i], action, forfeiting)
        move = action if legal[i] >> (action & 7) & 1 else FORFEIT
        moves[i] = move if chosen[i] & (legal[i] != 0) else NO_MOVE
    if found:
        for i in range(len(legal)):
            if chosen[i] & _refuses(legal[i], actions[i], forfeiting):
                return i
    return NOBODY


@inlined
def _refuses(legal: int, action: int, forfeiting: bool) -> bool:
    no_action = (action < 0) | (action >= ACTIONS)
    illegal = legal >> (action & 7) & 1 == 0
    return (legal != 0) & (no_action | (illegal & (not forfeiting)))


@compiled
def step_span(
    start: int,
    stop: int,
    games: Array,
    finished: Array,
    legal: Array,
    moves: Array,
    auto_reset: bool,
    random_starts: float,
    outputs: Outputs,
) -> None:
    observations, masks, players, rewards, terminated, truncated = outputs
    for entry in range(np.uint64(start * rewards.shape[1]), np.uint64(stop * rewards.shape[1])):
        rewards.flat[entry] = 0
    for i in range(np.uint64(start), np.uint64(stop)):
        terminated[i] = truncated[i] = False
    for first in range(start, stop, _TILE):
        size = min(_TILE, stop - first)
        tile = slice(first, first + size)
        ended = _play(games[tile], moves[tile])
        while ended:
            i = first + trailing_zeros(ended)
            ended &= ended - 1
            game = games[i]
            terminated[i], truncated[i] = is_decided(game), not is_decided(game)
            for player in range(game.rules.num_players):
                rewards[i, player] = payoff(game, player)
            finished[i] = game
            if auto_reset:
                _start(game, random_starts)
        _show(games[tile], legal[tile], observations[tile], masks[tile], players[tile])


@compiled
def _show(games: Array, legal: Array, observations: Array, masks: Array, players: Array) -> None:
    """In three loops, so that each keeps its constants in registers."""
    for i in range(len(games)):
        game = games[i]
        legal[i] = now_legal = legal_actions(game)
        players[i] = game.holder | -(game.phase == OVER)  # NOBODY has every bit set
        put_mask(masks[i], now_legal)
    for i in range(len(games)):
        show_present(games[i], games[i].holder, observations[i])
    if observations.shape[1] >= HISTORY_SIZE:
        for i in range(len(games)):
            show_the_rest(games[i], games[i].holder, observations[i])


@compiled
def _play(games: Array, moves: Array) -> int:
    """Make the moves of a tile. Returns a bit for each game that this ended.

    Like moves are made together, so that the processor foresees their branches.
    """
    flips, passes = _where(moves, FLIP, FLIP), _where(moves, PASS, PASS)
    cards, forfeits = _where(moves, FIRST_CARD, ACTIONS), _where(moves, FORFEIT, FORFEIT)
    ended = forfeits
    while forfeits:
        forfeit(games[np.uint8(trailing_zeros(forfeits))])
        forfeits &= forfeits - 1
    while cards:
        i = np.uint8(trailing_zeros(cards))
        cards &= cards - 1
        choose_card(games[i], moves[i] - FIRST_CARD)
        ended |= (games[i].phase == OVER) << i
    # From here, `passes` are the games whose stack goes on, and `closing` those whose round ends.
    goods, closing, unsorted = 0, 0, flips | passes
    while unsorted:
        i = np.uint8(trailing_zeros(unsorted))
        unsorted &= unsorted - 1
        goods |= (games[i].stack[GOOD] & 1) << i
        closing |= (games[i].phase == RETURNED) << i
    closing &= passes
    for alike in (flips & goods, flips & ~goods):
        while alike:
            i = np.uint8(trailing_zeros(alike))
            alike &= alike - 1
            game = games[i]
            kind = take_top_card(game)
            moves_on = turn_up(game, kind)
            if kind > BAD:
                _finish_wild(game, kind)
            passes |= int64(moves_on) << i
            closing |= int64(moves_on & is_last_holder(game)) << i
            ended |= (game.phase == OVER) << i
    passes &= ~closing
    while passes:
        hand_over(games[np.uint8(trailing_zeros(passes))])
        passes &= passes - 1
    while closing:
        i = np.uint8(trailing_zeros(closing))
        closing &= closing - 1
        end_round(games[i])
        ended |= (games[i].phase == OVER) << i
    return ended


@compiled
def _finish_wild(game: Game, kind: int) -> None:
    resolve_wild(game, kind)
    while game.phase == DEALING:
        choose_card(game, chance_action(game) - FIRST_CARD)


@inlined
def _where(moves: Array, lowest: int, highest: int) -> int:
    """A bit for each move in this range."""
    bits = 0
    for i in range(len(moves)):
        bits |= (lowest <= moves[i] <= highest) << i
    return bits


@threaded_kernel
def step_games(
    games: Array,
    finished: Array,
    legal: Array,
    moves: Array,
    auto_reset: bool,
    random_starts: float,
    outputs: Outputs,
) -> None:
    """Make the accepted moves, then show every game."""
    step_span(0, len(games), games, finished, legal, moves, auto_reset, random_starts, outputs)


@kernel
def restart_games(
    games: Array,
    places: Array,
    seeds: Array,
    legal: Array,
    observations: Array,
    masks: Array,
    players: Array,
) -> None:
    """Seed, deal and show the games in these places."""
    for new, i in enumerate(places):
        games[i].generator[0] = mix(seeds[new])
        deal(games[i])
        one = slice(i, i + 1)
        _show(games[one], legal[one], observations[one], masks[one], players[one])


@kernel
def observe_games(games: Array, players: Array, chosen: Array, rows: Array) -> None:
    for i in range(len(games)):
        if chosen[i]:
            observe(games[i], players[i], rows[i])


@kernel
def draw_uniform_actions(legal: Array, generators: Array, actions: Array) -> None:
    for i in range(len(legal)):
        actions[i] = below(generators, i, count_bits(legal[i]))
    # Apart, since a vector lookup is slow on many processors.
    for i in range(len(legal)):
        actions[i] = _LISTED[legal[i], np.uint8(actions[i])]


@kernel
def draw_weighted_actions(legal: Array, generators: Array, weights: Array, actions: Array) -> int:
    """Draw legal actions by weight. Returns the first live game with none, or NOBODY."""
    # With flat indices and no branch, the first loop is vectorised. The second runs on an error.
    stuck = False
    for i in range(len(legal)):
        total, bits, before = 0.0, legal[i], generators[i]
        for action in range(ACTIONS):
            total += _weight(weights, i, bits, action)
        left, drawn = uniform(generators, i) * total, NO_MOVE
        for action in range(ACTIONS):
            weight = _weight(weights, i, bits, action)
            drawn = action if (weight > 0) & (left >= 0) else drawn
            left -= weight
        generators[i] = generators[i] if bits else before
        actions[i] = drawn * (bits != 0)
        stuck |= (drawn < 0) & (bits != 0)
    for i in range(len(legal) if stuck else 0):
        if actions[i] == NO_MOVE:
            return i
    return NOBODY


@inlined
def _weight(weights: Array, game: int, legal: int, action: int) -> float:
    return weights.flat[np.uint64(ACTIONS * game + action)] * np.float32(legal >> action & 1)
