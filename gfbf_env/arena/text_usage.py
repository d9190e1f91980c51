"""What text bots used in a result: calls, tokens, and how often their answers were bad."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from pydantic import JsonValue

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.bots.text.policy import calls_a_model, text_policies
from gfbf_env.support.checks import printable

FIELDS = (
    "decisions",
    "calls",
    "reused_calls",
    "bad_answers",
    "fallbacks",
    "forfeits",
    "prompt_tokens",
    "completion_tokens",
)
TextUsage: TypeAlias = dict[str, dict[str, int]]  # by the bot's name, then by field


class UsageMeter:
    def __init__(self, bots: Iterable[LoadedBot] = ()) -> None:
        self._names = text_policies(bots)
        self._taken = {policy: len(policy.uses) for policy in self._names}
        self._seen: set[str | None] = set()

    def take(self) -> TextUsage:
        """What was used since this was made, or last taken.

        A scorecard's matches ask some of the same questions. A reply counts once for them all.
        """
        parts: list[TextUsage] = [{name: {}} for name in self._names.values()]
        for policy, name in self._names.items():
            for counts, key in policy.uses[self._taken[policy] :]:
                if not (counts.get("reused_calls") and key in self._seen):
                    parts.append({name: counts})
                self._seen.add(key)
            self._taken[policy] = len(policy.uses)
        return add_usage(parts)


def require_games(games: int | None, bots: Iterable[LoadedBot]) -> None:
    """The default numbers of games suit bots whose moves are free."""
    if games is None and calls_a_model(*bots):
        raise ValueError(
            "a text bot makes several calls in each game, which may cost money, so there is no "
            "default number of games. Say how many with `games`, or --games"
        )


def add_usage(parts: Iterable[Mapping[str, Mapping[str, int]]]) -> TextUsage:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for part in parts:
        for name, counts in part.items():
            totals[name].update(counts)
    return {name: {field: counts[field] for field in FIELDS} for name, counts in totals.items()}


def usage_entry(usage: TextUsage) -> dict[str, JsonValue]:
    """The key "text_usage", which a result has only if a text bot played."""
    return {"text_usage": {name: {**counts} for name, counts in usage.items()}} if usage else {}


def describe_usage(usage: TextUsage) -> list[str]:
    lines = []
    for name, counts in usage.items():
        calls, decisions = counts["calls"], counts["decisions"]
        tokens = f"{counts['prompt_tokens']:,} tokens in and {counts['completion_tokens']:,} out"
        lines.append(
            f"{printable(name)}: {calls:,} calls ({counts['reused_calls']:,} reused), "
            f"{tokens if counts['prompt_tokens'] else 'tokens not reported'}; "
            f"{counts['bad_answers'] / max(calls, 1):.1%} bad answers, and "
            f"of {decisions:,} decisions {counts['forfeits']:,} forfeited the game and "
            f"{counts['fallbacks'] - counts['forfeits']:,} were made at random"
        )
    return lines
