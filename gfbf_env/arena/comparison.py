"""Whether one bot, or one method's seeds, scores better than another on the same deals."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack, cast

import numpy as np
from pydantic import JsonValue

from gfbf_env.arena.evaluation import count_deals, play_rotations
from gfbf_env.arena.intervals import difference_interval
from gfbf_env.arena.reports.documents import span
from gfbf_env.arena.text_usage import TextUsage, add_usage, describe_usage, require_games
from gfbf_env.bots.champion import bot_versions, with_version
from gfbf_env.bots.loading import BOT_FILE, SHIPPED, distinct_names, load_bot
from gfbf_env.bots.other_rules import describe_other_rules, other_rules
from gfbf_env.bots.protocol import BotSource, renamed
from gfbf_env.bots.text.policy import text_match
from gfbf_env.records.provenance import result_dict
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.checks import check_integer, printable
from gfbf_env.support.progress import Progress, check_progress, part_of

MAX_SEEDS = 1000  # on a side
MAX_TOTAL_GAMES = 100_000_000
_BOT_METHODS = ("probabilities", "step", "new_player")  # a torch Sequential is iterable too

Side = BotSource | Iterable[BotSource]


@dataclass(frozen=True)
class Comparison:
    """`means` are the mean returns of sides A and B, and `difference` is A's less B's.

    Its 95% `interval` covers the luck of the deals, and the spread between the seeds of a side that
    has several. `bots` has each side's bots with their own means, each over `games` games.
    `unfinished` lists a sweep's runs that were left out for having no bot. The last three fields
    are as in an Evaluation. `print` gives the answer in words.
    """

    means: tuple[float, float]
    difference: float
    interval: tuple[float, float]
    bots: tuple[dict[str, float], dict[str, float]]
    against: str
    games: int
    rules: Rules
    seed: int
    unfinished: list[str]
    bot_versions: dict[str, str]
    text_usage: TextUsage = field(compare=False)
    other_rules: dict[str, str]

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return not self.interval[0] <= 0 <= self.interval[1]

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the rules id and the versions."""
        return {"clear": self.clear, **result_dict(self)}

    def __str__(self) -> str:
        against = f"{self.rules.num_players - 1} x {with_version(self.against, self.bot_versions)}"
        lines = [
            f"Against {against}: {self.games:,} games a bot on the same deals, "
            f"rules {self.rules.id}, seed {self.seed}",
            *map(self._describe_side, "AB", self.means, self.bots),
            f"  A - B  {self.difference:+.3f}  (95% interval {span(self.interval)})",
            self._verdict(),
            self._coverage(),
            *(f"Left out, since it has no bot yet: {run}" for run in self.unfinished),
            *describe_other_rules(self.other_rules),
            *describe_usage(self.text_usage),
        ]
        return "\n".join(map(printable, lines))

    def _describe_side(self, letter: str, mean: float, bots: dict[str, float]) -> str:
        label = with_version(next(iter(bots)), self.bot_versions)
        if len(bots) > 1:
            spread = span([min(bots.values()), max(bots.values())])
            label = f"{len(bots):,} seeds, from {spread}: {label} and so on"
        return f"  {letter}      {mean:+.3f}  {label}"

    def _verdict(self) -> str:
        if self.clear:
            better, worse = "AB" if self.difference > 0 else "BA"
            return f"The difference is clear: {better} scores higher than {worse} here."
        more = "seeds or games" if max(map(len, self.bots)) > 1 else "games"
        return f"The difference is not clear: the interval includes 0. More {more} narrow it."

    def _coverage(self) -> str:
        covers = "The interval covers the luck of the deals"
        match [letter for letter, bots in zip("AB", self.bots, strict=True) if len(bots) > 1]:
            case []:
                return f"{covers} only. To compare training methods, give several seeds of each."
            case [letter]:
                return f"{covers} and the spread between {letter}'s seeds. The other is one bot."
        return f"{covers} and the spread between each side's seeds."


def compare(
    a: Side,
    b: Side,
    against: BotSource = "champion",
    *,
    games: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **rule_options: Unpack[RuleOptions],
) -> Comparison:
    """Score two sides against copies of `against` on the same deals, and take the difference.

    A side is a bot, or one method's seeds: a list of bots, or a sweep's variant folder. Each bot
    plays `games`, by default 10,000, and gets the score that `evaluate` gives it.
    """
    rules = resolve_rules(rule_options, ("against", "games", "seed", "threads", "progress"))
    deals = count_deals(10_000 if games is None else games, rules)
    seed, progress = check_integer("seed", seed, 0), check_progress(progress)
    (first, absent), (second, also_absent) = _seeds(a), _seeds(b)
    each, split = deals * rules.num_players, len(first)
    if (total := each * (split + len(second))) > MAX_TOTAL_GAMES:
        raise ValueError(f"too many games: {total:,} in all, and the limit is {MAX_TOTAL_GAMES:,}")
    loaded = [load_bot(bot, rules=rules) for bot in (*first, *second, against)]
    require_games(games, loaded)
    *bots, opponent = loaded
    bots = list(map(renamed, bots, distinct_names([bot.name for bot in bots])))

    # As one match, so that a later bot's failure loses no reply that was paid for.
    with text_match(loaded):
        scores = [
            play_rotations(
                [bot, opponent], deals, rules, seed, threads, part_of(progress, n * each, total)
            ).score
            for n, bot in enumerate(bots)
        ]
    sides = scores[:split], scores[split:]
    returns = [np.array([score.deal_returns for score in side]) for side in sides]
    means = float(returns[0].mean()), float(returns[1].mean())
    by_name = [{score.bot: score.mean_return for score in side} for side in sides]
    return Comparison(
        means=means,
        difference=means[0] - means[1],
        interval=difference_interval(returns[0], returns[1], rules),
        bots=(by_name[0], by_name[1]),
        against=opponent.name,
        games=each,
        rules=rules,
        seed=seed,
        unfinished=absent + also_absent,
        bot_versions=bot_versions([*bots, opponent]),
        text_usage=add_usage(score.text_usage for score in scores),
        other_rules=other_rules([*bots, opponent], rules),
    )


def _seeds(side: Side) -> tuple[list[BotSource], list[str]]:
    """A side's bots, and the runs in its folder that have none."""
    if isinstance(side, Mapping):
        raise ValueError(
            "a side is a bot or a list of bots, not a dict. For weights, see mixture()"
        )
    if isinstance(side, str | os.PathLike):
        return _runs_in(side)
    if not isinstance(side, Iterable) or any(hasattr(side, name) for name in _BOT_METHODS):
        return [cast(BotSource, side)], []
    bots = list(itertools.islice(side, MAX_SEEDS + 1))
    if not 1 <= len(bots) <= MAX_SEEDS:
        raise ValueError(f"a side is a bot, or a list of 1 to {MAX_SEEDS:,} bots")
    return bots, []


def _runs_in(side: str | os.PathLike[str]) -> tuple[list[BotSource], list[str]]:
    folder = Path(side)
    if side in SHIPPED or not folder.is_dir() or (folder / BOT_FILE).exists():
        return [side], []
    if variant := min(folder.glob("variants/*/"), default=None):
        raise ValueError(f"{folder} is a whole sweep. Give one variant's folder, such as {variant}")
    runs = sorted(folder.glob("seed-*/"), key=lambda run: (len(run.name), run.name))
    finished: list[BotSource] = [run for run in runs if (run / BOT_FILE).exists()]
    if not finished:
        raise ValueError(f"{folder} has no {BOT_FILE}, and no finished run in a folder seed-N")
    return finished, [str(run) for run in runs if run not in finished]
