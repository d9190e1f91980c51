"""A run's folder: its resolved config, and the guard against writing over another run."""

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


def warn_if_nothing_to_resume(folder: Path) -> None:
    """Not an error, so that a job that may be preempted can always ask to resume."""
    if checkpoints.list_checkpoints(folder):
        return
    missing = "checkpoint" if holds_a_run(folder) else "run"
    loss = f", and will replace its {BOT_FILE}" if (folder / BOT_FILE).exists() else ""
    warnings.warn(
        f"found no {missing} to resume in {folder}, so training starts from scratch{loss}",
        stacklevel=3,
    )


def check_folder(folder: Path, config: RunConfig, resume: bool) -> None:
    if not resume:
        advice = "Choose another --out, or continue it with --resume"
        refuse_occupied(folder, RUN_FILES, advice, what="a run")
    if not holds_a_run(folder):
        return
    saved, asked = read_run_config(folder).to_dict(), config.to_dict()
    changed = [k for k in asked if asked[k] != saved.get(k) and k not in _MAY_CHANGE_ON_RESUME]
    if changed:
        raise ValueError(
            f"{folder} holds another run, whose config differs in: {', '.join(changed)}. "
            f"To continue it, train {folder / CONFIG_FILE}"
        )


def write_run_config(folder: Path, config: RunConfig) -> None:
    write_atomically(folder / CONFIG_FILE, config.to_toml().encode())


def read_run_config(folder: Path) -> RunConfig:
    if not (folder / CONFIG_FILE).is_file():
        raise ValueError(f"{folder} is not a training run: it has no {CONFIG_FILE}")
    return load_config(folder / CONFIG_FILE)
