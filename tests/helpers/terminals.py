"""Running `gfbf` in a real terminal."""

import signal
import sys

import pytest
from games import started

OWN_FIRST = next(
    seed for seed in range(99) if started(seed, num_players=2).snapshot()["owner"] == 0
)


def _pexpect():
    if sys.platform == "win32":
        pytest.skip("pexpect cannot open a terminal on Windows")
    import pexpect

    return pexpect


def terminal(command, folder):
    return python_terminal(["-m", "gfbf_env", *command.split()], folder)


def python_terminal(arguments, folder):
    options = {"cwd": folder, "encoding": "utf-8", "timeout": 300, "preexec_fn": _heed_signals}
    return _pexpect().spawn(sys.executable, arguments, **options)


def _heed_signals():
    """Tests that run in the background or under nohup would pass on that these are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def leave(child):
    child.expect(_pexpect().EOF)
    child.close()
    assert "Traceback" not in child.before
    return child.exitstatus
