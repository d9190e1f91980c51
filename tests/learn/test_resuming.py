"""A run that is stopped, killed or starved of disk loses only its last few updates."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from gfbf_env import train
from gfbf_env.learn.common.checkpoints import list_checkpoints, read_newest_checkpoint
from gfbf_env.learn.folders import read_run_config

COMMON = "threads = 1\nhidden = [16]\ncheckpoint_seconds = 0\neval_games = 4\nscores = 0\n"
CONFIGS = {
    "ppo": "moves = 20_000\ngames = 64\nsteps = 8\nexploiter_share = 0.2\naverage_rate = 0.1",
    "descent": 'algorithm = "descent"\nmoves = 5000\nsteps = 5\npositions = 4\n'
    "[rules]\nnum_players = 2\ndeck = [4, 2]\nhand_size = 3\ngoods_to_win = 2\nmax_rounds = 6",
    "qpg": 'algorithm = "qpg"\nmoves = 8000\ngames = 16\ncritic_hidden = [16]',
    "tree": 'algorithm = "tree"\nmoves = 100_000\ngames = 16\ntrees = 8\ncycles = 1\n'
    "slow_cycles = 1\ncritic_hidden = [16]",
    "tabular": 'algorithm = "tabular"\nmoves = 20_000\nwarm_up = 2\nminibatch = 16\nsteps = 200\n'
    "[rules]\nnum_players = 2\ndeck = [4, 3]\nhand_size = 3\ngoods_to_win = 2",
    "maskable_ppo": 'algorithm = "maskable_ppo"\nmoves = 4000\ngames = 32\nsteps = 16',
}
CONFIGS["stages"] = (
    "moves = 7000\ndescent_moves = 1000\ngames = 32\nsteps = 8\n"
    "rivals = 2\nrival_moves = 1500\nleague_moves = 2000\nspar_with_heuristic = true\n"
    + CONFIGS["descent"][CONFIGS["descent"].index("[rules]") :]
)


def write_config(folder, algorithm):
    (folder / "run.toml").write_text(COMMON + CONFIGS[algorithm])
    return folder / "run.toml"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    config = write_config(folder, "ppo")
    return config, train(config, folder / "run")


def assert_same_end(first, second):
    arrays, others = read_newest_checkpoint(first.out), read_newest_checkpoint(second.out)
    assert arrays.keys() == others.keys()
    for name, array in arrays.items():
        assert np.array_equal(array, others[name]), name
    assert first.bot.read_bytes() == second.bot.read_bytes()


def logged(run):
    return [row for row in (run / "metrics.csv").read_text().splitlines() if "speed/" not in row]


def contents(run):
    return {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}


def signal_halfway(number):
    def progress(done, total):
        if done > total / 2:
            signal.raise_signal(number)

    return progress


# It dies at its Nth flush to disk, when the file being written is whole but has no name yet.
KILLED = """
import itertools, os, signal, sys, gfbf_env
flushes = itertools.count(1)
os.fsync = lambda _: next(flushes) == int(sys.argv[3]) and os.kill(os.getpid(), signal.SIGKILL)
gfbf_env.train(*sys.argv[1:3])
"""


def test_a_run_killed_while_it_saves_ends_the_same(unbroken, tmp_path):
    config, whole = unbroken
    died = subprocess.run([sys.executable, "-c", KILLED, config, tmp_path, "12"])
    assert died.returncode == -signal.SIGKILL
    assert 0 < read_newest_checkpoint(tmp_path)["moves"] < whole.moves
    resumed = train(config, tmp_path, resume=True)
    assert_same_end(resumed, whole)
    assert logged(resumed.out) == logged(whole.out)


@pytest.mark.parametrize(
    ("algorithm", "number"),
    [
        ("ppo", signal.SIGINT),
        ("descent", signal.SIGTERM),
        ("stages", signal.SIGINT),
        ("qpg", signal.SIGTERM),
        ("tree", signal.SIGINT),
        ("tabular", signal.SIGTERM),
        ("maskable_ppo", signal.SIGTERM),
    ],
)
def test_a_signal_saves_before_it_stops(tmp_path, algorithm, number):
    config, out = write_config(tmp_path, algorithm), tmp_path / "run"
    rarely = {"checkpoint_seconds": 1000}
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        train(config, out, overrides=rarely, progress=signal_halfway(number))
    stopped_at, seen = read_newest_checkpoint(out)["moves"], []
    resumed = train(config, out, resume=True, progress=lambda done, _: seen.append(done))
    # The last update overshoots the budget, by an amount that differs between CPUs.
    budget = read_run_config(out).moves
    assert budget / 2 < stopped_at < seen[0]
    assert_same_end(resumed, train(config, tmp_path / "whole"))


@pytest.mark.parametrize("damage", [lambda data: data[:-99], lambda d: d[:999] + b"?" + d[1000:]])
def test_a_damaged_last_checkpoint_falls_back_on_the_one_before(unbroken, tmp_path, damage):
    config, whole = unbroken
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path, progress=signal_halfway(signal.SIGINT))
    newest = list_checkpoints(tmp_path)[0]
    newest.write_bytes(damage(newest.read_bytes()))
    with pytest.warns(UserWarning, match="damaged checkpoint"):
        assert_same_end(train(config, tmp_path, resume=True), whole)


def test_a_full_disk_loses_no_older_checkpoint(unbroken, tmp_path, monkeypatch):
    config, whole = unbroken
    saved = {}

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(done, total):
        if done > total / 2:
            saved.update({file: file.read_bytes() for file in list_checkpoints(tmp_path)})
            monkeypatch.setattr(os, "fsync", no_space)

    with pytest.raises(OSError, match="No space"):
        train(config, tmp_path, progress=fill_the_disk)
    monkeypatch.undo()
    assert {file: file.read_bytes() for file in (tmp_path / "checkpoints").iterdir()} == saved
    assert_same_end(train(config, tmp_path, resume=True), whole)


@pytest.mark.parametrize("part", ["games/records", "adam/0/exp_avg"])
def test_a_checkpoint_with_impossible_contents_never_reaches_compiled_code(
    unbroken, tmp_path, part
):
    config, whole = unbroken
    arrays = read_newest_checkpoint(whole.out) | {"format_version": np.array(1)}
    if part == "games/records":
        arrays[part]["holder"][0] = 100
    else:
        arrays[part] = arrays[part][:1]
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "config.toml").write_bytes((whole.out / "config.toml").read_bytes())
    np.savez(tmp_path / "checkpoints" / "1.npz", **arrays)
    with pytest.raises(ValueError, match="does not fit its config"):
        train(config, tmp_path, resume=True)


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken[1].out, tmp_path / "run")


def resume(run, **overrides):
    return train(run / "config.toml", run, resume=True, overrides=overrides)


def edit_the_config(run):
    config = run / "config.toml"
    config.write_text(config.read_text().replace("clip = 0.2", "clip = 0.3"))


def leave_only_a_kept_bot(run):
    (run / "bot.onnx").rename(run / "checkpoints" / "512.onnx")
    for file in list_checkpoints(run):
        file.unlink()


@pytest.mark.parametrize(
    ("change", "overrides", "cause"),
    [
        (lambda run: shutil.rmtree(run / "checkpoints"), {}, "no checkpoint to go on from"),
        (leave_only_a_kept_bot, {}, "no checkpoint to go on from"),
        (edit_the_config, {}, "another config, with clip = 0.2"),
        (lambda run: None, {"moves": 5000}, "already made 20,480 moves"),
    ],
)
def test_a_resumption_that_would_lose_or_mislabel_a_bot_changes_nothing(
    finished, change, overrides, cause
):
    change(finished)
    before = contents(finished)
    with pytest.raises((ValueError, FileExistsError), match=cause):
        resume(finished, **overrides)
    assert contents(finished) == before


def test_a_longer_run_keeps_the_earlier_bots(finished):
    bots = [resume(finished, moves=moves).bot.read_bytes() for moves in (20_000, 21_000, 22_000)]
    assert [file.read_bytes() for file in sorted(finished.glob("*.onnx"))] == bots


def test_with_nothing_to_resume_it_starts_again_and_keeps_the_old_log(finished):
    shutil.rmtree(finished / "checkpoints")
    (finished / "bot.onnx").unlink()
    log = (finished / "metrics.csv").read_bytes()
    with pytest.warns(UserWarning, match="found no checkpoint to resume"):
        assert resume(finished, moves=1).moves == 512
    assert (finished / "metrics-earlier-1.csv").read_bytes() == log
