"""Every bot against every other on the same deals, and ratings from the results."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack

import numpy as np

from gfbf_env.arena.evaluation import MAX_GAMES, count_deals, play_rotations, return_interval
from gfbf_env.arena.mixed_tables import count_tables, play_mixed_tables
from gfbf_env.arena.payoff_tensor import distinct_lineups, fill_tensor, play_lineup
from gfbf_env.arena.ratings import bradley_terry, nash_mixture
from gfbf_env.arena.record_writer import RecordWriter, count_saved
from gfbf_env.arena.reports import tournament_report
from gfbf_env.arena.result_cache import ResultCache, Settings, enter, open_cache
from gfbf_env.arena.text_usage import require_games
from gfbf_env.arena.tournament_result import Tournament
from gfbf_env.arena.workers import count_threads
from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.other_rules import other_rules
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.records.provenance import provenance
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_flag, check_integer
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress, check_progress, part_of
from gfbf_env.support.version import RESULTS_VERSION

MAX_BOTS = 50
DEFAULT_BOTS = ("heuristic", "card-counter", "always-flip", "bluffer", "random")

_Part = TypeVar("_Part")
_Interval = tuple[float, float]


class _Cells(TypedDict):
    matrix: list[list[float]]
    intervals: list[list[list[float]]]
    draw_rates: list[list[float | None]]


class _Ratings(TypedDict):
    ratings: dict[str, float]
    rating_method: str
    rating_intervals: dict[str, list[float]] | None
    nash_weights: dict[str, float] | None
    nash_ratings: dict[str, float] | None


def tournament(
    bots: Iterable[BotSource] | Mapping[str, BotSource] = DEFAULT_BOTS,
    *,
    games: int | None = None,
    seed: int = 0,
    out: AnyPath | None = None,
    save_games: int = 0,
    payoff_tensor: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **rule_options: Unpack[RuleOptions],
) -> Tournament:
    """Play `games`, by default 2,000, for each pairing of 2 to 50 bots, in a list or a dict.

    The folder `out` gets each match as it ends, and then JSON, CSV and an HTML report. The same
    call again plays only the matches that are missing, or whose bots are not shown to be the same.
    A folder that is in use or holds another result is refused. The first `save_games` games of each
    match are saved there as records. `payoff_tensor` also plays every way of seating the bots.
    """
    own = ("games", "seed", "out", "save_games", "payoff_tensor", "threads", "progress")
    rules, saved = resolve_rules(rule_options, own), count_saved(save_games, out)
    deals = count_deals(2000 if games is None else games, rules)
    seed = check_integer("seed", seed, 0)
    threads, progress, entries = count_threads(threads), check_progress(progress), _entries(bots)
    tensor = check_flag("payoff_tensor", payoff_tensor)
    schedule = _Schedule(len(entries), deals, rules, seed, threads, progress, saved, tensor)
    unnamed = [load_bot(bot, rules=rules) for _, bot in entries]
    require_games(games, unnamed)
    names = _distinct([name or bot.name for (name, _), bot in zip(entries, unnamed, strict=True)])
    entrants = [enter(bot, rules, name) for name, bot in zip(names, unnamed, strict=True)]

    settings = _settings(rules, seed, schedule.games)
    with open_cache(out, tournament_report.FILES, entrants, settings, "bots") as cache:
        loaded = [each.bot for each in cache.entrants]
        cells = schedule.play_pairs(loaded, cache)
        if rules.num_players == 2:
            ratings = _rate_two(names, np.array(cells["matrix"]), schedule.games)
        else:
            ratings = _rate_many(names, schedule.play_mixed(loaded, cache))
        result = Tournament(
            bots=names,
            **cells,
            **ratings,
            fingerprints={each.bot.name: each.fingerprint for each in cache.entrants},
            games=schedule.games,
            total_games=schedule.total,
            rules=rules,
            seed=seed,
            out=cache.folder,
            bot_versions=bot_versions(loaded),
            payoff_tensor=schedule.play_lineups(loaded, cache).tolist() if tensor else None,
            text_usage=cache.text_usage(),
            other_rules=other_rules(loaded, rules),
        )
        cache.finish(lambda: tournament_report.render(result))
    return result


def _settings(rules: Rules, seed: int, games: int) -> Settings:
    """Saved folders are matched on this, so its keys and values must stay as in release 0.1."""
    return {
        "command": "tournament",
        **provenance(rules),
        "package_version": RESULTS_VERSION,
        "seed": seed,
        "games": games,
    }


class _Schedule:
    """The matches of a tournament: the pairs, the mixed tables, and the tensor's lineups."""

    def __init__(
        self,
        bots: int,
        deals: int,
        rules: Rules,
        seed: int,
        threads: int,
        progress: Progress | None,
        saved: int,
        tensor: bool,
    ) -> None:
        self._settings, self._rules, self._progress = (deals, rules, seed, threads), rules, progress
        self._two, self._saved = rules.num_players == 2, saved
        # With two players, one match gives both cells of a pair.
        pairs = itertools.combinations if self._two else itertools.permutations
        self._pairs = list(pairs(range(bots), 2))
        self.games = deals * rules.num_players
        mixed = 0 if self._two else self.games * count_tables(bots, rules.num_players)
        if mixed > MAX_GAMES:
            raise ValueError(
                f"too many games: the mixed tables would take {mixed:,}, "
                f"and the limit is {MAX_GAMES:,}"
            )
        self._mixed = mixed
        self._lineups = distinct_lineups(bots, rules.num_players) if tensor else []
        self.total = self.games * (len(self._pairs) + len(self._lineups)) + mixed

    def play_pairs(self, bots: list[LoadedBot], cache: ResultCache) -> _Cells:
        count = len(bots)
        matrix, intervals = np.zeros((count, count)), np.zeros((count, count, 2))
        draw_rates = np.full((count, count), None)
        for number, (i, j) in enumerate(self._pairs):
            play = functools.partial(self._play_pair, [bots[i], bots[j]], number)
            cell = self._part(cache, "pair", (i, j), f"{i}-v-{j}", self.games, play)
            matrix[i, j], intervals[i, j], draw_rates[i, j] = cell
            if self._two:
                matrix[j, i], intervals[j, i] = 0 - matrix[i, j], 0 - intervals[i, j, ::-1]
                draw_rates[j, i] = draw_rates[i, j]
        return _Cells(
            matrix=matrix.tolist(), intervals=intervals.tolist(), draw_rates=draw_rates.tolist()
        )

    def play_mixed(
        self, bots: list[LoadedBot], cache: ResultCache
    ) -> list[tuple[float, _Interval]]:
        """Each bot's mean return and its interval."""

        def play(writer: RecordWriter | None) -> list[tuple[float, _Interval]]:
            by_bot = play_mixed_tables(bots, *self._settings, self._after(len(self._pairs)), writer)
            return [(each.mean(), return_interval(each, self._rules)) for each in by_bot]

        return self._part(
            cache, "mixed tables", range(len(bots)), "mixed-tables", self._mixed, play
        )

    def play_lineups(self, bots: list[LoadedBot], cache: ResultCache) -> Array:
        returns, before = {}, self.total // self.games - len(self._lineups)
        for number, lineup in enumerate(self._lineups, before):
            play = functools.partial(
                play_lineup, bots, lineup, *self._settings, self._after(number)
            )
            name = "-".join(map(str, ("lineup", *lineup)))
            returns[lineup] = self._part(cache, "lineup", lineup, name, self.games, play)
        return fill_tensor(returns, len(bots), self._rules.num_players)

    def _part(
        self,
        cache: ResultCache,
        kind: str,
        places: Sequence[int],
        name: str,
        games: int,
        play: Callable[[RecordWriter | None], _Part],
    ) -> _Part:
        """A match's result, with its games in the folder `name`. Those are always of one match."""
        folder = Path(cache.folder or "", "games", name)
        writer = RecordWriter(folder, min(self._saved, games), standalone=False)
        key, played_by = cache.key(kind, places), f"games in {name}"
        is_own = cache.saved(key) is not None and cache.saved(played_by) in (None, key)
        if not (is_own and writer.is_complete()):
            cache.set_aside(folder)
            if self._saved:
                cache.save(played_by, key)
                return cache.part(kind, places, lambda: play(writer), again=True)
        return cache.part(kind, places, lambda: play(None))

    def _play_pair(
        self, pair: list[LoadedBot], number: int, writer: RecordWriter | None
    ) -> tuple[float, _Interval, float]:
        score = play_rotations(pair, *self._settings, self._after(number), 0, writer).score
        return score.mean_return, score.interval, score.draw_rate

    def _after(self, matches: int) -> Progress | None:
        return part_of(self._progress, matches * self.games, self.total)


