"""Training configs: typed, read from TOML, and written back resolved."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from gfbf_env.checks import brief, nearest, unknown
from gfbf_env.files import AnyPath, read_toml
from gfbf_env.rules import RULE_KEYWORDS, Rules, from_toml

CONFIG_FORMAT = 1
PRESETS = Path(__file__).parent / "presets"
MAX_ROLLOUT = 1 << 24


def _whole(value: Any) -> Any:
    """TOML reads 5e7 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


class RunConfig(BaseModel):
    """What every way of training has. A default, once released, never changes."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, arbitrary_types_allowed=True
    )

    algorithm: str
    rules: Rules = Field(Rules(), description="A table of rule keywords")
    observation: Literal["table", "counts", "history"] = Field(
        "counts", description="The bot's observation level"
    )
    seed: Whole = Field(0, ge=0, lt=1 << 63, description="Seeds the weights, deals and choices")
    moves: Whole = Field(40_000_000, ge=1, description="The run's length, in whole updates")
    hidden: list[Annotated[Whole, Field(ge=1, le=8192)]] = Field(
        [128, 128], min_length=1, max_length=16, description="The sizes of the hidden layers"
    )
    device: str = Field("cpu", description="A torch device, such as `cuda`, or `auto`")
    threads: Whole = Field(0, ge=0, le=1024, description="torch's threads; 0 leaves its choice")
    checkpoint_seconds: Weight = Field(30.0, description="The time between checkpoints")
    eval_games: Whole = Field(
        20_000, ge=1, le=10_000_000, description="Games against `heuristic` for the final score"
    )

    def to_dict(self) -> dict[str, Any]:
        return dict(self) | {"rules": self.rules.to_dict()}

    def to_toml(self) -> str:
        settings = self.to_dict()
        rules = settings.pop("rules")

        def lines(table: dict[str, Any]) -> list[str]:
            return [f"{k} = {json.dumps('none' if v is None else v)}" for k, v in table.items()]

        top = lines({"format_version": CONFIG_FORMAT} | settings)
        return "\n".join([*top, "", "[rules]", *lines(rules), ""])


class SelfPlayConfig(RunConfig):
    """Masked PPO, with one network in every seat."""

    algorithm: Literal["ppo"] = Field("ppo", description="The way of training")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="Of the network's products. `auto` is `bfloat16` on a CPU that has it"
    )
    games: Whole = Field(2048, ge=1, description="Games played side by side")
    steps: Whole = Field(64, ge=8, description="Moves in each game between updates")
    epochs: Whole = Field(1, ge=1, description="Passes over each update's moves")
    minibatch: Whole = Field(4096, ge=2, description="Moves in each gradient step")
    learning_rate: float = Field(2e-3, gt=0, description="Adam's step size at the start")
    final_learning_rate: Weight = Field(1e-4, description="And at the end; it falls linearly")
    clip: float = Field(0.2, gt=0, description="PPO's limit on the probability ratio")
    value_weight: Weight = Field(1.0, description="The weight of the value loss")
    max_grad_norm: float = Field(1.0, gt=0, description="Longer gradients are scaled down")
    discount: Share = Field(0.997, description="For each move of the game, whoever makes it")
    gae_lambda: Share = Field(0.7, description="For each of a player's own moves")
    entropy: Weight = Field(0.05, description="The entropy bonus at the start")
    final_entropy: Weight = Field(0.01, description="And at the end; it falls linearly")
    magnet_weight: Weight = Field(0.1, description="The KL pull toward the averaged weights")
    magnet_rate: Share = Field(0.01, description="How far that average moves in each update")
    random_starts: Share = Field(0.2, description="The share of games from a random position")

    def model_post_init(self, _: Any) -> None:
        if self.games * self.steps > MAX_ROLLOUT:
            raise ValueError(f"games x steps must be at most {MAX_ROLLOUT:,}")


ALGORITHMS: dict[str, type[RunConfig]] = {"ppo": SelfPlayConfig}


def preset_names() -> list[str]:
    return sorted(file.stem for file in PRESETS.glob("*.toml"))


def load_config(source: AnyPath, overrides: Mapping[str, Any] | None = None) -> RunConfig:
    """A shipped config by name, or a TOML file. An override's key may be "rules.<keyword>"."""
    path = Path(source)
    if isinstance(source, str) and source in preset_names():
        path = PRESETS / f"{source}.toml"
    elif not path.exists() and not path.suffix and len(path.parts) <= 1:
        raise ValueError(f"{unknown('config', str(source), preset_names())}, or a .toml file")
    settings = read_toml(path, "config", CONFIG_FORMAT)
    try:
        return parse_config(settings, overrides)
    except ValueError as error:
        raise ValueError(f"config {source}: {error}") from None


def parse_config(
    settings: Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> RunConfig:
    chosen = dict(settings)
    rules = _table(chosen.pop("rules", {}))
    for key, value in (overrides or {}).items():
        if key == "rules":
            rules = _table(value)
        elif key.startswith("rules."):
            rules[key.removeprefix("rules.")] = value
        else:
            chosen[key] = value
    algorithm = chosen.get("algorithm", "ppo")
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(unknown("algorithm", algorithm, ALGORITHMS))
    model = ALGORITHMS[algorithm]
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


def parse_override(text: str) -> tuple[str, Any]:
    """`key=value` from the command line. The value is TOML, or else a bare string."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ValueError(f"--set takes key=value, not {brief(text)}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value.strip()


def _table(rules: Any) -> dict[str, Any]:
    if isinstance(rules, Rules):
        return rules.to_dict()
    if not isinstance(rules, Mapping):
        raise ValueError(f"rules must be a table of rule keywords, not {brief(rules)}")
    return dict(rules)


def _unknown_key(key: str, valid: list[str]) -> str:
    guess = nearest(key, [*valid, *RULE_KEYWORDS], cutoff=0)
    if guess in RULE_KEYWORDS:
        guess = f"rules.{guess}"
    return f"unknown key {brief(key)}. The nearest valid one is {guess!r}"
