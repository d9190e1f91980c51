"""The options that commands share."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from gfbf_env.rules import SMALL_GAMES, Rules, read_rules_file
from gfbf_env.support.checks import brief

Command = Callable[..., object]
_Result = TypeVar("_Result")

BOT_HELP = (
    "A shipped name, an .onnx file, a run's folder, a .py file with make_bot(), "
    "openai:MODEL or hf:MODEL."
)
Seed = Annotated[int, typer.Option(help="Seeds the deals and the bots' choices.")]


def _flag(kind: type, help_text: str, *names: str, metavar: str | None = None) -> object:
    option = typer.Option(*names, help=help_text, metavar=metavar, show_default=False)
    return Annotated[kind | None, option]


_RULE_FLAGS = {
    "num_players": _flag(int, "From 2 to 5.", "--players", "--num-players"),
    "rules_file": _flag(
        Path,
        "A TOML file of rule keywords, or a small game such as tiny-2p. Flags override it.",
        "--rules",
    ),
    "preset": _flag(str, "standard or reviews."),
    "max_stack": _flag(str, "The most cards in a stack, or none.", metavar="N"),
    "hand_size": _flag(int, "Cards dealt to each player."),
    "bad_stays": _flag(bool, "A Bad that chases Goods away stays in the Party."),
    "good_stays": _flag(bool, "A Good that sends a Bad away stays in the Party."),
    "owner_must_flip": _flag(str, "always or untouched."),
    "direction": _flag(str, "left or right."),
    "wild_cards": _flag(list[str], "Any of greedy, sad, blank, with commas between."),
    "blank_effect": _flag(list[str], "What Blank does: effects, with commas between."),
    "greedy_to": _flag(str, "hand or party."),
    "open_deck": _flag(bool, "Show the cards that are left out."),
    "deck": _flag(str, "The deck before wilds, such as 9,5.", metavar="GOODS,BADS"),
    "goods_to_win": _flag(int, "From 2 to 4."),
    "max_rounds": _flag(int, "Rounds before a game is cut off."),
}


def with_rules(**defaults: object) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Give a command the rule flags. It receives them as `rules`, a `Rules`, or as `rule_options`,
    a dict of only what the user gave. `defaults` are the command's own, such as two players."""

    def decorate(command: Callable[..., _Result]) -> Callable[..., _Result]:
        wants_options = "rule_options" in inspect.signature(command).parameters
        name = "rule_options" if wants_options else "rules"

        @functools.wraps(command)
        def run(**arguments: object) -> _Result:
            options = _rule_options({flag: arguments.pop(flag) for flag in _RULE_FLAGS}, defaults)
            return command(**arguments, **{name: options if wants_options else Rules(**options)})

        return change_options(run, _RULE_FLAGS, default=None, without=name)

    return decorate


def change_options(
    command: Callable[..., _Result], added: Mapping[str, object], default: object, without: str = ""
) -> Callable[..., _Result]:
    """Alter the signature that typer reads from a command."""
    signature = inspect.signature(command)
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [p.replace(kind=keyword) for p in signature.parameters.values()]
    parameters = [p for p in parameters if p.name != without]
    parameters += [
        inspect.Parameter(name, keyword, default=default, annotation=annotation)
        for name, annotation in added.items()
    ]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in parameters}
    return command


def _rule_options(flags: dict[str, Any], defaults: Mapping[str, object]) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    path = given.pop("rules_file", None)
    for name in given.keys() & {"wild_cards", "blank_effect"}:
        given[name] = [word for word in _words(",".join(given[name])) if word != "none"]
    if "max_stack" in given:
        text = given["max_stack"]
        given["max_stack"] = None if text.lower() == "none" else _number("--max-stack", text)
    if "deck" in given:
        given["deck"] = [_number("--deck", word) for word in _words(given["deck"])]
    if path is None:
        return {**defaults, **given}
    is_name = str(path) in SMALL_GAMES and not path.is_file()
    options = {**defaults, **(SMALL_GAMES[str(path)] if is_name else read_rules_file(path))} | given
    try:
        Rules(**options)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return options


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,()\[\]]+", text)


def _number(flag: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{flag} takes whole numbers, not {brief(text)}") from None
