"""The threads that training runs on.

torch's threads spin while they wait for each other, which ruins them on a busy machine. Those of
`share` sleep, and nobody waits for one that has not started.
"""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import torch

T = TypeVar("T")

_sharing = ContextVar("sharing", default=1)


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def threads_for_sharing() -> Iterator[None]:
    """Hold torch to one thread, and let `share` use as many as it had."""
    token = _sharing.set(torch.get_num_threads())
    try:
        with torch_threads(1):
            yield
    finally:
        _sharing.reset(token)


def share(jobs: Iterable[Callable[[], object]], result: T, ahead: bool = False) -> Callable[[], T]:
    """Let helpers begin on independent jobs that release the GIL, and that fill in `result`.

    The function returned joins in, and gives it. A job is left for that, unless it waits: `ahead`.
    """
    waiting, others = deque(jobs), _sharing.get() - 1

    def work() -> None:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            job()

    count = min(others, len(waiting) - (not ahead))
    helpers = [_pool(os.getpid(), others).submit(work) for _ in range(count)]

    def finish() -> T:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return result

    return finish


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One for each process, since no thread outlives a fork."""
    return ThreadPoolExecutor(threads, thread_name_prefix="gfbf_env training")
