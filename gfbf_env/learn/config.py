"""Reading training configs from TOML and from the command line."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gfbf_env.learn.common.config import CONFIG_FORMAT, RunConfig
from gfbf_env.learn.registry import ALGORITHMS, DEFAULT_ALGORITHM, config_class
from gfbf_env.rules import RULE_KEYWORDS, Rules, from_toml
from gfbf_env.support.checks import brief, nearest, unknown
from gfbf_env.support.files import AnyPath, as_path, read_toml

PRESETS = Path(__file__).parent / "presets"


def preset_names() -> list[str]:
    return sorted(file.stem for file in PRESETS.glob("*.toml"))


def config_path(source: object) -> Path:
    if isinstance(source, Mapping):
        raise ValueError("config is a shipped name or a TOML file. Give a dict as `overrides`")
    return as_path(source, "config", "TOML file, or a shipped name")


def load_config(source: AnyPath, overrides: Mapping[str, object] | None = None) -> RunConfig:
    """A shipped config by name, or a TOML file. An override's key may be "rules.<keyword>"."""
    path = config_path(source)
    if isinstance(source, str) and source in preset_names():
        path = PRESETS / f"{source}.toml"
    elif not path.exists() and not path.suffix and len(path.parts) <= 1:
        raise ValueError(f"{unknown('config', str(source), preset_names())}, or a .toml file")
    settings = read_toml(path, "config", CONFIG_FORMAT)
    if not settings:
        raise ValueError(f"config {source} has no settings: is it empty or cut short?")
    try:
        return parse_config(settings, overrides)
    except ValueError as error:
        raise ValueError(f"config {source}: {error}") from None


def parse_config(
    settings: Mapping[str, object], overrides: Mapping[str, object] | None = None
) -> RunConfig:
    chosen: dict[str, Any] = dict(settings)
    rules = _table(chosen.pop("rules", {}))
    overrides = overrides or {}
    if not isinstance(overrides, Mapping) or not all(isinstance(key, str) for key in overrides):
        raise ValueError(f"overrides must be a dict of settings by name, not {brief(overrides)}")
    for key, value in overrides.items():
        if key == "rules":
            rules = _table(value)
        elif key.startswith("rules."):
            rules[key.removeprefix("rules.")] = value
        else:
            chosen[key] = value
    algorithm = chosen.get("algorithm", DEFAULT_ALGORITHM)
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(unknown("algorithm", algorithm, ALGORITHMS))
    model = config_class(algorithm)
    for key in chosen:
        if key not in model.model_fields:
            raise ValueError(_unknown_key(key, list(model.model_fields)))
    for key in rules:
        if key in model.model_fields:
            raise ValueError(f"{key!r} is not a rule: move it above [rules]")
    try:
        return model(**chosen, rules=Rules(**from_toml(rules)))
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise ValueError(first["msg"].removeprefix("Value error, ")) from None
        raise ValueError(
            f"{first['loc'][0]} = {brief(first['input'])}: {first['msg'].lower()}"
        ) from None


def parse_override(text: str) -> tuple[str, object]:
    """`key=value` from the command line. The value is TOML, or else a bare string."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ValueError(f"--set takes key=value, not {brief(text)}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value.strip()


def _table(rules: object) -> dict[str, Any]:
    if isinstance(rules, Rules):
        return rules.to_dict()
    if not isinstance(rules, Mapping):
        raise ValueError(f"rules must be a table of rule keywords, not {brief(rules)}")
    return dict(rules)


def _unknown_key(key: str, valid: list[str]) -> str:
    if owners := [repr(name) for name in ALGORITHMS if key in config_class(name).model_fields]:
        return f"unknown key {key!r} for this algorithm. It needs algorithm = {' or '.join(owners)}"
    guess = nearest(key, [*valid, *RULE_KEYWORDS], cutoff=0)
    if guess in RULE_KEYWORDS:
        guess = f"rules.{guess}"
    return f"unknown key {brief(key)}. The nearest valid one is {guess!r}"
