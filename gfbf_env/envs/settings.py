"""The keywords that every environment takes, and their base class."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gfbf_env.engine.layout import SIZES, check_level
from gfbf_env.rules import RuleOptions, Rules, VariantOptions, resolve_rules
from gfbf_env.support.checks import check_choice, require_extra
from gfbf_env.support.copies import IndependentCopies

RENDER_MODES = {"ansi": (), "rgb_array": ("PIL",), "human": ("PIL", "pygame")}  # with their needs
_KEYWORDS = ("observation", "illegal_action", "render_mode")


class EnvOptions(VariantOptions, total=False):
    """The keywords of an environment, after `num_players`."""

    observation: str
    illegal_action: str
    render_mode: str | None


class AllEnvOptions(EnvOptions, RuleOptions, total=False):
    """The same, with `num_players`."""


@dataclass(frozen=True)
class Settings:
    rules: Rules
    observation: str
    size: int
    forfeiting: bool
    render_mode: str | None


class BaseEnv(IndependentCopies):
    _settings: Settings
    _started: bool

    @property
    def rules(self) -> Rules:
        return self._settings.rules

    def _check_started(self, method: str) -> None:
        if not self._started:
            raise RuntimeError(f"call reset() before {method}()")


def parse_settings(
    keywords: Mapping[str, object], others: Collection[str] = (), num_players: int | None = None
) -> Settings:
    """Check an environment's keywords. `others` are the caller's own, for the error message."""
    options: dict[str, Any] = dict(keywords)
    if num_players is not None:
        options["num_players"] = num_players
    level = check_level(options.pop("observation", "counts"))
    on_illegal = options.pop("illegal_action", "raise")
    check_choice("illegal_action", on_illegal, ("raise", "forfeit"))
    render_mode = options.pop("render_mode", None)
    if render_mode is not None:
        needs = RENDER_MODES[check_choice("render_mode", render_mode, RENDER_MODES)]
        require_extra("pictures", f"render_mode={render_mode!r}", *needs)
    rules = resolve_rules(options, (*_KEYWORDS, *others))
    return Settings(rules, level, SIZES[level], on_illegal == "forfeit", render_mode)
