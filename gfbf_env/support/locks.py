"""One writer for a folder, across threads, processes and the machines that share it."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from gfbf_env.support.destinations import AlreadyExistsError

LOCK_FILE = ".gfbf.lock"
MARKER_FILE = ".gfbf.in-use"  # stands in for the lock on a file system that has none


@contextlib.contextmanager
def lock_folder(folder: Path, wait: float = 0) -> Iterator[Path]:
    """Make the folder and hold it, or raise if another writer still does after `wait` seconds.

    A dead holder's lock is freed. Folders made here and left empty are removed.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, and --out takes a folder")
    with _removing_if_left_empty(folder), _lock(folder, wait):
        yield folder


@contextlib.contextmanager
def lock_new_folder(stem: Path) -> Iterator[Path]:
    """As `lock_folder`, for the first of STEM, STEM-2, STEM-3, ... that does not exist."""
    with _removing_if_left_empty(stem.parent) as undo:
        stem.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir()  # of two that ask at once, only one succeeds
                break
        undo.callback(_quietly, folder.rmdir)
        with _lock(folder, 0):
            yield folder


@contextlib.contextmanager
def _lock(folder: Path, wait: float) -> Iterator[None]:
    file, marker = (folder.absolute() / name for name in (LOCK_FILE, MARKER_FILE))
    with contextlib.ExitStack() as held:
        try:
            # The marker may be that of a machine on which the same folder has no locks.
            if not _hold_system_lock(file, wait, held) or marker.exists():
                held.enter_context(filelock.SoftFileLock(marker, timeout=wait))
        except filelock.Timeout:
            killed = f". If it was killed on another machine, delete {marker}" * marker.exists()
            raise AlreadyExistsError(
                f"{folder} is in use: another run, sweep, tournament, scorecard or match is "
                f"writing there. Wait for it to end, or choose another --out{killed}"
            ) from None
        except OSError as error:
            raise type(error)(f"cannot write in {folder}: {error.strerror}") from None
        yield


def _hold_system_lock(file: Path, wait: float, held: contextlib.ExitStack) -> bool:
    """False if the system gives none, for which file systems have many errors."""
    lock = filelock.FileLock(file, timeout=wait, fallback_to_soft=False)
    try:
        held.enter_context(lock)
    except filelock.Timeout:
        raise
    except OSError:
        pass
    # While it is held: filelock passes over a file that was removed after it opened it.
    held.callback(_quietly, file.unlink)
    return lock.is_locked


def _removing_if_left_empty(folder: Path) -> contextlib.ExitStack:
    undo, whole = contextlib.ExitStack(), folder.absolute()
    for each in (*reversed(whole.parents), whole):
        if not os.path.lexists(each):
            undo.callback(_quietly, each.rmdir)
    return undo


def _quietly(remove: Callable[[], None]) -> None:
    with contextlib.suppress(OSError):
        remove()
