"""A count for each seat, side by side in one int32.

A game is then some twenty scalars, and under `vmap` a move is elementwise arithmetic, with no
gather, scatter or reduction. Such words can be added and subtracted as they are.

Seats are numbered in the direction of play. A flag counts as 0 or 1.
"""

from typing import Any, TypeAlias

import jax.numpy as jnp

from gfbf_env.cards import MAX_PLAYERS

# Each is a JAX scalar, or Python's own where the rules alone decide it.
Flag: TypeAlias = Any
Number: TypeAlias = Any
BySeat: TypeAlias = Any

BITS = 6
LARGEST = (1 << BITS) - 1
ONE_EACH = sum(1 << BITS * seat for seat in range(MAX_PLAYERS))


def only(seat: Number, count: Number) -> BySeat:
    """This count for one seat, and 0 for the others."""
    return jnp.int32(count) << BITS * seat


def of(counts: BySeat, seat: Number) -> Number:
    return counts >> BITS * seat & LARGEST


def running_totals(counts: BySeat) -> BySeat:
    return counts * ONE_EACH


def total(counts: BySeat) -> Number:
    return of(running_totals(counts), MAX_PLAYERS - 1)


def after(seat: Number, players: int, steps: int = 1) -> Number:
    return jnp.where(seat + steps < players, seat + steps, seat + steps - players)


def counted_from(counts: BySeat, seat: Number, players: int) -> BySeat:
    """The same counts with this seat's first."""
    turned = counts >> BITS * seat | counts << BITS * (players - seat)
    return turned & (1 << BITS * players) - 1
