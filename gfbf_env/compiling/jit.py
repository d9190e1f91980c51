"""How kernels are compiled and cached."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from gfbf_env.compiling.announcing import announced
from gfbf_env.compiling.cache import CheckedCache, warn_not_cached
from gfbf_env.compiling.digest import source_digest
from gfbf_env.compiling.subroutines import register_subroutine

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, code that allocates does not compile, and arrays are not refcounted.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """A function for other compiled code only."""
    register_subroutine(function, always_inline=False)
    return function


def inlined(function: Function) -> Function:
    """As `compiled`, and always merged into its caller, where its arguments are constants."""
    register_subroutine(function, always_inline=True)
    return function


def kernel(function: Function) -> Function:
    """A compiled function for Python to call, cached on disk. It checks no index."""
    return _cached(function, **_OPTIONS)


def unchecked(function: Function, *examples: Any) -> Function:
    """A kernel, compiled now for arguments like these. It does not check their types, which for
    one game takes longer than the move."""
    dispatcher: Any = function
    return dispatcher.compile(tuple(numba.typeof(example) for example in examples))


def direct_kernel(*examples: Any) -> Callable[[Function], Function]:
    """As `kernel`, and `unchecked`. It is quickest when called as an attribute of its module."""

    def defer(function: Any) -> Any:
        load = functools.cache(functools.partial(unchecked, kernel(function), *examples))

        def first_call(*arguments: Any) -> Any:
            function.__globals__[function.__name__] = load()
            return load()(*arguments)

        return first_call

    return defer


def threaded_kernel(function: Function) -> Function:
    """As `kernel`, and other threads run meanwhile."""
    return _cached(function, nogil=True, **_OPTIONS)


class _Dispatcher(CPUDispatcher):
    """What `numba.njit` makes, but deaf to NUMBA_DISABLE_JIT: the engine is not valid Python."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, _no_collections(), announced(self.py_func.__module__):
            # Numba compiles its own `min`, `abs` and so on only while the setting is off.
            before, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
            try:
                return super().compile(signature)
            finally:
                numba.config.DISABLE_JIT = before

    def enable_caching(self) -> None:
        self._cache = CheckedCache(self.py_func)


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage takes a tenth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _cached(function: Function, **options: Any) -> Function:
    # Numba watches only the function's own file, but names the cache file after the function.
    function.__qualname__ += f"_{source_digest(Path(function.__code__.co_filename))}"
    dispatcher: Any = _Dispatcher(function, {}, {"nopython": True, "boundscheck": None, **options})
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # Numba found no folder to write to
        warn_not_cached()
    return dispatcher
