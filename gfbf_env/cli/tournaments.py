"""`gfbf tournament` and `gfbf benchmark`."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.text import Text

import gfbf_env
from gfbf_env.cli.options import BOT_HELP, Command, Seed, with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.cli.scoring import SaveGames, Threads
from gfbf_env.cli.tables import FittedTable
from gfbf_env.rules import RuleOptions, Rules
from gfbf_env.support.checks import printable

if TYPE_CHECKING:
    from gfbf_env.arena.reports.documents import ReportTable

_OUT_HELP = "A folder for JSON, CSV and an HTML report. The same command again resumes there."
_SECONDS_BETWEEN_UPDATES = 0.1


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
    on_error: Annotated[
        str, typer.Option(metavar="raise|drop", help="Stop at a bot that fails, or leave it out.")
    ] = "raise",
    threads: Threads = None,
    payoff_tensor: Annotated[
        bool, typer.Option("--payoff-tensor", help="Also play every seating, for the JSON.")
    ] = False,
) -> Report:
    """Play every bot against every other on the same deals, and rate them."""
    options = {name: value for name, value in locals().items() if value not in (None, [])}
    from gfbf_env.arena.reports.tournament_report import describe_dropped, summary, tables

    with _naming_progress() as callbacks:
        result = gfbf_env.tournament(**options, **callbacks)
    dropped = [f"\n{printable(line)}" for line in describe_dropped(result, result.out or out)]
    return Report(result.to_dict(), _show(summary(result), tables(result), result.out, *dropped))


@contextlib.contextmanager
def _naming_progress() -> Iterator[dict[str, Any]]:
    """Progress that names the bots in play. A thread shows it, since a bot may hang this one."""
    label, counts, over = Text(overflow="fold"), [0, 1], threading.Event()

    def progress(done: int, total: int) -> None:
        counts[:] = done, total

    def in_play(names: list[str]) -> None:
        label.plain = f"{'Playing' if names[1:] else 'Loading'} {printable(' v '.join(names))}"

    def keep_showing() -> None:
        while not over.wait(_SECONDS_BETWEEN_UPDATES):
            show(*counts)

    with progress_bar(label) as show, ThreadPoolExecutor(1) as pool:
        pool.submit(keep_showing)
        try:
            yield {"progress": progress, "in_play": in_play}
        finally:
            over.set()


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


def _show(
    summary: str, tables: Iterable["ReportTable"], out: Path | None, *notes: str
) -> RenderableType:
    saved = [] if out is None else ["", f"Report: {printable(str(out / 'report.html'))}"]
    return Group(printable(summary), *map(FittedTable, tables), *notes, *saved)


COMMANDS: dict[str, Command] = {"tournament": tournament, "benchmark": benchmark}
