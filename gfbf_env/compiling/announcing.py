"""Saying what a long wait for the compiler is for."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

QUIET_SECONDS = 1.5
_LOADING_SECONDS = 0.05  # what takes less than this came from the cache
_MESSAGE = "Compiling %s for this machine. Later runs load it from a cache."
_LOG = logging.getLogger("gfbf_env")
# Until the first message, short compiles add up, since to a user they are one wait.
_waited: float | None = 0.0


@contextlib.contextmanager
def announced(module: str) -> Iterator[None]:
    """Around a compile, under Numba's lock."""
    global _waited
    said = threading.Event()

    def say() -> None:
        said.set()
        _LOG.warning(_MESSAGE, module)

    start = time.monotonic()
    timer = threading.Timer(max(QUIET_SECONDS - (_waited or 0), _LOADING_SECONDS), say)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if said.is_set():
            _waited = None
        elif _waited is not None and (seconds := time.monotonic() - start) > _LOADING_SECONDS:
            _waited += seconds
