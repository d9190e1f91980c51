"""The rules and versions that every saved result carries."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from gfbf_env.rules import Rules
from gfbf_env.support.version import ENV_VERSION, __version__

_LEFT_OUT_IF_EMPTY = ("bot_versions", "payoff_tensor", "text_usage", "other_rules", "dropped")


def provenance(rules: Rules) -> dict[str, JsonValue]:
    """What every saved result carries, besides its seed."""
    return {
        "rules": rules.to_dict(),
        "rules_id": rules.id,
        "env_version": ENV_VERSION,
        "package_version": __version__,
    }


def result_dict(result: Any, *left_out: str) -> dict[str, Any]:
    """A result's fields as JSON data, with the rules id and the versions."""
    own = {key: value for key, value in vars(result).items() if key not in (*left_out, "rules")}
    shown = {key: value for key, value in own.items() if value or key not in _LEFT_OUT_IF_EMPTY}
    return json.loads(json.dumps(shown)) | provenance(result.rules)


def versions_entry(bot_versions: Mapping[str, str]) -> dict[str, JsonValue]:
    """The key "bot_versions", which a result has only if a champion played."""
    return {"bot_versions": {**bot_versions}} if bot_versions else {}


def other_rules_entry(other_rules: Mapping[str, str]) -> dict[str, JsonValue]:
    """The key "other_rules", which a result has only if a bot was made for other rules."""
    return {"other_rules": {**other_rules}} if other_rules else {}
