import threading

import pytest
import torch

from gfbf_env.learn.common.threads import share, threads_for_sharing, torch_threads


def test_jobs_run_side_by_side_while_torch_has_one_thread():
    meeting = threading.Barrier(3, timeout=30)
    with torch_threads(3), threads_for_sharing():
        assert torch.get_num_threads() == 1
        share([meeting.wait] * 3, None)()


def test_nobody_waits_for_a_helper_that_is_held_up():
    began, release, done = threading.Event(), threading.Event(), []
    with torch_threads(2), threads_for_sharing():
        finish = share([lambda: began.set() or done.append(release.wait(30))], done, ahead=True)
        assert began.wait(30)
        share([lambda: done.append("shared")] * 4, None)()
        release.set()
        assert finish() == ["shared"] * 4 + [True]


def test_an_error_in_a_helper_reaches_the_caller():
    began = threading.Event()
    with torch_threads(2), threads_for_sharing():
        finish = share([lambda: began.set() or 1 / 0], None, ahead=True)
        assert began.wait(30)
        with pytest.raises(ZeroDivisionError):
            finish()
