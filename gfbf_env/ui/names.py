"""Names of bots and players, made safe to print and short enough for a table."""

import itertools
import re
from collections.abc import Collection, Sequence

from gfbf_env.support.checks import printable

_LONGEST = 24
_GAP = "..."
_WORD = re.compile(r"[^/\\_ -]{1,12}[/\\_ -]?|.")  # with the separator that ends it


def short_name(name: str) -> str:
    name = _clean(name)
    return name if len(name) <= _LONGEST else f"{name[:8]}{_GAP}{name[11 - _LONGEST :]}"


def short_names(names: Sequence[str]) -> list[str]:
    """As `short_name`, but long names, such as the paths of runs, keep the words that differ."""
    cleaned = [_clean(name) for name in names]
    long = {name for name in cleaned if len(name) > _LONGEST}
    return [
        _set_apart(name, long - {name}) if name in long and len(long) > 1 else short_name(name)
        for name in cleaned
    ]


def _clean(name: str) -> str:
    return printable(name.strip()) or "unnamed"


def _set_apart(name: str, others: Collection[str]) -> str:
    words = _WORD.findall(name)
    forks = sorted({_fork(words, _WORD.findall(other)) for other in others}, reverse=True)
    kept: set[int] = set()
    # The word before a fork often says what differs, as in "seed_1".
    for place in (*forks, max(forks[0] - 1, 0)):
        if len(_abridge(words, kept | {place})) <= _LONGEST:
            kept.add(place)
    for place in reversed(range(len(words))):
        if len(_abridge(words, kept | {place})) > _LONGEST:
            break
        kept.add(place)
    return _abridge(words, kept)


def _fork(words: Sequence[str], other: Sequence[str]) -> int:
    """The place of the first word that differs, or else of the last."""
    differing = (i for i, word in enumerate(words) if i >= len(other) or word != other[i])
    return next(differing, len(words) - 1)


def _abridge(words: Sequence[str], kept: Collection[int]) -> str:
    runs = itertools.groupby(range(len(words)), kept.__contains__)
    return "".join("".join(words[i] for i in run) if shown else _GAP for shown, run in runs)
