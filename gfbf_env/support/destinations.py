"""Checking where a result will go, before the work that would be lost."""

import os
from collections.abc import Iterable
from pathlib import Path

from gfbf_env.support.checks import check_flag
from gfbf_env.support.files import AnyPath, as_path


class AlreadyExistsError(FileExistsError, ValueError):
    """Going on would overwrite something. The manual promises both bases."""


def refuse_existing(
    path: AnyPath, advice: str = "Choose another name, or ask to overwrite it"
) -> None:
    """Raise if anything is at `path`, even a broken link."""
    if os.path.lexists(path):
        raise AlreadyExistsError(f"{path} already exists. {advice}")


def refuse_occupied(
    folder: Path,
    patterns: Iterable[str],
    advice: str = "Choose another --out",
    what: str | None = None,
) -> None:
    """Raise if `folder` holds a match for any of these names or glob patterns.

    The message calls the match `what`, or else by its name. Other files may share the folder.
    """
    for pattern in patterns:
        if taken := min(folder.glob(pattern), default=None):
            raise AlreadyExistsError(f"{folder} already holds {what or taken.name}. {advice}")


def check_target(path: AnyPath, overwrite: bool = False) -> Path:
    """The path of a file that can be written, and that replaces nothing unless asked to."""
    file = as_path(path, "the target", "file to write")
    if file.is_dir():
        raise ValueError(f"{file} is a folder; give a file name")
    if not check_flag("overwrite", overwrite):
        refuse_existing(file)
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write {file}: {folder} is not a folder that can be written to")
    return file
