"""Running independent jobs on threads, so that they report progress and stop when asked."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait

from gfbf_env.envs.batch import MAX_THREADS
from gfbf_env.support.checks import check_integer

Tick = Callable[[int], None]  # told how much more work is done; raises if the job must stop
Job = Callable[[Tick], None]

_SECONDS_BETWEEN_REPORTS = 0.1


def count_threads(threads: int | None) -> int:
    """The number asked for, or the cores that this process may use."""
    if threads is not None:
        return check_integer("threads", threads, 1, MAX_THREADS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job], threads: int, report: Tick) -> None:
    """Run every job. `report` is called from this thread only. An error stops the other jobs."""
    if min(threads, len(jobs)) <= 1:
        for job in jobs:
            job(report)
        return
    stopping = threading.Event()
    unreported: list[int] = []

    def tick(done: int) -> None:
        if stopping.is_set():
            raise CancelledError
        unreported.append(done)

    pool = ThreadPoolExecutor(threads)
    try:
        running = {pool.submit(job, tick) for job in jobs}
        while running:
            finished, running = wait(running, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            report(sum(unreported.pop() for _ in range(len(unreported))))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
