"""Running `gfbf` in a real terminal."""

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
    return _pexpect().spawn(sys.executable, arguments, cwd=folder, encoding="utf-8", timeout=300)


def leave(child):
    child.expect(_pexpect().EOF)
    child.close()
    assert "Traceback" not in child.before
    return child.exitstatus
