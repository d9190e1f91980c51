"""One game as a fixed-size record, and small questions about it."""

from typing import Any, TypeAlias

import numpy as np

from gfbf_env.cards import KINDS, MAX_CARDS, MAX_PLAYERS
from gfbf_env.compiling.jit import inlined
from gfbf_env.rules import BLANK_EFFECTS, MAX_BLANK_EFFECTS, WILD_CARDS, Rules
from gfbf_env.support.arrays import Array

# Records have attributes only in compiled code, which a type checker cannot follow.
Game: TypeAlias = Any
Seat: TypeAlias = Any
# Nor does it know that, there, this cast gives a plain int.
int64: Any = np.int64

# DEALING is a chance node: the owner's Sad gives their hand away card by card.
BUILDING, OFFERED, RETURNED, KEEPING, OVER, DEALING = range(6)
PHASES = ("building", "offered", "returned", "keeping", "over", "dealing")
NOBODY = -1
PAST_ROUNDS = 4

RULES = np.dtype(
    [
        ("max_rounds", "i4"),
        ("num_players", "i1"),
        ("turn", "i1"),  # seats from one player to the next: 1 for left, N - 1 for right
        ("hand_size", "i1"),
        ("max_stack", "i1"),
        ("goods_to_win", "i1"),
        ("bad_stays", "?"),
        ("good_stays", "?"),
        ("owner_always_flips", "?"),
        ("greedy_to_party", "?"),
        ("open_deck", "?"),
        ("has_wilds", "?"),
        ("deck", "i1", (KINDS,)),
        ("blank_effects", "i1", (MAX_BLANK_EFFECTS,)),  # places in BLANK_EFFECTS; 0 does nothing
    ]
)

SEAT = np.dtype(
    [
        ("hand", "i1", (KINDS,)),
        ("hand_size", "i1"),
        ("known", "i1", (KINDS,)),  # what all know to be in the hand, or in the seat's own stack
        ("party", "i1", (3,)),  # Goods, Bads, Greedy
        # In a round a seat flips some Goods, then at most one other card.
        ("flipped_goods", "i1"),
        ("flipped_other", "i1"),  # its kind; 0 for none
    ]
)

PAST_ROUND = np.dtype(
    [
        ("owner", "i1"),
        ("stack_sent", "i1"),
        ("flipped_goods", "i1", (MAX_PLAYERS,)),
        ("flipped_other", "i1", (MAX_PLAYERS,)),
    ]
)

GAME = np.dtype(
    [
        ("generator", "u8", (1,)),
        ("round", "i4"),
        # By kind, a bit for each depth of the stack. Unlike a list, it is shown without a loop.
        ("stack", "i4", (KINDS,)),
        ("rules", RULES),
        ("seats", SEAT, (MAX_PLAYERS,)),
        ("phase", "i1"),
        ("owner", "i1"),
        ("holder", "i1"),  # who has the stack, and so who acts
        ("must_flip", "?"),
        ("winner", "i1"),
        ("offender", "i1"),  # who forfeited
        ("dealt_to", "i1"),  # who got the last card while DEALING
        ("stack_size", "i1"),
        ("stack_built", "i1"),  # its size before any flip
        ("stack_counts", "i1", (KINDS,)),
        ("owner_gained", "i1", (KINDS,)),  # the owner's `known` that cannot be in the stack
        ("left_out", "i1", (KINDS,)),
        ("past", PAST_ROUND, (PAST_ROUNDS,)),  # round r is at r % PAST_ROUNDS
        ("padding", "i1", (4,)),
    ]
)


def deck_counts(rules: Rules) -> list[int]:
    """The cards by kind, after wilds have replaced Goods."""
    goods, bads = rules.deck
    wilds = [int(name in rules.wild_cards) for name in WILD_CARDS]
    return [goods - sum(wilds), bads, *wilds]


def new_games(rules: Rules, count: int) -> Array:
    """Records for `count` games, not yet seeded or dealt."""
    effects = [BLANK_EFFECTS.index(name) for name in rules.blank_effect]
    values = {
        "max_rounds": rules.max_rounds,
        "num_players": rules.num_players,
        "turn": 1 if rules.direction == "left" else rules.num_players - 1,
        "hand_size": rules.hand_size,
        "max_stack": rules.max_stack or MAX_CARDS,
        "goods_to_win": rules.goods_to_win,
        "bad_stays": rules.bad_stays,
        "good_stays": rules.good_stays,
        "owner_always_flips": rules.owner_must_flip == "always",
        "greedy_to_party": rules.greedy_to == "party",
        "open_deck": rules.open_deck,
        "has_wilds": bool(rules.wild_cards),
        "deck": deck_counts(rules),
        "blank_effects": effects + [0] * (MAX_BLANK_EFFECTS - len(effects)),
    }
    games = np.zeros(count, GAME)
    for name, value in values.items():
        games["rules"][name] = value
    return games


@inlined
def next_seat(game: Game, seat: int) -> int:
    seat += game.rules.turn
    return seat - game.rules.num_players if seat >= game.rules.num_players else seat


@inlined
def seat_at(game: Game, seat: int) -> Seat:
    # An unsigned index spares Numba's test for counting from the end.
    return game.seats[np.uint8(seat)]


@inlined
def is_decided(game: Game) -> bool:
    """Whether the game ended by a win or a forfeit, as opposed to a cut-off."""
    return game.winner != NOBODY or game.offender != NOBODY


@inlined
def payoff(game: Game, seat: int) -> float:
    share = 1.0 / (game.rules.num_players - 1)
    if game.winner != NOBODY:
        return 1.0 if seat == game.winner else -share
    if game.offender != NOBODY:
        return -1.0 if seat == game.offender else share
    return 0.0
