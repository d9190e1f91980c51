"""How the engine is compiled and cached."""

import hashlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, code that allocates does not compile, and arrays are not refcounted.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def source_digest(package: Path) -> str:
    """A digest of every file whose code or constants can end up inside a kernel."""
    files = [package / "cards.py", package / "rules.py", *sorted(package.glob("engine/*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


_DIGEST = source_digest(Path(__file__).parent.parent)


def compiled(function: Function) -> Function:
    """A function for other compiled code only. Calling it from Python crashes."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """As `compiled`, and always merged into its caller, where its arguments are constants."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """A compiled function for Python to call, cached on disk. It checks no index."""
    return _cached(function, **_OPTIONS)


def direct_kernel(*examples: Any) -> Callable[[Function], Function]:
    """As `kernel`, compiled at once for arguments like these. It does not check their types,
    which for one game takes longer than the move."""

    def compile_now(function: Function) -> Function:
        dispatcher: Any = kernel(function)
        return dispatcher.compile(tuple(numba.typeof(example) for example in examples))

    return compile_now


def parallel_kernel(function: Function) -> Function:
    """As `kernel`, with `numba.prange` spread over threads."""
    return _cached(function, parallel=True, nogil=True)


def _cached(function: Function, **options: Any) -> Function:
    # Numba watches only the function's own file, but names the cache file after the function.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        warnings.warn(
            "gfbf_env has no writable folder for compiled code, so it compiles on every start. "
            "Set NUMBA_CACHE_DIR to one.",
            stacklevel=1,
        )
        return numba.njit(**options)(function)
