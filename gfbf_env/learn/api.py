"""`train` and `export_bot`. They import torch only once they know that it is there."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gfbf_env.arena.evaluation import Evaluation, evaluate
from gfbf_env.bots.loading import BOT_FILE, OpponentSource, load_bot
from gfbf_env.bots.protocol import MAX_STATE_SIZE, BotSource
from gfbf_env.engine.layout import check_level
from gfbf_env.learn import folders
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.common.hooks import NO_HOOKS, Callback, Hooks, RewardShaper
from gfbf_env.learn.config import load_config
from gfbf_env.rollouts.collector import load_opponents
from gfbf_env.rules import resolve_rules
from gfbf_env.support.checks import brief, check_flag, check_integer, require_extra
from gfbf_env.support.files import AnyPath, write_atomically
from gfbf_env.support.memory import explaining_memory
from gfbf_env.support.progress import Progress, check_progress

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from torch import nn

_NEEDS = ("torch", "onnx", "tensorboard", "matplotlib")


@dataclass(frozen=True)
class TrainingRun:
    """A finished run. `seconds` is this call's training time; `score` is against `heuristic`."""

    out: Path
    bot: Path
    moves: int
    seconds: float
    score: Evaluation

    def to_dict(self) -> dict[str, Any]:
        """The run as JSON data, which is what `gfbf train --json` prints."""
        files = {"out": str(self.out), "bot": str(self.bot)}
        return vars(self) | files | {"score": self.score.to_dict()}


def train(
    config: AnyPath = "quick",
    out: AnyPath | None = None,
    *,
    resume: bool = False,
    overrides: Mapping[str, object] | None = None,
    progress: Progress | None = None,
    network: "nn.Module | None" = None,
    opponents: OpponentSource | None = None,
    start_from: BotSource | None = None,
    shape_rewards: RewardShaper | None = None,
    callback: Callback | None = None,
    same_hooks: bool = False,
) -> TrainingRun:
    """Train by a shipped config or a TOML file, export `out`/bot.onnx, and score it.

    `out` defaults to a new folder under runs/. One that holds a run is refused, unless `resume`,
    and so is one that is being written to.

    `callback(moves, metrics, bot)` follows each update, and what it adds to `metrics` is logged.
    With the default algorithm, a copy of your `network`, from observations to logits, can learn in
    place of ours, against `opponents` in place of itself. `start_from` is a bot file whose layers
    it starts with, and `shape_rewards(rollout)` gives the rewards to learn from. A run
    resumes only with hooks that are shown to be the same, unless `same_hooks` is your word for it.
    """
    settings, progress = load_config(config, overrides), check_progress(progress)
    for name, function in (("shape_rewards", shape_rewards), ("callback", callback)):
        if not (function is None or callable(function)):
            raise ValueError(f"{name} must be a function, not {brief(function)}")
    if network is not None and start_from is not None:
        raise ValueError("give network or start_from: a network starts from its own weights")
    table = None if opponents is None else load_opponents(opponents, settings.rules)
    first = None if start_from is None else load_bot(start_from, rules=settings.rules)
    hooks = Hooks(network, table, first, shape_rewards, callback)
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the run to continue")
    with folders.claim_folder(out, Path(config).stem) as folder:
        folders.check_folder(folder, settings, resume)
        return train_in(folder, settings, progress, hooks, check_flag("same_hooks", same_hooks))


@explaining_memory("Lower the config's games, steps, minibatch or hidden")
def train_in(
    folder: Path,
    settings: RunConfig,
    progress: Progress | None,
    hooks: Hooks = NO_HOOKS,
    same_hooks: bool = False,
) -> TrainingRun:
    """`train`, in a folder that the caller has locked and checked."""
    require_extra("train", "Training", *_NEEDS)
    from gfbf_env.learn.common.threads import torch_threads
    from gfbf_env.learn.monitoring import plot_curves
    from gfbf_env.learn.runner import Run

    with torch_threads(settings.threads):
        run = Run(settings, folder, hooks)
        run.resume(same_hooks)
        run.train(progress)
    bot = folder / BOT_FILE
    score = evaluate(
        bot,
        games=settings.eval_games,
        seed=settings.seed,
        threads=settings.threads or None,
        rules=settings.rules,
    )
    write_atomically(folder / folders.SCORE_FILE, json.dumps(score.to_dict(), indent=2).encode())
    if settings.scores:
        plot_curves(folder)
    return TrainingRun(folder, bot, run.trainer.moves, run.seconds, score)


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
    greedy, notes = check_flag("greedy", greedy), _check_notes(training)
    rules = resolve_rules(rule_options, ("observation", "training", "greedy", "state_size"))
    size = 0 if state_size is None else check_integer("state_size", state_size, 1, MAX_STATE_SIZE)
    from torch import nn

    from gfbf_env.learn.export import sb3_models, sb3_zips, writer

    if isinstance(source, nn.Module):
        sb3_models.refuse_a_part(source, greedy)
        level = check_level("counts" if observation is None else observation)
        data = writer.bot_file(source, rules, level, notes, state_size=size, greedy=greedy)
        write_atomically(path, data)
    elif size:
        raise ValueError(f"state_size is for a torch module, not {brief(source)}")
    elif isinstance(source, str | os.PathLike) and Path(source).is_dir():
        from gfbf_env.learn.runner import export_run

        if rule_options or observation or training:
            raise ValueError("a run has its own rules, observation level and training notes")
        if greedy:
            raise ValueError("a run's policy is trained to be sampled, so it has no greedy export")
        export_run(Path(source), path)
    else:
        read: Any = sb3_zips.from_zip if isinstance(source, str | os.PathLike) else sb3_models.read
        write_atomically(path, read(source).file(observation, notes, greedy, rule_options))
    return Path(path)


def _check_notes(training: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        notes = dict(training or {})
        json.dumps(notes)
    except (TypeError, ValueError) as error:
        raise ValueError(f"training must be a dict of JSON data: {error}") from None
    return notes
