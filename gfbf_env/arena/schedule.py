"""A tournament's matches: the pairs, the mixed tables, and the payoff tensor's lineups."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gfbf_env.arena import seatings
from gfbf_env.arena.evaluation import MAX_GAMES, deal_seeds
from gfbf_env.arena.fixtures import game_file
from gfbf_env.arena.intervals import return_interval
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.ratings import bradley_terry, nash_mixture, rating_intervals, sums_by_group
from gfbf_env.arena.result_cache import ResultCache
from gfbf_env.bots.protocol import BotError
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.progress import Progress, part_of

Fields = dict[str, Any]  # of a Tournament
InPlay = Callable[[list[str]], object]


@dataclass
class Schedule:
    rules: Rules
    deals: int
    seed: int
    threads: int
    save_games: int
    payoff_tensor: bool
    progress: Progress | None
    in_play: InPlay

    def count_games(self, bots: int) -> int:
        """In all. With two players, one match gives both cells of a pair."""
        players, games = self.rules.num_players, self.deals * self.rules.num_players
        lineups = len(self._lineups(bots))
        if players == 2:
            return games * (bots * (bots - 1) // 2 + lineups)
        if (mixed := games * seatings.count_tables(bots, players)) > MAX_GAMES:
            raise ValueError(
                f"too many games: the mixed tables would take {mixed:,}, "
                f"and the limit is {MAX_GAMES:,}"
            )
        return games * (bots * (bots - 1) + lineups) + mixed

    def play(self, cache: ResultCache, places: Sequence[int]) -> Fields:
        """The figures of the entrants in these places, from the matches that the cache lacks.

        A BotError's `culprit` is the place of the entrant that failed.
        """
        self._cache, self._done, self._total = cache, 0, self.count_games(len(places))
        names, players = [cache.entrants[p].bot.name for p in places], self.rules.num_players
        fields, sums = self._play_pairs(places)
        if players == 2:
            fields |= self._rate_two(names, np.array(fields["matrix"]), sums)
        else:
            fields |= self._play_mixed(names, places)
        if self.payoff_tensor:
            returns = {
                lineup: self._play_lineup([places[index] for index in lineup])
                for lineup in self._lineups(len(places))
            }
            fields["payoff_tensor"] = seatings.fill_tensor(returns, len(places), players).tolist()
        return fields | {"bots": names, "games": self.deals * players, "total_games": self._total}

    def _lineups(self, bots: int) -> list[seatings.Lineup]:
        return seatings.distinct_lineups(bots, self.rules.num_players) if self.payoff_tensor else []

    def _play_pairs(self, places: Sequence[int]) -> tuple[Fields, list[list[float] | None]]:
        """Also each match's `sums_by_group`, for two players. Releases 0.1 and 0.2 saved none."""
        count, players = len(places), self.rules.num_players
        lineups = seatings.against_copies(self.deals, players)

        def figures(returns: Array, cut_off: Array) -> object:
            by_deal = returns[lineups == 0].reshape(self.deals, players).mean(axis=1)
            cell = by_deal.mean(), return_interval(by_deal, self.rules), cut_off.mean()
            return (*cell, sums_by_group(by_deal).tolist()) if players == 2 else cell

        matrix, intervals = np.zeros((count, count)), np.zeros((count, count, 2))
        draws, sums = np.full((count, count), None), []
        for (i, bot), (j, against) in itertools.permutations(enumerate(places), 2):
            if players == 2 and i > j:
                cell = 0 - matrix[j, i], 0 - intervals[j, i, ::-1], draws[j, i]
            else:
                found = self._play("pair", (bot, against), f"{bot}-v-{against}", lineups, figures)
                cell = found[:3]
                sums.append(found[3] if found[3:] else None)
            matrix[i, j], intervals[i, j], draws[i, j] = cell
        cells = {"matrix": matrix, "intervals": intervals, "draw_rates": draws}
        return {name: array.tolist() for name, array in cells.items()}, sums

    def _rate_two(self, names: list[str], matrix: Array, sums: list[list[float] | None]) -> Fields:
        def by_name(values: Array) -> dict[str, Any]:
            # The solvers' last digits are noise, and would print a tie as -0.000.
            return dict(zip(names, (values.round(9) + 0.0).tolist(), strict=True))

        weights, intervals = nash_mixture(matrix), None
        if all(sums):
            intervals = by_name(rating_intervals(matrix, np.array(sums), self.deals, self.seed))
        return {
            "ratings": by_name(bradley_terry(matrix, 2 * self.deals)),
            "rating_method": "bradley_terry",
            "rating_intervals": intervals,
            "nash_weights": by_name(weights),
            "nash_ratings": by_name(matrix @ weights),
        }

    def _play_mixed(self, names: list[str], places: Sequence[int]) -> Fields:
        lineups = seatings.mixed_tables(len(places), self.rules.num_players, self.deals, self.seed)

        def figures(returns: Array, _: Array) -> object:
            by_bot = (returns.mean(axis=(1, 2), where=lineups == bot) for bot in range(len(places)))
            return [(each.mean(), return_interval(each, self.rules)) for each in by_bot]

        found = self._play("mixed tables", places, "mixed-tables", lineups, figures)
        rated = dict(zip(names, found, strict=True))
        return {
            "ratings": {name: mean for name, (mean, _) in rated.items()},
            "rating_method": "mean_return",
            "rating_intervals": {name: interval for name, (_, interval) in rated.items()},
        }

    def _play_lineup(self, lineup: list[int]) -> list[float]:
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
        cache, games = self._cache, lineups.reshape(-1, self.rules.num_players)
        folder, saved = Path(cache.folder or "", "games", name), min(self.save_games, len(games))
        progress = part_of(self.progress, self._done, self._total)
        self._done += len(games)
        key, played_by = cache.key(kind, places), f"games in {name}"
        is_own = cache.saved(key) is not None and cache.saved(played_by) in (None, key)
        kept = is_own and all(game_file(folder, game).exists() for game in range(saved))

        def play() -> object:
            # Only the bots that sit down are passed on, so that no other can change the result.
            seated = list(dict.fromkeys(places))
            bots = [cache.entrants[place].bot for place in seated]
            self.in_play([bot.name for bot in bots])
            seeds = deal_seeds(self.seed, self.deals).repeat(lineups.shape[1])
            match = bots, games, seeds, self.rules, self.seed, progress
            try:
                played = play_games(*match, threads=self.threads, record=saved)
            except BotError as error:
                error.culprit = None if error.culprit is None else seated[error.culprit]
                raise
            played.save(folder)
            return figures(played.returns.reshape(lineups.shape), played.cut_off)

        if not kept:
            cache.set_aside(folder)
            if saved:
                cache.save(played_by, key)
        return cache.part(kind, places, play, again=saved > 0 and not kept)
