"""Every start of a round that play can reach, with its card counts, and where each event leads.

A start is an array [seat, pile, kind] with the owner first. The piles are a position's two, and
then the cards that the seat is known to hold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import BAD, FIRST_CARD, FLIP, GOOD, MAX_CARDS, PASS
from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.engine.state import OFFERED, OVER, Game
from gfbf_env.rules import Rules
from gfbf_env.solver.expansion import DRAWN, NEXT_ROUND
from gfbf_env.solver.positions import HAND, PARTY, deals, start_games
from gfbf_env.solver.two_player.plans import Plans, plans_of, play, stacked
from gfbf_env.support.arrays import Array

MAX_STARTS = 400_000
_KNOWN = 2
_SHAPE = (2, 3, 2)
_RADIX = (MAX_CARDS + 1,) * 12
_STARTS_AT_ONCE = 4096


class TooLargeError(ValueError):
    """The rules are past a stated limit."""


class Graph(NamedTuple):
    """Starts that look alike to an onlooker are a group, and lie side by side."""

    group_starts: Array  # [groups + 1]
    goods: Array  # [starts, 2]: in the owner's hand and the recipient's
    deal_chances: Array  # [starts]
    layout: Array  # [starts]: the row in `plans`
    plans: Plans
    # For each event of each start: WON, LOST, DRAWN, or
    # NEXT_ROUND + 2 * (the next start) + (1 if the other player owns it).
    outcomes: Array
    first_outcome: Array  # [starts + 1]


def explore(rules: Rules, known: bool = True) -> tuple[Graph, Array]:
    """The graph, and a game at each of its starts. Without `known`, no card counts are kept."""
    rules = replace(rules, max_rounds=2)  # a round that is not a win then leads to another
    positions, chances = deals(rules)
    dealt = _keys(np.pad(positions, ((0, 0), (0, 0), (0, 1), (0, 0))))
    layouts: dict[bytes, tuple[int, Plans]] = {}
    found, seen, waiting = [], np.sort(dealt), dealt
    while len(waiting):
        keys, waiting = np.split(waiting, [_STARTS_AT_ONCE])
        games, layout, counts, outcomes = _expand(keys, rules, known, layouts)
        found.append((keys, games, layout, counts, outcomes))
        onward = np.unique((outcomes[outcomes >= NEXT_ROUND] - NEXT_ROUND) // 2)
        new = onward[~np.isin(onward, seen, assume_unique=True)]
        seen, waiting = np.append(seen, new), np.append(waiting, new)
        if len(seen) > MAX_STARTS:
            raise TooLargeError(
                f"the game is too large for a table: a round can start in over {MAX_STARTS:,} "
                "ways. Lower hand_size"
            )
    keys, games, layout, counts, outcomes = map(np.concatenate, zip(*found, strict=True))

    public = _public_keys(keys, rules)
    order = np.lexsort((keys, public))
    by_key = np.argsort(keys[order])
    ascending = keys[order][by_key]
    goes_on = outcomes >= NEXT_ROUND
    onward, other_owns = np.divmod(outcomes[goes_on] - NEXT_ROUND, 2)
    outcomes[goes_on] = NEXT_ROUND + 2 * by_key[ascending.searchsorted(onward)] + other_owns
    deal_chances = np.zeros(len(keys))
    deal_chances[by_key[ascending.searchsorted(dealt)]] = chances
    graph = Graph(
        np.append(np.unique(public[order], return_index=True)[1], len(keys)),
        _starts(keys[order])[:, :, HAND, GOOD].copy(),
        deal_chances,
        layout[order],
        stacked([plans for _, plans in layouts.values()]),
        outcomes[np.argsort(np.argsort(order).repeat(counts), kind="stable")].astype(np.int32),
        np.append(0, counts[order].cumsum()),
    )
    return graph, games[order]


def _expand(
    keys: Array, rules: Rules, known: bool, layouts: dict[bytes, tuple[int, Plans]]
) -> tuple[Array, Array, Array, Array]:
    """Each start's game, layout and number of events, and all their outcomes, which hold keys."""
    starts = _starts(keys)
    games = start_games(starts[:, :, :_KNOWN], rules)
    games["seats"]["known"][:, :2, :2] = starts[:, :, _KNOWN]
    chosen = []
    for index, row in enumerate(np.concatenate([starts[:, :1, HAND], starts[:, :, PARTY]], 1)):
        if (name := row.tobytes()) not in layouts:
            layouts[name] = len(layouts), plans_of(games[index : index + 1])
        chosen.append(layouts[name])
    counts = np.array([len(plans.wins) for _, plans in chosen])
    outcomes = np.concatenate([plans.wins for _, plans in chosen])
    flips = np.concatenate([plans.flips for _, plans in chosen])
    _play_events(games, counts, flips, known, games[:1].copy(), outcomes)
    return games, np.array([layout for layout, _ in chosen]), counts, outcomes


def _keys(starts: Array) -> Array:
    return np.asarray(np.ravel_multi_index(tuple(starts.reshape(-1, len(_RADIX)).T), _RADIX))


def _starts(keys: Array) -> Array:
    return np.stack(np.unravel_index(keys, _RADIX), axis=-1).reshape(-1, *_SHAPE)


def _public_keys(keys: Array, rules: Rules) -> Array:
    """Keys in which a hand is only a number of cards, unless the deck is open."""
    starts = _starts(keys)
    if not rules.open_deck:
        starts[:, :, HAND, GOOD] += starts[:, :, HAND, BAD]
        starts[:, :, HAND, BAD] = 0
    return _keys(starts)


@kernel
def _play_events(
    games: Array, counts: Array, flips: Array, known: bool, scratch: Array, outcomes: Array
) -> None:
    """Play each event that is not a win, with a stack of only the cards that it flips."""
    game, after = scratch[0], 0
    for start in range(len(games)):
        after += counts[start]
        for event in range(after - counts[start], after):
            if outcomes[event] != NEXT_ROUND:
                continue
            scratch[0], cards = games[start], flips[event]
            for part in range(4):
                _repeat(game, FIRST_CARD + part % 2, cards[part])
            _repeat(game, PASS, 1)
            _repeat(game, FLIP, cards[0] + cards[1])
            _repeat(game, PASS, 1 * (game.phase == OFFERED))
            _repeat(game, FLIP, cards[2] + cards[3])
            onward = NEXT_ROUND + 2 * _key(game, known) + game.owner
            outcomes[event] = DRAWN if game.phase == OVER else onward


@compiled
def _key(game: Game, known: bool) -> int:
    """As `_keys`, for a game at the start of a round."""
    key = 0
    for place in range(2):
        seat = game.seats[game.owner ^ place]
        key = _with_pile(_with_pile(key, seat.hand, 1), seat.party, 1)
        key = _with_pile(key, seat.known, 1 * known)
    return key


@compiled
def _with_pile(key: int, pile: Array, scale: int) -> int:
    return (key * _RADIX[0] + scale * pile[GOOD]) * _RADIX[0] + scale * pile[BAD]


@compiled
def _repeat(game: Game, action: int, times: int) -> None:
    for _ in range(times):
        play(game, action)
