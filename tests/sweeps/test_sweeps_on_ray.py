"""Sweeps on real Ray nodes, whose processes are really killed. All stay on loopback."""

import contextlib
import ipaddress
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gfbf_env import sweep, train
from gfbf_env.cli.main import main
from gfbf_env.learn.common.checkpoints import list_checkpoints
from gfbf_env.sweeps.ray_sessions import NO_TPU, ray_variables

pytestmark = pytest.mark.ray

TINY = "moves = 20_000\ngames = 64\nsteps = 8\nhidden = [16]\nthreads = 1\neval_games = 40\n"


@pytest.fixture(scope="module")
def psutil():
    import ray  # noqa: F401  (it puts its own copy of psutil on the path)

    return __import__("psutil")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY + "checkpoint_seconds = 0\nscores = 0")
    return path


@pytest.fixture(scope="module")
def unbroken(config):
    return [train(config, config.parent / str(seed), overrides={"seed": seed}) for seed in (0, 1)]


def logs_of(run):
    """One file for each attempt, oldest first."""
    return sorted(run.glob("tensorboard/events.*"))


def first_step(log):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(log)).Reload().Scalars("speed/moves_per_second")[0].step


def saved_moves(run):
    return max((int(file.stem) for file in list_checkpoints(run)), default=0)


def assert_on_loopback(processes, psutil):
    addresses = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in process.net_connections():
                addresses += [end.ip for end in (each.laddr, each.raddr) if end]
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)


@contextlib.contextmanager
def meanwhile(attempt):
    """Calls `attempt` from a thread, until it returns something or the block ends."""
    over = threading.Event()

    def keep_trying():
        while not over.wait(0.01):
            if (found := attempt()) is not None:
                return found
        return None

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(keep_trying)
        finally:
            over.set()


