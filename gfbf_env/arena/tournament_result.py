"""The result of a tournament."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from gfbf_env.arena.result_cache import RESULT_FORMAT
from gfbf_env.arena.text_usage import TextUsage, usage_entry
from gfbf_env.records.provenance import other_rules_entry, provenance, versions_entry
from gfbf_env.rules import Rules


@dataclass(frozen=True)
class Tournament:
    """`matrix[i][j]` is the mean return of bot i against N - 1 copies of bot j, over `games` games.

    `intervals` and `draw_rates` are laid out alike. The diagonal is 0 by symmetry, and not played.
    Two players get Bradley-Terry `ratings` and Nash averaging. More players are rated by their mean
    return at mixed tables, with `rating_intervals`. What does not apply is None.
    `bot_versions`, `text_usage` and `other_rules` are as in an Evaluation.
    `payoff_tensor[i][j][k][s]`, if asked for, is the mean return of seat s with bots i, j and k in
    the seats, and so on for other player counts.
    """

    bots: list[str]
    matrix: list[list[float]]
    intervals: list[list[list[float]]]
    draw_rates: list[list[float | None]]
    ratings: dict[str, float]
    rating_method: str
    rating_intervals: dict[str, list[float]] | None
    nash_weights: dict[str, float] | None
    nash_ratings: dict[str, float] | None
    fingerprints: dict[str, str | None] = dataclasses.field(compare=False)
    games: int
    total_games: int
    rules: Rules
    seed: int
    out: Path | None = dataclasses.field(compare=False)
    bot_versions: dict[str, str] = dataclasses.field(default_factory=dict)
    payoff_tensor: list[JsonValue] | None = None
    text_usage: TextUsage = dataclasses.field(default_factory=dict, compare=False)
    other_rules: dict[str, str] = dataclasses.field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the rules id and the versions. Where it was saved is left out."""
        own = {name: value for name, value in dataclasses.asdict(self).items() if name != "out"}
        if self.payoff_tensor is None:
            del own["payoff_tensor"]
        versions = versions_entry(own.pop("bot_versions")) | usage_entry(own.pop("text_usage"))
        versions |= other_rules_entry(own.pop("other_rules"))
        return {"format_version": RESULT_FORMAT, **own, **versions, **provenance(self.rules)}
