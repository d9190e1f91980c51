"""Writing numbers and masks into observation rows, a machine word at a time."""

import numpy as np

from gfbf_env.cards import ACTIONS, MAX_CARDS
from gfbf_env.compiling.jit import inlined
from gfbf_env.compiling.words import copy_bytes
from gfbf_env.engine.layout import FEATURES, Spot, tally
from gfbf_env.support.arrays import Array

_WIDEST = max(feature.width for feature in FEATURES)
_ENTRY = 16
_TALLIES = np.zeros((_WIDEST + 1, MAX_CARDS + 1, _ENTRY), np.int8)
for _width in range(1, _WIDEST + 1):
    _TALLIES[_width, :, :_width] = [tally(number, _width) for number in range(MAX_CARDS + 1)]

_BITS_OF_BYTE = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.int8)

# The mask for each set of legal-action bits.
MASKS = _BITS_OF_BYTE[: 1 << ACTIONS, :ACTIONS].copy()


@inlined
def put(row: Array, spot: Spot, index: int, number: int) -> None:
    """Write a feature's `index`-th number as a tally."""
    entry = (spot.width * (MAX_CARDS + 1) + number) * _ENTRY
    copy_bytes(row, spot.start + index * spot.width, _TALLIES, entry, spot.width)


@inlined
def flag(row: Array, spot: Spot, index: int, value: int) -> None:
    row[np.uint32(spot.start + index)] = value


@inlined
def clear(row: Array, start: int, stop: int) -> None:
    for place in range(start, stop):
        row[place] = 0


@inlined
def put_mask(mask: Array, legal: int) -> None:
    copy_bytes(mask, 0, _BITS_OF_BYTE, legal * 8, ACTIONS)


@inlined
def read(row: Array, spot: Spot, index: int) -> int:
    """A feature's `index`-th number: the reverse of `put`."""
    start = spot.start + index * spot.width
    number = 0
    for place in range(spot.width):
        number += row[np.uint32(start + place)]
    return number
