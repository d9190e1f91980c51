"""Printing results and progress."""

import contextlib
import functools
import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    RenderableColumn,
    TaskProgressColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from gfbf_env.cli.options import Command, change_options

_JSON = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
_SECONDS_BETWEEN_LINES = 15
_PIPE_WIDTH = 200


class Report(NamedTuple):
    """A command's result, for programs and for people. Names in `text` must be `printable`."""

    data: Mapping[str, object]
    text: RenderableType


def console(stderr: bool = False) -> Console:
    """A console that reads no markup, so that a name such as "[red]" stays text."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def reporting(command: Callable[..., Report]) -> Command:
    """Give a command --json, and print the report that it returns."""

    @functools.wraps(command)
    def run(as_json: bool, **arguments: object) -> None:
        try:
            # Whatever a user's bot prints must not mix with the result.
            with contextlib.redirect_stdout(sys.stderr):
                report = command(**arguments)
        except BaseException as stop:
            if isinstance(stop, KeyboardInterrupt):
                print(str(stop) or "Stopped.", file=sys.stderr)
            _save_paid_calls(stop)
            raise
        if as_json:
            print(json.dumps(report.data, indent=2, allow_nan=False))
        elif isinstance(report.text, str):
            print(report.text)
        else:
            console().print(report.text)

    return change_options(run, {"as_json": _JSON}, default=False)


def _save_paid_calls(error: BaseException | None) -> None:
    """Write the replies that a stopped match had got from text bots with no transcript."""
    while error is not None and not hasattr(error, "paid_calls"):
        error = error.__context__
    if error is None:
        return
    path = Path("runs", time.strftime("calls-%Y%m%d-%H%M%S.jsonl"))
    try:
        path.parent.mkdir(exist_ok=True)
        for log in vars(error)["paid_calls"]:
            log.save(path)
        said = "are saved. To go on without paying again, give the bot the option "
        said += f"transcript={path}"
    except OSError as reason:
        said = f"could not be saved: {reason}"
    print(f"The model's replies so far {said}", file=sys.stderr)


@contextlib.contextmanager
def progress_bar(label: str | Text) -> Iterator[Callable[[int, int], None]]:
    """A callback for work done and in all: a bar on a terminal, or else a line now and then.

    A label that is a `Text` may be changed meanwhile.
    """
    if not sys.stderr.isatty():
        yield _progress_lines(label)
        return
    columns = (RenderableColumn(label), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(label: str | Text) -> Callable[[int, int], None]:
    last = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{label}: {done / total:.0%}", file=sys.stderr, flush=True)

    return show
