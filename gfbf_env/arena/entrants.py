"""The bots of a saved result, and recognising them when the same call is made again."""

import contextlib
import functools
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gfbf_env.arena.fingerprints import fingerprint, first_fingerprint
from gfbf_env.arena.result_cache import Identity, Notes, ResultCache, digest_of, saved_results
from gfbf_env.arena.text_usage import UsageMeter
from gfbf_env.bots import champion
from gfbf_env.bots.protocol import LoadedBot, renamed
from gfbf_env.rules import Rules
from gfbf_env.support.files import AnyPath

_TRIES_FOR_CHANCE = 8


class Entrant:
    """A bot that will play matches of `deals` deals under `name`, or else its own.

    It is tried out only when a fingerprint is first needed.
    """

    def __init__(self, bot: LoadedBot, rules: Rules, deals: int, name: str | None = None) -> None:
        # Whether it was asked for as `champion`, with no version.
        self.names_champion = bot.name == champion.NEWEST and champion.is_champion(bot)
        self.bot = bot if name is None else renamed(bot, name)
        self.rules, self.deals = rules, deals
        # All that is known of it without asking it anything.
        self.origin = digest_of([bot.digest or [bot.name, name], bot.observation, bot.has_memory])

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.bot, self.rules, self.deals)

    @functools.cached_property
    def first_fingerprint(self) -> str:
        as_then = self.bot.needs_views and not self.bot.members
        return first_fingerprint(self.bot, self.rules) if as_then else self.fingerprint

    @functools.cached_property
    def is_unseeded(self) -> bool:
        """Whether it answers the same questions differently."""
        tries = range(0 if self.bot.pure else _TRIES_FOR_CHANCE)
        return any(self.fingerprint != fingerprint(self.bot, self.rules, self.deals) for _ in tries)


class Seated(NamedTuple):
    """Who plays, and under which fingerprint. `caveat` says why that is not the one asked for."""

    bot: LoadedBot
    fingerprint: str
    caveat: str | None = None


@contextlib.contextmanager
def open_cache(
    out: AnyPath | None,
    files: Collection[str],
    entrants: Sequence[Entrant],
    settings: Identity,
    key: str,
) -> Iterator[tuple[ResultCache, list[Seated]]]:
    """The result's cache, locked, and who plays.

    Its identity is `settings`, with the bots' fingerprints under `key`. A saved result of only
    the first entrants gives its parts to this one.
    """
    notes = Notes(any(each.names_champion for each in entrants), [each.origin for each in entrants])
    saved = [] if out is None else list(_candidates(out, files, settings, key))
    seated, earlier = _as_saved(entrants, saved), None
    if not seated and (first := _first_as_saved(entrants, saved)):
        (seated, known), earlier = first, {**settings, key: first[1].fingerprints}
        seated += [Seated(each.bot, known.mark_of(each)) for each in entrants[len(seated) :]]
    seated = seated or [Seated(each.bot, each.fingerprint) for each in entrants]
    identity = {**settings, key: [each.fingerprint for each in seated]}
    with ResultCache.open(out, identity, files, notes, earlier) as cache:
        for caveat in dict.fromkeys(each.caveat for each in seated if each.caveat):
            warnings.warn(caveat, stacklevel=4)
        cache.meter = UsageMeter(each.bot for each in seated)
        yield cache, seated


class _Candidate(NamedTuple):
    """A saved result with the settings that are asked for."""

    fingerprints: list[str]
    notes: Notes
    trusts_names: bool
    is_named_folder: bool  # and not one of those that "{id}" may stand for

    def mark_of(self, entrant: Entrant) -> str:
        return entrant.fingerprint if self.notes.origins else entrant.first_fingerprint


def _candidates(
    out: AnyPath, files: Collection[str], settings: Identity, key: str
) -> Iterator[_Candidate]:
    for folder, identity, notes in saved_results(out):
        marks = identity.get(key)
        if isinstance(marks, list) and digest_of({**settings, key: marks}) == digest_of(identity):
            # With "{id}", one class may be tried with many settings, each wanting a new folder.
            finished = all((folder / name).exists() for name in files)
            named = folder == Path(out)
            yield _Candidate(list(map(str, marks)), notes, named or not finished, named)


def _as_saved(entrants: Sequence[Entrant], saved: Iterable[_Candidate]) -> list[Seated] | None:
    """The entrants as they are in one of these results, if they are its bots."""
    # Release 0.1's come first, so that a bot with a generator of its own is asked as it was then.
    ordered = sorted(saved, key=lambda each: each.notes.origins is not None)
    names_champion = any(each.names_champion for each in entrants)
    exact = [each for each in ordered if each.notes.names_champion or not names_champion]
    for candidates, lenient in ((exact, False), (ordered, True)):
        for candidate in candidates:
            if seated := _match_all(entrants, candidate, lenient):
                return seated
    return None


def _first_as_saved(
    entrants: Sequence[Entrant], saved: Iterable[_Candidate]
) -> tuple[list[Seated], _Candidate] | None:
    """The first entrants as they are in the largest result that has only them, and that result."""
    for each in sorted(saved, key=lambda each: -len(each.fingerprints)):
        count = len(each.fingerprints)
        # Under "{id}" this is a new result, which takes nothing on trust and keeps today's marks.
        usable = count < len(entrants) and (each.is_named_folder or each.notes.origins)
        if usable and (seated := _match_all(entrants[:count], each, each.is_named_folder)):
            return seated, each
    return None


def _match_all(
    entrants: Sequence[Entrant], saved: _Candidate, lenient: bool
) -> list[Seated] | None:
    if len(saved.fingerprints) != len(entrants):
        return None
    seated: dict[int, Seated] = {}
    # Bots with memory come last, so that another bot's mismatch spares them the questions.
    for index in sorted(range(len(entrants)), key=lambda index: entrants[index].bot.needs_views):
        entrant, mark = entrants[index], saved.fingerprints[index]
        if mark == saved.mark_of(entrant):
            seated[index] = Seated(entrant.bot, mark)
        elif lenient and (found := _stand_in(entrant, saved, index)):
            seated[index] = found
        else:
            return None
    return [seated[index] for index in range(len(entrants))]


def _stand_in(entrant: Entrant, saved: _Candidate, index: int) -> Seated | None:
    """Who plays for a bot whose fingerprint is not the saved one, if that can be explained."""
    mark = saved.fingerprints[index]
    if entrant.names_champion:
        return _older_champion(entrant, mark) if saved.notes.names_champion else None
    same_origin = (saved.notes.origins or [])[index : index + 1] == [entrant.origin]
    if same_origin and (entrant.bot.digest or saved.trusts_names) and entrant.is_unseeded:
        return _on_trust(entrant, mark)
    return None


def _older_champion(entrant: Entrant, mark: str) -> Seated | None:
    *older, newest = champion.VERSIONS
    for version in reversed(older):
        bot = renamed(champion.make_champion(entrant.rules, version), entrant.bot.name)
        if fingerprint(bot, entrant.rules) == mark:
            caveat = (
                f"this result was begun when {champion.NEWEST!r} meant "
                f"{champion.champion_name(version)}, so that version plays. For the newest, name "
                f"{champion.champion_name(newest)} and give a new folder"
            )
            return Seated(bot, mark, caveat)
    return None


def _on_trust(entrant: Entrant, mark: str) -> Seated:
    known_by = "file" if entrant.bot.digest else "name"
    caveat = (
        f"bot {entrant.bot.name!r} answers differently each time, so only its {known_by} says "
        "that it is the one in this saved result. If it has changed, give a new folder"
    )
    return Seated(entrant.bot, mark, caveat)
