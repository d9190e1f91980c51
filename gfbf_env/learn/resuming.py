"""What a checkpoint says of the run that made it, and the checks before another goes on from it."""

import tomllib
from pathlib import Path

import numpy as np

from gfbf_env.arena.fingerprints import fingerprint
from gfbf_env.learn import folders
from gfbf_env.learn.common.checkpoints import UNRECORDED_HOOKS
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.common.hooks import Hooks, shaped_rewards
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.common.state import nest, nested
from gfbf_env.learn.common.trainer import StateDict, Trainer
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.export.writer import check_positions
from gfbf_env.rollouts.collector import Collector
from gfbf_env.support.arrays import Array
from gfbf_env.support.memory import is_out_of_memory

_NOT_KNOWN = ""  # the mark of a bot that has no fingerprint


def hook_marks(hooks: Hooks, config: RunConfig) -> StateDict:
    """For each hook that changes what is learned, an array that tells it from another."""
    marks = {}
    if hooks.network is not None:  # a checkpoint replaces its weights, so they may differ
        marks["network"] = np.array([each.requires_grad for each in hooks.network.parameters()])
    for name, bot in (("opponents", hooks.opponents), ("start_from", hooks.start_from)):
        if bot is not None:
            marks[name] = np.array(fingerprint(bot, config.rules) or _NOT_KNOWN)
    if hooks.shape_rewards is not None:
        privileged = getattr(config, "critic_sees_cards", False)
        games = Collector(
            32, observation=config.observation, privileged=privileged, rules=config.rules
        )
        marks["shape_rewards"] = shaped_rewards(games.collect("random", 256), hooks.shape_rewards)
    return marks


def checkpoint_of(trainer: Trainer, config: RunConfig, marks: StateDict) -> StateDict:
    origin = nest("hooks", marks) | {"config": np.array(config.to_toml())}
    if "network" in marks:
        origin["answers"] = _answers(trainer, config)
    return trainer.state_dict() | origin


def saved_config(state: StateDict, folder: Path) -> RunConfig:
    """The checkpoint's own, since the file beside it may have been edited. Format 1 has none."""
    if "config" not in state:
        return folders.read_run_config(folder)
    settings = tomllib.loads(state["config"].item())
    del settings["format_version"]
    return parse_config(settings)


def check_config(state: StateDict, config: RunConfig, folder: Path) -> None:
    saved, made = saved_config(state, folder), int(state["moves"])
    if changed := folders.changed_keys(saved, config):
        was = ", ".join(f"{key} = {getattr(saved, key)}" for key in changed)
        raise ValueError(f"the checkpoint in {folder} was trained by another config, with {was}")
    if config.moves < made and config.moves != saved.moves:
        raise ValueError(
            f"the run in {folder} has already made {made:,} moves, so moves cannot be lowered to "
            f"{config.moves:,}. For a shorter run, choose another --out"
        )


def check_hooks(state: StateDict, marks: StateDict, folder: Path) -> None:
    saved = nested(state, "hooks")
    if UNRECORDED_HOOKS in saved:
        if not marks:
            raise ValueError(f"the run in {folder} was given hooks: give train() the same ones")
        return
    for name in sorted(saved.keys() | marks.keys()):
        if name not in marks or name not in saved:
            given = "with" if name in saved else "without"
            raise ValueError(f"the run in {folder} began {given} {name}, and must resume {given}")
        if not _are_the_same(saved[name], marks[name]):
            raise ValueError(
                f"the run in {folder} cannot resume: its {name} changed, or cannot be shown to be "
                "the same. To go on with what you gave, add same_hooks=True"
            )


def restore(trainer: Trainer, state: StateDict, config: RunConfig, folder: Path) -> None:
    try:
        trainer.load_state_dict(state)
        if "answers" in state and np.abs(_answers(trainer, config) - state["answers"]).max() > 1e-4:
            raise ValueError("with the saved weights, this network plays otherwise")
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        reason = " ".join(str(error).split())[:200]
        raise ValueError(
            f"the checkpoint in {folder} does not fit its config, or the network and opponents "
            f"that train() was given: {reason}"
        ) from None


def _answers(trainer: Trainer, config: RunConfig) -> Array:
    """Two networks can have the same weights, and do different things with them."""
    positions = check_positions(config.rules, config.observation)
    return ModuleBot(trainer.policy(), config.observation).probabilities(*positions)


def _are_the_same(saved: Array, given: Array) -> bool:
    if given.dtype.kind == "U":
        return saved.item() == given.item() != _NOT_KNOWN
    return saved.shape == given.shape and np.allclose(saved, given)
