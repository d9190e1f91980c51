"""The settings that every algorithm has."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gfbf_env.rules import Rules

CONFIG_FORMAT = 1
MAX_ROLLOUT = 1 << 24


def check_rollout(games: int, steps: int) -> None:
    if games * steps > MAX_ROLLOUT:
        raise ValueError(f"games x steps must be at most {MAX_ROLLOUT:,}")


def _whole(value: object) -> object:
    """TOML reads 5e7 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Layers = Annotated[list[Annotated[Whole, Field(ge=1, le=8192)]], Field(min_length=1, max_length=16)]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16"],
    Field(description="Of matrix products. `auto` takes the quickest for the CPU"),
]


class RunConfig(BaseModel):
    """The settings that every algorithm has. A default, once released, never changes."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, arbitrary_types_allowed=True
    )

    algorithm: str
    rules: Rules = Field(Rules(), description="A table of rule keywords")
    observation: Literal["table", "counts", "history"] = Field(
        "counts", description="The bot's observation level"
    )
    seed: Whole = Field(0, ge=0, lt=1 << 63, description="Seeds the weights, deals and choices")
    moves: Whole = Field(20_000_000, ge=1, description="The run's length, rounded up to an update")
    hidden: Layers = Field([128, 128], description="The widths of the hidden layers")
    device: str = Field("cpu", description="A torch device, such as `cuda`, or `auto`")
    threads: Whole = Field(
        0, ge=0, le=1024, description="CPU threads; 0 leaves the choice to torch"
    )
    checkpoint_seconds: Weight = Field(30.0, description="The time between checkpoints")
    keep_every: Whole = Field(
        0, ge=0, description="The moves between checkpoints that are never removed; 0 keeps none"
    )
    scores: Whole = Field(
        5, ge=0, description="How often it is scored against the fixed styles; 0 draws no curves"
    )
    eval_games: Whole = Field(
        20_000, ge=1, le=10_000_000, description="Games against `heuristic` for the final score"
    )

    def to_dict(self) -> dict[str, Any]:
        return dict(self) | {"rules": self.rules.to_dict()}

    def to_toml(self) -> str:
        settings = self.to_dict()
        rules = settings.pop("rules")

        def lines(table: Mapping[str, object]) -> list[str]:
            return [f"{k} = {json.dumps('none' if v is None else v)}" for k, v in table.items()]

        top = lines({"format_version": CONFIG_FORMAT} | settings)
        return "\n".join([*top, "", "[rules]", *lines(rules), ""])
