"""Writing numbers and masks into observation rows, a machine word at a time."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gfbf_env.cards import ACTIONS, MAX_CARDS
from gfbf_env.compiling.jit import inlined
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


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _copy_bytes(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """memcpy between int8 arrays. A constant count becomes one or two moves, not a loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(which: int) -> Any:
            array = context.make_array(signature.args[which])(context, builder, args[which])
            return builder.gep(array.data, [args[which + 1]])

        cgutils.raw_memcpy(builder, address(0), address(2), args[4], 1)
        return context.get_dummy_value()

    return types.none(target, types.intp, source, types.intp, types.intp), generate


@inlined
def put(row: Array, spot: Spot, index: int, number: int) -> None:
    """Write a feature's `index`-th number as a tally."""
    entry = (spot.width * (MAX_CARDS + 1) + number) * _ENTRY
    _copy_bytes(row, spot.start + index * spot.width, _TALLIES, entry, spot.width)


@inlined
def flag(row: Array, spot: Spot, index: int, value: int) -> None:
    row[np.uint32(spot.start + index)] = value


@inlined
def clear(row: Array, start: int, stop: int) -> None:
    for place in range(start, stop):
        row[place] = 0


@inlined
def put_mask(mask: Array, legal: int) -> None:
    _copy_bytes(mask, 0, _BITS_OF_BYTE, legal * 8, ACTIONS)


@inlined
def read(row: Array, spot: Spot, index: int) -> int:
    """A feature's `index`-th number: the reverse of `put`."""
    start = spot.start + index * spot.width
    number = 0
    for place in range(spot.width):
        number += row[np.uint32(start + place)]
    return number
