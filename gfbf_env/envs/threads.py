"""Sharing a batch's step between threads.

Numba's own pool is not used. It shares OpenMP with torch, so it changes torch's thread count and
hangs after a fork. Nor is a ThreadPoolExecutor, whose threads take as long to wake as a step lasts.
"""

import threading
from typing import Any, NamedTuple

import numba

from gfbf_env.engine.batch import step_games
from gfbf_env.envs.sharing import new_board, share_step

_IDLE_SECONDS = 1.0  # after which a helper ends, so that a batch needs no closing


class _Helper(NamedTuple):
    thread: threading.Thread
    wanted: threading.Event


class StepThreads:
    """The caller's thread and its helpers. Any part that no helper takes is the caller's."""

    def __init__(self, threads: int) -> None:
        self._asked = threads
        self._count = min(threads, numba.config.NUMBA_NUM_THREADS)  # by default, the cores
        self._board = new_board(self._count)
        self._helpers: dict[int, _Helper] = {}

    def step(self, *arguments: Any) -> None:
        """`step_games`, with the same result on any number of threads.

        Only the moves and the outputs may differ from one call to the next.
        """
        if self._count == 1:
            step_games(*arguments)
            return
        for place in range(1, self._count):
            helper = self._helpers.get(place)
            if helper is None or not helper.thread.is_alive():  # none outlives a fork
                helper = self._helpers[place] = self._start(place, arguments)
            if not helper.wanted.is_set():
                helper.wanted.set()
        share_step(0, self._count, self._board, *arguments)

    def __reduce__(self) -> tuple[type["StepThreads"], tuple[int]]:
        return StepThreads, (self._asked,)

    def _start(self, place: int, arguments: tuple[Any, ...]) -> _Helper:
        *lasting, outputs = arguments
        lasting.append(tuple(each[:1].copy() for each in outputs))  # only for their types
        wanted = threading.Event()

        def work() -> None:
            while wanted.wait(_IDLE_SECONDS):
                wanted.clear()
                share_step(place, self._count, self._board, *lasting)

        thread = threading.Thread(target=work, name="gfbf_env step", daemon=True)
        thread.start()
        return _Helper(thread, wanted)
