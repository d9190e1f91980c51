"""Reading the files that people edit, and writing files whole or not at all."""

import codecs
import os
import re
import secrets
import tomllib
from pathlib import Path
from typing import Any

from gfbf_env.support.checks import as_integer, brief

AnyPath = str | os.PathLike[str]

MAX_TOML_BYTES = 1 << 20


def as_path(value: object, name: str, what: str) -> Path:
    """The argument `name` as a path. `what` is its role in the error, such as "folder"."""
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"{name} must be the path of a {what}, not {brief(value)}")
    return Path(value)


def read_bytes(path: AnyPath, what: str, limit: int) -> bytes:
    """A file's contents. `what` names its role in errors, such as "bot file"."""
    file = as_path(path, "the argument", what)
    if not file.exists():
        raise FileNotFoundError(f"there is no {what} at {file}")
    if file.is_dir():
        raise ValueError(f"{file} is a folder, not a {what}")
    # A pipe has no size, so the read is bounded too.
    if file.stat().st_size <= limit:
        with file.open("rb") as stream:
            data = stream.read(limit + 1)
        if len(data) <= limit:
            return data
    raise ValueError(f"{file} is too large for a {what}: the limit is {limit >> 20} MB")


def read_text(path: AnyPath, what: str, limit: int) -> str:
    """A text file, read the same whichever encoding and line ends an editor gave it."""
    data = read_bytes(path, what, limit)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    else:
        encodings = ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise ValueError(f"{path} is not a {what}: it is not text. Save it as UTF-8")


def read_toml(path: AnyPath, what: str, newest_format: int) -> dict[str, Any]:
    """A TOML file's settings. Its `format_version`, 1 if left out, is checked and removed."""
    text = read_text(path, what, MAX_TOML_BYTES)
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The line is quoted, which shows a character that looks like a space and is not one.
        number = re.search(r"\(at line (\d+)", str(error))
        line = ": " + brief(text.split("\n")[int(number[1]) - 1]) if number else ""
        raise ValueError(f"{path} is not valid TOML: {error}{line}") from None
    except RecursionError:
        raise ValueError(f"{path} is not a {what}: it is nested too deeply") from None
    check_format(path, settings.pop("format_version", 1), newest_format)
    return settings


def check_format(path: AnyPath, version: object, newest: int) -> None:
    number = as_integer(version)
    if number is None or number < 1:
        raise ValueError(
            f"{path} has an invalid format version, {brief(version)}: "
            "it must be a whole number such as 1, with no quotes or decimal point"
        )
    if number > newest:
        raise ValueError(
            f"{path} has format version {number}, and this gfbf_env reads up to {newest}. "
            "Upgrade gfbf_env"
        )


def write_atomically(path: AnyPath, data: bytes) -> None:
    """Write a file so that a crash or a full disk leaves the old one as it was."""
    file = Path(path)
    if file.is_dir():
        raise ValueError(f"{file} is a folder; give a file name")
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
