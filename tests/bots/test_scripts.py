"""Bots from .py files, copied and sent to other processes."""

import copy
import multiprocessing
import pickle
import sys
import types
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import pytest
from gymnasium.utils.env_checker import data_equivalence

from gfbf_env import evaluate, load_bot

POLICY = """
import dataclasses, threading

@dataclasses.dataclass
class Eager:
    flip: float

    def probabilities(self, observations, action_masks):
        weights = action_masks * [self.flip, 1, 1, 1, 1, 1, 1]
        return weights / weights.sum(axis=1, keepdims=True)

class Counting:
    def __init__(self, rng):
        self.turns = int(rng.integers(9))

    def act(self, view):
        self.turns += 1
        legal = view.action_mask.nonzero()[0]
        return legal[self.turns % len(legal)]

def make_bot():
"""
BODIES = {
    "plain": "return Eager(9)",
    "local": "class Local(Eager): pass\n    return Local(3)",
    "memory": "return type('Memory', (), {'new_player': lambda self, rng: Counting(rng)})()",
    "locked": "bot = Eager(5); bot.lock = threading.Lock(); return bot",
}


def write(folder, kind):
    path = folder / f"{kind}.py"
    path.write_text(f"{POLICY}    {BODIES[kind]}\n")
    return path


def play_on(env):
    return [env.step(env.action_masks().argmax()) for _ in range(2)]


def game_against(path):
    env = gymnasium.make("gfbf/SingleAgent-v0", opponents=[path, path]).unwrapped
    env.reset(seed=0)
    return env


def test_they_play_the_same_in_a_spawned_worker_that_lacks_the_file(tmp_path):
    paths = [write(tmp_path, kind) for kind in ("plain", "local", "memory")]
    bots, env = [load_bot(path) for path in paths], game_against(paths[2])
    for path in paths:
        load_bot(path)  # a later run of the file takes over its module's name
        path.unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for bot in bots:
            assert pool.submit(evaluate, bot, "random", games=8).result() == evaluate(
                bot, "random", games=8
            )
        assert data_equivalence(pool.submit(play_on, env).result(), play_on(env))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_has_the_bots_present_state_as_its_own(tmp_path, clone):
    bot = load_bot(write(tmp_path, "plain"))
    bot.policy.flip = 2
    twin = clone(bot)
    bot.policy.flip = 4
    assert (twin.policy.flip, twin.digest, twin.name) == (2, bot.digest, bot.name)


def test_a_bot_that_cannot_be_pickled_is_made_again(tmp_path):
    bot = load_bot(write(tmp_path, "locked"))
    bot.policy.flip = 0.01
    twin = pickle.loads(pickle.dumps(bot))
    assert twin.policy.flip == 0.01 and twin.policy.lock is not bot.policy.lock
    assert evaluate(twin, games=8) == evaluate(bot, games=8)


def test_a_player_is_pickled_in_the_middle_of_its_game(tmp_path):
    player = load_bot(write(tmp_path, "memory")).new_player(0)
    player._player.turns = 99
    assert pickle.loads(pickle.dumps(player))._player.turns == 99


HELPED = {
    "at the top": "import helper\ndef odds(): return helper.ODDS",
    "when it plays": "def odds():\n    from helper import ODDS\n    return ODDS",
    "by name": "import importlib\nH = importlib.import_module('helper')\nodds = lambda: H.ODDS",
    "in a package": "from parts.inner import odds",
    "on a path that it adds": (
        "import sys\nsys.path.insert(0, __file__.removesuffix('bot.py') + 'lib')\n"
        "from far import ODDS\nodds = lambda: ODDS"
    ),
}


def write_helped(folder, imports, odds):
    files = dict.fromkeys(["helper.py", "parts/values.py", "lib/far.py"], f"ODDS = {odds}")
    files["parts/inner.py"] = "def odds():\n    from . import values\n    return values.ODDS"
    files["bot.py"] = f"{imports}\n{POLICY}    bot = Eager(1); bot.odds = odds; return bot"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "bot.py"


@pytest.mark.parametrize("imports", HELPED.values(), ids=HELPED)
def test_each_file_has_its_own_helpers_as_they_are_now(tmp_path, imports, monkeypatch):
    programs_own = types.ModuleType("helper")
    monkeypatch.setitem(sys.modules, "helper", programs_own)
    bots = [load_bot(write_helped(tmp_path / name, imports, n)) for n, name in enumerate("ab")]
    assert [bot.policy.odds() for bot in bots] == [0, 1]
    bots.append(load_bot(write_helped(tmp_path / "a", imports, 2)))
    assert [bot.policy.odds() for bot in bots] == [0, 1, 2]
    assert sys.modules["helper"] is programs_own


def test_a_pickle_carries_the_helpers_that_the_bot_was_loaded_with(tmp_path):
    bot = load_bot(write_helped(tmp_path, HELPED["at the top"], 1))
    load_bot(write_helped(tmp_path, HELPED["at the top"], 2))
    assert pickle.loads(pickle.dumps(bot)).policy.odds() == 1
