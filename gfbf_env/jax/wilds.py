"""Greedy, Sad and Blank. Only those in the deck are traced."""

import jax
import jax.numpy as jnp

from gfbf_env.cards import BAD, BLANK, FIRST_CARD, GOOD, GREEDY, SAD
from gfbf_env.engine.state import KEEPING
from gfbf_env.jax.game import (
    Game,
    draws_needed,
    learn,
    party_has,
    pick_up_from_party,
    share_out,
    take_face_up,
)
from gfbf_env.jax.party import resolve_bad, resolve_good
from gfbf_env.jax.seats import Flag, Number, after, of, only


def resolve_greedy(game: Game, when: Flag) -> None:
    holder, owner = game.holder, game.owner
    game.party[GREEDY] += only(holder, when & (holder == owner))
    pays = when & (holder != owner)
    take_face_up(game, holder, GREEDY, pays)
    bad = pays & party_has(game, holder, BAD)
    good = pays & party_has(game, holder, GOOD) & ~bad
    for kind, given, resolve in ((GOOD, good, resolve_good), (BAD, bad, resolve_bad)):
        game.party[kind] -= only(holder, given)
        if game.rules.greedy_to == "party":
            resolve(game, owner, given)
        else:
            take_face_up(game, owner, kind, given)


def resolve_sad(game: Game, when: Flag, key: jax.Array) -> Flag:
    """Returns whether the flipper must now choose a card to keep."""
    loses_cards = when & (of(game.hand_sizes, game.holder) > 1)
    chooses = loses_cards & (game.holder != game.owner)
    game.phase = jnp.where(chooses, KEEPING, game.phase)
    _deal_away(game, loses_cards & ~chooses, key)
    take_face_up(game, game.holder, SAD, when & ~chooses)
    return chooses


def keep_card(game: Game, action: Number, when: Flag) -> None:
    """Sad's flipper keeps one card and gives the rest to the owner."""
    holder, owner = game.holder, game.owner
    for kind in game.hand:
        # Of the known cards, all but one must be among those given.
        known = of(game.known[kind], holder)
        learn(game, owner, kind, when * jnp.maximum(known - 1, 0))
    _count_lost_cards(game, when * (of(game.hand_sizes, holder) - 1))
    for kind in game.hand:
        given = when * (of(game.hand[kind], holder) - (action == FIRST_CARD + kind))
        game.hand[kind] += only(owner, given) - only(holder, given)
    take_face_up(game, holder, SAD, when)


def _deal_away(game: Game, when: Flag, key: jax.Array) -> None:
    """The owner keeps a random card, and deals the rest round the table."""
    owner, players = game.owner, game.rules.num_players
    cards = {kind: when * of(hand, owner) for kind, hand in game.hand.items()}
    size = sum(cards.values())
    spare, room = size - when, only(owner, when)
    for steps in range(1, players):
        receiver, share = (
            after(owner, players, steps),
            (spare + players - 1 - steps) // (players - 1),
        )
        room += only(receiver, share)
        for kind in cards:
            beyond_stack = of(game.known[kind], owner) - game.stack_size
            could_be_other = size - jnp.maximum(game.owner_gained[kind], beyond_stack)
            game.known[kind] += only(receiver, when * jnp.maximum(share - could_be_other, 0))
    _count_lost_cards(game, spare)
    luck = list(jax.random.bits(key, [draws_needed(game.rules)], jnp.uint32))
    for kind, shares in share_out(game.rules, cards, room, luck).items():
        game.hand[kind] += shares - only(owner, cards[kind])


def _count_lost_cards(game: Game, count: Number) -> None:
    """The holder loses `count` cards face down, and any could be a known one."""
    for kind, known in game.known.items():
        game.known[kind] -= only(game.holder, jnp.minimum(of(known, game.holder), count))


def resolve_blank(game: Game, when: Flag) -> None:
    holder, players = game.holder, game.rules.num_players
    for effect in game.rules.blank_effect:
        if effect == "clear_party":
            _clear_party(game, holder, when)
        elif effect == "clear_all_parties":
            for player in range(players):
                _clear_party(game, player, when)
        elif effect == "swap_parties":
            _swap_parties(game, holder, after(holder, players), when)
    take_face_up(game, holder, BLANK, when)


def _clear_party(game: Game, player: Number, when: Flag) -> None:
    for kind in (GOOD, BAD):
        pick_up_from_party(game, player, kind, when * of(game.party[kind], player))


def _swap_parties(game: Game, player: Number, other: Number, when: Flag) -> None:
    for kind in (GOOD, BAD):
        gain = when * (of(game.party[kind], other) - of(game.party[kind], player))
        game.party[kind] += only(player, gain) - only(other, gain)
