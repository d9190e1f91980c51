"""Running a batch step on Numba's thread pool without its two ways of aborting the process."""

import os
import threading
from typing import Any

from gfbf_env.engine.batch import step_games, step_games_in_parts

# Numba's fallback pool aborts if two threads use it at once.
_pool_lock = threading.Lock()
# Its OpenMP pool aborts in a forked child of a process that used it.
_forked_from_pool = False


def _after_fork() -> None:
    global _pool_lock, _forked_from_pool
    import numba

    _pool_lock = threading.Lock()
    try:
        numba.threading_layer()
    except ValueError:  # no pool was started
        return
    _forked_from_pool = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def step_on_threads(threads: int, *arguments: Any) -> None:
    """`step_games` on up to this many threads. The result is the same for any number."""
    if threads == 1 or _forked_from_pool:
        step_games(*arguments)
        return
    with _pool_lock:
        step_games_in_parts(threads, *arguments)
