"""Reading, copying and counting in arrays a machine word at a time. Nothing is checked."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gfbf_env.compiling.jit import inlined
from gfbf_env.support.arrays import Array


def address_of(context: Any, builder: Any, signature: Any, args: Any, which: int = 0) -> Any:
    """In an intrinsic, the address of `args[which][args[which + 1]]`."""
    array = context.make_array(signature.args[which])(context, builder, args[which])
    return builder.gep(array.data, [args[which + 1]])


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def copy_bytes(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """memcpy between int8 arrays. A constant count becomes one or two moves, not a loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ends = (address_of(context, builder, signature, args, which) for which in (0, 2))
        cgutils.raw_memcpy(builder, *ends, args[4], 1)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


def _load_word(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@intrinsic
def _word_at(_: Any, row: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load_word(builder, address_of(context, builder, signature, args))

    return types.uint64(row, types.intp), generate


@inlined
def word_at(row: Array, start: int) -> np.uint64:
    """Eight entries of an int8 row, as one integer."""
    return _word_at(row, start)


@intrinsic
def packed(_: Any, counts: Any) -> Any:
    """A record's short int8 array as the bytes of one integer, so that two add up in one step."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # One load is quicker than several narrow ones. More of the record must follow the field.
        word = _load_word(builder, context.make_array(counts)(context, builder, args[0]).data)
        return builder.and_(word, word.type((1 << 8 * counts.shape[0]) - 1))

    return types.int64(counts), generate
