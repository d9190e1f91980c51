"""`gfbf speed`."""

from typing import Annotated

import typer
from rich import box
from rich.console import Group
from rich.table import Table

import gfbf_env
from gfbf_env.cli.options import Seed, with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.rules import Rules
from gfbf_env.support.checks import printable


@reporting
@with_rules()
def speed(
    rules: Rules,
    only: Annotated[
        list[str] | None,
        typer.Option(
            help="batch, threads, collector, jax, aec, training, trees, sb3, sb3_wide, memory or "
            "startup. May be repeated."
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(help="The time spent timing each measure.")] = 3.0,
    seed: Seed = 0,
) -> Report:
    """Measure throughput, beside the peers that are installed."""
    with progress_bar("Measuring") as progress:
        report = gfbf_env.measure_speed(
            only=only or None, seconds=seconds, seed=seed, progress=progress, rules=rules
        )
    table = Table("Measure", "gfbf_env", "Beside", "Its figure", "Ratio", box=box.SIMPLE_HEAD)
    for result in report.figures.values():
        table.add_row(
            f"{result.label}, {result.unit}",
            _number(result.value),
            result.peer or "",
            _number(result.peer_value),
            "" if result.ratio is None else f"{result.ratio:.2f}x",
        )
    notes = [printable(result.note) for result in report.figures.values() if result.note]
    machine = f"{report.processor}, {report.cores} cores; rules {rules.id}"
    return Report(report.to_dict(), Group(table, *notes, machine))


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


COMMANDS = {"speed": speed}
