"""The rules and versions that every saved result carries."""

from collections.abc import Mapping

from pydantic import JsonValue

from gfbf_env.rules import Rules
from gfbf_env.support.version import ENV_VERSION, __version__


def provenance(rules: Rules) -> dict[str, JsonValue]:
    """What every saved result carries, besides its seed."""
    return {
        "rules": rules.to_dict(),
        "rules_id": rules.id,
        "env_version": ENV_VERSION,
        "package_version": __version__,
    }


def versions_entry(bot_versions: Mapping[str, str]) -> dict[str, JsonValue]:
    """The key "bot_versions", which a result has only if a champion played."""
    return {"bot_versions": {**bot_versions}} if bot_versions else {}


def other_rules_entry(other_rules: Mapping[str, str]) -> dict[str, JsonValue]:
    """The key "other_rules", which a result has only if a bot was made for other rules."""
    return {"other_rules": {**other_rules}} if other_rules else {}
