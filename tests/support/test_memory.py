"""Running out of memory is said in one line, whichever library noticed."""

import numpy as np
import pytest
import torch
from writers import TINY

from gfbf_env import train
from gfbf_env.cli.main import main
from gfbf_env.learn import runner
from gfbf_env.support.memory import explaining_memory

TOO_MUCH = 1 << 60


def on_a_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has\n...")


@pytest.mark.parametrize(
    ("allocate", "amount"),
    [
        (lambda: torch.empty(TOO_MUCH, dtype=torch.int8), f"{TOO_MUCH} bytes"),
        (lambda: np.empty(TOO_MUCH, np.int8), "1.00 EiB"),
        (on_a_gpu, "2.00 GiB"),
    ],
)
def test_training_names_the_amount_and_the_keys(allocate, amount, tmp_path):
    with pytest.raises(MemoryError, match=f"^out of memory on asking for {amount}. Lower .*games"):
        train("quick", tmp_path, overrides=TINY, progress=lambda *_: allocate())


def test_other_errors_of_torch_pass_as_they_are():
    with pytest.raises(RuntimeError, match="^inconsistent tensor size"), explaining_memory("Less"):
        torch.ones(2) @ torch.ones(3)


def test_a_command_prints_one_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(runner, "make_trainer", lambda *_: torch.empty(TOO_MUCH, dtype=torch.int8))
    assert main(["train", "quick", "--out", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: out of memory")
    assert list(tmp_path.iterdir()) == []
