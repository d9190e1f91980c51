"""The example agent that searches, and the manual's pages on search and OpenSpiel."""

import numpy as np
import pyspiel
import pytest
from games import ALL_WILDS, play, table
from pages import rows, run_snippets
from paths import ROOT

import gfbf_env
from gfbf_env import Action
from gfbf_env.bots.protocol import View

AGENT = str(ROOT / "agents" / "search_agent.py")


def choice(env, seed):
    bot = gfbf_env.load_bot(AGENT, rules=env.rules)
    return bot.new_player(np.random.default_rng(seed)).act(View(env))


@pytest.mark.parametrize(
    ("hands", "card", "best"),
    [(["GGG", "BB"], "G", Action.FLIP), (["BBB", "GG"], "B", Action.PASS)],
)
def test_it_acts_on_what_the_unseen_cards_must_be(hands, card, best):
    env = table(hands, ["", "GGG"])
    play(env, card + "p")
    assert {choice(env, seed) for seed in range(3)} == {best}


def test_it_cannot_see_the_stack():
    games = [table(["GGB", "GB"], ["", "GGG"]) for _ in "GB"]
    for env, card in zip(games, "GB", strict=True):
        play(env, card + "p")
    assert all(choice(games[0], seed) == choice(games[1], seed) for seed in range(5))


def test_it_is_scored_like_any_bot_with_wilds_too():
    result = gfbf_env.evaluate(
        AGENT, against="random", games=3, seed=0, num_players=3, max_rounds=5, **ALL_WILDS
    )
    assert result.games == 3


def test_the_search_page(monkeypatch, capsys):
    run_snippets("search.md", monkeypatch, capsys)


def test_the_openspiel_page(monkeypatch, capsys):
    run_snippets("openspiel.md", monkeypatch, capsys)
    defaults = pyspiel.load_game(gfbf_env.register_openspiel()).get_parameters()
    listed = {row[0].strip("`"): row[1].strip("`") for row in rows("openspiel.md", "Parameter")}
    options = gfbf_env.Rules().to_dict()
    unlisted = {name: str(options[name]) for name in defaults.keys() - listed.keys()}
    assert listed | unlisted == {name: str(value) for name, value in defaults.items()}
