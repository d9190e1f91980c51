"""The standard scorecard: one bot against the population, at each player count."""

import dataclasses
import functools
import warnings
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from gfbf_env.arena.entrants import Entrant, open_cache
from gfbf_env.arena.evaluation import count_deals, deal_seeds, play_rotations, return_interval
from gfbf_env.arena.fingerprints import fingerprint
from gfbf_env.arena.habits import Habits, count_habits
from gfbf_env.arena.reports import scorecard_report
from gfbf_env.arena.result_cache import Identity, ResultCache
from gfbf_env.arena.scorecard_result import Score, Scorecard, Section
from gfbf_env.arena.text_usage import require_games
from gfbf_env.arena.workers import count_threads
from gfbf_env.bots.champion import bot_versions, is_champion
from gfbf_env.bots.loading import SHIPPED, load_bot
from gfbf_env.bots.population import POPULATION_VERSION, STYLES
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.rules import DECKS, RULE_KEYWORDS, RuleOptions, Rules, check_keywords, resolve_rules
from gfbf_env.solver.asking import InconsistentBotError
from gfbf_env.solver.best_response import exact_exploitability, why_no_best_response
from gfbf_env.solver.limits import why_not_solvable
from gfbf_env.support.checks import check_integer
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress, check_progress, part_of
from gfbf_env.support.version import ENV_VERSION, RESULTS_VERSION

GAMES_FOR_HABITS = 300  # against each style; whole rotations at any player count
_KEYWORDS = ("games", "seed", "out", "threads", "progress")

_CachedScore = tuple[float, list[float], float, float]  # the fields of Score


class _Played(TypedDict):
    """The games of one player count, as the cache holds them."""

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
    seed: int = 0,
    out: AnyPath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **rule_options: Unpack[RuleOptions],
) -> Scorecard:
    """Play `games`, by default 2,000, against each style, for 2 to 5 players or `num_players`.

    `out` works as for `tournament`, and keeps each player count as it ends.
    """
    asked = 2000 if games is None else games
    deals = {rules: count_deals(asked, rules) for rules in _rule_sets(rule_options)}
    seed, threads = check_integer("seed", seed, 0), count_threads(threads)
    progress = check_progress(progress)
    entrants = [Entrant(load_bot(bot, rules=rules), rules, deals[rules]) for rules in deals]
    require_games(games, [entrants[0].bot])
    sizes = [count * rules.num_players for rules, count in deals.items()]
    settings, total = _settings(list(deals), seed, sizes), sum(sizes) * len(STYLES)

    with open_cache(out, scorecard_report.FILES, entrants, settings, "bot") as (cache, seated):
        sections = {}
        for index, (rules, (loaded, digest, _)) in enumerate(zip(deals, seated, strict=True)):
            on_games = part_of(progress, sum(sizes[:index]) * len(STYLES), total)
            play = functools.partial(_play, loaded, deals[rules], rules, seed, threads, on_games)
            played = cache.part(rules.id, play)
            exact = _exploitability(bot, loaded, rules, cache)
            sections[rules.num_players] = _section(played, exact, rules, sizes[index], digest)
        first = seated[0].bot
        versions = bot_versions([first])
        result = Scorecard(
            first.name,
            sections,
            seed,
            POPULATION_VERSION,
            cache.folder,
            versions,
            cache.text_usage(),
        )
        cache.finish(lambda: scorecard_report.render(result))
    return result


def _settings(rule_sets: list[Rules], seed: int, games: list[int]) -> Identity:
    """Saved folders are matched on this, so its keys and values must stay as in release 0.1."""
    return {
        "command": "benchmark",
        "rules": [rules.id for rules in rule_sets],
        "seed": seed,
        "games": games,
        "versions": [ENV_VERSION, RESULTS_VERSION, POPULATION_VERSION],
    }


def _rule_sets(options: RuleOptions) -> list[Rules]:
    """The rules at the player count asked for, or else at each one that can play them."""
    check_keywords(options, (*RULE_KEYWORDS, "rules", *_KEYWORDS))
    if options.keys() & {"num_players", "rules"}:
        return [resolve_rules(options)]
    playable, refusals = [], {}
    for players in DECKS:
        try:
            playable.append(resolve_rules({**options, "num_players": players}))
        except ValueError as error:
            refusals[players] = error
    if not playable:
        raise refusals[min(refusals)]
    for players, reason in refusals.items():
        warnings.warn(f"the scorecard leaves out {players} players: {reason}", stacklevel=3)
    return playable


def _play(
    bot: LoadedBot, deals: int, rules: Rules, seed: int, threads: int, progress: Progress | None
) -> _Played:
    players, matches = rules.num_players, []
    games = deals * players
    for index, style in enumerate(STYLES):
        pair, part_progress = (
            [bot, load_bot(style, rules=rules)],
            part_of(progress, index * games, 0),
        )
        matches.append(
            play_rotations(pair, deals, rules, seed, threads, part_progress, GAMES_FOR_HABITS)
        )
    scores = [match.score for match in matches]
    # The styles share their deals, so a deal is still the independent unit.
    by_deal = np.mean([match.by_deal for match in matches], axis=0)
    win_rate, draw_rate = np.mean([(s.win_rate, s.draw_rate) for s in scores], axis=0)

    recorded = [actions for match in matches for actions in match.actions]
    numbers = np.tile(np.arange(min(games, GAMES_FOR_HABITS)), len(STYLES))
    seeds = deal_seeds(seed, deals)[numbers // players]
    return {
        "population": (by_deal.mean(), list(return_interval(by_deal, rules)), win_rate, draw_rate),
        "opponents": {
            s.against: (s.mean_return, list(s.interval), s.win_rate, s.draw_rate) for s in scores
        },
        "habits": dataclasses.asdict(count_habits(recorded, seeds, numbers % players, rules)),
    }


def _exploitability(
    source: BotSource, bot: LoadedBot, rules: Rules, cache: ResultCache
) -> _ExactExploitability:
    open_rules = dataclasses.replace(rules, open_deck=True)
    reason = why_not_solvable(open_rules)
    # A shipped bot is fitted to the open deck, except a champion: that would be another network.
    if not reason and isinstance(source, str) and source in SHIPPED and not is_champion(bot):
        bot = load_bot(source, rules=open_rules)
    reason = reason or why_no_best_response(bot, open_rules)
    if reason:
        return _ExactExploitability(why_not=reason)
    name = f"exploitability of {fingerprint(bot, open_rules)}"
    try:
        value = cache.part(name, lambda: float(exact_exploitability(bot, open_rules).value))
    except InconsistentBotError as error:
        return _ExactExploitability(why_not=str(error))
    return _ExactExploitability(value, open_rules.id)


def _section(
    played: _Played, exact: _ExactExploitability, rules: Rules, games: int, digest: str
) -> Section:
    opponents = {name: Score(*metrics) for name, metrics in played["opponents"].items()}
    return Section(
        rules=rules,
        games=games,
        population=Score(*played["population"]),
        opponents=opponents,
        worst_opponent=min(opponents, key=lambda name: opponents[name].mean_return),
        habits=Habits(**played["habits"]),
        exploitability=exact.value,
        exploitability_rules_id=exact.rules_id,
        exploitability_note=exact.why_not,
        fingerprint=digest,
    )
