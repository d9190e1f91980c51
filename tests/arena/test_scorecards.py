import json

import numpy as np
import pytest
from paths import FORMATS

from gfbf_env import BotError, Rules, benchmark, evaluate
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.population import STYLES
from gfbf_env.cli.main import main
from gfbf_env.solver.best_response import exact_exploitability

SAMPLE = FORMATS / "scorecard-v1.json"
TINY = {"deck": (7, 3), "hand_size": 2, "goods_to_win": 2, "max_rounds": 4}


def test_scores_are_evaluates_and_exploitability_is_the_open_decks():
    card = benchmark("bluffer", games=40, seed=2, **TINY)
    assert list(card.by_players) == [2, 3, 4, 5]
    section = card.by_players[3]
    scores = {s: evaluate("bluffer", s, games=40, seed=2, rules=section.rules) for s in STYLES}
    returns = {name: score.mean_return for name, score in scores.items()}
    assert {name: score.mean_return for name, score in section.opponents.items()} == returns
    assert section.population.mean_return == pytest.approx(np.mean(list(returns.values())))
    assert returns[section.worst_opponent] == min(returns.values())
    assert section.exploitability is None and "two players" in section.exploitability_note

    rules = Rules(2, open_deck=True, **TINY)
    exact = exact_exploitability(load_bot("bluffer", rules=rules), rules).value
    two = card.by_players[2]
    assert (two.exploitability, two.exploitability_rules_id) == (exact, rules.id)


def test_habits_are_those_of_the_scored_bot():
    options = {"num_players": 3, "games": 400, "max_rounds": 3, "deck": (12, 12), "hand_size": 8}
    counted = benchmark("bluffer", **options).by_players[3].habits
    # In three rounds each seat owns once, unless the game is won first.
    assert 0.95 * 2700 < counted.stacks <= 2700
    assert counted.stack_sizes == {"2": 1} and counted.mean_stack_size == 2
    assert counted.bad_on_top == pytest.approx(0.8, abs=0.03)
    for party, chance in {"empty": 0.7, "B": 0.7, "G": 0.3}.items():
        assert counted.flip_by_party[party] == pytest.approx(
            chance, abs=2 / counted.offers[party] ** 0.5
        )


def test_a_bot_with_memory_gets_habits_and_no_exploitability():
    class Shy:
        observation = "table"

        def new_player(self, rng):
            return self

        def act(self, view):
            return 1 if view.action_mask[1] else view.action_mask.argmax()

    section = benchmark(Shy(), num_players=2, games=6, **TINY).by_players[2]
    assert section.habits.stack_sizes == {"1": 1}
    assert set(section.habits.flip_by_party.values()) == {0}
    assert section.exploitability is None and "memory" in section.exploitability_note


def test_player_counts_that_cannot_play_the_rules_are_left_out_aloud():
    with pytest.warns(UserWarning, match="leaves out [45] players: too few cards"):
        card = benchmark("card-counter", games=2, **TINY | {"hand_size": 3})
    assert list(card.by_players) == [2, 3]
    with pytest.raises(ValueError, match="max_stack must be"):
        benchmark(max_stack=0)
    with pytest.raises(ValueError, match="Did you mean 'games'"):
        benchmark(gmes=2)


def test_a_broken_bot_is_named():
    with pytest.raises(BotError, match="'Broken' returned"):
        benchmark(type("Broken", (), {"probabilities": lambda self, rows, masks: masks})())


def test_a_folder_with_another_bots_scorecard_is_refused(tmp_path):
    options = {"games": 4, "out": tmp_path, **TINY}
    benchmark(**options)
    with pytest.raises(ValueError, match="another result.*bot"):
        benchmark("random", **options)


def test_the_command_writes_the_first_format(tmp_path, capsys):
    flags = "--players 2 --games 4 --deck 7,3 --hand-size 2 --goods-to-win 2 --max-rounds 4"
    command = ["benchmark", "random", *flags.split(), "--out", str(tmp_path)]
    assert main([*command, "--json"]) == 0
    data, sample = json.loads(capsys.readouterr().out), json.loads(SAMPLE.read_text())
    assert data == json.loads((tmp_path / "scorecard.json").read_text())
    section, old = data["by_players"]["2"], sample["by_players"]["2"]
    assert (data.keys(), section.keys()) == (sample.keys(), old.keys())
    for key in ("rules_id", "seed", "opponents", "habits"):
        assert section[key] == old[key]
    assert len((tmp_path / "scorecard.csv").read_text().splitlines()) == len(STYLES) + 2
    assert main(command) == 0
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert f"{section['exploitability']:.4f}" in text
