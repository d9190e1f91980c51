"""Numba's disk cache, made safe to damage: what cannot be trusted is compiled again."""

import contextlib
import functools
import pickle
import warnings
import zlib
from collections.abc import Callable
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps


class CheckedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler, and SciPy too. A kernel runs without them.
        return self._load_overload(signature, context)


class _CheckedFiles:
    """Numba would run damaged machine code as it is, so each entry carries a checksum.

    It carries its key too: two processes that save at once can give two entries one file.
    """

    def __init__(self, files: IndexDataCacheFile) -> None:
        self._files = files

    def load(self, key: object) -> object:
        try:
            entry = self._files.load(key)
            if entry is None:
                return None
            checksum, payload = entry
            if zlib.crc32(payload) == checksum:
                saved_key, code = pickle.loads(payload)
                return code if saved_key == key else None
        except Exception:  # damage shows as almost any kind of error
            pass
        warn_once("gfbf_env found damage in Numba's cache, so it compiles that code again")
        with contextlib.suppress(OSError):
            self.flush()
        return None

    def save(self, key: object, code: object) -> None:
        payload = dumps((key, code))
        try:
            self._files.save(key, (zlib.crc32(payload), payload))
        except Exception:  # a full disk, or a damaged index that could not be replaced
            warn_not_cached()

    def flush(self) -> None:
        self._files.flush()


def warn_not_cached() -> None:
    warn_once(
        "gfbf_env cannot write to Numba's cache, so it compiles on every start. "
        "Set NUMBA_CACHE_DIR to a writable folder."
    )


@functools.cache
def warn_once(message: str) -> None:
    """Compiling resets Python's own memory of the warnings that it has shown."""
    warnings.warn(message, stacklevel=1)
