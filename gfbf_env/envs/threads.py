"""Sharing a batch's step between threads that stay in compiled code.

Numba's own pool is not used. It shares OpenMP with torch, so it changes torch's thread count and
hangs after a fork. Nor is a ThreadPoolExecutor, whose threads take as long to wake as a step lasts.

They meet at a board of int64s. For each thread it has a count of the parts of its share that are
not yet claimed. After those come a count of finished parts, and the addresses of the step's arrays.
"""

import threading
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from gfbf_env.compiling import atomics
from gfbf_env.compiling.jit import inlined, threaded_kernel
from gfbf_env.engine.batch import Outputs, step_games, step_span
from gfbf_env.support.arrays import Array

_IDLE_SECONDS = 1.0  # after which a helper ends, so that a batch needs no closing
_PARTS_A_THREAD = 16
_SPACING = 16  # between counts, so that each has a cache line of its own
_HELPERS_PATIENCE = 400  # yields of the core: about 0.1 ms
_FOR_EVER = 1 << 62


class _Helper(NamedTuple):
    thread: threading.Thread
    wanted: threading.Event


class StepThreads:
    """The caller's thread and its helpers. Any part that no helper takes is the caller's."""

    def __init__(self, threads: int) -> None:
        self._asked = threads
        self._count = min(threads, numba.config.NUMBA_NUM_THREADS)  # by default, the cores
        self._board = np.zeros((self._count + 2) * _SPACING, np.int64)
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


@threaded_kernel
def share_step(
    place: int,
    threads: int,
    board: Array,
    games: Array,
    finished: Array,
    legal: Array,
    moves: Array,
    auto_reset: bool,
    random_starts: float,
    outputs: Outputs,
) -> None:
    """At place 0, do `step_games` with what help comes. At any other, help until steps stop coming.

    A helper's `moves` and `outputs` give only types and widths. It reads the addresses only while
    it holds an unfinished part, when place 0 is still here and so keeps those arrays alive.
    """
    count, parts, finished_parts = len(games), threads * _PARTS_A_THREAD, threads * _SPACING
    addresses = board[finished_parts + _SPACING :]
    if place == 0:
        _post(moves, outputs, addresses)
        atomics.swap(board, finished_parts, 0)
        for share in range(threads):
            atomics.swap(board, share * _SPACING, _PARTS_A_THREAD)
    while place == 0 or atomics.wait_for(board, place * _SPACING, 1, _HELPERS_PATIENCE):
        done = 0
        # Its own share comes first, since those games are in its core's cache.
        for turn in range(threads):
            share = (place + turn) % threads
            for _ in range(_PARTS_A_THREAD):
                left = atomics.add(board, share * _SPACING, -1)
                if left <= 0:
                    break
                part = (share + 1) * _PARTS_A_THREAD - left
                start, stop = part * count // parts, (part + 1) * count // parts
                chosen = _rows_at(addresses[0], count, moves)
                shown = (
                    _rows_at(addresses[1], count, outputs[0]),
                    _rows_at(addresses[2], count, outputs[1]),
                    _rows_at(addresses[3], count, outputs[2]),
                    _rows_at(addresses[4], count, outputs[3]),
                    _rows_at(addresses[5], count, outputs[4]),
                    _rows_at(addresses[6], count, outputs[5]),
                )
                step_span(
                    start, stop, games, finished, legal, chosen, auto_reset, random_starts, shown
                )
                done += 1
        atomics.add(board, finished_parts, done)
        if place == 0:
            atomics.wait_for(board, finished_parts, parts, _FOR_EVER)
            return


@inlined
def _post(moves: Array, outputs: Outputs, addresses: Array) -> None:
    observations, masks, players, rewards, terminated, truncated = outputs
    addresses[0] = moves.ctypes.data
    addresses[1] = observations.ctypes.data
    addresses[2] = masks.ctypes.data
    addresses[3] = players.ctypes.data
    addresses[4] = rewards.ctypes.data
    addresses[5] = terminated.ctypes.data
    addresses[6] = truncated.ctypes.data


@intrinsic
def _rows_at(_: Any, address: Any, rows: Any, like: Any) -> Any:
    """An array of rows such as `like` has. `numba.carray` would need Numba's runtime."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[2])
        width = builder.sdiv(array.nitems, builder.extract_value(array.shape, 0))
        array.data = builder.inttoptr(args[0], array.data.type)
        array.shape = builder.insert_value(array.shape, args[1], 0)
        array.nitems = builder.mul(args[1], width)
        return array._getvalue()

    return like(types.int64, types.intp, like), generate
