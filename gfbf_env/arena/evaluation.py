"""Scoring one bot against copies of another."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
from pydantic import JsonValue

from gfbf_env.arena.fixtures import DEAL_STREAM
from gfbf_env.arena.intervals import return_interval
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.seatings import against_copies
from gfbf_env.arena.text_usage import TextUsage, UsageMeter, require_games
from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.other_rules import other_rules
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.engine.generator import seed_words
from gfbf_env.records.provenance import result_dict
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_flag, check_integer
from gfbf_env.support.destinations import refuse_occupied
from gfbf_env.support.files import AnyPath, as_path
from gfbf_env.support.locks import lock_folder
from gfbf_env.support.progress import Progress

MAX_GAMES = 20_000_000
MAX_SAVED_GAMES = 100_000


@dataclass(frozen=True)
class Evaluation:
    """A bot's score. Rates are shares of all games, and a game that was cut off returns 0.

    `bot_versions` has, by name, the version of each champion that played, and of each text bot's
    prompt. `text_usage` has each text bot's calls, tokens, bad answers and fallbacks.
    `other_rules` has, by name, the rules that a bot was made for, if they are not those played.
    `deal_returns` is the bot's mean return in each deal. `to_dict` leaves it out.
    """

    bot: str
    against: str
    games: int
    win_rate: float
    draw_rate: float
    mean_return: float
    interval: tuple[float, float]
    rules: Rules
    seed: int
    bot_versions: dict[str, str] = field(default_factory=dict, hash=False)
    text_usage: TextUsage = field(default_factory=dict, compare=False)
    other_rules: dict[str, str] = field(default_factory=dict, hash=False)
    deal_returns: Array = field(default_factory=lambda: np.zeros(0), compare=False, repr=False)

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the rules id and the versions."""
        return result_dict(self, "deal_returns")


class Rotations(NamedTuple):
    score: Evaluation
    actions: list[list[int]]  # of the first `record` games


def evaluate(
    bot: BotSource = "heuristic",
    against: BotSource = "heuristic",
    *,
    games: int | None = None,
    seed: int = 0,
    independent_deals: bool = False,
    save_games: int = 0,
    out: AnyPath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **rule_options: Unpack[RuleOptions],
) -> Evaluation:
    """Play `bot` against N - 1 copies of `against`, from every seat of each deal.

    Both are anything that `load_bot` takes. `games`, by default 10,000, is rounded up to whole
    rotations. The games of one deal are not independent, so the 95% interval is taken over the
    deals' means.
    `threads`, all cores by default, does not change the result. The first `save_games` games
    are saved as records in the folder `out`. With `independent_deals` each game has a deal of its
    own, which suits saved games as training data, and widens the interval.
    """
    own = ("against", "games", "seed", "independent_deals", "save_games", "out")
    rules = resolve_rules(rule_options, (*own, "threads", "progress"))
    saved = count_saved(save_games, out)
    folder = None if out is None else as_path(out, "out", "folder")
    if folder and not saved:
        raise ValueError("--out is the folder for saved games: say how many with --save-games")
    deals = count_deals(10_000 if games is None else games, rules)
    seed = check_integer("seed", seed, 0)
    bots = [load_bot(bot, rules=rules), load_bot(against, rules=rules)]
    require_games(games, bots)
    paired = not check_flag("independent_deals", independent_deals)
    with lock_folder(folder) if folder else contextlib.nullcontext():
        if folder:
            refuse_occupied(folder, ["game-*.json"])
        match = play_rotations(bots, deals, rules, seed, threads, progress, saved, folder, paired)
    return match.score


def count_saved(save_games: int, out: AnyPath | None) -> int:
    count = check_integer("save_games", save_games, 0, MAX_SAVED_GAMES)
    if count and out is None:
        raise ValueError("saving games needs a folder: give --out")
    return count


def count_deals(games: int, rules: Rules) -> int:
    return -(-check_integer("games", games, 1, MAX_GAMES) // rules.num_players)


def deal_seeds(seed: int, deals: int) -> Array:
    """The deals that every match with this seed is played on."""
    return seed_words(seed, deals, DEAL_STREAM)


def play_rotations(
    bots: Sequence[LoadedBot],
    deals: int,
    rules: Rules,
    seed: int,
    threads: int | None,
    progress: Progress | None,
    record: int = 0,
    out: Path | None = None,
    paired: bool = True,
) -> Rotations:
    """The first bot against copies of the second. In game g it has seat g % N of deal g // N.

    Unless `paired`, that is deal g.
    """
    players = rules.num_players
    lineups = against_copies(deals, players).reshape(-1, players)
    seeds = deal_seeds(seed, deals).repeat(players) if paired else deal_seeds(seed, len(lineups))
    meter = UsageMeter(bots)
    results = play_games(
        bots, lineups, seeds, rules, seed, progress, threads=threads, record=record, out=out
    )
    returns = results.returns[lineups == 0]
    by_deal = returns.reshape(deals, players).mean(axis=1)
    score = Evaluation(
        bot=bots[0].name,
        against=bots[1].name,
        games=len(returns),
        win_rate=float((returns > 0).mean()),
        draw_rate=float(results.cut_off.mean()),
        mean_return=float(by_deal.mean()),
        interval=return_interval(by_deal, rules),
        rules=rules,
        seed=seed,
        bot_versions=bot_versions(bots),
        text_usage=meter.take(),
        other_rules=other_rules(bots, rules),
        deal_returns=by_deal if paired else returns,
    )
    return Rotations(score, results.actions)
