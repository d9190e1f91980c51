"""Rule options as OpenSpiel's parameters, which are only integers, flags and strings."""

import re
from collections.abc import Mapping
from typing import Any

from gfbf_env.rules import PRESETS, Rules
from gfbf_env.support.checks import brief, check_integer


def default_parameters(preset: str) -> dict[str, Any]:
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


def rules_of(parameters: Mapping[str, Any]) -> Rules:
    options = {name: value for name, value in parameters.items() if name != "observation"}
    for name in ("max_stack", "hand_size"):
        options[name] = check_integer(name, options[name], 0) or None
    for name in ("wild_cards", "blank_effect"):
        options[name] = () if options[name] == "none" else options[name].split("+")
    deck = options["deck"]
    if deck != "standard" and not re.fullmatch(r"\d+:\d+", deck):
        raise ValueError(f"deck must be 'standard' or 'goods:bads', as in '4:2', not {brief(deck)}")
    options["deck"] = None if deck == "standard" else [int(count) for count in deck.split(":")]
    return Rules(options.pop("players"), **options)
