"""Large matches: split between threads, shrinking as games end, and played through a cache."""

import numpy as np
import pytest

from gfbf_env import Rules, env, load_bot
from gfbf_env.arena import lanes, matches

GAMES, RULES = 700, Rules(4)


def play(names, threads):
    lineups = np.random.default_rng(0).integers(2, size=(GAMES, 4))
    bots = [load_bot(name, rules=RULES) for name in names]
    deals = np.arange(GAMES, dtype=np.uint64)
    played = matches.play_games(bots, lineups, deals, RULES, 0, threads=threads, record=GAMES)
    return {name: getattr(played, name) for name in ("returns", "cut_off", "actions")}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(matches, "GAMES_AT_ONCE", 128)


def test_lanes_change_no_game(monkeypatch):
    whole = play(("heuristic", "bluffer"), threads=1)
    monkeypatch.setattr(matches, "MANY_GAMES", 100)
    monkeypatch.setattr(lanes, "_FEWEST_TO_SHRINK", 4)
    for threads in (1, 2, 3):
        np.testing.assert_equal(play(("heuristic", "bluffer"), threads), whole)


def test_a_cached_match_is_the_same_on_any_threads_and_its_games_are_real(monkeypatch):
    monkeypatch.setattr(matches, "MANY_GAMES", 100)
    monkeypatch.setattr(lanes, "_FEWEST_TO_SHRINK", 4)
    one, two = (play(("champion-v1", "champion-v2"), threads) for threads in (1, 2))
    np.testing.assert_equal(one, two)
    for game in range(0, GAMES, 25):
        single = env(rules=RULES)
        single.reset(seed=game)
        for action in one["actions"][game]:
            single.step(action)
        assert list(single.rewards.values()) == pytest.approx(one["returns"][game].tolist())
