"""What importing costs, and when compiled code is reused."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gfbf_env

PACKAGE = Path(gfbf_env.__file__).parent


def python(code, cwd=None):
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def copy_of_package(folder):
    ignored = shutil.ignore_patterns("__pycache__", "*.onnx")
    return shutil.copytree(PACKAGE, folder / "gfbf_env", ignore=ignored)


def test_playing_loads_neither_torch_nor_graphics():
    loaded = python(
        "import sys, gfbf_env\n"
        "env = gfbf_env.env(render_mode='ansi'); env.reset(); env.last(); env.render()\n"
        "gfbf_env.BatchEnv(2).reset()\n"
        "print(*sys.modules)"
    )
    heavy = {"torch", "stable_baselines3", "pygame", "matplotlib", "PIL", "tkinter", "onnxruntime"}
    assert "gfbf_env.engine.moves" in loaded
    assert heavy.isdisjoint(loaded) and "jax" not in loaded


def test_cached_code_runs_without_the_compilers_libraries():
    code = "import sys, gfbf_env; e = gfbf_env.env(); e.reset(); e.last(); print(*sys.modules)"
    python(code)
    assert {"scipy.linalg", "numba.np.linalg"}.isdisjoint(python(code))


IMPORTS = {
    "from gfbf_env.bots.middle import (\n    inner,\n)": "inner()",
    "from gfbf_env.solver import inner": "inner.inner()",
    "import gfbf_env.solver.inner as far": "far.ANSWER",
}


@pytest.mark.parametrize(("statement", "expression"), IMPORTS.items())
def test_a_cached_kernel_sees_an_edit_to_whatever_it_imports(tmp_path, statement, expression):
    package = copy_of_package(tmp_path)
    (package / "arena/outer.py").write_text(
        f"{statement}\nfrom gfbf_env.compiling.jit import kernel\n"
        f"@kernel\ndef outer():\n    return {expression}\n"
    )
    (package / "bots/middle.py").write_text("from gfbf_env.solver.inner import inner\n")
    (package / "solver/inner.py").write_text(
        "from gfbf_env.compiling.jit import compiled\nfrom gfbf_env.ui.constants import ANSWER\n"
        "@compiled\ndef inner():\n    return ANSWER\n"
    )
    code = "from gfbf_env.arena.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    for answer in ("1", "22"):
        (package / "ui/constants.py").write_text(f"ANSWER = {answer}\n")
        assert python(code, cwd=tmp_path) == [answer, "0"]
    (package / "ui/unrelated.py").write_text("ANSWER = 3\n")
    assert python(code, cwd=tmp_path) == ["22", "1"]
