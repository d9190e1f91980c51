"""The folder of a tournament or a scorecard, which keeps each part as soon as it is played."""

import contextlib
import glob
import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from pydantic import JsonValue

from gfbf_env.arena.text_usage import TextUsage, UsageMeter, add_usage
from gfbf_env.bots.protocol import BotError
from gfbf_env.support.checks import printable
from gfbf_env.support.destinations import AlreadyExistsError, refuse_occupied
from gfbf_env.support.files import AnyPath, as_path, check_format, read_text, write_atomically
from gfbf_env.support.locks import lock_folder

_USAGE_OF = "text usage of "
RESULT_FORMAT = 1
CACHE_FILE = "journal.json"
MAX_CACHE_BYTES = 16 << 20
_ID_LENGTH = 10

Identity = Mapping[str, object]
_Part = TypeVar("_Part")


class Notes(NamedTuple):
    """What helps to recognise a result's bots later, and is no part of its identity."""

    names_champion: bool  # a bot was asked for as `champion`, with no version
    origins: list[str] | None  # of each bot; None where the fingerprints are release 0.1's


class _Saved(NamedTuple):
    identity: dict[str, JsonValue]
    parts: dict[str, JsonValue]
    notes: Notes


class ResultCache:
    """Parts of the result that `identity`, JSON data, decides. With no folder nothing is saved."""

    def __init__(
        self, folder: Path | None, identity: Identity, parts: dict[str, JsonValue], notes: Notes
    ) -> None:
        self.folder, self._identity, self._parts, self._notes = folder, identity, parts, notes
        self.meter = UsageMeter()

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        out: AnyPath | None,
        identity: Identity,
        files: Collection[str],
        notes: Notes,
        earlier: Identity | None = None,
    ) -> Iterator["ResultCache"]:
        """The cache in `out`, where nothing else may write meanwhile.

        "{id}" in `out` stands for a digest of the identity. `files` are those that `finish` writes.
        `earlier` is the identity of a result in `out` whose parts are parts of this one too.
        """
        if out is None:
            yield cls(None, identity, {}, notes)
            return
        with lock_folder(_name_folder(out, identity)) as folder:
            donor = _name_folder(out, earlier) if earlier else None
            saved = _read_own(folder, earlier if earlier and donor == folder else identity, files)
            if earlier and donor and not saved.parts:
                saved = _read_own(donor, earlier, ())
            if saved.parts:
                origins = saved.notes.origins
                origins = origins and origins + (notes.origins or [])[len(origins) :]
                notes = Notes(notes.names_champion | saved.notes.names_champion, origins)
            cache = cls(folder, identity, saved.parts, notes)
            cache._save()  # so that a folder that cannot be used is refused before any game
            yield cache

    def saved(self, name: str) -> JsonValue:
        """A part that has been played, or else None."""
        return self._parts.get(name)

    def part(self, name: str, compute: Callable[[], _Part]) -> _Part:
        """The saved part, or else the JSON data that `compute` gives, which is then saved.

        Either way it has been through JSON, so its tuples are lists.
        """
        if name not in self._parts:
            kept = f"What was finished is saved in {printable(str(self.folder))}."
            try:
                self._parts[name] = json.loads(json.dumps(compute()))
                if usage := self.meter.take():
                    self._parts[_USAGE_OF + name] = cast(JsonValue, usage)
                self._save()
            except BotError as error:
                if self.folder is not None and self._parts:
                    error.add_note(kept)
                raise
            except KeyboardInterrupt:
                if self.folder is None:
                    raise
                raise KeyboardInterrupt(f"Stopped. {kept} Run the same command to go on.") from None
        return cast(_Part, self._parts[name])

    def text_usage(self) -> TextUsage:
        """Over all the parts, whichever run played them."""
        parts = (part for name, part in self._parts.items() if name.startswith(_USAGE_OF))
        return add_usage(cast(TextUsage, part) for part in parts)

    def finish(self, render: Callable[[], Mapping[str, str]]) -> None:
        """Write the texts that `render` gives by file name."""
        if self.folder is not None:
            for name, text in render().items():
                write_atomically(self.folder / name, text.encode())

    def _save(self) -> None:
        if self.folder is not None:
            body = {"identity": self._identity, "parts": self._parts}
            whole = {"format_version": RESULT_FORMAT, "sha256": digest_of(body), **body}
            text = json.dumps(whole | self._notes._asdict())
            write_atomically(self.folder / CACHE_FILE, text.encode())


def saved_results(out: AnyPath) -> Iterator[tuple[Path, dict[str, JsonValue], Notes]]:
    """The folder, identity and notes of each result in `out`, whatever "{id}" stands for."""
    pattern = glob.escape(str(as_path(out, "out", "folder") / CACHE_FILE))
    for file in sorted(map(Path, glob.glob(pattern.replace("{id}", "?" * _ID_LENGTH)))):  # noqa: PTH207
        try:
            saved = _read(file)
        except (ValueError, OSError):  # it is refused if it turns out to be the one wanted
            continue
        if saved.parts and _name_folder(out, saved.identity) == file.parent:
            yield file.parent, saved.identity, saved.notes


def digest_of(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _name_folder(out: AnyPath, identity: Identity) -> Path:
    name = str(as_path(out, "out", "folder"))
    return Path(name.replace("{id}", digest_of(identity)[:_ID_LENGTH]))


def _read_own(folder: Path, wanted: Identity, files: Collection[str]) -> _Saved:
    saved, identity = _read(folder / CACHE_FILE), json.loads(json.dumps(wanted))
    if not saved.parts:
        refuse_occupied(folder, files)
    elif saved.identity != identity:
        keys = saved.identity | identity
        changed = next(key for key in keys if saved.identity.get(key) != identity.get(key))
        raise AlreadyExistsError(
            f"{folder} holds another result, which differs in its {changed}. Choose another --out"
        )
    return saved


def _read(path: Path) -> _Saved:
    if not path.exists():
        return _Saved({}, {}, Notes(False, None))
    damaged = ValueError(f"{path} is damaged, or is not gfbf_env's. Choose another --out")
    try:
        saved = json.loads(read_text(path, "result cache", MAX_CACHE_BYTES))
    except (json.JSONDecodeError, RecursionError):
        raise damaged from None
    if not isinstance(saved, dict) or "format_version" not in saved:
        raise damaged
    check_format(path, saved["format_version"], RESULT_FORMAT)
    body = {key: saved.get(key) for key in ("identity", "parts")}
    if saved.get("sha256") != digest_of(body):
        raise damaged
    # Release 0.1 wrote no notes, and had no other name for a champion.
    origins = saved["origins"] if isinstance(saved.get("origins"), list) else None
    notes = Notes(bool(saved.get("names_champion", True)), origins)
    return _Saved(saved["identity"], saved["parts"], notes)
