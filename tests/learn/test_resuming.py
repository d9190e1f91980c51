"""A run that is stopped, killed or starved of disk loses only its last few updates."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import warnings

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


def signal_halfway(number):
    def progress(done, total):
        if done > total / 2:
            signal.raise_signal(number)

    return progress


def test_a_run_killed_at_a_random_moment_ends_the_same(unbroken, tmp_path):
    config, whole = unbroken
    command = [sys.executable, "-m", "gfbf_env", "train", config, "--out", tmp_path]
    with subprocess.Popen(command) as process:
        while not list_checkpoints(tmp_path) and process.poll() is None:
            time.sleep(0.005)
        time.sleep(random.Random(0).uniform(0, 0.05))
        process.kill()
    assert 0 < read_newest_checkpoint(tmp_path)["moves"] < whole.moves
    assert_same_end(train(config, tmp_path, resume=True), whole)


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
    if algorithm != "maskable_ppo":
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


@pytest.mark.parametrize(
    ("left", "notice"),
    [
        (None, "found no run to resume in .*run, so training starts from scratch$"),
        (["config.toml"], "found no checkpoint to resume .* from scratch$"),
        (["config.toml", "bot.onnx"], "found no checkpoint .* will replace its bot.onnx"),
    ],
)
def test_resuming_says_when_it_found_nothing(unbroken, tmp_path, left, notice):
    (config, whole), out = unbroken, tmp_path / "run"
    for name in left or []:
        out.mkdir(exist_ok=True)
        shutil.copy(whole.out / name, out)
    with pytest.warns(UserWarning, match=notice):
        train(config, out, resume=True, overrides={"moves": 1})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        train(config, out, resume=True, overrides={"moves": 1})
    assert not [each for each in caught if "resume" in str(each.message)]
