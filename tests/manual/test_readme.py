"""Every command and snippet in the README runs, and every link in the manual leads somewhere."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pages import rows, snippets
from paths import ROOT

import gfbf_env

README = (ROOT / "README.md").read_text(encoding="utf-8")
COMMANDS = [
    shlex.split(line, comments=True)
    for block in re.findall(r"^```bash\n(.*?)^```", README, re.M | re.S)
    for line in block.splitlines()
]
# For each command: what makes it short, and something that it must print.
SHORTENED = {
    "play": ("--pause 0 --seed 0", "Good"),
    "eval": ("--games 40", "heuristic"),
    "benchmark": ("--games 30", "always-flip"),
    "exploit": ("--max-rounds 2 --max-stack 2", "exact"),
    "train": ("--set moves=1 --set eval_games=40 --set scores=0", "bot.onnx"),
    "test": ("tests/engine/test_examples.py -n 0", "passed"),
}


def run(command, name, folder, environment=None):
    flags, expected = SHORTENED[name]
    done = subprocess.run(
        [*command, *flags.split()],
        cwd=folder,
        env=environment,
        input="q\n",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout


def test_the_import_example_plays_the_game_that_it_shows(capsys):
    (snippet,) = snippets(README)
    for _ in range(3):
        exec(snippet, names := {})
        assert names["terminated"]
        assert f"  # {capsys.readouterr().out.strip()}: " in snippet


@pytest.mark.parametrize("command", [c for c in COMMANDS if c[0] != "python"], ids=" ".join)
def test_a_gfbf_command(command, tmp_path):
    assert command[0] == "gfbf"
    run([sys.executable, "-m", "gfbf_env", *command[1:]], command[1], tmp_path)


@pytest.mark.install
def test_the_two_commands_need_only_python(tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    bare_python = Path(sys.base_prefix) / "bin" / "python3"
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    commands = [command for command in COMMANDS if command[0] == "python"]
    assert [command[2] for command in commands] == ["train", "test"]
    for command in commands:
        run([bare_python, *command[1:]], command[2], clone, environment)
    assert (clone / "runs" / "quick" / "bot.onnx").is_file()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
PAGES += [ROOT / "agents" / "README.md"]
PAGES += sorted(ROOT.glob("docs/*.md"))


def links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [(page.parent / file if file else page, anchor) for file, anchor in found]


def test_links_lead_somewhere():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [link for link in found if not link[1].exists()] == []
    assert [link for link in found if link[2] and link[2] not in anchors(link[1])] == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in README] == []


def test_the_champions_tables_are_those_of_the_measured_results():
    report = runpy.run_path(str(ROOT / "benchmarks" / "champions" / "report.py"))
    tables = [table for page, *table in report["TABLES"] if page.name == "champions.md"]
    assert len(tables) == 3
    for heading, measured in tables:
        assert rows("champions.md", heading) == measured()


def test_the_citation_is_for_this_version():
    citation = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"version: {gfbf_env.__version__}" in citation.splitlines()
