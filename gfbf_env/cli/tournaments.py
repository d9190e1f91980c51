"""`gfbf tournament` and `gfbf benchmark`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Group, RenderableType

import gfbf_env
from gfbf_env.cli.options import BOT_HELP, Command, Seed, with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.cli.scoring import SaveGames, Threads, play
from gfbf_env.cli.tables import FittedTable
from gfbf_env.rules import RuleOptions, Rules
from gfbf_env.support.checks import printable

if TYPE_CHECKING:
    from gfbf_env.arena.reports.documents import ReportTable

_OUT_HELP = "A folder for JSON, CSV and an HTML report. The same command again resumes there."


@reporting
@with_rules()
def tournament(
    rules: Rules,
    bots: Annotated[
        list[str] | None, typer.Argument(help=f"From 2 to 50. {BOT_HELP}", show_default=False)
    ] = None,
    games: Annotated[int | None, typer.Option(help="For each pairing. Default: 2,000.")] = None,
    seed: Seed = 0,
    out: Annotated[Path, typer.Option(help=_OUT_HELP)] = Path("runs/tournament-{id}"),
    save_games: SaveGames = 0,
    threads: Threads = None,
    payoff_tensor: Annotated[
        bool, typer.Option("--payoff-tensor", help="Also play every seating, for the JSON.")
    ] = False,
) -> Report:
    """Play every bot against every other on the same deals, and rate them."""
    options = {name: value for name, value in locals().items() if value not in (None, [])}
    from gfbf_env.arena.reports.tournament_report import summary, tables

    result = play(gfbf_env.tournament, options)
    return Report(result.to_dict(), _show(summary(result), tables(result), result.out))


@reporting
@with_rules()
def benchmark(
    rule_options: RuleOptions,
    bot: Annotated[str, typer.Argument(help=BOT_HELP)] = "heuristic",
    games: Annotated[
        int | None, typer.Option(help="For each style and player count. Default: 2,000.")
    ] = None,
    bracket: Annotated[
        bool, typer.Option("--bracket", help="Add the two-player bracket on exploitability.")
    ] = False,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help=_OUT_HELP)] = None,
    threads: Threads = None,
) -> Report:
    """A bot's standard scorecard, for 2 to 5 players or only for --players."""
    from gfbf_env.arena.reports import scorecard_report as report

    with progress_bar("Playing") as progress:
        card = gfbf_env.benchmark(
            bot,
            games=games,
            bracket=bracket,
            seed=seed,
            out=out,
            threads=threads,
            progress=progress,
            **rule_options,
        )
    return Report(card.to_dict(), _show(report.summary(card), report.tables(card), card.out))


def _show(summary: str, tables: Iterable["ReportTable"], out: Path | None) -> RenderableType:
    saved = [] if out is None else ["", f"Report: {printable(str(out / 'report.html'))}"]
    return Group(printable(summary), *map(FittedTable, tables), *saved)


COMMANDS: dict[str, Command] = {"tournament": tournament, "benchmark": benchmark}
