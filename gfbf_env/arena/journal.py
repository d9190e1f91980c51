"""The two files from which a tournament or a scorecard goes on: what it is, and its parts.

A part's key holds the fingerprints of the bots that played it, so it is right for any list of
bots that includes them.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from gfbf_env.arena.fingerprints import digest_of
from gfbf_env.support.files import check_format, read_text, write_atomically

HEAD_FILE, PARTS_FILE = "journal.json", "matches.jsonl"
JOURNAL_FORMAT = 2
_MAX_BYTES = 16 << 20

Part = dict[str, Any]  # "key", "value", and for text bots "usage" with the players' "names"
Roster = list[list[str]]  # each bot's name and fingerprint


class Head(NamedTuple):
    settings: dict[str, Any]  # all that decides the result, apart from the bots
    bots: Roster
    reported: Roster  # the bots of the folder's report, if it has one
    names_champion: bool  # a bot was asked for as `champion`, with no version


def part_key(kind: str, marks: list[str]) -> str:
    return f"{kind} {digest_of(marks)}"


def distinct(marks: list[str]) -> list[str]:
    """A bot that has entered twice plays its matches twice."""
    return [f"{mark} {marks[:place].count(mark)}" for place, mark in enumerate(marks)]


def read_head(folder: Path) -> Head | None:
    saved = _read(folder / HEAD_FILE)
    return saved and Head(*(saved[field] for field in Head._fields))


def read_parts(folder: Path) -> dict[str, Part]:
    """A line that a crash cut short, or that is damaged, is passed over and so played again."""
    file = folder / PARTS_FILE
    lines = map(_checked, file.read_bytes().splitlines() if file.exists() else ())
    old = (_read(folder / HEAD_FILE) or {}).get("parts", [])
    return {part["key"]: part for part in (*old, *lines) if part}


def write_head(folder: Path, head: Head) -> None:
    for part in (_read(folder / HEAD_FILE) or {}).get("parts", []):
        append_part(folder, part)
    body = {"format_version": JOURNAL_FORMAT, **head._asdict()}
    write_atomically(folder / HEAD_FILE, _with_checksum(body))


def append_part(folder: Path, part: Part) -> None:
    with (folder / PARTS_FILE).open("a+b") as stream:
        stream.seek(max(stream.tell() - 1, 0))
        after_a_crash = stream.read() not in (b"", b"\n")
        stream.write(b"\n" * after_a_crash + _with_checksum(part))
        stream.flush()
        os.fsync(stream.fileno())


def _with_checksum(body: dict[str, Any]) -> bytes:
    return json.dumps(body | {"sha256": digest_of(body)}).encode() + b"\n"


def _checked(text: str | bytes) -> dict[str, Any] | None:
    try:
        body = json.loads(text)
        return body if body.pop("sha256") == digest_of(body) else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _read(path: Path) -> Any:
    if not path.exists():
        return None
    text, body = read_text(path, "journal", _MAX_BYTES), None
    try:
        saved = json.loads(text)
        version = saved["format_version"]
        body = _from_format_1(saved, path.parent) if version == 1 else _checked(text)
    except (ValueError, LookupError, TypeError, RecursionError):
        version = 1
    check_format(path, version, JOURNAL_FORMAT)
    if body is None:
        raise ValueError(f"{path} is damaged, or is not gfbf_env's. Choose another --out")
    return body


def _from_format_1(saved: dict[str, Any], folder: Path) -> dict[str, Any] | None:
    """Releases 0.1 and 0.2 kept the parts in this file, by the bots' places, and no names."""
    if saved["sha256"] != digest_of({key: saved[key] for key in ("identity", "parts")}):
        return None
    settings, is_tournament = saved["identity"], "bots" in saved["identity"]
    found = settings.pop("bots" if is_tournament else "bot")
    marks, parts = distinct(found), []
    for name, value in saved["parts"].items():
        places = [
            marks[int(word)] for word in name.split() if word.isdecimal() and " of " not in name
        ]
        if name.startswith("mixed tables"):
            parts.append({"key": part_key("mixed tables", marks[: len(value)]), "value": value})
        elif places:
            kind = "lineup" if name.startswith("lineup") else "pair"
            parts.append({"key": part_key(kind, places), "value": value})
        elif not is_tournament and name in settings["rules"]:
            mark = marks[settings["rules"].index(name)]
            parts.append({"key": part_key(name, [mark]), "value": value})
    report = folder / ("tournament.json" if is_tournament else "scorecard.json")
    names: list[str] = []
    if report.exists():
        result = json.loads(report.read_bytes())
        names = result["bots"] if is_tournament else [result["bot"]] * len(found)
    return {
        "settings": settings,
        "bots": [["", mark] for mark in found],
        "reported": [list(each) for each in zip(names, found, strict=False)],
        "names_champion": saved.get("names_champion", True),  # 0.1 had no other name for one
        "parts": parts,
    }
