"""The bot file of whatever a user exports, other than a run."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import nn

from gfbf_env.bots.protocol import MAX_STATE_SIZE
from gfbf_env.engine.layout import check_level
from gfbf_env.learn.export import sb3_history, sb3_models, sb3_zips
from gfbf_env.learn.export.sb3_models import is_from_sb3
from gfbf_env.learn.export.writer import bot_file
from gfbf_env.rules import resolve_rules
from gfbf_env.support.checks import brief, check_flag, check_integer

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm


def file_of(
    source: Any,
    observation: str | None,
    training: Mapping[str, Any] | None,
    greedy: bool,
    state_size: int | None,
    rule_options: Mapping[str, Any],
) -> bytes:
    """The arguments are those of `export_bot`."""
    greedy, notes = check_flag("greedy", greedy), _check_notes(training)
    rules = resolve_rules(rule_options, ("observation", "training", "greedy", "state_size"))
    if state_size is not None:
        state_size = check_integer("state_size", state_size, 1, MAX_STATE_SIZE)
    if isinstance(source, nn.Module):
        if is_from_sb3(source, "QNetwork") and not greedy:
            raise ValueError("a QNetwork gives action values: export its model, or add greedy=True")
        if is_from_sb3(source, "BasePolicy") and not is_from_sb3(source, "QNetwork"):
            raise ValueError("this is a Stable-Baselines3 policy: export the model that holds it")
        level = check_level("counts" if observation is None else observation)
        return bot_file(source, rules, level, notes, state_size=state_size or 0, greedy=greedy)
    if state_size:
        raise ValueError(f"state_size is for a torch module, not {brief(source)}")
    if isinstance(source, str | os.PathLike):
        source = Path(source)
        if not source.exists():
            raise FileNotFoundError(f"there is no run or model at {source}")
    elif not is_from_sb3(source, "BaseAlgorithm"):
        raise ValueError(
            "can export a torch module, a run's folder or a Stable-Baselines3 model, "
            f"not {brief(source)}"
        )
    return _model_file(source, observation, notes, greedy, rule_options)


def _check_notes(training: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        notes = dict(training or {})
        json.dumps(notes)
    except (TypeError, ValueError) as error:
        raise ValueError(f"training must be a dict of JSON data: {error}") from None
    return notes


def _model_file(
    source: "BaseAlgorithm | Path",
    observation: str | None,
    notes: dict[str, Any],
    greedy: bool,
    rule_options: Mapping[str, Any],
) -> bytes:
    model = sb3_zips.from_zip(source) if isinstance(source, Path) else sb3_models.from_model(source)
    if observation not in (None, model.observation):
        raise ValueError(
            f"the model takes {model.observation!r} observations, not {brief(observation)}"
        )
    rules = sb3_history.choose_rules(model.history, rule_options)
    if not isinstance(source, Path) and not model.state_size:
        sb3_models.check_choices(source, model, rules)
    notes = {"library": "stable-baselines3", "moves": model.moves} | notes
    level, greedy = model.observation, greedy or model.value_based
    return bot_file(
        model.actor, rules, level, notes, state_size=model.state_size, greedy=greedy, logits=True
    )
