"""The manual's pages on the rules and the environment say what the code does."""

import re

import pytest
from games import started
from pages import page, rows, run_snippets, snippets
from paths import ROOT

from gfbf_env import Rules
from gfbf_env.engine.layout import FEATURES, SIZES
from gfbf_env.rules import BLANK_EFFECTS


def feature_rows():
    return [
        [
            f"`{each.name}`",
            f"{each.start}:{each.stop}",
            " x ".join(map(str, each.shape)) or "1",
            str(each.width),
            each.meaning,
        ]
        for each in FEATURES
    ]


@pytest.mark.parametrize("name", ["rules.md", "environment.md"])
def test_the_snippets_run_and_print_what_is_shown(name, monkeypatch, capsys):
    run_snippets(name, monkeypatch, capsys)


def test_the_first_example_plays_the_same_game_every_time():
    first, second = {}, {}
    for names in (first, second):
        exec(snippets(page("environment.md"))[0], names)
    assert first["end"] == second["end"]


def test_the_feature_table_and_the_lengths_are_the_codes():
    assert rows("environment.md", "Feature") == feature_rows()
    lengths = {level.strip("`"): int(size) for level, size, _ in rows("environment.md", "Level")}
    assert lengths == SIZES


def test_every_key_of_a_snapshot_is_described():
    keys = [key for row in rows("environment.md", "Key") for key in re.findall(r"\w+", row[0])]
    assert sorted(keys) == sorted(started().snapshot())


def test_the_options_table_gives_both_presets():
    presets = Rules(), Rules(preset="reviews")
    assert {row[0]: row[1:3] for row in rows("rules.md", "Option")} == {
        f"`{name}`": [f"`{getattr(rules, name)!r}`" for rules in presets]
        for name in Rules().to_dict()
        if name != "num_players"
    }


def test_the_deals_effects_and_example_files_are_listed():
    deals = [(rules.num_players, *rules.deck, rules.hand_size) for rules in map(Rules, range(2, 6))]
    assert [tuple(map(int, row[:4])) for row in rows("rules.md", "Players")] == deals
    assert tuple(row[0].strip('`"') for row in rows("rules.md", "`blank_effect`")) == BLANK_EFFECTS
    files = {row[0].strip("`") for row in rows("rules.md", "In `configs/rules/`")}
    assert files == {file.name for file in ROOT.glob("configs/rules/*.toml")}
