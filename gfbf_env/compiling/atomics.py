"""Counters that threads share in compiled code, and waiting on them."""

import ctypes
import sys
from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import intrinsic

from gfbf_env.compiling.jit import inlined
from gfbf_env.compiling.words import address_of
from gfbf_env.support.arrays import Array

_BUSY_LOOKS = 30_000  # about 10 microseconds

if sys.platform == "win32":
    _YIELD = ctypes.windll.kernel32.SwitchToThread
else:
    _YIELD = ctypes.CDLL(None).sched_yield
# By name, since code that holds an address cannot be cached.
binding.add_symbol("gfbf_yield_core", ctypes.cast(_YIELD, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("gfbf_yield_core", types.int32())


def _updating(operation: str) -> Any:
    """`update(counters, index, value)` for an int64 array. It returns what the counter held."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = address_of(context, builder, signature, args)
        return builder.atomic_rmw(operation, address, args[2], "acq_rel")

    @intrinsic
    def update(_: Any, counters: Any, index: Any, value: Any) -> Any:
        return types.int64(counters, types.intp, types.int64), generate

    return update


add, swap = _updating("add"), _updating("xchg")


@intrinsic
def load(_: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(address_of(context, builder, signature, args), "acquire", 8)

    return types.int64(counters, types.intp), generate


@inlined
def wait_for(counters: Array, index: int, least: int, yields: int) -> bool:
    """Whether a counter gets to `least` before this thread has offered its core `yields` times."""
    for look in range(_BUSY_LOOKS + yields):
        if load(counters, index) >= least:
            return True
        if look >= _BUSY_LOOKS:
            _yield_core()
    return False
