"""Scoring one bot against copies of another."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
from pydantic import JsonValue

from gfbf_env.arena.intervals import mean_interval
from gfbf_env.arena.matches import play_games
from gfbf_env.arena.record_writer import RecordWriter, count_saved
from gfbf_env.arena.text_usage import TextUsage, UsageMeter, require_games, usage_entry
from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.other_rules import other_rules
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.engine.generator import seed_words
from gfbf_env.records.provenance import other_rules_entry, provenance, versions_entry
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_flag, check_integer
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress

MAX_GAMES = 20_000_000
_DEAL_STREAM = 2  # apart from the two that a batch draws from the same seed


@dataclass(frozen=True)
class Evaluation:
    """A bot's score. Rates are shares of all games, and a game that was cut off returns 0.

    `bot_versions` has, by name, the version of each champion that played, and of each text bot's
    prompt. `text_usage` has each text bot's calls, tokens, bad answers and fallbacks.
    `other_rules` has, by name, the rules that a bot was made for, if they are not those played.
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
    bot_versions: dict[str, str] = dataclasses.field(default_factory=dict, hash=False)
    text_usage: TextUsage = dataclasses.field(default_factory=dict, compare=False)
    other_rules: dict[str, str] = dataclasses.field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the rules id and the versions."""
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        versions = versions_entry(own.pop("bot_versions")) | usage_entry(own.pop("text_usage"))
        versions |= other_rules_entry(own.pop("other_rules"))
        return {**own, "interval": list(self.interval), **versions, **provenance(self.rules)}


class Rotations(NamedTuple):
    score: Evaluation
    by_deal: Array  # the bot's mean return on each deal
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
    writer = _empty_writer(count_saved(save_games, out), out)
    deals = count_deals(10_000 if games is None else games, rules)
    seed = check_integer("seed", seed, 0)
    bots = [load_bot(bot, rules=rules), load_bot(against, rules=rules)]
    require_games(games, bots)
    paired = not check_flag("independent_deals", independent_deals)
    return play_rotations(bots, deals, rules, seed, threads, progress, 0, writer, paired).score


def _empty_writer(games: int, out: AnyPath | None) -> RecordWriter | None:
    if out is None:
        return None
    if not isinstance(out, str | os.PathLike):
        raise ValueError(f"out must be the path of a folder, not {brief(out)}")
    if not games:
        raise ValueError("--out is the folder for saved games: say how many with --save-games")
    writer = RecordWriter(Path(out), games)
    writer.check_empty()
    return writer


def count_deals(games: int, rules: Rules) -> int:
    return -(-check_integer("games", games, 1, MAX_GAMES) // rules.num_players)


def deal_seeds(seed: int, deals: int) -> Array:
    """The deals that every match with this seed is played on."""
    return seed_words(seed, deals, _DEAL_STREAM)


def return_interval(by_deal: Array, rules: Rules) -> tuple[float, float]:
    return mean_interval(by_deal, -1 / (rules.num_players - 1), 1.0)


def play_rotations(
    bots: Sequence[LoadedBot],
    deals: int,
    rules: Rules,
    seed: int,
    threads: int | None,
    progress: Progress | None,
    record: int = 0,
    writer: RecordWriter | None = None,
    paired: bool = True,
) -> Rotations:
    """The first bot against copies of the second. In game g it has seat g % N of deal g // N.

    Unless `paired`, that is deal g.
    """
    players = rules.num_players
    is_scored = np.tile(np.eye(players, dtype=np.bool_), (deals, 1))
    lineups = (~is_scored).astype(np.int8)
    seeds = deal_seeds(seed, deals).repeat(players) if paired else deal_seeds(seed, len(lineups))
    meter = UsageMeter(bots)
    results = play_games(
        bots, lineups, seeds, rules, seed, progress, threads=threads, record=record, writer=writer
    )
    returns = results.returns[is_scored]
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
    )
    return Rotations(score, by_deal, results.actions)