def _entries(
    bots: Iterable[BotSource] | Mapping[str, BotSource],
) -> list[tuple[str | None, BotSource]]:
    """Each bot, with the name that the caller gave it if any."""
    if isinstance(bots, str | bytes | os.PathLike) or not isinstance(bots, Iterable):
        raise ValueError(f"bots must be a list of bots, or a dict of them, not {brief(bots)}")
    named = bots.items() if isinstance(bots, Mapping) else ((None, bot) for bot in bots)
    entries = list(itertools.islice(named, MAX_BOTS + 1))
    if not 2 <= len(entries) <= MAX_BOTS:
        given = "more" if len(entries) > MAX_BOTS else len(entries)
        raise ValueError(f"a tournament takes from 2 to {MAX_BOTS} bots, not {given}")
    return [(None if name is None else str(name), bot) for name, bot in entries]


def _distinct(names: list[str]) -> list[str]:
    """The names, with " #2" and so on after those that came before."""
    result: list[str] = []
    for name in names:
        numbered = (f"{name} #{number}" for number in itertools.count(2))
        unused = (each for each in numbered if each not in result and each not in names)
        result.append(next(unused) if name in result else name)
    return result


def _rate_two(names: list[str], matrix: Array, games: int) -> _Ratings:
    def by_name(values: Array) -> dict[str, float]:
        # The solvers' last digits are noise, and would print a tie as -0.000.
        return dict(zip(names, (values.round(9) + 0.0).tolist(), strict=True))

    weights = nash_mixture(matrix)
    return {
        "ratings": by_name(bradley_terry(matrix, games)),
        "rating_method": "bradley_terry",
        "rating_intervals": None,
        "nash_weights": by_name(weights),
        "nash_ratings": by_name(matrix @ weights),
    }


def _rate_many(names: list[str], mixed: list[tuple[float, _Interval]]) -> _Ratings:
    means, intervals = zip(*mixed, strict=True)
    return {
        "ratings": dict(zip(names, means, strict=True)),
        "rating_method": "mean_return",
        "rating_intervals": dict(zip(names, map(list, intervals), strict=True)),
        "nash_weights": None,
        "nash_ratings": None,
    }
