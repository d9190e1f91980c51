"""A saved match is reused only for a bot that is shown to be the same."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from paths import FORMATS, ROOT

from gfbf_env import Rules, benchmark, evaluate, load_bot, mixture, text_bot, tournament
from gfbf_env.arena.fingerprints import fingerprint
from gfbf_env.bots.champion import FOLDER

SHORT = {"games": 4, "num_players": 2, "goods_to_win": 2, "max_rounds": 8}
RARE = {"odds": 1.0}


def weighted(masks, odds):
    weights = masks * [odds, 1, 1, 1, 1, 1, 1]
    return weights / weights.sum(axis=1, keepdims=True)


class Seeded:
    """A bot with memory that draws from the generator that it is given."""

    def __init__(self, eagerness=0.5):
        self.eagerness, self.calls = eagerness, 0

    def new_player(self, rng):
        self.rng = rng
        return self

    def act(self, view):
        self.calls += 1
        legal = np.flatnonzero(view.action_mask)
        return legal[0] if self.rng.random() < self.eagerness else legal[-1]


class Holding:
    """Never uses what it holds, so no answer of its could show a change."""

    def __init__(self, thing):
        self.thing = thing

    def probabilities(self, observations, masks):
        return weighted(masks, RARE["odds"])


class Secretive(Holding):
    def __getstate__(self):
        return {}


class Vouched(Holding):
    def identity(self):
        return "version 1"


def mark(bot):
    return fingerprint(load_bot(bot), Rules())


def closure(number):
    return lambda: number


def layer(number):
    import torch

    network = torch.nn.Sequential(torch.nn.Linear(2, 2, bias=False), torch.nn.ReLU())
    torch.nn.init.constant_(network[0].weight, number)
    return network


def play_tournament(bot, **options):
    return tournament([bot, "bluffer", "random"], **SHORT | options)


def play_scorecard(bot, **options):
    return benchmark(bot, **SHORT | options)


def never(done, total):
    pytest.fail("a finished match was played again")


every_result = pytest.mark.parametrize("play", [play_tournament, play_scorecard])
every_folder = pytest.mark.parametrize("folder", ["out[1]", "{id}"])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Holding(np.full(3, n)),
        lambda n: Holding({"deep": [{n, "a"}]}),
        lambda n: Holding(closure(n)),
        lambda n: Holding(np.random.default_rng(n)),
        lambda n: Holding(layer(n)),
        lambda n: Holding(type("Settings", (), {"odds": n})),
        lambda n: Holding(load_bot(f"champion-v{n}")),
        lambda n: Holding(load_bot("heuristic", goods_to_win=n + 1)),
        lambda n: Secretive(n),
        lambda n: mixture([(Holding(n), 1), ("random", 1)]),
    ],
)
def test_a_fingerprint_covers_all_that_a_bot_holds(make):
    assert None is not mark(make(1)) == mark(make(1)) != mark(make(2))


def test_a_fingerprint_covers_the_variables_that_its_code_uses(monkeypatch):
    before = mark(Holding(0))
    monkeypatch.setitem(RARE, "unused", 1)
    assert mark(Holding(0)) not in (before, None)


@pytest.mark.parametrize(
    "thing",
    [
        lambda: open("weights").read(),  # noqa: PTH123, SIM115
        lambda: Path("weights").read_text(),
        lambda path: path.read_bytes(),
        lambda: np.load("weights"),
        np.loadtxt,
        lambda: os.environ["ODDS"],
        lambda: socket.gethostname(),
        lambda: __import__("helper"),
        lambda: load_bot("bot.onnx"),
        threading.Lock(),
        text_bot(lambda messages: "[flip]"),
    ],
)
def test_a_bot_that_can_reach_outside_has_none_unless_it_is_vouched_for(thing):
    assert mark(Holding(thing)) is None
    assert mark(mixture([(Holding(thing), 1), ("random", 1)])) is None
    assert mark(Vouched(thing)) == mark(Vouched(None)) is not None


def test_a_files_fingerprint_is_the_same_in_another_process():
    files = [str(ROOT / "agents" / name) for name in ("my_agent.py", "search_agent.py")]
    code = f"import {__name__} as m; print([m.mark(file) for file in {files}])"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == str([mark(file) for file in files]) and "None" not in printed


@pytest.mark.parametrize("edited", ["bot.py", "helper.py", "prompt.txt"])
@pytest.mark.parametrize("made", ["Bot()", "gfbf_env.text_bot(lambda _: PROMPT, name='mine')"])
def test_a_files_fingerprint_covers_what_it_imports_and_loads(tmp_path, edited, made):
    (tmp_path / "helper.py").write_text("ODDS = 1\n")
    (tmp_path / "prompt.txt").write_text("[flip]")
    (tmp_path / "bot.py").write_text(
        "import gfbf_env, helper, pathlib\n"
        "PROMPT = pathlib.Path(__file__).with_name('prompt.txt').read_text()\n"
        "class Bot:\n"
        "    def probabilities(self, rows, masks): return helper.ODDS, PROMPT\n"
        f"def make_bot(): return {made}\n"
    )
    before = mark(tmp_path / "bot.py")
    assert before == mark(tmp_path / "bot.py") is not None
    with (tmp_path / edited).open("a") as file:
        file.write("ODDS = 2")
    assert mark(tmp_path / "bot.py") not in (before, None)


def test_a_file_that_loads_a_network_has_that_networks_fingerprint(tmp_path):
    network = tmp_path / "bot.onnx"
    source = f"import gfbf_env\nmake_bot = lambda: gfbf_env.load_bot({str(network)!r})"
    (tmp_path / "bot.py").write_text(source)
    for version in ("champion-v1", "champion-v2"):
        shutil.copy(FOLDER / f"{version}-4p.onnx", network)
        assert mark(tmp_path / "bot.py") == mark(version)


def test_a_tournament_asks_a_bot_nothing_but_its_games():
    alone, entered = Seeded(), Seeded()
    evaluate(alone, "heuristic", **SHORT)
    tournament([entered, "heuristic"], **SHORT)
    assert alone.calls == entered.calls


@every_result
@every_folder
def test_the_same_bot_is_not_played_again(play, folder, tmp_path):
    first = play(Seeded(), out=tmp_path / folder)
    assert play(Seeded(), out=tmp_path / folder, progress=never) == first
    assert not (first.out / "earlier").exists()


@every_result
@every_folder
@pytest.mark.parametrize("shown", [True, False])
def test_a_changed_bot_plays_again_and_the_old_report_is_kept(play, folder, shown, tmp_path):
    def bot(eagerness):
        made = Seeded(eagerness)
        made.lock = None if shown else threading.Lock()
        return made

    first = play(bot(1), out=tmp_path / folder)
    report = (first.out / "report.html").read_bytes()
    assert play(bot(0), out=tmp_path / folder) == play(bot(0)) != first
    assert report in [file.read_bytes() for file in tmp_path.rglob("report.html")]


@every_result
def test_what_release_0_1_began_with_a_bot_with_memory_goes_on(play, tmp_path):
    """The samples are its journals of these very calls. The tournaments were stopped early."""
    shutil.copytree(FORMATS / "memory-bots-0.1", tmp_path, dirs_exist_ok=True)
    journals = {file.parent: json.loads(file.read_text()) for file in tmp_path.glob("*/*.json")}
    wanted = play(Seeded(), num_players=3)
    command = "tournament" if play is play_tournament else "benchmark"
    folders = [each for each, saved in journals.items() if saved["identity"]["command"] == command]
    assert [play(Seeded(), out=each, num_players=3) for each in folders] == [wanted] * 2
