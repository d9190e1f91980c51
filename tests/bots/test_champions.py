import json

import pytest
from paths import ROOT

from gfbf_env import Rules, benchmark, evaluate, exploit, load_bot
from gfbf_env.bots.champion import FOLDER
from gfbf_env.bots.population import STYLES
from gfbf_env.learn.config import load_config

RULES = {
    "2p-open": Rules(2, open_deck=True),
    "2p": Rules(2),
    "3p": Rules(3),
    "4p": Rules(4),
    "4p-wild": Rules(4, wild_cards=("greedy", "sad")),
    "5p": Rules(5),
}
# A version's networks never change.
DIGESTS = {
    ("champion-v1", "2p-open"): "0ba862a3d6a05818",
    ("champion-v1", "2p"): "2f5fdb779dbe1310",
    ("champion-v1", "3p"): "2c103ee38e6cbd52",
    ("champion-v1", "4p"): "95ab63d7ad2d08e4",
    ("champion-v1", "4p-wild"): "1482d9d5dca4c306",
    ("champion-v1", "5p"): "ee7a7a8749ddec3c",
    ("champion-v2", "2p-open"): "f43c48e9013b4c38",
    ("champion-v2", "2p"): "93345eb175188761",
    ("champion-v2", "3p"): "cd7328b3ed4b8d96",
    ("champion-v2", "4p"): "58b4eeaa6c681fd2",
    ("champion-v2", "4p-wild"): "1c955f0b3e31e6b2",
    ("champion-v2", "5p"): "811181c2f59af3ec",
    ("champion-v3", "2p"): "3984999088e7e2b9",
}
every_champion = pytest.mark.parametrize(("name", "variant"), DIGESTS)


def config_name(name, variant):
    if name == "champion-v1":
        return f"champion-{variant}" + "-qpg" * (variant in ("3p", "5p"))
    return f"{name}-{variant}"


@every_champion
def test_a_version_keeps_its_networks(name, variant):
    bot = load_bot(name, rules=RULES[variant])
    assert bot.digest[:16] == DIGESTS[name, variant]
    assert bot.name == bot.metadata["bot_version"] == name


@pytest.mark.parametrize("variant", sorted(RULES.keys() - {"2p"}))
def test_version_3_has_version_2s_other_networks(variant):
    bot = load_bot("champion", rules=RULES[variant])
    assert bot.digest[:16] == DIGESTS["champion-v2", variant]
    assert bot.metadata["bot_version"] == "champion-v3"


@pytest.mark.parametrize("name", ["champion-3p", "champion-5p"])
def test_a_released_config_name_keeps_its_algorithm_and_keys(name):
    assert load_config(name, {"rivals": 2}).algorithm == "ppo"


def test_every_shipped_champion_is_tested():
    assert {file.stem for file in FOLDER.glob("champion*")} == set(map("-".join, DIGESTS))


@every_champion
def test_a_champion_is_small_and_is_what_its_config_trains(name, variant):
    most_bytes = 10_000_000 if name == "champion-v3" else 2_000_000
    assert (FOLDER / f"{name}-{variant}.onnx").stat().st_size < most_bytes
    bot, config = load_bot(name, rules=RULES[variant]), load_config(config_name(name, variant))
    assert bot.rules == config.rules == RULES[variant]
    assert bot.metadata["training"]["moves"] >= config.moves
    trained_by = bot.metadata["training"]["config"]
    assert {key: config.to_dict()[key] for key in trained_by} == trained_by
    cards = (ROOT / "docs" / "champions.md").read_text(encoding="utf-8")
    assert f"`{config_name(name, variant)}`" in cards


def test_the_cards_figures_are_of_the_shipped_networks():
    lines = (ROOT / "benchmarks/champions/results.jsonl").read_text(encoding="utf-8").splitlines()
    measured = {
        ((result["bot"], result["variant"]), result["digest"]) for result in map(json.loads, lines)
    }
    newest = {each for each in measured if each[0][0] == "champion-v2"}
    assert newest == {each for each in DIGESTS.items() if each[0][0] == "champion-v2"}


@pytest.mark.slow
@pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
def test_a_champion_beats_the_heuristic_and_every_style(rules):
    champion = load_bot("champion", rules=rules)
    for opponent in ("heuristic", *STYLES):
        games = 3000 if opponent == "heuristic" else 600
        score = evaluate(champion, opponent, games=games, rules=rules)
        assert score.interval[0] > 0, opponent
        assert opponent != "heuristic" or score.draw_rate < 0.02


@pytest.mark.slow
def test_the_open_deck_champion_is_nearly_unexploitable():
    result = exploit("champion", num_players=2, open_deck=True)
    assert result.kind == "exact"
    assert 0 < result.exploitability <= 0.02


@pytest.mark.slow
def test_the_two_player_champion_is_proven_close_to_perfect():
    assert exploit("champion", num_players=2).interval[1] <= 0.025
    assert evaluate("champion", "heuristic", games=40_000, num_players=2).mean_return >= 0.23
    assert evaluate("champion", "champion-v2", games=40_000, num_players=2).mean_return > 0


def test_the_standard_champion_does_not_borrow_that_figure():
    section = benchmark("champion", num_players=2, games=10).by_players[2]
    assert section.exploitability is None and "table" in section.exploitability_note


def test_under_other_rules_the_nearest_champion_plays_with_a_warning():
    with pytest.warns(UserWarning, match="was trained under"):
        bot = load_bot("champion", num_players=4, wild_cards=["sad"])
    assert bot.rules == RULES["4p-wild"]
