"""Drawing from a NumPy generator through its C interface, in a fifth of the time of `random()`."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gfbf_env.compiling.jit import kernel, unchecked


def index_drawer(rng: np.random.Generator) -> Callable[[int], int]:
    """`lambda count: int(rng.random() * count)`. The caller must keep `rng` alive."""
    interface = rng.bit_generator.ctypes
    next_double = ctypes.cast(interface.next_double, ctypes.c_void_p).value or 0
    return functools.partial(unchecked(_draw, 0, 0, 0), next_double, interface.state_address)


@intrinsic
def _call(_: Any, function: Any, state: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [args[1].type])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), [args[1]])

    return types.float64(types.intp, types.intp), generate


@kernel
def _draw(next_double: int, state: int, count: int) -> int:
    return int(_call(next_double, state) * count)
