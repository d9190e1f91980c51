"""The standard scorecard: one bot against the population, at each player count."""

import base64
import dataclasses
import functools
import json
import warnings
import zlib
from typing import Any, NamedTuple, TypedDict, Unpack, cast

import numpy as np

from gfbf_env.arena.evaluation import count_deals, deal_seeds, play_rotations, return_interval
from gfbf_env.arena.habits import Habits, count_habits
from gfbf_env.arena.reports import scorecard_report
from gfbf_env.arena.result_cache import Entrant, ResultCache, Settings, enter, open_cache
from gfbf_env.arena.scorecard_result import Score, Scorecard, Section
from gfbf_env.arena.text_usage import require_games
from gfbf_env.arena.workers import count_threads
from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.loading import fitted, load_bot, why_cannot_play
from gfbf_env.bots.other_rules import other_rules
from gfbf_env.bots.population import POPULATION_VERSION, STYLES
from gfbf_env.bots.protocol import BotError, BotSource
from gfbf_env.rules import DECKS, RULE_KEYWORDS, RuleOptions, Rules, check_keywords, resolve_rules
from gfbf_env.solver.asking import InconsistentBotError
from gfbf_env.solver.best_response import exact_exploitability, why_no_best_response
from gfbf_env.solver.limits import why_not_solvable
from gfbf_env.solver.two_player.bracket import Budget, find_bracket, why_no_bracket
from gfbf_env.support.checks import check_flag, check_integer
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress, check_progress, part_of
from gfbf_env.support.version import ENV_VERSION, RESULTS_VERSION

GAMES_FOR_HABITS = 300  # against each style; whole rotations at any player count
_KEYWORDS = ("games", "bracket", "seed", "out", "threads", "progress")

_CachedScore = tuple[float, list[float], float, float]  # the fields of Score


class _Played(TypedDict):
    """The games of one player count."""

    population: _CachedScore
    opponents: dict[str, _CachedScore]
    habits: dict[str, Any]  # the fields of Habits


class _ExactExploitability(NamedTuple):
    value: float | None = None
    rules_id: str | None = None
    why_not: str | None = None


def benchmark(
    bot: BotSource = "heuristic",
    *,
    games: int | None = None,
    bracket: bool = False,
    seed: int = 0,
    out: AnyPath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **rule_options: Unpack[RuleOptions],
) -> Scorecard:
    """Play `games`, by default 2,000, against each style, for 2 to 5 players or `num_players`.

    `bracket` adds the two-player bracket on the bot's exploitability, which can take minutes.
    `out` works as for `tournament`.
    """
    seed, threads = check_integer("seed", seed, 0), count_threads(threads)
    progress, entrants = check_progress(progress), _entrants(bot, rule_options)
    require_games(games, [entrants[0].bot])
    if check_flag("bracket", bracket) and (reason := why_no_bracket(*entrants[0][:2])):
        raise ValueError(f"there is no bracket: {reason}")
    rule_sets, asked = [each.rules for each in entrants], 2000 if games is None else games
    sizes = [count_deals(asked, rules) * rules.num_players for rules in rule_sets]
    settings, total = _settings(rule_sets, seed, sizes), sum(sizes) * len(STYLES)

    with open_cache(out, scorecard_report.FILES, entrants, settings, "bot") as cache:
        sections = {}
        for place, entrant in enumerate(cache.entrants):
            on_games = part_of(progress, sum(sizes[:place]) * len(STYLES), total)
            # Releases 0.1 and 0.2 saved a player count as one part.
            whole = cast(_Played | None, cache.saved(cache.key(entrant.rules.id, [place])))
            played = whole or _play(cache, place, sizes[place], seed, threads, on_games)
            exact = _exploitability(cache, place)
            sections[entrant.rules.num_players] = _section(played, exact, entrant, sizes[place])
        first, rules = cache.entrants[0][:2]
        if bracket:
            ends = cache.part(
                "bracket", [0], lambda: find_bracket(first, rules, Budget(), seed)[:2]
            )
            sections[2] = dataclasses.replace(sections[2], bracket=[max(ends[0], 0.0), ends[1]])
        labels = bot_versions([first]), cache.text_usage()
        result = Scorecard(first.name, sections, seed, POPULATION_VERSION, cache.folder, *labels)
        cache.finish(lambda: scorecard_report.render(result))
    return result


