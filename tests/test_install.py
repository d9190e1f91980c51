"""The package as a user gets it: installed outside the checkout, in new environments."""

import json
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest
from paths import ROOT

pytestmark = pytest.mark.install


def run(*command, cwd, check=True):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)  # by way of the sdist
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_only_the_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"gfbf_env"}
    assert "gfbf_env/py.typed" in names


def test_a_git_url_installs_every_file_of_the_package_and_the_command(tmp_path):
    install = (sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps")
    run(*install, "--target", tmp_path, f"git+{ROOT.as_uri()}", cwd=tmp_path)
    files = [each for each in tmp_path.glob("gfbf_env/**/*") if each.is_file()]
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", "gfbf_env", cwd=ROOT).stdout
    assert {each.relative_to(tmp_path).as_posix() for each in files} == set(committed.split())
    assert (tmp_path / "bin" / "gfbf").is_file()


def test_the_commands_work_when_installed(wheel, tmp_path):
    home = tmp_path / "environment"
    venv.create(home, with_pip=True)
    python, gfbf = home / "bin" / "python", home / "bin" / "gfbf"
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", wheel, cwd=tmp_path)

    assert run(python, "-c", "import torch", cwd=tmp_path, check=False).returncode
    for bot in ("heuristic", ROOT / "tests" / "formats" / "bot-v1.onnx"):
        output = run(gfbf, "eval", bot, "--games", "40", "--json", cwd=tmp_path).stdout
        assert json.loads(output)["games"] == 40
    refusal = run(gfbf, "train", "quick", cwd=tmp_path, check=False)
    assert refusal.returncode == 1
    assert "gfbf_env[train]" in refusal.stderr
    assert len(refusal.stderr.splitlines()) == 1

    # Lend it this environment's torch. Its own packages still come first.
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
    where = run(python, "-c", "import gfbf_env; print(gfbf_env.__file__)", cwd=tmp_path).stdout
    assert where.startswith(str(packages))
    run(gfbf, "train", "quick", "--set", "moves=1", "--set", "eval_games=40", cwd=tmp_path)
    run(gfbf, "export", "runs/quick", "copy.onnx", cwd=tmp_path)
    assert (tmp_path / "copy.onnx").read_bytes() == (tmp_path / "runs/quick/bot.onnx").read_bytes()
    output = run(
        gfbf, "speed", "--only", "batch", "--seconds", "0.1", "--json", cwd=tmp_path
    ).stdout
    assert json.loads(output)["figures"]["batch"]["value"] > 0
