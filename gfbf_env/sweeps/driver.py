"""A sweep's Ray driver, and the process that it runs in.

Ray reads its address mode on import and its token on first use, and keeps both for the life of
the process. So each sweep's driver is a new process, which leaves the caller's Ray as it was.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from gfbf_env.support.progress import Progress
from gfbf_env.sweeps.folders import Job
from gfbf_env.sweeps.ray_sessions import ray_session, ray_variables
from gfbf_env.sweeps.subprocesses import call_in_subprocess


def train_on_ray(
    folder: Path,
    jobs: Sequence[Job],
    prepare: Callable[[], None],
    address: str | None,
    cores: int | None,
    progress: Progress | None,
) -> dict[Path, str]:
    """Train the jobs, and return the errors of those that failed, by their folders.

    `prepare` writes the plan once Ray is ready, and must be picklable. A connection that the
    caller has made is used as it is, and left open.
    """
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        from gfbf_env.sweeps.tasks import train_all

        if address is not None or cores is not None:
            raise ValueError("this program is connected to Ray already: give no address or cores")
        prepare()
        return train_all(folder, jobs, progress)
    with ray_variables(address) as variables:
        driver = functools.partial(_drive, folder, jobs, prepare, address, cores)
        return call_in_subprocess(driver, variables, progress)


def _drive(
    folder: Path,
    jobs: Sequence[Job],
    prepare: Callable[[], None],
    address: str | None,
    cores: int | None,
    progress: Progress,
) -> dict[Path, str]:
    from gfbf_env.sweeps.tasks import train_all, why_no_room

    with ray_session(address, cores):
        # A cluster may yet grow, but this machine will not.
        if address is None and (reason := why_no_room(jobs)):
            raise ValueError(reason)
        prepare()
        return train_all(folder, jobs, progress)
