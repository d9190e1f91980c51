"""Compiled code survives a damaged cache, and Numba's settings."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gfbf_env.compiling import cache

SOURCE = """
from gfbf_env.compiling.jit import compiled, kernel

@compiled
def larger(a, b):
    return max(abs(a), b)

@kernel
def answer(values):
    return larger(values[0], values[1]) + values.sum()
"""
VALUES = np.array([-40, 2, 40])


def flip_a_bit(data):
    place = data.index(b"\x7fELF") + 100 if b"\x7fELF" in data else len(data) // 2
    return data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "bit": flip_a_bit,
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """A function that imports the kernel afresh, as a new process would."""
    (tmp_path / "sample.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("sample", tmp_path / "sample.py")

    def load():
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "sample", module)
        spec.loader.exec_module(module)
        return module.answer

    cache.warn_once.cache_clear()
    return load


def files_of(kernel, ending):
    return sorted(Path(kernel.stats.cache_path).glob(f"sample.*.{ending}"))


@pytest.mark.parametrize(
    ("ending", "damage"), [("nbc", name) for name in DAMAGE] + [("nbi", "empty"), ("nbi", "cut")]
)
def test_damaged_code_is_compiled_and_saved_again(load, ending, damage):
    first = load()
    assert first(VALUES) == 42
    (file,) = files_of(first, ending)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    with pytest.warns(UserWarning, match="damage in Numba's cache"):
        assert load()(VALUES) == 42
    mended = load()
    assert mended(VALUES) == 42 and mended.stats.cache_hits and not mended.stats.cache_misses


def test_code_for_other_types_is_never_run(load):
    first = load()
    first(VALUES), first(VALUES / 2)
    for_integers, for_floats = files_of(first, "nbc")
    for_floats.write_bytes(for_integers.read_bytes())
    assert load()(VALUES / 4) == 10.5


def test_a_cache_that_cannot_be_written_costs_only_time(load):
    first = load()
    first(VALUES)
    (index,) = files_of(first, "nbi")
    index.unlink(), index.mkdir()
    with pytest.warns(UserWarning) as caught:
        assert load()(VALUES) == 42
    assert "NUMBA_CACHE_DIR" in str(caught[-1].message)


def test_disabling_the_jit_stops_only_the_users_own_code_from_compiling(tmp_path):
    (tmp_path / "sample.py").write_text(SOURCE)
    code = (
        "import gfbf_env, numba, numpy, sample\n"
        "print(sample.answer(numpy.array([-40, 2, 40])))\n"
        "env = gfbf_env.env(); env.reset(seed=1); env.step(2)\n"
        "print(env.snapshot()['stack'], type(numba.njit(lambda: 0)).__name__)"
    )
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.stdout.split() == ["42", "G", "function"], done.stderr
