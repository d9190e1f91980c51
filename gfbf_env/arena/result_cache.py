"""The folder of a tournament or a scorecard, which keeps each match as soon as it is played."""

import contextlib
import functools
import glob
import itertools
import json
import secrets
import warnings
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from gfbf_env.arena import journal
from gfbf_env.arena.fingerprints import digest_of, fingerprint
from gfbf_env.arena.text_usage import TextUsage, UsageMeter, add_usage
from gfbf_env.bots import champion
from gfbf_env.bots.protocol import BotError, LoadedBot, renamed
from gfbf_env.bots.text.policy import text_policies
from gfbf_env.rules import Rules
from gfbf_env.support.checks import printable
from gfbf_env.support.destinations import AlreadyExistsError, refuse_occupied
from gfbf_env.support.files import AnyPath, as_path, write_atomically
from gfbf_env.support.locks import lock_folder

RESULT_FORMAT = 1
EARLIER_FOLDER = "earlier"
_ID_LENGTH = 10

Settings = Mapping[str, object]
_Value = TypeVar("_Value")


class Entrant(NamedTuple):
    bot: LoadedBot
    rules: Rules
    fingerprint: str | None
    names_champion: bool  # it was asked for as `champion`, with no version


def enter(bot: LoadedBot, rules: Rules, name: str | None = None) -> Entrant:
    names_champion = bot.name == champion.NEWEST and champion.is_champion(bot)
    return Entrant(renamed(bot, name or bot.name), rules, fingerprint(bot, rules), names_champion)


class ResultCache:
    """The parts of one result. With no folder nothing is saved."""

    def __init__(self, entrants: Sequence[Entrant]) -> None:
        self.entrants, self.folder = entrants, cast(Path | None, None)
        # A bot with no fingerprint gets one that no saved part has.
        self.roster = [
            [each.bot.name, each.fingerprint or secrets.token_hex()] for each in entrants
        ]
        self._marks = journal.distinct([mark for _, mark in self.roster])
        self._parts: dict[str, journal.Part] = {}
        self._borrowed: dict[str, journal.Part] = {}  # from the other folders of "{id}"
        self.restart_usage()

    def restart_usage(self) -> None:
        """Count only the parts that are asked for from now on."""
        self._usage: list[TextUsage] = []
        self._meter = UsageMeter(each.bot for each in self.entrants)

    def key(self, kind: str, places: Sequence[int]) -> str:
        """Of a part that the entrants in these places play."""
        return journal.part_key(kind, [self._marks[place] for place in places])

    def saved(self, key: str) -> object:
        return (self._parts.get(key) or self._borrowed.get(key) or {}).get("value")

    def part(
        self, kind: str, places: Sequence[int], compute: Callable[[], _Value], again: bool = False
    ) -> _Value:
        """The saved value, or else the JSON data that `compute` gives, which is then saved.

        Either way it has been through JSON, so its tuples are lists.
        """
        key, bots = self.key(kind, places), [self.entrants[place].bot for place in places]
        names = [bot.name for bot in bots]
        if again or self.saved(key) is None:
            value = compute()
            seated = text_policies(bots).values()
            usage = {
                k: used for k, used in self._meter.take().items() if k in seated or used["calls"]
            }
            self.save(key, value, usage=usage, names=names)
        elif key not in self._parts:
            self.save(**self._borrowed[key])
        part = self._parts[key]
        renames = dict(zip(part.get("names", ()), names, strict=False))
        self._usage.append({renames.get(k, k): used for k, used in part.get("usage", {}).items()})
        return cast(_Value, part["value"])

    def save(self, key: str, value: object, **details: object) -> None:
        self._parts[key] = json.loads(json.dumps({"key": key, "value": value, **details}))
        if self.folder is not None:
            journal.append_part(self.folder, self._parts[key])

    def text_usage(self) -> TextUsage:
        """Over the parts that were asked for, whichever run played them."""
        return add_usage(self._usage)

    def set_aside(self, path: Path) -> None:
        """Move something finished out of the way of what replaces it."""
        if self.folder is not None and path.exists():
            target = self._earlier / path.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)

    def finish(
        self, render: Callable[[], Mapping[str, str]], left_out: Container[int] = ()
    ) -> None:
        """Write the texts that `render` gives by file name, which cover all but these places."""
        if self.folder is None:
            return
        files = {self.folder / name: text.encode() for name, text in render().items()}
        replaces = any(file.exists() and file.read_bytes() != data for file, data in files.items())
        for file, data in files.items():
            if replaces:
                self.set_aside(file)
            write_atomically(file, data)
        reported = [each for place, each in enumerate(self.roster) if place not in left_out]
        journal.write_head(self.folder, self._head._replace(reported=reported))

    def open(self, folder: Path, head: journal.Head, others: Sequence[Path]) -> None:
        self.folder, self._head, self._parts = folder, head, journal.read_parts(folder)
        for other in others:
            self._borrowed |= journal.read_parts(other)
        journal.write_head(folder, head)

    @functools.cached_property
    def _earlier(self) -> Path:
        numbered = (Path(self.folder or "", EARLIER_FOLDER, str(n)) for n in itertools.count(1))
        return next(each for each in numbered if not each.exists())


