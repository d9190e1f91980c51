"""`gfbf play`, `gfbf watch` and `gfbf replay`."""

import contextlib
import functools
import io
import json
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gfbf_env
from gfbf_env.cli.options import BOT_HELP, Command, change_options, with_rules
from gfbf_env.rules import RuleOptions

if TYPE_CHECKING:
    from gfbf_env.records.record import GameRecord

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
_JSON = Annotated[bool, typer.Option("--json", help="Print the game's record as one JSON object.")]


def _with_json(command: Callable[..., "GameRecord | None"]) -> Command:
    """Give a command --json. The game is then told on standard error."""

    @functools.wraps(command)
    def run(as_json: bool, **arguments: object) -> None:
        if as_json and arguments.get("web"):
            raise ValueError("--json is for the terminal, not for --web")
        _tolerate_bad_bytes()
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), _gentle_signals():
            record = command(**arguments)
        if as_json and record:
            print(json.dumps(record.to_dict(), indent=2))

    return change_options(run, {"as_json": _JSON}, default=False)


@contextlib.contextmanager
def _gentle_signals() -> Iterator[None]:
    """A closed terminal or a `kill` counts as Ctrl-C, so that the game is still saved."""
    with contextlib.ExitStack() as undo:
        for number in (each for each in signal.Signals if each.name in ("SIGHUP", "SIGTERM")):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                undo.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _tolerate_bad_bytes() -> None:
    """Otherwise one byte that cannot be decoded loses all the input that was read with it."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(ValueError):  # it is closed, or has been read from
            sys.stdin.reconfigure(errors="replace")


@_with_json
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
) -> "GameRecord | None":
    """Play against bots, in the terminal or in your browser."""
    return gfbf_env.play(
        bots or "champion",
        seat=seat,
        hint=hint,
        seed=seed,
        pause=pause,
        save=save,
        overwrite=overwrite,
        web=web,
        host=host,
        port=port,
        **rule_options,
    )


@_with_json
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
) -> "GameRecord | None":
    """Watch bots play one game."""
    return gfbf_env.watch(
        bots or "champion",
        seat=seat,
        seed=seed,
        pause=pause,
        save=save,
        gif=gif,
        overwrite=overwrite,
        **rule_options,
    )


@_with_json
def replay(
    file: Annotated[Path, typer.Argument(help="A game record.")],
    seat: Viewer = None,
    bot: Annotated[str | None, typer.Option(help="Show what this bot would do.")] = None,
    gif: Gif = None,
    overwrite: Overwrite = False,
    web: Web = False,
    host: Host = "127.0.0.1",
    port: Port = None,
) -> "GameRecord | None":
    """Check a saved game, and step through it or make a GIF of it."""
    return gfbf_env.replay(
        file, seat=seat, bot=bot, gif=gif, overwrite=overwrite, web=web, host=host, port=port
    )


COMMANDS: dict[str, Command] = {"play": play, "watch": watch, "replay": replay}
