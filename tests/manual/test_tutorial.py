"""The tutorial's commands and code work in order, in an empty folder, and show what it says."""

import io
import json
import re
import shlex
import sys

import pytest
from pages import page

from gfbf_env.cli.main import main

BLOCKS = re.findall(r"^```(python|bash)\n(.*?)^```", page("tutorial.md"), re.M | re.S)
SHORTENED = {
    "play": "--pause 0 --seed 0",
    "eval": "--games 400",
    "compare": "--games 400",
    "train": "--set moves=1 --set eval_games=40 --set scores=0",
}
SHORT_GAME = "--hand-size 3 --deck 5,3 --goods-to-win 2 --max-rounds 20"


@pytest.mark.filterwarnings("ignore:bot .* was trained under")  # only in the shortened game
def test_the_tutorial_can_be_followed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    results = {}
    for kind, block in BLOCKS:
        if "def make_bot" in block:
            (tmp_path / "mine.py").write_text(block)
        elif kind == "python":
            exec(block, {})
        else:
            for line in block.splitlines():
                _, command, *rest = shlex.split(line)
                full_size = command == "exploit" and "--players" in rest
                shorter = SHORT_GAME if full_size else SHORTENED.get(command, "")
                monkeypatch.setattr(sys, "stdin", io.StringIO("q\n"))
                assert main([command, *rest, *shorter.split(), "--json"]) == 0, line
                results[" ".join([command, *rest[:3]])] = json.loads(capsys.readouterr().out)

    assert results["compare mine.py random --players"]["difference"] > 0
    assert results["eval mine.py --against random"]["interval"][0] > 0
    assert results["eval mine.py --against heuristic"]["interval"][1] < 0
    kinds = [each["kind"] for key, each in results.items() if "exploit" in key]
    assert kinds == ["bracket", "bracket", "exact"]
    assert results["replay game.json --bot champion"]["result"]["ending"] != "unfinished"
