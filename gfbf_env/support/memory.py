"""Running out of memory, which torch reports as a RuntimeError of several wordings."""

import contextlib
import re
from collections.abc import Iterator

_SIGNS = re.compile(
    "out of memory|can't allocate memory|not enough memory|bad_alloc|STATUS_ALLOC_FAILED"
)
_AMOUNT = re.compile(r"to allocate ([\d.]+ \w+)")


class OutOfMemoryError(MemoryError):
    """The work does not fit in the memory of the machine or of its GPU."""


def is_out_of_memory(error: BaseException) -> bool:
    named = isinstance(error, RuntimeError) and _SIGNS.search(str(error)) is not None
    return named or isinstance(error, MemoryError)


@contextlib.contextmanager
def explaining_memory(advice: str) -> Iterator[None]:
    """Turn a failed allocation into one line that ends in `advice`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, OutOfMemoryError) or not is_out_of_memory(error):
            raise
        amount = _AMOUNT.search(str(error))
        asked = f" on asking for {amount[1]}" if amount else ""
        raise OutOfMemoryError(f"out of memory{asked}. {advice}") from error