def _settings(rule_sets: list[Rules], seed: int, games: list[int]) -> Settings:
    """Saved folders are matched on this, so its keys and values must stay as in release 0.1."""
    return {
        "command": "benchmark",
        "rules": [rules.id for rules in rule_sets],
        "seed": seed,
        "games": games,
        "versions": [ENV_VERSION, RESULTS_VERSION, POPULATION_VERSION],
    }


def _entrants(source: BotSource, options: RuleOptions) -> list[Entrant]:
    """The bot at the player count asked for, or else at each one that can be played."""
    check_keywords(options, (*RULE_KEYWORDS, "rules", *_KEYWORDS))
    given = options.keys() & {"num_players", "rules"}
    bot, entrants, refusals = load_bot(source), [], []
    for players in [None] if given else DECKS:
        try:
            rules = resolve_rules({**options, "num_players": players} if players else options)
            if reason := why_cannot_play(bot, rules):
                raise BotError(reason)
        except ValueError as error:
            refusals.append((players, error))
        else:
            entrants.append(enter(load_bot(bot, rules=rules), rules))
    if not entrants:
        raise refusals[0][1]
    for players, refusal in refusals:
        warnings.warn(f"the scorecard leaves out {players} players: {refusal}", stacklevel=3)
    return entrants


def _play(
    cache: ResultCache, place: int, games: int, seed: int, threads: int, progress: Progress | None
) -> _Played:
    bot, rules = cache.entrants[place][:2]
    players, deals = rules.num_players, games // rules.num_players

    def play(index: int) -> tuple[_CachedScore, str]:
        pair = [bot, load_bot(STYLES[index], rules=rules)]
        on_games = part_of(progress, index * games, 0)
        match = play_rotations(pair, deals, rules, seed, threads, on_games, GAMES_FOR_HABITS)
        score, details = match.score, json.dumps([match.score.deal_returns.tolist(), match.actions])
        figures = score.mean_return, list(score.interval), score.win_rate, score.draw_rate
        return figures, base64.b64encode(zlib.compress(details.encode())).decode()

    scores, by_deal, recorded = {}, np.zeros(deals), []
    for index, style in enumerate(STYLES):
        kind = f"{rules.id} against {style}"
        scores[style], details = cache.part(kind, [place], functools.partial(play, index))
        returns, actions = json.loads(zlib.decompress(base64.b64decode(details)))
        # The styles share their deals, so a deal is still the independent unit.
        by_deal += returns
        recorded += actions
    by_deal /= len(STYLES)
    win_rate, draw_rate = np.mean([score[2:] for score in scores.values()], axis=0).tolist()
    interval = list(return_interval(by_deal, rules))
    numbers = np.tile(np.arange(min(games, GAMES_FOR_HABITS)), len(STYLES))
    seeds = deal_seeds(seed, deals)[numbers // players]
    return {
        "population": (float(by_deal.mean()), interval, win_rate, draw_rate),
        "opponents": scores,
        "habits": dataclasses.asdict(count_habits(recorded, seeds, numbers % players, rules)),
    }


def _exploitability(cache: ResultCache, place: int) -> _ExactExploitability:
    bot, rules = cache.entrants[place][:2]
    rules = dataclasses.replace(rules, open_deck=True)
    if reason := why_not_solvable(rules) or why_no_best_response(bot := fitted(bot, rules), rules):
        return _ExactExploitability(why_not=reason)
    try:
        value = cache.part("exploit", [place], lambda: exact_exploitability(bot, rules).value)
    except InconsistentBotError as error:
        return _ExactExploitability(why_not=str(error))
    return _ExactExploitability(value, rules.id)


def _section(played: _Played, exact: _ExactExploitability, entrant: Entrant, games: int) -> Section:
    opponents = {name: Score(*metrics) for name, metrics in played["opponents"].items()}
    return Section(
        rules=entrant.rules,
        games=games,
        population=Score(*played["population"]),
        opponents=opponents,
        worst_opponent=min(opponents, key=lambda name: opponents[name].mean_return),
        habits=Habits(**played["habits"]),
        exploitability=exact.value,
        exploitability_rules_id=exact.rules_id,
        exploitability_note=exact.why_not,
        fingerprint=entrant.fingerprint,
        other_rules=other_rules([entrant.bot], entrant.rules),
    )
