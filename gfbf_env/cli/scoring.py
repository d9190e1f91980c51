"""`gfbf eval` and `gfbf compare`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import gfbf_env
from gfbf_env.cli.options import BOT_HELP, Seed, with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.rules import Rules
from gfbf_env.support.checks import printable

if TYPE_CHECKING:
    from gfbf_env.arena.evaluation import Evaluation

_Result = TypeVar("_Result")
Threads = Annotated[
    int | None, typer.Option(help="All cores by default. The result is the same on any number.")
]
SaveGames = Annotated[
    int, typer.Option(help="Save the first N games of a match in --out, to replay.", metavar="N")
]


def _play(function: Callable[..., _Result], options: Mapping[str, object]) -> _Result:
    """Call it with a progress bar, and a command's options, which are named as its keywords."""
    with progress_bar("Playing") as progress:
        return function(**options, progress=progress)


@reporting
@with_rules()
def evaluate(
    rules: Rules,
    bot: Annotated[str, typer.Argument(help=BOT_HELP)] = "heuristic",
    against: Annotated[str, typer.Option(help="The bot in every other seat.")] = "heuristic",
    games: Annotated[
        int | None, typer.Option(help="Rounded up to whole rotations of seats. Default: 10,000.")
    ] = None,
    seed: Seed = 0,
    save_games: SaveGames = 0,
    out: Annotated[Path | None, typer.Option(help="A folder for the saved games.")] = None,
    threads: Threads = None,
    independent_deals: Annotated[
        bool, typer.Option("--independent-deals", help="Deal each game afresh, as for a data set.")
    ] = False,
) -> Report:
    """Score a bot against copies of another, from every seat of the same deals."""
    score = _play(gfbf_env.evaluate, locals())
    saved = f"\nSaved {min(save_games, score.games):,} games in {printable(str(out))}"
    return Report(score.to_dict(), describe_score(score) + (saved if out else ""))


@reporting
@with_rules()
def compare(
    rules: Rules,
    a: Annotated[str, typer.Argument(help=f"{BOT_HELP} Or a sweep's variant folder.")],
    b: Annotated[str, typer.Argument(help="The same.")],
    against: Annotated[str, typer.Option(help="The bot in every other seat.")] = "champion",
    games: Annotated[int | None, typer.Option(help="For each bot. Default: 10,000.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> Report:
    """Say whether A or B scores better on the same deals, and whether that is clear."""
    result = _play(gfbf_env.compare, locals())
    return Report(result.to_dict(), str(result))


def describe_score(score: "Evaluation") -> str:
    from gfbf_env.arena.text_usage import describe_usage
    from gfbf_env.bots.champion import with_version
    from gfbf_env.bots.other_rules import describe_other_rules

    players = score.rules.num_players
    bot, against = (with_version(name, score.bot_versions) for name in (score.bot, score.against))
    low, high = score.interval
    par = (1 - score.draw_rate) / players  # an equal share of the games that had a winner
    notes = [*describe_other_rules(score.other_rules), *describe_usage(score.text_usage)]
    return (
        f"{printable(bot)} against {players - 1} x {printable(against)}: "
        f"{score.games:,} games, rules {score.rules.id}, seed {score.seed}\n"
        f"  wins         {score.win_rate:.1%} (par {par:.1%})\n"
        f"  mean return  {score.mean_return:+.3f} (95% interval {low:+.3f} to {high:+.3f})\n"
        f"  cut off      {score.draw_rate:.1%}"
    ) + "".join(f"\n{line}" for line in notes)


COMMANDS = {"eval": evaluate, "compare": compare}