@contextlib.contextmanager
def open_cache(
    out: AnyPath | None,
    files: Sequence[str],
    entrants: Sequence[Entrant],
    settings: Settings,
    bots_key: str,
) -> Iterator[ResultCache]:
    """The cache in `out`, where nothing else may write meanwhile. `files` are its reports.

    "{id}" in `out` stands for a digest of the settings, with the fingerprints under `bots_key`.
    """
    if out is None:
        yield ResultCache(entrants)
        return
    pattern, plain = str(as_path(out, "out", "folder")), json.loads(json.dumps(settings))
    alike = _results_with(plain, pattern)
    cache = ResultCache(_as_begun(entrants, list(alike.values()), "{id}" not in pattern))
    identity = digest_of({**plain, bots_key: [mark for _, mark in cache.roster]})
    with lock_folder(Path(pattern.replace("{id}", identity[:_ID_LENGTH]))) as folder:
        head = journal.Head(plain, cache.roster, [], any(each.names_champion for each in entrants))
        if (saved := journal.read_head(folder)) and journal.read_parts(folder):
            _refuse_another(folder, saved, head)
            names_champion = head.names_champion or saved.names_champion
            head = head._replace(reported=saved.reported, names_champion=names_champion)
        else:
            refuse_occupied(folder, files)
        cache.open(folder, head, [each for each in alike if each != folder])
        kept = f"What was finished is saved in {printable(str(folder))}."
        try:
            yield cache
        except BotError as error:
            if journal.read_parts(folder):
                error.add_note(kept)
            raise
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"Stopped. {kept} Run the same command to go on.") from None


def _results_with(settings: Settings, pattern: str) -> dict[Path, journal.Head]:
    """The saved results with these settings, whatever "{id}" stands for."""
    found = {}
    for name in sorted(glob.glob(glob.escape(pattern).replace("{id}", "?" * _ID_LENGTH))):  # noqa: PTH207
        with contextlib.suppress(ValueError, OSError):  # it is refused if it is the one wanted
            if (head := journal.read_head(Path(name))) and head.settings == settings:
                found[Path(name)] = head
    return found


def _as_begun(
    entrants: Sequence[Entrant], saved: Sequence[journal.Head], is_named_folder: bool
) -> Sequence[Entrant]:
    """With `champion` as the version that it meant when this result was begun."""
    begun = [[mark for _, mark in head.bots] for head in saved if head.names_champion]
    if not (begun and any(each.names_champion for each in entrants)):
        return entrants
    for version in reversed(champion.VERSIONS):
        seated = [
            enter(champion.make_champion(each.rules, version), each.rules, each.bot.name)
            if each.names_champion
            else each
            for each in entrants
        ]
        marks = [each.fingerprint for each in seated]
        own = {mark for mark, each in zip(marks, entrants, strict=True) if each.names_champion}
        if any(own & {*old} and (is_named_folder or old == marks[: len(old)]) for old in begun):
            if version != champion.VERSIONS[-1]:
                warnings.warn(
                    f"this result was begun when {champion.NEWEST!r} meant "
                    f"{champion.champion_name(version)}, so that version plays. For the newest, "
                    f"name {champion.champion_name(champion.VERSIONS[-1])} and give a new folder",
                    stacklevel=5,
                )
            return seated
    return entrants


def _refuse_another(folder: Path, saved: journal.Head, asked: journal.Head) -> None:
    """A report's bots must keep their order. Until there is one, one bot in common will do."""

    def alike(old: Sequence[str], new: Sequence[str]) -> bool:
        return old[0] in (new[0], "") or old[1] == new[1]

    keys = saved.settings | asked.settings
    changed = [key for key in keys if saved.settings.get(key) != asked.settings.get(key)]
    later = iter(asked.bots)
    in_order = all(any(alike(old, new) for new in later) for old in saved.reported)
    if not (in_order and any(alike(old, new) for old in saved.bots for new in asked.bots)):
        changed.append("bots")
    if changed:
        raise AlreadyExistsError(
            f"{folder} holds another result, which differs in its {changed[0]}. "
            "Choose another --out"
        )
