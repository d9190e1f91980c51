"""The list of commands, and how any of them ends."""

import hashlib
import io
import json
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gfbf_env.cli import playing, scoring, solving, speed, sweeping, tournaments, training
from gfbf_env.support.checks import MissingExtraError, printable
from gfbf_env.support.memory import explaining_memory
from gfbf_env.support.version import ENV_VERSION, __version__

USAGE_ERROR, INTERRUPTED = 2, 130

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
# These modules import little until a command runs, so that --help is quick.
for module in (training, sweeping, scoring, tournaments, solving, playing, speed):
    for name, function in module.COMMANDS.items():
        app.command(name)(function)


@app.callback(invoke_without_command=True)
def _before(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Good Face Bad Face: train, score and play bots."""
    if version:
        print(f"gfbf_env {__version__} ({ENV_VERSION})")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. A user's mistake gets a line, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As on stderr: a name that the console cannot show must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            with explaining_memory("Ask for fewer games or a smaller network"):
                return app(arguments, prog_name="gfbf", standalone_mode=False) or 0
        except BrokenPipeError:
            # The reader has gone, and Python must not try to flush to it on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (KeyboardInterrupt, typer.Abort) as stop:
            # typer takes any EOFError for the user's Ctrl-D.
            if not isinstance(stop.__cause__, EOFError):
                return INTERRUPTED
            _say("error", f"a file or the input ended too soon: {stop.__cause__}")
        except (ValueError, OSError, MissingExtraError, MemoryError) as error:
            _say("error", _describe_failure(error))
        except Exception as error:
            # The parser's errors have no public base class that every typer release shares.
            if not hasattr(error, "format_message"):
                raise
            _say("error", f"{error.format_message()} (see --help)")
            return USAGE_ERROR
    return 1


def _describe_failure(error: Exception) -> str:
    """One line: the error, its notes, and where its game record was saved, if it has one."""
    parts = list(getattr(error, "__notes__", []))
    if (record := getattr(error, "record", None)) is not None:
        name = hashlib.sha256(json.dumps(record.to_dict()).encode()).hexdigest()[:10]
        path = Path("runs", f"failed-game-{name}.json")
        try:
            record.save(path, overwrite=True)
            parts.append(f"To see the game: gfbf replay {path}")
        except (ValueError, OSError) as reason:
            parts.append(f"The game could not be saved: {reason}")
    return " ".join([f"{str(error).rstrip('.')}.", *parts]) if parts else str(error)


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)
