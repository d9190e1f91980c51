"""Using the memory of a rollout again, since fresh pages cost as much as playing the moves."""

import collections
import weakref

import numpy as np

from gfbf_env.envs.batch import CACHE_LINE
from gfbf_env.support.arrays import Array

_SPARE = 1.125  # so that a block also fits the next rollout, which may be a little longer


class Blocks:
    """Lends memory, and takes it back once no array uses it."""

    def __init__(self) -> None:
        self._free: collections.deque[Array] = collections.deque(maxlen=1)

    def lend(self, size: int) -> Array:
        """uint8 [size], from the start of a cache line."""
        block = self._free.pop() if self._free else None
        if block is None or not size + CACHE_LINE <= len(block) <= 2 * (size + CACHE_LINE):
            block = np.empty(int(_SPARE * size) + CACHE_LINE, np.uint8)
        # Through a memoryview, so that each view holds on to `lent`, and not just to the block.
        lent = np.frombuffer(block.data, np.uint8, size, -block.ctypes.data % CACHE_LINE)
        weakref.finalize(lent, self._free.append, block).atexit = False
        return lent

    def __reduce__(self) -> tuple[type["Blocks"], tuple[()]]:
        return Blocks, ()
