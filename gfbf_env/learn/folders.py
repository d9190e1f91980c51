"""A run's folder: its resolved config, and the guard against writing over another run."""

import itertools
import warnings
from contextlib import AbstractContextManager
from pathlib import Path

from gfbf_env.bots.loading import BOT_FILE
from gfbf_env.learn.common import checkpoints
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.config import load_config
from gfbf_env.support.destinations import refuse_occupied
from gfbf_env.support.files import AnyPath, as_path, write_atomically
from gfbf_env.support.locks import lock_folder, lock_new_folder

CONFIG_FILE = "config.toml"
SCORE_FILE = "score.json"
CURVES_FILE = "curves.png"
METRICS_FILE = "metrics.csv"
LOG_FOLDER = "tensorboard"
RUN_FILES = (
    CONFIG_FILE,
    SCORE_FILE,
    CURVES_FILE,
    METRICS_FILE,
    BOT_FILE,
    LOG_FOLDER,
    checkpoints.FOLDER,
)
# These say how long, where and how carefully, not what is learned.
_MAY_CHANGE_ON_RESUME = (
    "moves",
    "device",
    "threads",
    "checkpoint_seconds",
    "keep_every",
    "eval_games",
    "scores",
)


def holds_a_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in RUN_FILES)


def claim_folder(out: AnyPath | None, name: str) -> AbstractContextManager[Path]:
    """Hold `out`, or else the first of runs/NAME, runs/NAME-2, ... that does not exist."""
    if out is None:
        return lock_new_folder(Path("runs", name))
    return lock_folder(as_path(out, "out", "folder"))


def refuse_trained_bots(folder: Path) -> None:
    """For a run with no checkpoint, which would start from scratch and write over them."""
    advice = "It has no checkpoint to go on from, so choose another --out"
    refuse_occupied(folder, (BOT_FILE, f"{checkpoints.FOLDER}/*.onnx"), advice, "a trained bot")


def set_aside(file: Path) -> None:
    """Rename bot.onnx, say, to the first free one of bot-earlier-1.onnx, bot-earlier-2.onnx, ..."""
    names = (file.with_stem(f"{file.stem}-earlier-{number}") for number in itertools.count(1))
    file.rename(next(name for name in names if not name.exists()))


def changed_keys(saved: RunConfig, asked: RunConfig) -> list[str]:
    """Those that a resumed run may not change."""
    if saved.algorithm != asked.algorithm:
        return ["algorithm"]
    changed = (key for key, value in asked if value != getattr(saved, key))
    return [key for key in changed if key not in _MAY_CHANGE_ON_RESUME]


def check_folder(folder: Path, config: RunConfig, resume: bool) -> None:
    if not resume:
        advice = "Choose another --out, or continue it with --resume"
        refuse_occupied(folder, RUN_FILES, advice, what="a run")
    if holds_a_run(folder) and (changed := changed_keys(read_run_config(folder), config)):
        raise ValueError(
            f"{folder} holds another run, whose config differs in: {', '.join(changed)}. "
            f"To continue it, train {folder / CONFIG_FILE}"
        )
    if resume and not checkpoints.list_checkpoints(folder):
        refuse_trained_bots(folder)
        # Not an error, so that a job that may be preempted can always ask to resume.
        message = f"found no checkpoint to resume in {folder}, so training starts from scratch"
        warnings.warn(message, stacklevel=3)


def write_run_config(folder: Path, config: RunConfig) -> None:
    write_atomically(folder / CONFIG_FILE, config.to_toml().encode())


def read_run_config(folder: Path) -> RunConfig:
    if not (folder / CONFIG_FILE).is_file():
        raise ValueError(f"{folder} is not a training run: it has no {CONFIG_FILE}")
    return load_config(folder / CONFIG_FILE)
