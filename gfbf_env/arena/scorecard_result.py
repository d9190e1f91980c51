"""The result of a benchmark: a scorecard, with a section for each player count."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from gfbf_env.arena.habits import Habits
from gfbf_env.arena.result_cache import RESULT_FORMAT
from gfbf_env.arena.text_usage import TextUsage, usage_entry
from gfbf_env.records.provenance import other_rules_entry, provenance, versions_entry
from gfbf_env.rules import Rules
from gfbf_env.support.version import ENV_VERSION, __version__


@dataclass(frozen=True)
class Score:
    """Rates are shares of all games. `interval` is 95%, for `mean_return`."""

    mean_return: float
    interval: list[float]
    win_rate: float
    draw_rate: float


@dataclass(frozen=True)
class Section:
    """One player count, with `games` games against copies of each style.

    `exploitability` is exact, for the open-deck rules with the id `exploitability_rules_id`.
    Where there is none, `exploitability_note` says why. `bracket`, if it was asked for, is the
    proven range of the exploitability under `rules`. `other_rules` is as in an Evaluation.
    """

    rules: Rules
    games: int
    population: Score
    opponents: dict[str, Score]
    worst_opponent: str
    habits: Habits
    exploitability: float | None
    exploitability_rules_id: str | None
    exploitability_note: str | None
    fingerprint: str | None = dataclasses.field(compare=False)
    other_rules: dict[str, str]
    bracket: list[float] | None = None


@dataclass(frozen=True)
class Scorecard:
    """A bot's results against the population, `by_players`.

    `bot_versions` and `text_usage` are as in an Evaluation.
    """

    bot: str
    by_players: dict[int, Section]
    seed: int
    population_version: int
    out: Path | None = dataclasses.field(compare=False)
    bot_versions: dict[str, str] = dataclasses.field(default_factory=dict)
    text_usage: TextUsage = dataclasses.field(default_factory=dict, compare=False)

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, in which each section has its rules id, the versions and the seed."""
        stamp = {"seed": self.seed, "population_version": self.population_version}
        sections: dict[str, JsonValue] = {}
        for players, section in self.by_players.items():
            own = dataclasses.asdict(section) | provenance(section.rules) | stamp
            del own["other_rules"]
            if section.bracket is None:
                del own["bracket"]
            sections[str(players)] = own | other_rules_entry(section.other_rules)
        return {
            "format_version": RESULT_FORMAT,
            "bot": self.bot,
            **versions_entry(self.bot_versions),
            **usage_entry(self.text_usage),
            "by_players": sections,
            **stamp,
            "env_version": ENV_VERSION,
            "package_version": __version__,
        }
