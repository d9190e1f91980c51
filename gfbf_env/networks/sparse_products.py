"""Matrix products that skip each zero of their left factor, in LLVM's vector types.

A matrix is a flat float32 array, with a stride from each row to the next. Which of up to 64
entries are not zero is held as the bits of a word.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.support.arrays import Array

CHUNK = 64  # the bits of a word
LINE = 16  # float32s in a cache line. The width of a product is a multiple of it
# Eight registers of sums keep the multipliers busy. The width changes no result.
_WIDEST = 2 * CHUNK if "+avx512f" in binding.get_host_cpu_features().flatten() else CHUNK
_WORD, _INDEX, _FLOAT = ir.IntType(CHUNK), ir.IntType(32), ir.FloatType()

Triple = tuple[int, int, int]


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@inlined
def stride_for(width: int) -> int:
    """An odd number of lines, so that a strip of a matrix spreads over the cache's sets."""
    return width | LINE


def aligned_zeros(rows: int, count: int) -> Array:
    """float32 [rows, count or a little more]. A load across two cache lines takes twice as long."""
    size = rows * round_up(count + CHUNK, LINE)  # `_nonzero` may read past the last entry
    spare = np.zeros(size + LINE, np.float32)
    skip = -spare.ctypes.data // spare.itemsize % LINE
    return spare[skip : skip + size].reshape(rows, -1)


@compiled
def add_product(
    left: Array, right: Array, total: Array, shape: Triple, strides: Triple, bits: Array
) -> None:
    """total += left @ right, for a `shape` of (rows, left's width, right's width).

    `strides` are the three matrices'. `rows` is at most 64, and `bits` are 64 spare words.
    """
    rows, count, width = shape
    for first in range(0, count, CHUNK):
        inside = ~np.uint64(0) >> np.uint64(max(0, first + CHUNK - count))
        for row in range(rows):
            bits[row] = _nonzero(left, row * strides[0] + first) & inside
        factors = left[first:], right[first * strides[1] :]
        _add_chosen(bits[:rows], factors, total, strides, 1, width)


@compiled
def add_transposed_product(
    left: Array, right: Array, total: Array, shape: Triple, strides: Triple, bits: Array
) -> None:
    """total += left.T @ right, with the arguments of `add_product`."""
    rows, count, width = shape
    step, right_stride, total_stride = strides
    for first in range(0, count, CHUNK):
        for row in range(CHUNK):
            bits[row] = _nonzero(left, row * step + first) if row < rows else np.uint64(0)
        _transpose(bits)
        own, sums = bits[: min(CHUNK, count - first)], total[first * total_stride :]
        _add_chosen(own, (left[first:], right), sums, (1, right_stride, total_stride), step, width)


@inlined
def _transpose(bits: Array) -> None:
    """A 64 by 64 matrix of bits, by swapping ever smaller blocks."""
    size, low = np.uint64(CHUNK // 2), np.uint64((1 << CHUNK // 2) - 1)
    for _ in range(6):
        for start in range(0, CHUNK, 2 * np.int64(size)):
            for row in range(np.uint64(start), np.uint64(start) + size):
                swapped = (bits[row] >> size ^ bits[row + size]) & low
                bits[row] ^= swapped << size
                bits[row + size] ^= swapped
        size >>= np.uint64(1)
        low ^= low << size


@compiled
def _add_chosen(
    bits: Array, factors: tuple[Array, Array], total: Array, strides: Triple, step: int, width: int
) -> None:
    """`bits` choose entries from each row of the left factor, where they are `step` apart."""
    left, right = factors
    left_stride, right_stride, total_stride = strides
    done = 0
    # All rows pass over one strip of the right factor, while it is in the nearest cache.
    while done < width:
        lanes = _WIDEST if width - done >= _WIDEST else CHUNK if width - done >= CHUNK else LINE
        for row in range(len(bits)):
            places = row * left_stride, done, row * total_stride + done, step, right_stride
            if lanes == LINE:
                _add_line(bits[row], left, right, total, places)
            elif lanes == _WIDEST:
                _add_widest(bits[row], left, right, total, places)
            else:
                _add_chunk(bits[row], left, right, total, places)
        done += lanes


def _vector_at(builder: Any, start: Any, offset: Any, lanes: int) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), ir.VectorType(_FLOAT, lanes).as_pointer())


@intrinsic
def _nonzero(_: Any, array: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(array)(context, builder, args[0]).data
        values = builder.load(_vector_at(builder, start, args[1], CHUNK), align=4)
        return builder.bitcast(builder.fcmp_unordered("!=", values, values.type(None)), _WORD)

    return types.uint64(array, types.intp), generate


def _adder(lanes: int) -> Any:
    """For each bit, add an entry of `left` times `lanes` entries of `right`, in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        *offsets, step, stride = cgutils.unpack_tuple(builder, args[4])
        left, right, target = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
            for kind, array, offset in zip(signature.args[1:4], args[1:4], offsets, strict=True)
        )
        target, sums = _vector_at(builder, target, _WORD(0), lanes), ir.VectorType(_FLOAT, lanes)
        total = cgutils.alloca_once_value(builder, builder.load(target, align=4))
        remaining = cgutils.alloca_once_value(builder, args[0])
        with cgutils.for_range(builder, builder.ctpop(args[0])):
            bits = builder.load(remaining)
            builder.store(builder.and_(bits, builder.sub(bits, _WORD(1))), remaining)
            place = builder.cttz(bits, ir.IntType(1)(1))
            value = builder.load(builder.gep(left, [builder.mul(place, step)]))
            single = builder.insert_element(sums(None), value, _INDEX(0))
            spread = builder.shuffle_vector(single, single, ir.VectorType(_INDEX, lanes)(None))
            row = _vector_at(builder, right, builder.mul(place, stride), lanes)
            term = builder.fmul(spread, builder.load(row, align=4), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), target, align=4)
        return context.get_dummy_value()

    @intrinsic
    def add(_: Any, bits: Any, left: Any, right: Any, total: Any, places: Any) -> Any:
        return types.none(types.uint64, left, right, total, types.UniTuple(types.intp, 5)), generate

    return add


_add_widest, _add_chunk, _add_line = map(_adder, (_WIDEST, CHUNK, LINE))
