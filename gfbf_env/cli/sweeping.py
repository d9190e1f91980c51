"""`gfbf sweep`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Group

import gfbf_env
from gfbf_env.cli.options import Command, with_rules
from gfbf_env.cli.output import Report, progress_bar, reporting
from gfbf_env.cli.tables import FittedTable
from gfbf_env.cli.training import Settings
from gfbf_env.support.checks import brief, printable

_Config = Annotated[str, typer.Argument(help="A sweep file, a training config or a shipped name.")]
_Out = Annotated[Path | None, typer.Option(help="The sweep's folder. By default, new in runs/.")]
_Seeds = Annotated[
    str | None, typer.Option(metavar="N|A,B", help="A count, 3 by default, or a list of seeds.")
]
_Vary = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=A,B", help="Try each value. Repeat it for every combination."),
]
_Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A Ray cluster whose nodes share --out.")
]


@reporting
@with_rules()
def sweep(
    context: typer.Context,
    rule_options: dict[str, object],
    config: _Config = "quick",
    out: _Out = None,
    seeds: _Seeds = None,
    seed: Annotated[int | None, typer.Option(help="Where a count of seeds starts.")] = None,
    vary: _Vary = None,
    settings: Settings = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the sweep in --out.")] = False,
    address: _Address = None,
    cores: Annotated[int | None, typer.Option(help="For a local Ray. All, by default.")] = None,
) -> Report:
    """Train many seeds and settings on Ray, up to 1,000 runs, and compare them."""
    from gfbf_env.learn.config import parse_override
    from gfbf_env.sweeps.plans import parse_axes
    from gfbf_env.sweeps.results import summary_table

    overrides = {f"rules.{name}": value for name, value in rule_options.items()}
    overrides |= dict(map(parse_override, settings or []))
    if seed is not None:
        overrides["seed"] = seed
    with progress_bar("Sweeping") as progress:
        result = gfbf_env.sweep(
            config,
            out,
            seeds=_parse_seeds(seeds),
            vary=parse_axes(vary or []),
            overrides=overrides,
            resume=resume,
            address=address,
            cores=cores,
            progress=progress,
        )
    finished = len(result.runs) - len(result.failed)
    lines = [f"{finished:,} of {len(result.runs):,} runs finished, in {result.out}"]
    lines += [f"Failed: {run.variant}, seed {run.seed}: {run.error}" for run in result.failed]
    if result.failed:
        context.call_on_close(lambda: context.exit(1))  # once the table is printed
    table = FittedTable(summary_table(result))
    return Report(result.to_dict(), Group(*map(printable, lines), table))


def _parse_seeds(text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    words = text.strip("[] ").replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise ValueError(f"--seeds takes a count, or a list such as 0,1,5, not {brief(text)}")
    return int(text) if text.strip().isdecimal() else [int(word) for word in words]


COMMANDS: dict[str, Command] = {"sweep": sweep}
