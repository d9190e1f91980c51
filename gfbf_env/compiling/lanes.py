"""Arithmetic on whole rows of a float array [n, LANES], as single vector instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16


def _row(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), LANES)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


@intrinsic
def add_scaled(_: Any, totals: Any, row: Any, scale: Any, source: Any, source_row: Any) -> Any:
    """totals[row] += scale * source[source_row]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _row(context, builder, totals, args[0], args[1])
        added = builder.load(_row(context, builder, source, args[3], args[4]), align=4)
        first = builder.insert_element(added, args[2], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        total = builder.fadd(builder.load(target, align=4), builder.fmul(scales, added))
        builder.store(total, target, align=4)

    return types.void(totals, types.intp, totals.dtype, source, types.intp), generate


@intrinsic
def combine(_: Any, rows: Any, row: Any, left: Any, right: Any, takes_larger: Any) -> Any:
    """rows[row] = maximum(rows[left], rows[right]) if takes_larger, or else their sum"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, *sources = (_row(context, builder, rows, args[0], index) for index in args[1:4])
        first, second = (builder.load(source, align=4) for source in sources)
        larger = builder.select(builder.fcmp_ordered(">", first, second), first, second)
        builder.store(builder.select(args[4], larger, builder.fadd(first, second)), target, align=4)

    return types.void(rows, types.intp, types.intp, types.intp, types.boolean), generate
