"""The result of a tournament."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from gfbf_env.arena.fingerprints import digest_of
from gfbf_env.arena.result_cache import RESULT_FORMAT
from gfbf_env.arena.text_usage import TextUsage
from gfbf_env.records.provenance import result_dict
from gfbf_env.records.record import GameRecord
from gfbf_env.rules import Rules


@dataclass(frozen=True, kw_only=True)
class Tournament:
    """`matrix[i][j]` is the mean return of bot i against N - 1 copies of bot j, over `games` games.

    `intervals` and `draw_rates` are laid out alike. The diagonal is 0 by symmetry, and not played.
    Two players get Bradley-Terry `ratings` and Nash averaging. More players are rated by their mean
    return at mixed tables. `rating_intervals` are 95%. What does not apply is None.
    `dropped` says why each bot was left out, by name. `failed_games` has the game that it stopped.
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
    rating_intervals: dict[str, list[float]] | None = None
    nash_weights: dict[str, float] | None = None
    nash_ratings: dict[str, float] | None = None
    fingerprints: dict[str, str | None] = field(compare=False)
    games: int
    total_games: int
    rules: Rules
    seed: int
    out: Path | None = field(compare=False)
    bot_versions: dict[str, str] = field(default_factory=dict)
    payoff_tensor: list[JsonValue] | None = None
    text_usage: TextUsage = field(default_factory=dict, compare=False)
    other_rules: dict[str, str] = field(default_factory=dict, hash=False)
    dropped: dict[str, str] = field(default_factory=dict, hash=False)
    failed_games: dict[str, GameRecord] = field(default_factory=dict, compare=False, repr=False)

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the rules id and the versions. Where it was saved is left out."""
        own = {"format_version": RESULT_FORMAT, **result_dict(self, "out", "failed_games")}
        files = {name: failed_game_file(record) for name, record in self.failed_games.items()}
        if files:
            own["failed_games"] = files
        return own


def failed_game_file(record: GameRecord) -> str:
    """Its name in a tournament's folder."""
    return f"failed-game-{digest_of(record.to_dict())[:10]}.json"
