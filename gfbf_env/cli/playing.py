"""`gfbf play`, `gfbf watch` and `gfbf replay`."""

import contextlib
import io
import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import gfbf_env
from gfbf_env.cli.options import BOT_HELP, Command, with_rules
from gfbf_env.rules import RuleOptions

_BOTS_HELP = f"They fill the seats in turn; champion by default. {BOT_HELP}"
Bots = Annotated[list[str] | None, typer.Argument(help=_BOTS_HELP, show_default=False)]
NewSeed = Annotated[int | None, typer.Option(help="Seeds the deal and the bots. New each time.")]
Viewer = Annotated[int | None, typer.Option(help="Show only what this seat sees, not every card.")]
Pause = Annotated[float, typer.Option(help="Seconds after each move, in a terminal.")]
Save = Annotated[Path | None, typer.Option(help="Save the game's record in this file.")]
Gif = Annotated[Path | None, typer.Option(help="Write the game to this file as a GIF.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are there.")]
Web = Annotated[bool, typer.Option("--web", help="Serve a page for your browser.")]
Host = Annotated[str, typer.Option(help="The address that --web listens on.")]
Port = Annotated[int | None, typer.Option(help="For --web. 8642 by default, or any that is free.")]
Json = Annotated[bool, typer.Option("--json", help="Print the game's record as one JSON object.")]


def _run(command: Callable[..., Any], as_json: bool, **flags: Any) -> None:
    """Call the function whose keywords the flags are. With --json, the game is told on stderr."""
    if as_json and flags.get("web"):
        raise ValueError("--json is for the terminal, not for --web")
    if isinstance(sys.stdin, io.TextIOWrapper):
        # Otherwise one byte that cannot be decoded loses all the input that was read with it.
        with contextlib.suppress(ValueError):  # it is closed, or has been read from
            sys.stdin.reconfigure(errors="replace")
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    rule_options = given.pop("rule_options", {})
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), _gentle_signals():
        record = command(**given, **rule_options)
    if as_json:
        print(json.dumps(record.to_dict(), indent=2))


def _gentle_signals() -> contextlib.ExitStack:
    """A closed terminal or a `kill` counts as Ctrl-C, so that the game is still saved."""
    undo = contextlib.ExitStack()
    for number in (each for each in signal.Signals if each.name in ("SIGHUP", "SIGTERM")):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
            undo.callback(signal.signal, number, signal.SIG_DFL)
    return undo


@with_rules()
def play(
    rule_options: RuleOptions,
    bots: Bots = None,
    seat: Annotated[int, typer.Option(help="Your seat. The first owner is drawn at random.")] = 0,
    hint: Annotated[str, typer.Option(help="The bot that gives hints.")] = "champion",
    seed: NewSeed = None,
    pause: Pause = 0.6,
    save: Save = None,
    overwrite: Overwrite = False,
    web: Web = False,
    host: Host = "127.0.0.1",
    port: Port = None,
    as_json: Json = False,
) -> None:
    """Play against bots, in the terminal or in your browser."""
    _run(gfbf_env.play, **locals())


@with_rules()
def watch(
    rule_options: RuleOptions,
    bots: Bots = None,
    seat: Viewer = None,
    seed: NewSeed = None,
    pause: Pause = 1.0,
    save: Save = None,
    gif: Gif = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Watch bots play one game."""
    _run(gfbf_env.watch, **locals())


def replay(
    record: Annotated[Path, typer.Argument(help="A game record.", metavar="FILE")],
    seat: Viewer = None,
    bot: Annotated[str | None, typer.Option(help="Show what this bot would do.")] = None,
    gif: Gif = None,
    overwrite: Overwrite = False,
    web: Web = False,
    host: Host = "127.0.0.1",
    port: Port = None,
    as_json: Json = False,
) -> None:
    """Check a saved game, and step through it or make a GIF of it."""
    _run(gfbf_env.replay, **locals())


COMMANDS: dict[str, Command] = {"play": play, "watch": watch, "replay": replay}
