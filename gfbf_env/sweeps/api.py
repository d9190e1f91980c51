"""`sweep`: many seeds and settings, on Ray."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from gfbf_env.learn import folders
from gfbf_env.support.checks import check_integer, printable, require_extra
from gfbf_env.support.files import AnyPath
from gfbf_env.support.progress import Progress, check_progress
from gfbf_env.sweeps.folders import PLAN_FILE, check_folder, list_jobs, unfinished_jobs
from gfbf_env.sweeps.plans import make_plan
from gfbf_env.sweeps.ray_sessions import train_on_ray
from gfbf_env.sweeps.results import Sweep, collect, write_results

_MAX_CORES = 4096


def sweep(
    config: AnyPath = "quick",
    out: AnyPath | None = None,
    *,
    seeds: int | Sequence[int] | None = None,
    vary: Mapping[str, Sequence[object]] | None = None,
    overrides: Mapping[str, object] | None = None,
    resume: bool = False,
    address: str | None = None,
    cores: int | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Train each variant of a config or a sweep file with each seed, and average across seeds.

    `seeds` is a count or a list. Every combination of the values in `vary` is a variant.
    Runs go to the cluster at `address`, whose nodes must share `out`, or else to `cores` of
    this machine. A run that fails is in the result's `failed`, and does not stop the others.
    """
    plan = make_plan(config, seeds, vary, overrides)
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the sweep to continue")
    if cores is not None and check_integer("cores", cores, 1, _MAX_CORES) and address is not None:
        raise ValueError("--cores limits a local Ray, so it cannot go with --address")
    progress = check_progress(progress)
    with folders.claim_folder(out, f"{Path(config).stem}-sweep") as folder:
        check_folder(folder, plan, resume)
        require_extra("sweep", "A sweep", "tensorboard")
        if resume and not (folder / PLAN_FILE).exists():
            message = f"found no sweep to resume in {folder}, so it starts from scratch"
            warnings.warn(message, stacklevel=2)
        errors = {}
        if unfinished_jobs(folder, plan):
            require_extra("sweep", "A sweep", "ray", "torch", "onnx")
            try:
                errors = train_on_ray(folder, plan, address, cores, progress)
            except KeyboardInterrupt:
                raise KeyboardInterrupt(
                    f"Stopped. To go on, add --out {printable(str(folder))} --resume"
                ) from None
        result = collect(folder, list_jobs(folder, plan), errors)
        write_results(result)
    return result
