"""Every bot against every other on the same deals, and ratings from the results."""

import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

from gfbf_env.arena.evaluation import count_deals, count_saved
from gfbf_env.arena.fingerprints import digest_of
from gfbf_env.arena.reports import tournament_report
from gfbf_env.arena.result_cache import Entrant, ResultCache, enter, open_cache
from gfbf_env.arena.schedule import Fields, InPlay, Schedule
from gfbf_env.arena.text_usage import require_games
from gfbf_env.arena.tournament_result import Tournament, failed_game_file
from gfbf_env.arena.workers import count_threads
from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.loading import distinct_names, load_bot, name_of
from gfbf_env.bots.other_rules import other_rules
from gfbf_env.bots.protocol import BotError, BotSource, describe, renamed
from gfbf_env.records.provenance import provenance
from gfbf_env.records.record import GameRecord
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.checks import brief, check_choice, check_flag, check_integer
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress, check_progress
from gfbf_env.support.version import RESULTS_VERSION

MAX_BOTS = 50
DEFAULT_BOTS = ("heuristic", "card-counter", "always-flip", "bluffer", "random")
CALLS_FILE = "calls.jsonl"

Bots = Iterable[BotSource] | Mapping[str, BotSource]
Entries = list[tuple[str | None, BotSource]]  # each bot, with the name that the caller gave it
Failures = dict[int, tuple[str, GameRecord | None]]  # by the bot's place: why, and in which game


def tournament(
    bots: Bots = DEFAULT_BOTS,
    *,
    games: int | None = None,
    seed: int = 0,
    out: AnyPath | None = None,
    save_games: int = 0,
    payoff_tensor: bool = False,
    on_error: str = "raise",
    threads: int | None = None,
    progress: Progress | None = None,
    in_play: InPlay | None = None,
    **rule_options: Unpack[RuleOptions],
) -> Tournament:
    """Play `games`, by default 2,000, for each pairing of 2 to 50 bots, in a list or a dict.

    The folder `out` gets each match as it ends, and then JSON, CSV and an HTML report. The same
    call again plays only the matches that are missing, or whose bots are not shown to be the same.
    A folder that is in use or holds another result is refused. The first `save_games` games of each
    match are saved there as records. `payoff_tensor` also plays every way of seating the bots.
    With `on_error="drop"`, a bot that fails to load or to play is left out, and the rest go on.
    `in_play` is called with the bots' names before each one loads, and before each match.
    """
    rules = resolve_rules(rule_options, list(tournament.__kwdefaults__ or ()))
    saved = count_saved(save_games, out)
    deals = count_deals(2000 if games is None else games, rules)
    seed, tensor = check_integer("seed", seed, 0), check_flag("payoff_tensor", payoff_tensor)
    threads, progress, entries = count_threads(threads), check_progress(progress), _entries(bots)
    drop = check_choice("on_error", on_error, ("raise", "drop")) == "drop"
    if not callable(in_play := in_play or (lambda names: None)):
        raise ValueError(f"in_play must be a function of a list of names, not {brief(in_play)}")
    schedule = Schedule(rules, deals, seed, threads, saved, tensor, progress, in_play)
    schedule.count_games(len(entries))  # which refuses too many
    entrants, failures = _load(entries, rules, drop, in_play)
    require_games(games, [each.bot for each in entrants])

    # Saved folders are matched on these, so their keys and values must stay as in release 0.1.
    settings = {"command": "tournament", **provenance(rules), "package_version": RESULTS_VERSION}
    settings |= {"seed": seed, "games": deals * rules.num_players}
    with open_cache(out, tournament_report.FILES, entrants, settings, "bots") as cache:
        figures = _play(schedule, cache, failures, drop)
        rated = [each for place, each in enumerate(cache.entrants) if place not in failures]
        failed = {entrants[place].bot.name: failures[place] for place in sorted(failures)}
        result = Tournament(
            **figures,
            fingerprints={each.bot.name: each.fingerprint for each in rated},
            rules=rules,
            seed=seed,
            out=cache.folder,
            bot_versions=bot_versions(each.bot for each in rated),
            text_usage=cache.text_usage(),
            other_rules=other_rules((each.bot for each in rated), rules),
            dropped={name: reason for name, (reason, _) in failed.items()},
            failed_games={name: record for name, (_, record) in failed.items() if record},
        )
        cache.finish(lambda: tournament_report.render(result), left_out=failures)
    return result


def _entries(bots: Bots) -> Entries:
    if isinstance(bots, str | bytes | os.PathLike) or not isinstance(bots, Iterable):
        raise ValueError(f"bots must be a list of bots, or a dict of them, not {brief(bots)}")
    named = bots.items() if isinstance(bots, Mapping) else ((None, bot) for bot in bots)
    entries = list(itertools.islice(named, MAX_BOTS + 1))
    if not 2 <= len(entries) <= MAX_BOTS:
        given = "more" if len(entries) > MAX_BOTS else len(entries)
        raise ValueError(f"a tournament takes from 2 to {MAX_BOTS} bots, not {given}")
    return [(None if name is None else str(name), bot) for name, bot in entries]


def _load(
    entries: Entries, rules: Rules, drop: bool, in_play: InPlay
) -> tuple[list[Entrant], Failures]:
    entrants, failures = [], Failures()
    for place, (given, source) in enumerate(entries):
        in_play([name := given or name_of(source)])
        try:
            entrants.append(enter(load_bot(source, rules=rules), rules, given))
        except Exception as error:
            if not drop:
                raise
            is_ours = isinstance(error, ValueError | OSError | ImportError)
            failures[place] = str(error) if is_ours else describe(error), None
            # A stand-in, which never plays, keeps the bot's place in a saved tournament.
            stand_in = renamed(load_bot("random"), name)
            entrants.append(Entrant(stand_in, rules, digest_of(name), names_champion=False))
    names = distinct_names([each.bot.name for each in entrants])
    named = zip(entrants, names, strict=True)
    return [each._replace(bot=renamed(each.bot, name)) for each, name in named], failures


def _play(schedule: Schedule, cache: ResultCache, failures: Failures, drop: bool) -> Fields:
    """Adds to `failures`. After each it starts again without that bot, from the cache."""
    while len(places := [p for p in range(len(cache.entrants)) if p not in failures]) > 1:
        cache.restart_usage()
        try:
            return schedule.play(cache, places)
        except BotError as error:
            if not drop or error.culprit is None:
                raise
            doubts = getattr(error, "__notes__", [])[1:]
            failures[error.culprit] = ". ".join([str(error), *doubts]), error.record
            if cache.folder is not None:
                _keep_what_it_left(error, cache.folder)
    reasons = (f"{cache.entrants[place].bot.name}: {why}" for place, (why, _) in failures.items())
    raise BotError(f"fewer than two bots are left. Dropped {'; '.join(reasons)}")


def _keep_what_it_left(error: BotError, folder: Path) -> None:
    if error.record is not None:
        error.record.save(folder / failed_game_file(error.record), overwrite=True)
    for log in getattr(error, "paid_calls", ()):
        log.save(folder / CALLS_FILE)
