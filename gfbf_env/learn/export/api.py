"""`export_bot`. It imports torch only once it knows that it is there."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from gfbf_env.bots.protocol import MAX_STATE_SIZE
from gfbf_env.engine.layout import check_level
from gfbf_env.rules import resolve_rules
from gfbf_env.support.checks import brief, check_flag, check_integer, require_extra
from gfbf_env.support.files import AnyPath, write_atomically

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from torch import nn

_NEEDS = ("torch", "onnx", "tensorboard", "matplotlib")


def export_bot(
    source: "nn.Module | BaseAlgorithm | AnyPath",
    path: AnyPath,
    *,
    observation: str | None = None,
    training: Mapping[str, Any] | None = None,
    greedy: bool = False,
    state_size: int | None = None,
    **rule_options: Any,
) -> Path:
    """Write a bot file from a torch module, a run's folder, or a Stable-Baselines3 model.

    A module maps float32 observations [n, D] to logits or probabilities [n, 7], or to a tuple that
    starts with them; the file adds the mask. Give its `observation` level ("counts" by default),
    its rules, and any JSON notes on its `training`. A run knows all three. A model, live or a .zip
    of which nothing is run, knows its level and its rules.

    With `state_size`, the module's forward(x, state) gives the logits and the next state.

    A `greedy` bot takes the legal action with the highest output, as action values call for. That
    of a DQN model always does. If the bot would not be the policy given, ValueError says why.
    """
    require_extra("train", "Exporting", *_NEEDS)
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() != ".onnx":
        raise ValueError(f"a bot file's name ends in .onnx, and {path} does not")
    target, greedy, notes = Path(path), check_flag("greedy", greedy), _check_notes(training)
    rules = resolve_rules(rule_options, ("observation", "training", "greedy", "state_size"))
    if state_size is not None:
        state_size = check_integer("state_size", state_size, 1, MAX_STATE_SIZE)

    import torch

    from gfbf_env.learn.export.recurrent import recurrent_bot_file
    from gfbf_env.learn.export.sb3_models import is_from_sb3
    from gfbf_env.learn.export.writer import bot_file

    if state_size and not isinstance(source, torch.nn.Module):
        raise ValueError(f"state_size is for a torch module, not {brief(source)}")
    saved = Path(source) if isinstance(source, str | os.PathLike) else None
    if saved and not saved.exists():
        raise FileNotFoundError(f"there is no run or model at {source}")
    if saved and saved.is_dir():
        from gfbf_env.learn.runner import export_run

        if rule_options or observation or training:
            raise ValueError("a run has its own rules, observation level and training notes")
        if greedy:
            raise ValueError("a run's policy is trained to be sampled, so it has no greedy export")
        export_run(saved, target)
    elif isinstance(source, torch.nn.Module):
        if is_from_sb3(source, "QNetwork") and not greedy:
            raise ValueError("a QNetwork gives action values: export its model, or add greedy=True")
        if is_from_sb3(source, "BasePolicy") and not is_from_sb3(source, "QNetwork"):
            raise ValueError("this is a Stable-Baselines3 policy: export the model that holds it")
        level = check_level("counts" if observation is None else observation)
        if state_size:
            data = recurrent_bot_file(source, rules, level, notes, state_size, greedy)
        else:
            data = bot_file(source, rules, level, notes, greedy=greedy)
        write_atomically(target, data)
    elif saved or is_from_sb3(source, "BaseAlgorithm"):
        model = saved or cast("BaseAlgorithm", source)
        write_atomically(target, _model_file(model, observation, notes, greedy, rule_options))
    else:
        raise ValueError(
            "can export a torch module, a run's folder or a Stable-Baselines3 model, "
            f"not {brief(source)}"
        )
    return target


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
    from gfbf_env.learn.export import sb3_history, sb3_models, sb3_zips
    from gfbf_env.learn.export.writer import bot_file

    model = sb3_zips.from_zip(source) if isinstance(source, Path) else sb3_models.from_model(source)
    if observation not in (None, model.observation):
        raise ValueError(
            f"the model takes {model.observation!r} observations, not {brief(observation)}"
        )
    rules = sb3_history.choose_rules(model.history, rule_options)
    if not isinstance(source, Path):
        sb3_models.check_choices(source, model, rules)
    notes = {"library": "stable-baselines3", "moves": model.moves} | notes
    greedy = greedy or model.value_based
    return bot_file(model.actor, rules, model.observation, notes, greedy=greedy, surely_logits=True)
