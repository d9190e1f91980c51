"""`gfbf export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gfbf_env
from gfbf_env.cli.options import with_rules
from gfbf_env.cli.output import Report, reporting
from gfbf_env.support.checks import printable
from gfbf_env.support.destinations import refuse_existing


@reporting
@with_rules()
def export(
    rule_options: dict[str, Any],
    source: Annotated[Path, typer.Argument(help="A run's folder, or a model's .zip.")],
    out: Annotated[Path, typer.Argument(help="The .onnx file to write.")],
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the best legal action, as a DQN always does.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> Report:
    """Export a run, or a Stable-Baselines3 model, as one bot file.

    A model's .zip holds the rules that it was made for. If it played others, give them as flags.
    """
    if not force:
        refuse_existing(out, "Choose another name, or add --force")
    path = gfbf_env.export_bot(source, out, greedy=greedy, **rule_options)
    return Report({"bot": str(path)}, f"Wrote {printable(str(path))}")


COMMANDS = {"export": export}
