"""Training a sweep's runs as Ray tasks, and starting again those whose worker is lost."""

import collections
import socket
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import ray
from ray.exceptions import RayError, RayTaskError, TaskCancelledError

from gfbf_env.learn import folders
from gfbf_env.learn.api import train_in
from gfbf_env.learn.common.checkpoints import list_checkpoints
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.support.files import write_atomically
from gfbf_env.support.locks import lock_folder
from gfbf_env.support.progress import Progress
from gfbf_env.support.version import __version__
from gfbf_env.sweeps.folders import Job, unfinished_jobs, write_plan
from gfbf_env.sweeps.plans import Plan

MAX_CRASHES = 4  # from one checkpoint; a run that keeps getting further is never given up
_SECONDS_BETWEEN_REPORTS = 1.0
_SECONDS_TO_SAVE = 60.0
_LONGEST_ERROR = 300


def train_run(folder: Path, config_text: str, marker: Path, version: str) -> str | None:
    """On a worker. Returns why the run failed, if it did, and raises if the node is at fault."""
    node = f"the node {socket.gethostname()}"
    if version != __version__:
        raise ValueError(f"{node} has gfbf_env {__version__}, and this one has {version}")
    if not marker.exists():
        raise ValueError(
            f"{node} does not share {marker.parent}. --out must be on a file system "
            "that every node mounts at the same path"
        )
    try:
        # The worker of a sweep that was killed, or of a lost node, may still be saving.
        with lock_folder(folder, wait=_SECONDS_TO_SAVE):
            write_atomically(folder / folders.CONFIG_FILE, config_text.encode())
            train_in(folder, folders.read_run_config(folder), None)
    except Exception as error:
        return f"{type(error).__name__}: {one_line(error)}"
    return None


def train_last_run(folder: Path, config_text: str, marker: Path, version: str) -> str | None:
    """`train_run` under a second name, since Ray keeps one `max_calls` for each function."""
    return train_run(folder, config_text, marker, version)


def _why_no_room(jobs: Iterable[Job]) -> str | None:
    """Why some run fits on none of the nodes that are up now."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    for job in jobs:
        cores, gpus = job.config.threads, _gpus(job.config)
        if not any(node.get("CPU", 0) >= cores and node.get("GPU", 0) >= gpus for node in nodes):
            return f"no node has {cores} core{'s' * (cores > 1)}{' and a GPU' * gpus} for {job}"
    return None


def train_all(
    folder: Path, plan: Plan, progress: Progress | None, may_grow: bool
) -> dict[Path, str]:
    """Train every run to its end. Returns the errors of those that failed, by their folders.

    A run that fits on no node waits for one if the cluster `may_grow`, and is refused if not.
    """
    jobs = unfinished_jobs(folder, plan)
    if not may_grow and (reason := _why_no_room(jobs)):
        raise ValueError(reason)
    write_plan(folder, plan)
    total = sum(job.config.moves for job in jobs)
    # A new file, which only a node that shares the folder can see: an old copy will not do.
    with tempfile.NamedTemporaryFile(prefix=".shared-", dir=folder.absolute()) as marker:
        tasks = _Tasks(Path(marker.name))
        try:
            for job in jobs:
                tasks.start(job)
            while tasks.running:
                tasks.wait()
                if progress:
                    left = (job.config.moves - _saved_moves(job) for job in tasks.running.values())
                    progress(total - sum(left), total)
        finally:
            tasks.stop()
    return tasks.errors


class _Tasks:
    def __init__(self, marker: Path) -> None:
        self.running: dict[ray.ObjectRef, Job] = {}
        self.errors: dict[Path, str] = {}
        self._marker = marker
        self._crashes: collections.Counter[tuple[Path, int]] = collections.Counter()
        # Ray's own retries would be silent, and would count a long run's every crash.
        self._on_cpu = ray.remote(max_retries=0)(train_run)
        # Only a worker that ends gives its GPU's memory back, and .options() cannot ask for that.
        self._on_device = ray.remote(max_retries=0, max_calls=1)(train_last_run)
        self._waiting_for: str | None = None

    def start(self, job: Job) -> None:
        remote = self._on_cpu if job.config.device == "cpu" else self._on_device
        task = remote.options(num_cpus=job.config.threads, num_gpus=_gpus(job.config))
        arguments = job.folder.absolute(), job.config.to_toml(), self._marker, __version__
        self.running[task.remote(*arguments)] = job

    def wait(self) -> None:
        ended, _ = ray.wait(list(self.running), timeout=_SECONDS_BETWEEN_REPORTS)
        for task in ended:
            self._collect(task, self.running.pop(task))
        before, self._waiting_for = self._waiting_for, _why_no_room(self.running.values())
        if self._waiting_for and not before:
            warnings.warn(f"{self._waiting_for}: waiting for one to join", stacklevel=1)

    def stop(self) -> None:
        """To a run, this is Ctrl-C: it finishes its update and saves."""
        for task in reversed(self.running):  # those in the queue first, so that none starts
            ray.cancel(task)
        if self.running:
            ray.wait(list(self.running), num_returns=len(self.running), timeout=_SECONDS_TO_SAVE)

    def _collect(self, task: ray.ObjectRef, job: Job) -> None:
        try:
            error = ray.get(task)
        except RayError as failure:
            # A worker that is told to end, as on a node that is taken back, counts as cancelled.
            cause = failure.cause if isinstance(failure, RayTaskError) else None
            if not isinstance(cause, TaskCancelledError | None):
                raise ValueError(f"the cluster cannot train: {one_line(cause)}") from None
            moves = _saved_moves(job)
            self._crashes[job.folder, moves] += 1
            if self._crashes[job.folder, moves] < MAX_CRASHES:
                message = f"{job} lost its worker, and goes on from {moves:,} moves"
                warnings.warn(message, stacklevel=1)
                self.start(job)
                return
            error = f"lost its worker {MAX_CRASHES} times at {moves:,} moves: {one_line(failure)}"
        if error:
            self.errors[job.folder] = error
            warnings.warn(f"{job} failed: {error}", stacklevel=1)


def _saved_moves(job: Job) -> int:
    newest = list_checkpoints(job.folder)[:1]
    return min(int(newest[0].stem), job.config.moves) if newest else 0


def _gpus(config: RunConfig) -> int:
    return int(config.device.startswith("cuda"))


def one_line(error: object) -> str:
    return " ".join(str(error).split())[:_LONGEST_ERROR]
