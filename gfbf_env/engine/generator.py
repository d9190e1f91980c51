"""SplitMix64 generators: one 64-bit word each, so that every game carries its own."""

from typing import Any

import numpy as np

from gfbf_env.compiling.jit import inlined
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_integer

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def check_seed(seed: Any) -> int | None:
    return None if seed is None else check_integer("seed", seed, 0)


def seed_words(seed: int | None, count: int, stream: int = 0) -> Array:
    """`count` unrelated 64-bit words for a seed of any size, or from the system for None."""
    return np.random.SeedSequence(seed, spawn_key=(stream,)).generate_state(count, np.uint64)


def game_word(seed: int | None) -> int:
    """One game's seed as 64 bits."""
    return seed if seed is not None and seed < 1 << 64 else int(seed_words(seed, 1)[0])


@inlined
def mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * _MIX_1
    word = (word ^ (word >> np.uint64(27))) * _MIX_2
    return word ^ (word >> np.uint64(31))


@inlined
def next_word(generators: Array, which: int) -> np.uint64:
    generators[which] += _STEP
    return mix(generators[which])


@inlined
def below(generators: Array, which: int, bound: int) -> Any:
    """A number from 0 to bound - 1. For a bound up to 25, the bias is under 1e-15."""
    scaled = (next_word(generators, which) >> np.uint64(8)) * np.uint64(bound)
    return np.int64(scaled >> np.uint64(56))


@inlined
def uniform(generators: Array, which: int) -> float:
    return np.int64(next_word(generators, which) >> np.uint64(11)) * 2.0**-53


@inlined
def index_at(weights: Array, left: float) -> int:
    """The entry that `left` falls in, with the weights end to end. Never one of weight 0."""
    found = 0
    for index in range(len(weights)):
        if weights[index] > 0 and left >= 0:
            found = index
        left -= weights[index]
    return found


@inlined
def draw_kind(generator: Array, counts: Array, total: int) -> int:
    """The kind of a card drawn from the first `total` cards of a pile sorted by kind."""
    place = below(generator, 0, total)
    kind = 0
    while place >= counts[kind]:
        place -= counts[kind]
        kind += 1
    return kind
