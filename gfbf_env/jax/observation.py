"""What a player sees, in the layout of engine/layout.py."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from gfbf_env.cards import BAD, GOOD, GREEDY, KINDS, MAX_CARDS, MAX_PLAYERS, SAD
from gfbf_env.engine.layout import LAST_ROUNDS, features_within
from gfbf_env.engine.state import BUILDING, KEEPING, OVER, deck_counts
from gfbf_env.jax.game import Game
from gfbf_env.jax.seats import BySeat, Number, counted_from, of, only, total

_BLOCK = 16  # entries, whose numbers always fit in one word
_WILDS = range(GREEDY, KINDS)


def observe(game: Game, player: Number, size: int) -> jax.Array:
    return _tallies(_numbers(game, player), size)


def _numbers(game: Game, player: Number) -> dict[str, list[Number]]:
    """Each feature's numbers. Those that a list lacks at its end are 0."""
    rules, owns = game.rules, player == game.owner

    def seats(counts: BySeat | None) -> list[Number]:
        players = 0 if counts is None else rules.num_players
        turned = counted_from(counts, player, players) if players else 0
        return [of(turned, place) for place in range(players)] + [0] * (MAX_PLAYERS - players)

    def other_flips(flipped: BySeat) -> list[Number]:
        kinds = range(BAD, KINDS)
        return [each >> k - BAD & 1 if k in hand else 0 for each in seats(flipped) for k in kinds]

    hand = {kind: of(counts, player) for kind, counts in game.hand.items()}
    own_stack = {kind: owns * depths for kind, depths in game.stack.items()}
    unseen = {k: _face_down(game, k) - hand[k] - owns * game.stack_count(k) for k in hand}
    known_wilds = zip(*(seats(game.known.get(kind)) for kind in _WILDS), strict=True)
    return {
        "hand_goods": [hand[GOOD]],
        "hand_bads": [hand[BAD]],
        "hand_wilds": [hand.get(kind, 0) for kind in _WILDS],
        "unseen_goods": [unseen[GOOD]],
        "unseen_bads": [unseen[BAD]],
        "unseen_wilds": [unseen.get(kind, 0) for kind in _WILDS],
        "phase": [game.phase == phase for phase in range(OVER + 1)],
        "must_flip": [game.must_flip],
        "stack_size": [game.stack_size],
        "stack_sent": [game.stack_built * (game.phase != BUILDING)],
        "stack_bads": [own_stack[BAD] >> depth & 1 for depth in range(MAX_CARDS)],
        "stack_wilds": [32 - jax.lax.clz(own_stack[k]) if k in hand else 0 for k in _WILDS],
        "seated": [1] * rules.num_players,
        "owner": seats(only(game.owner, 1)),
        "holder": seats(only(game.holder, 1)),
        "hand_size": seats(game.hand_sizes),
        "party_goods": seats(game.party[GOOD]),
        "party_bads": seats(game.party[BAD]),
        "party_greedy": seats(game.party.get(GREEDY)),
        "flipped_goods": seats(game.flipped_goods),
        "flipped_other": other_flips(game.flipped_other),
        "known_goods": seats(game.known[GOOD]),
        "known_bads": seats(game.known[BAD]),
        "known_wilds": [count for seat in known_wilds for count in seat],
        "round": [game.round >> digit & 1 for digit in range(rules.max_rounds.bit_length())],
        "rounds_left": [jnp.minimum(rules.max_rounds - game.round, LAST_ROUNDS)],
        "past_owner": [n for past in game.past for n in seats(past.owner)],
        "past_stack_sent": [past.stack_sent for past in game.past],
        "past_flipped_goods": [n for past in game.past for n in seats(past.flipped_goods)],
        "past_flipped_other": [n for past in game.past for n in other_flips(past.flipped_other)],
    }


def _face_down(game: Game, kind: int) -> Number:
    if game.rules.open_deck:
        return total(game.hand[kind]) + game.stack_count(kind)
    waiting = (game.phase == KEEPING) & (kind == SAD)
    return deck_counts(game.rules)[kind] - total(game.party.get(kind, 0)) - waiting


def _tallies(numbers: dict[str, list[Number]], size: int) -> jax.Array:
    """The numbers as a row of tallies.

    The numbers behind each block of entries are packed into a word. The row is then the same
    arithmetic on every entry, which XLA turns into one loop of vector instructions.
    """
    words: list[Number] = [0] * math.ceil(size / _BLOCK)
    used = [0] * len(words)
    shifts = np.zeros((len(words), _BLOCK), np.int32)
    masks, floors, caps = np.zeros((3, shifts.size), np.int8)
    for feature in features_within(size):
        bits = feature.most.bit_length()
        for index, number in enumerate(numbers[feature.name]):
            start = feature.start + index * feature.width
            entries = np.arange(start, start + feature.width)
            masks[entries], floors[entries], caps[entries] = (1 << bits) - 1, entries - start, 1
            caps[entries[-1]] = feature.most
            for block in np.unique(entries // _BLOCK):
                shifts.flat[entries[entries // _BLOCK == block]] = used[block]
                words[block] += number << used[block]
                used[block] += bits
    assert max(used) <= 32
    row = jnp.int8(jnp.array(words, jnp.int32)[:, None] >> shifts).ravel() & masks
    return jnp.clip(row - floors, 0, caps)[:size]
