"""One game, its deal, and the ways in which cards move. The names follow engine/.

Traced code cannot branch, so every rule runs on every move, and does nothing where its flag `when`
is false or its count is 0. Rules change a `Game` in place, and `step` gives them a copy.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp

from gfbf_env.cards import BAD, GOOD, GREEDY
from gfbf_env.engine.state import BUILDING, NOBODY, deck_counts
from gfbf_env.jax.seats import BySeat, Flag, Number, of, only, running_totals, total
from gfbf_env.rules import Rules


class PastRound(NamedTuple):
    owner: BySeat = 0
    stack_sent: Number = 0
    flipped_goods: BySeat = 0
    flipped_other: BySeat = 0


@jax.tree_util.register_dataclass
@dataclass
class Game:
    """The dicts go by kind, and have only the wild cards that the rules do."""

    rules: Rules = field(metadata={"static": True})
    hand: dict[int, BySeat]
    party: dict[int, BySeat]
    known: dict[int, BySeat]  # what all know to be in the hand, or in the seat's own stack
    owner_gained: dict[int, Number]  # the owner's `known` that cannot be in the stack
    stack: dict[int, Number]  # a bit for each depth, from the top
    past: list[PastRound]  # latest first. Empty unless the observation shows it
    owner: Number
    holder: Number  # who has the stack, and so who acts
    phase: Number = BUILDING
    must_flip: Flag = False
    stack_size: Number = 0
    stack_built: Number = 0  # its size before any flip
    flipped_goods: BySeat = 0
    flipped_other: BySeat = 0  # a bit for each kind, from Bad on
    round: Number = 0
    winner: Number = NOBODY

    @property
    def hand_sizes(self) -> BySeat:
        return sum(self.hand.values())

    def stack_count(self, kind: int) -> Number:
        return jnp.int32(jnp.bitwise_count(self.stack[kind]))


def deal(rules: Rules, past_rounds: int, key: jax.Array) -> Game:
    deck = {kind: count for kind, count in enumerate(deck_counts(rules)) if count or kind <= BAD}
    seats = range(rules.num_players)
    *luck, owners_luck = jax.random.bits(key, [draws_needed(rules) + 1], jnp.uint32)
    owner = _below(owners_luck, rules.num_players)
    return Game(
        rules,
        hand=share_out(rules, deck, sum(only(seat, rules.hand_size) for seat in seats), luck),
        party={kind: 0 for kind in deck if kind <= GREEDY},
        known=dict.fromkeys(deck, 0),
        owner_gained=dict.fromkeys(deck, 0),
        stack=dict.fromkeys(deck, 0),
        past=[PastRound()] * past_rounds,
        owner=owner,
        holder=owner,
    )


def draws_needed(rules: Rules) -> int:
    return sum(deck_counts(rules)[BAD:])


def share_out(
    rules: Rules, cards: dict[int, Number], room: BySeat, luck: list[jax.Array]
) -> dict[int, BySeat]:
    """Shuffle the cards, give each seat as many as its `room`, and leave out the rest.

    Each wild and each Bad takes a random free place, and Goods fill the others. That is far cheaper
    than a permutation, and auto-reset deals on every step.
    """
    players, free, draws, shares = rules.num_players, sum(cards.values()), iter(luck), {}
    for kind in sorted(cards.keys() - {GOOD}, reverse=True):
        before, always_dealt = room, players == 2 and kind != BAD
        for copy in range(deck_counts(rules)[kind]):
            place = _below(next(draws), total(room) if always_dealt else free)
            ends, exists = running_totals(room), copy < cards[kind]
            seat = sum(place >= of(ends, each) for each in range(players))
            room -= only(seat, exists & (seat < players))
            free -= exists
        shares[kind] = before - room
    return shares | {GOOD: room}


def _below(bits: jax.Array, bound: Number) -> Number:
    """For a bound up to 25, the bias is under 1e-8."""
    return jnp.int32(bits % jnp.uint32(bound))


def learn(game: Game, player: Number, kind: int, count: Number) -> None:
    """Everyone now knows of `count` more such cards in the player's hand."""
    game.known[kind] += only(player, count)
    game.owner_gained[kind] += count * (player == game.owner)


def take_face_up(game: Game, player: Number, kind: int, count: Number) -> None:
    game.hand[kind] += only(player, count)
    learn(game, player, kind, count)


def pick_up_from_party(game: Game, player: Number, kind: int, count: Number) -> None:
    game.party[kind] -= only(player, count)
    take_face_up(game, player, kind, count)


def party_has(game: Game, player: Number, kind: int) -> Flag:
    return of(game.party.get(kind, 0), player) > 0
