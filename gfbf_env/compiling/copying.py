"""Moving the rows of arrays, several times as fast as NumPy's indexing does."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gfbf_env.compiling.jit import kernel
from gfbf_env.support.arrays import Array


def take_rows(source: Array, rows: Array, width: int) -> Array:
    """`source[rows, :width]`, of an int8 array. The rows are not checked."""
    taken = np.empty((len(rows), width), np.int8)
    _take_rows(np.ascontiguousarray(source, np.int8), rows, taken)
    return taken


def drop_rows(column: Array, dropped: Array) -> None:
    """Move the other rows of a C-ordered array up, in place. `dropped` is sorted."""
    _close_gaps(column.ctypes.data, column.nbytes // max(len(column), 1), len(column), dropped)


@kernel
def _take_rows(source: Array, rows: Array, taken: Array) -> None:
    for i, row in enumerate(rows):
        _move_bytes(taken[i].ctypes.data, source[row].ctypes.data, taken.shape[1])


@kernel
def _close_gaps(address: int, width: int, count: int, dropped: Array) -> None:
    for i in range(len(dropped)):
        start, stop = dropped[i] + 1, dropped[i + 1] if i + 1 < len(dropped) else count
        if start < stop:
            source = address + start * width
            _move_bytes(source - (i + 1) * width, source, (stop - start) * width)


@intrinsic
def _move_bytes(_: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ends = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memmove(builder, *ends, args[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate
