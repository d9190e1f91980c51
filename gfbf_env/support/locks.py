"""One writer for a folder, across threads, processes and the machines that share it."""

import contextlib
import errno
import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from gfbf_env.support.destinations import AlreadyExistsError

LOCK_FILE = ".gfbf.lock"
_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def lock_folder(folder: Path, wait: float = 0) -> Iterator[Path]:
    """Make the folder and hold it, or raise if another writer still does after `wait` seconds.

    The system frees the lock when its holder dies. Folders made here and left empty are removed.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, and --out takes a folder")
    with _removing_if_left_empty(folder), _lock(folder, wait):
        yield folder


@contextlib.contextmanager
def lock_new_folder(stem: Path) -> Iterator[Path]:
    """As `lock_folder`, for the first of STEM, STEM-2, STEM-3, ... that does not exist."""
    with _removing_if_left_empty(stem.parent):
        stem.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir()  # of two that ask at once, only one succeeds
                break
        try:
            with _lock(folder, 0):
                yield folder
        finally:
            _remove_if_empty(folder)


@contextlib.contextmanager
def _lock(folder: Path, wait: float) -> Iterator[None]:
    file = folder.absolute() / LOCK_FILE
    # A soft lock would outlive a writer that was killed on another machine.
    lock = filelock.FileLock(file, timeout=wait, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise AlreadyExistsError(
            f"{folder} is in use: another run, sweep, tournament, scorecard or match is writing "
            "there. Wait for it to end, or choose another --out"
        ) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise type(error)(f"cannot write in {folder}: {error.strerror}") from None
        message = f"the file system of {folder} has no locks, so start nothing else there"
        warnings.warn(message, stacklevel=1)
    try:
        yield
    finally:
        # While it is held: filelock passes over a file that was removed after it opened it.
        with contextlib.suppress(OSError):
            file.unlink()
        lock.release()


@contextlib.contextmanager
def _removing_if_left_empty(folder: Path) -> Iterator[None]:
    whole = folder.absolute()
    missing = [each for each in (whole, *whole.parents) if not os.path.lexists(each)]
    try:
        yield
    finally:
        for each in missing:
            _remove_if_empty(each)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
