"""Registering the game with OpenSpiel, whose parameters are only integers, flags and strings."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from gfbf_env.rules import PRESETS, Rules
from gfbf_env.support.checks import brief, check_integer, require_extra

if TYPE_CHECKING:
    import pyspiel

    from gfbf_env.adapters.openspiel.game import Game

SHORT_NAME = "python_gfbf"


def register_openspiel() -> str:
    """Let `pyspiel.load_game` load the game, and return its short name. Safe to repeat."""
    require_extra("openspiel", "register_openspiel()", "pyspiel")
    import pyspiel

    from gfbf_env.adapters.openspiel.game import game_type

    # OpenSpiel fills in defaults before we see the parameters, so a preset could not tell which
    # options were given beside it. Each is a game of its own, with its own defaults.
    for preset in PRESETS:
        name = SHORT_NAME if preset == "standard" else f"{SHORT_NAME}_{preset}"
        if name not in pyspiel.registered_names():
            kind = game_type(name, _default_parameters(preset))
            pyspiel.register_game(kind, _game_class(kind))
    return SHORT_NAME


def _game_class(kind: "pyspiel.GameType") -> type["Game"]:
    """A class, since OpenSpiel lets go of it after Python has shut down. A function would be freed
    then, and abort the process."""
    from gfbf_env.adapters.openspiel.game import Game

    class RegisteredGame(Game):
        def __init__(self, parameters: dict[str, Any]) -> None:
            super().__init__(kind, parameters, _rules(parameters))

        def __reduce__(self) -> tuple[Callable[[str], Game], tuple[str]]:
            return load_game, (str(self),)  # OpenSpiel's own pickle drops Python attributes

    return RegisteredGame


def load_game(game_string: str) -> "Game":
    """Pickled games name this function, which works in a process that has not registered them."""
    register_openspiel()
    import pyspiel

    return pyspiel.load_game(game_string)


def _default_parameters(preset: str) -> dict[str, Any]:
    options = Rules(preset=preset).to_dict()
    return {
        "players": options.pop("num_players"),
        **options,
        "max_stack": options["max_stack"] or 0,
        "hand_size": PRESETS[preset].get("hand_size", 0),
        "wild_cards": "none",
        "blank_effect": "none",
        "deck": "standard",
        "observation": "counts",
    }


def _rules(parameters: Mapping[str, Any]) -> Rules:
    options = {name: value for name, value in parameters.items() if name != "observation"}
    for name in ("max_stack", "hand_size"):
        options[name] = check_integer(name, options[name], 0) or None
    for name in ("wild_cards", "blank_effect"):
        options[name] = () if options[name] == "none" else options[name].split("+")
    options["deck"] = _deck(options["deck"])
    return Rules(options.pop("players"), **options)


def _deck(text: str) -> tuple[int, int] | None:
    if text == "standard":
        return None
    goods, _, bads = text.partition(":")
    if not (goods.isdecimal() and bads.isdecimal()):
        raise ValueError(f"deck must be 'standard' or 'goods:bads', as in '4:2', not {brief(text)}")
    return int(goods), int(bads)