@pytest.fixture(scope="class")
def started():
    from ray.cluster_utils import Cluster

    # pytest's folders have names too long for Ray's sockets.
    with (
        ray_variables(None) as variables,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        # This process starts the nodes, and Ray read that variable when it was imported.
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        patch.setenv("RAY_TMPDIR", folder)  # the cluster also leaves its address there
        cluster = Cluster(shutdown_at_exit=False)
        try:
            # With no core on the head, every run is on a node that a test may kill.
            add_node(cluster, cores=0, include_dashboard=False)
            yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def cluster(started):
    while len(started.worker_nodes) < 2:
        add_node(started, cores=1)
    return started


def add_node(cluster, cores, **options):
    cluster.add_node(num_cpus=cores, resources=dict(NO_TPU), **options)


class TestTwoNodes:
    """The cluster ends with the class, before any test starts a local Ray."""

    def test_a_node_without_the_folder_is_refused(self, cluster, config, tmp_path, monkeypatch):
        # The nodes started elsewhere, so to them this path is another folder.
        monkeypatch.chdir(tmp_path)
        with pytest.raises(ValueError, match="does not share /proc/self/cwd/out"):
            sweep(config, "/proc/self/cwd/out", seeds=1, address=cluster.address)
        assert not list(tmp_path.rglob("tensorboard"))

    def test_a_run_that_always_loses_its_worker_is_given_up(
        self, cluster, config, tmp_path, psutil
    ):
        killed = set()

        def kill_each_worker():
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    if process.cmdline()[:1] == ["ray::train_run"]:
                        process.kill()
                        killed.add(process.pid)

        with meanwhile(kill_each_worker), pytest.warns(UserWarning, match="lost its worker"):
            result = sweep(config, tmp_path, seeds=1, address=cluster.address)
        assert len(killed) == 4
        assert "lost its worker 4 times" in result.failed[0].error

    @pytest.mark.filterwarnings("always::UserWarning")  # the command prints them, as checked below
    @pytest.mark.parametrize("victim", ["worker", "node"])
    def test_a_killed_run_goes_on_from_its_checkpoint_to_the_same_bot(
        self, cluster, config, unbroken, tmp_path, capsys, psutil, victim
    ):
        raylets = {
            node: psutil.Process(node.all_processes["raylet"][0].process.pid)
            for node in cluster.worker_nodes
        }
        runs = [tmp_path / "variants" / "1-device-cpu" / f"seed-{seed}" for seed in (0, 1)]

        def kill_in_mid_run():
            workers = {
                process.pid: (process, node)
                for node, raylet in raylets.items()
                for process in raylet.children(recursive=True)
            }
            for run in filter(saved_moves, runs):
                # TensorBoard puts the writer's process id in the file's name.
                if found := workers.get(int(logs_of(run)[0].name.split(".")[-2])):
                    worker, node = found
                    worker.suspend()
                    assert_on_loopback(psutil.Process().children(recursive=True), psutil)
                    moves = saved_moves(run)
                    if victim == "node":
                        raylets[node].kill()
                    worker.kill()
                    if victim == "node":
                        cluster.remove_node(node, allow_graceful=False)
                    return run, moves
            return None

        command = ["sweep", config, "--out", tmp_path, "--address", cluster.address, "--json"]
        with meanwhile(kill_in_mid_run) as killing:
            code = main([*map(str, command), "--seeds", "2", "--vary", "device=cpu,abacus"])
        (killed, moves), printed = killing.result(), capsys.readouterr()

        assert 0 < moves < unbroken[0].moves
        assert first_step(logs_of(killed)[1]) == moves + 64 * 8
        for run, whole in zip(runs, unbroken, strict=True):
            assert (run / "bot.onnx").read_bytes() == whole.bot.read_bytes()
        result = json.loads(printed.out)
        mean = sum(whole.score.mean_return for whole in unbroken) / 2
        assert result["table"]["device=cpu"]["mean_return"]["mean"] == pytest.approx(mean)

        # The runs on a device that does not exist fail, are named, and are not tried again.
        assert code == 1
        assert ["abacus" in (run["error"] or "") for run in result["runs"]] == [False, True] * 2
        assert printed.err.count("failed: ValueError") == 2
        assert f"lost its worker, and goes on from {moves:,} moves" in printed.err


def test_a_local_sweep_saves_when_it_is_stopped_and_goes_on_with_resume(config, tmp_path, psutil):
    out, endless = tmp_path / "out", {"moves": 10**12}
    run = out / "variants" / "1-tiny" / "seed-0"
    command = [sys.executable, "-m", "gfbf_env", "sweep", config, "--out", out, "--seeds", "2"]
    command += ["--cores", "1", "--set", "moves=1e12", "--set", "checkpoint_seconds=1e6"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as driver:
        try:
            while not logs_of(run) and driver.poll() is None:
                time.sleep(0.05)
            ray_processes = psutil.Process(driver.pid).children(recursive=True)
            assert_on_loopback(ray_processes, psutil)
            with pytest.raises(FileExistsError, match="is in use"):
                sweep(config, out, seeds=2, overrides=endless, resume=True)
            with pytest.raises(FileExistsError, match="is in use"):
                train(run / "config.toml", run, resume=True)
        finally:
            os.killpg(driver.pid, signal.SIGINT)  # as a terminal does
        assert f"--out {out} --resume" in driver.communicate()[1]
    assert driver.returncode == 130
    _, left = psutil.wait_procs(ray_processes, timeout=60)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    stopped_at = saved_moves(run)
    assert stopped_at > 0

    def terminate_once_further(done, _):
        if done > stopped_at:
            # This process imported Ray long ago, with none of the sweep's variables.
            assert_on_loopback(psutil.Process().children(recursive=True), psutil)
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt, match="--resume"):
        sweep(
            config,
            out,
            seeds=3,
            overrides=endless,
            resume=True,
            cores=1,
            progress=terminate_once_further,
        )
    assert first_step(logs_of(run)[1]) == stopped_at + 64 * 8
    assert json.loads((out / "plan.json").read_text())["seeds"] == [0, 1, 2]


def test_under_uv_a_worker_is_this_python_and_ends_after_a_run_that_may_use_a_gpu(config, tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    assert uv, ".ci/ray installs uv beside Python"
    out, program = tmp_path / "out", [sys.executable, "-m", "gfbf_env", "sweep", config]
    program += ["--out", out, "--seeds", "2", "--cores", "1", "--set", "moves=1"]
    program += ["--vary", "device=cpu,auto"]
    command = [uv, "run", "--offline", "--no-project", "--python", sys.executable, *program]
    # Ray would upload the working folder, and refuse one with this in it.
    with (tmp_path / "large").open("wb") as file:
        file.truncate(1 << 30)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "resume" not in done.stderr, done.stderr
    # TensorBoard puts the writer's process id in the file's name.
    logs = sorted(out.rglob("events.*"), key=lambda log: log.stat().st_mtime_ns)
    workers = [log.name.split(".")[-2] for log in logs]
    last = [place for place, log in enumerate(logs) if "device-auto" in str(log.relative_to(out))]
    assert len(last) == 2 and all(workers[place] not in workers[place + 1 :] for place in last)


def test_a_run_too_large_for_the_machine_is_refused(config, tmp_path):
    with pytest.raises(ValueError, match="no node has 2 cores"):
        sweep(config, tmp_path / "out", overrides={"threads": 2}, cores=1)
    assert not (tmp_path / "out").exists()


def test_a_wrong_address_is_refused(config, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="no Ray cluster answers"):
            sweep(config, tmp_path, address=f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(ValueError, match="HOST:PORT"):
        sweep(config, tmp_path, address="127.0.0.1")
    assert not list(tmp_path.iterdir())
