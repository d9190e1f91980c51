"""Every bot against every other on the same deals, and ratings from the results."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from gfbf_env.arena import seatings
from gfbf_env.arena.evaluation import MAX_GAMES, count_deals, count_saved, deal_seeds
from gfbf_env.arena.fixtures import game_file
from gfbf_env.arena.intervals import return_interval
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.ratings import bradley_terry, nash_mixture
from gfbf_env.arena.reports import tournament_report
from gfbf_env.arena.result_cache import ResultCache, enter, open_cache
from gfbf_env.arena.text_usage import require_games
from gfbf_env.arena.tournament_result import Tournament
from gfbf_env.arena.workers import count_threads
from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.other_rules import other_rules
from gfbf_env.bots.protocol import BotSource
from gfbf_env.records.provenance import provenance
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_flag, check_integer
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress, check_progress, part_of
from gfbf_env.support.version import RESULTS_VERSION

MAX_BOTS = 50
DEFAULT_BOTS = ("heuristic", "card-counter", "always-flip", "bluffer", "random")

Bots = Iterable[BotSource] | Mapping[str, BotSource]


def tournament(
    bots: Bots = DEFAULT_BOTS,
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
    players, tensor = rules.num_players, check_flag("payoff_tensor", payoff_tensor)
    lineups = seatings.distinct_lineups(len(entries), players) if tensor else []
    total = _count_games(len(entries), deals * players, players) + len(lineups) * deals * players
    unnamed = [load_bot(bot, rules=rules) for _, bot in entries]
    require_games(games, unnamed)
    names = _distinct([name or bot.name for (name, _), bot in zip(entries, unnamed, strict=True)])
    entrants = [enter(bot, rules, name) for name, bot in zip(names, unnamed, strict=True)]

    # Saved folders are matched on these, so their keys and values must stay as in release 0.1.
    settings = {"command": "tournament", **provenance(rules), "package_version": RESULTS_VERSION}
    settings |= {"seed": seed, "games": deals * players}
    with open_cache(out, tournament_report.FILES, entrants, settings, "bots") as cache:
        matches = _Matches(cache, rules, deals, seed, threads, saved, progress, total)
        cells, loaded = matches.play_pairs(), [each.bot for each in cache.entrants]
        if players == 2:
            ratings = _rate_two(names, np.array(cells["matrix"]), deals * players)
        else:
            ratings = matches.play_mixed()
        returns = {lineup: matches.play_lineup(lineup) for lineup in lineups}
        payoffs = seatings.fill_tensor(returns, len(names), players).tolist() if tensor else None
        result = Tournament(
            bots=names,
            **cells,
            **ratings,
            fingerprints={each.bot.name: each.fingerprint for each in cache.entrants},
            games=deals * players,
            total_games=total,
            rules=rules,
            seed=seed,
            out=cache.folder,
            bot_versions=bot_versions(loaded),
            payoff_tensor=payoffs,
            text_usage=cache.text_usage(),
            other_rules=other_rules(loaded, rules),
        )
        cache.finish(lambda: tournament_report.render(result))
    return result


def _count_games(bots: int, games: int, players: int) -> int:
    """Of the pairs and the mixed tables. With two players, one match gives both cells of a pair."""
    if players == 2:
        return games * bots * (bots - 1) // 2
    if (mixed := games * seatings.count_tables(bots, players)) > MAX_GAMES:
        raise ValueError(
            f"too many games: the mixed tables would take {mixed:,}, and the limit is {MAX_GAMES:,}"
        )
    return games * bots * (bots - 1) + mixed


@dataclass
class _Matches:
    """Plays a tournament's matches, or takes them from its cache."""

    cache: ResultCache
    rules: Rules
    deals: int
    seed: int
    threads: int
    save_games: int
    progress: Progress | None
    total: int
    done: int = 0

    def play_pairs(self) -> dict[str, Any]:
        count, players = len(self.cache.entrants), self.rules.num_players
        lineups = seatings.against_copies(self.deals, players)

        def figures(returns: Array, cut_off: Array) -> object:
            by_deal = returns[lineups == 0].reshape(self.deals, players).mean(axis=1)
            return by_deal.mean(), return_interval(by_deal, self.rules), cut_off.mean()

        matrix, intervals = np.zeros((count, count)), np.zeros((count, count, 2))
        draws = np.full((count, count), None)
        for i, j in itertools.permutations(range(count), 2):
            if players == 2 and i > j:
                cell = 0 - matrix[j, i], 0 - intervals[j, i, ::-1], draws[j, i]
            else:
                cell = self._play("pair", (i, j), f"{i}-v-{j}", lineups, figures)
            matrix[i, j], intervals[i, j], draws[i, j] = cell
        cells = {"matrix": matrix, "intervals": intervals, "draw_rates": draws}
        return {name: array.tolist() for name, array in cells.items()}

    def play_mixed(self) -> dict[str, Any]:
        """The ratings for more than two players."""
        places = range(len(self.cache.entrants))
        lineups = seatings.mixed_tables(len(places), self.rules.num_players, self.deals, self.seed)

        def figures(returns: Array, _: Array) -> object:
            by_bot = (returns.mean(axis=(1, 2), where=lineups == bot) for bot in places)
            return [(each.mean(), return_interval(each, self.rules)) for each in by_bot]

        found = self._play("mixed tables", places, "mixed-tables", lineups, figures)
        rated = dict(zip((each.bot.name for each in self.cache.entrants), found, strict=True))
        return {
            "ratings": {name: mean for name, (mean, _) in rated.items()},
            "rating_method": "mean_return",
            "rating_intervals": {name: interval for name, (_, interval) in rated.items()},
        }

    def play_lineup(self, lineup: seatings.Lineup) -> list[float]:
        """The mean return at each place of the lineup, which plays each deal in every rotation."""

        def figures(returns: Array, _: Array) -> object:
            turned = [np.roll(each, turn) for turn, each in enumerate(returns.mean(axis=0))]
            return np.mean(turned, axis=0).tolist()

        seats = tuple(map(list(dict.fromkeys(lineup)).index, lineup))
        lineups = np.tile(seatings.rotations(seats), (self.deals, 1, 1))
        name = "-".join(map(str, ("lineup", *lineup)))
        return self._play("lineup", lineup, name, lineups, figures)

    def _play(
        self,
        kind: str,
        places: Sequence[int],
        name: str,
        lineups: Array,
        figures: Callable[[Array, Array], object],
    ) -> Any:
        """The `figures` of a match's returns and cut-offs. `lineups` index the distinct `places`.

        Its games are saved in the folder `name`, which only ever holds those of one match.
        """
        cache, games = self.cache, lineups.reshape(-1, self.rules.num_players)
        folder, saved = Path(cache.folder or "", "games", name), min(self.save_games, len(games))
        progress, self.done = part_of(self.progress, self.done, self.total), self.done + len(games)
        key, played_by = cache.key(kind, places), f"games in {name}"
        is_own = cache.saved(key) is not None and cache.saved(played_by) in (None, key)
        kept = is_own and all(game_file(folder, game).exists() for game in range(saved))

        def play() -> object:
            # Only the bots that sit down are passed on, so that no other can change the result.
            bots = [cache.entrants[place].bot for place in dict.fromkeys(places)]
            seeds = deal_seeds(self.seed, self.deals).repeat(lineups.shape[1])
            match = bots, games, seeds, self.rules, self.seed, progress
            played = play_games(*match, threads=self.threads, record=saved)
            played.save(folder)
            return figures(played.returns.reshape(lineups.shape), played.cut_off)

        if not kept:
            cache.set_aside(folder)
            if saved:
                cache.save(played_by, key)
        return cache.part(kind, places, play, again=saved > 0 and not kept)


def _entries(bots: Bots) -> list[tuple[str | None, BotSource]]:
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


def _rate_two(names: list[str], matrix: Array, games: int) -> dict[str, Any]:
    def by_name(values: Array) -> dict[str, float]:
        # The solvers' last digits are noise, and would print a tie as -0.000.
        return dict(zip(names, (values.round(9) + 0.0).tolist(), strict=True))

    weights = nash_mixture(matrix)
    return {
        "ratings": by_name(bradley_terry(matrix, games)),
        "rating_method": "bradley_terry",
        "nash_weights": by_name(weights),
        "nash_ratings": by_name(matrix @ weights),
    }
