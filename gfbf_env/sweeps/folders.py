"""A sweep's folder: its plan, a folder for each run, and the guard against writing over it."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from gfbf_env.learn import folders
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.config import parse_config
from gfbf_env.support.checks import brief
from gfbf_env.support.destinations import refuse_occupied
from gfbf_env.support.files import check_format, read_text, write_atomically
from gfbf_env.sweeps.plans import SWEEP_FORMAT, Plan

PLAN_FILE = "plan.json"
RESULT_FILES = ("sweep.json", "summary.csv", "runs.csv")
RUNS_FOLDER = "variants"
_MAX_PLAN_BYTES = 16 << 20
_LONGEST_SLUG = 60
# A finished run is not trained again, so nothing that shapes its metrics may change.
_MAY_CHANGE_ON_RESUME = ("device", "threads", "checkpoint_seconds")


class Job(NamedTuple):
    """One run of a sweep."""

    variant: str
    config: RunConfig
    folder: Path

    def __str__(self) -> str:
        return f"{brief(self.variant)} with seed {self.config.seed}"


def list_jobs(folder: Path, plan: Plan) -> list[Job]:
    """Seed by seed, so that a sweep that is stopped early has something on every variant."""
    return [
        Job(
            name,
            config.model_copy(update={"seed": seed}),
            folder / RUNS_FOLDER / f"{number}-{_slug(name)}" / f"seed-{seed}",
        )
        for seed in plan.seeds
        for number, (name, config) in enumerate(plan.variants.items(), 1)
    ]


def unfinished_jobs(folder: Path, plan: Plan) -> list[Job]:
    return [job for job in list_jobs(folder, plan) if read_score(job.folder) is None]


def read_score(run: Path) -> dict[str, float] | None:
    """The score against `heuristic`, which a run writes last. None if it is absent or damaged."""
    try:
        score = json.loads((run / folders.SCORE_FILE).read_bytes())
        return {name: float(score[name]) for name in ("mean_return", "win_rate")}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def check_folder(folder: Path, plan: Plan, resume: bool) -> None:
    if not resume:
        advice = "Choose another --out, or go on with --resume"
        refuse_occupied(folder, [PLAN_FILE], advice, what="a sweep")
    if not (folder / PLAN_FILE).exists():
        refuse_occupied(folder, folders.RUN_FILES, what="a training run")
        refuse_occupied(folder, (*RESULT_FILES, RUNS_FOLDER))
        return
    saved, another = _read_plan(folder / PLAN_FILE), f"{folder} holds another sweep"
    if list(saved.variants) != list(plan.variants):
        raise ValueError(f"{another}: its variants are {brief(list(saved.variants))}")
    if any(seed not in plan.seeds for seed in saved.seeds):
        advice = "You may add seeds, but not drop any"
        raise ValueError(f"{another}: its seeds are {brief(saved.seeds)}. {advice}")
    for name, config in plan.variants.items():
        _refuse_changes(saved.variants[name], config, f"{another}: {brief(name)}")
    for _, config, run in list_jobs(folder, plan):
        if (run / folders.CONFIG_FILE).exists():
            _refuse_changes(folders.read_run_config(run), config, f"{run} holds another run, which")


def write_plan(folder: Path, plan: Plan) -> None:
    variants = {
        name: {k: v for k, v in config.to_dict().items() if k in config.model_fields_set - {"seed"}}
        for name, config in plan.variants.items()
    }
    saved = {"format_version": SWEEP_FORMAT, "seeds": plan.seeds, "variants": variants}
    write_atomically(folder / PLAN_FILE, json.dumps(saved, indent=2).encode())


def _read_plan(path: Path) -> Plan:
    text = read_text(path, "sweep plan", _MAX_PLAN_BYTES)
    damaged = ValueError(f"{path} is damaged, or is not gfbf_env's")
    try:
        saved = json.loads(text)
        version = saved["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged from None
    check_format(path, version, SWEEP_FORMAT)
    try:
        variants = {name: parse_config(each) for name, each in saved["variants"].items()}
        return Plan(variants, list(saved["seeds"]))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged from None


def _refuse_changes(saved: RunConfig, asked: RunConfig, subject: str) -> None:
    old, new = saved.to_dict(), asked.to_dict()
    if changed := [k for k in new if new[k] != old.get(k) and k not in _MAY_CHANGE_ON_RESUME]:
        raise ValueError(f"{subject} differs in {', '.join(changed)}")


def _slug(name: str) -> str:
    """What is safe of a name in any file system. The number before it keeps it distinct."""
    return "-".join(re.findall(r"\w+(?:\.\w+)*", name, re.ASCII))[:_LONGEST_SLUG].rstrip(".")
