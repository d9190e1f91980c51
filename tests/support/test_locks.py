"""One writer for a folder."""

import errno
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from writers import WRITERS

from gfbf_env.support.locks import LOCK_FILE, MARKER_FILE, lock_folder, lock_new_folder

HOLDER = """
import pathlib, sys
from gfbf_env.support.locks import lock_folder
with lock_folder(pathlib.Path(sys.argv[1])):
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("first", ["run", "tournament", "scorecard", "match"])
def test_every_writer_is_refused_while_another_is_at_work(first, tmp_path):
    refused = []

    def try_the_others(done, total):
        for name in WRITERS.keys() - refused:
            with pytest.raises(FileExistsError, match="is in use"):
                WRITERS[name](tmp_path)
            refused.append(name)

    WRITERS[first](tmp_path, progress=try_the_others)
    assert sorted(refused) == sorted(WRITERS)
    assert not (tmp_path / LOCK_FILE).exists()


def test_a_killed_writer_leaves_no_lock_that_counts(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"holding"
        with pytest.raises(ValueError, match="is in use"):
            WRITERS["tournament"](tmp_path)
        holder.kill()
    assert (tmp_path / LOCK_FILE).exists()
    assert WRITERS["tournament"](tmp_path).out == tmp_path


def test_writers_that_start_together_get_a_new_folder_each(tmp_path):
    all_inside = threading.Barrier(6, timeout=60)

    def claim(_):
        all_inside.wait()
        with lock_new_folder(tmp_path / "runs" / "quick") as folder:
            all_inside.wait()
            return folder.name

    with ThreadPoolExecutor(6) as pool:
        names = set(pool.map(claim, range(6)))
    assert names == {"quick", *(f"quick-{number}" for number in range(2, 7))}


def test_writers_that_wait_never_overlap(tmp_path):
    (tmp_path / "count").write_text("0")

    def add_one(_):
        with lock_folder(tmp_path, wait=60):
            count = int((tmp_path / "count").read_text())
            time.sleep(0.001)
            (tmp_path / "count").write_text(str(count + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert (tmp_path / "count").read_text() == "40"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_neither_frees_the_lock_nor_keeps_it(tmp_path):
    context = multiprocessing.get_context("fork")
    over = context.Event()
    quick, slow = context.Process(), context.Process(target=over.wait, args=(60,))
    with lock_folder(tmp_path):
        quick.start(), slow.start(), quick.join()
        with pytest.raises(ValueError, match="is in use"), lock_folder(tmp_path):
            pass
    with lock_folder(tmp_path):
        assert slow.is_alive()
    over.set(), slow.join()


def test_only_folders_that_it_made_and_left_empty_are_removed(tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("mine", "mine/new/deeper"):
        with lock_folder(tmp_path / name), lock_new_folder(tmp_path / "runs" / "quick"):
            pass
    assert list(tmp_path.rglob("*")) == [tmp_path / "mine"]


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EINVAL])
def no_locks(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)


def test_a_file_system_without_locks_still_has_one_writer(tmp_path, no_locks):
    with lock_folder(tmp_path):
        for write in [*WRITERS.values()] * 2:
            with pytest.raises(FileExistsError, match="is in use"):
                write(tmp_path)
    assert not list(tmp_path.iterdir())
    assert WRITERS["tournament"](tmp_path).out == tmp_path


def test_without_locks_a_killed_writer_is_taken_over(tmp_path, no_locks):
    holding = HOLDER.replace(
        "with", "import fcntl, os; fcntl.flock = lambda *_: os.close(-1)\nwith"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holding, tmp_path], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"holding"
        with pytest.raises(ValueError, match="is in use.*delete"), lock_folder(tmp_path):
            pass
        holder.kill()
    assert (tmp_path / MARKER_FILE).exists()
    assert WRITERS["tournament"](tmp_path).out == tmp_path


@pytest.mark.parametrize("writer", WRITERS)
def test_a_place_that_is_no_folder_is_named(writer, tmp_path):
    (tmp_path / "file").touch()
    for out, cause in [
        (tmp_path / "file", "file"),
        (tmp_path / "file/x", "cannot write"),
        (3, "out"),
    ]:
        with pytest.raises((ValueError, OSError), match=cause):
            WRITERS[writer](out)
