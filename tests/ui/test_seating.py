"""A table takes the rules that its bots were made for, however they are passed."""

import io
import json
import sys

import pytest

import gfbf_env
from gfbf_env import Rules
from gfbf_env.bots.champion import FOLDER
from gfbf_env.cli.main import main
from gfbf_env.ui.seating import rules_caveat

TWO, THREE = (str(FOLDER / f"champion-v1-{players}p.onnx") for players in (2, 3))
quiet = pytest.mark.filterwarnings("ignore:bot .* was trained under")


@pytest.fixture(autouse=True)
def leaving_at_once(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())


def test_play_and_watch_take_the_rules_of_a_bot_however_it_is_passed(tmp_path):
    script = tmp_path / "bot.py"
    script.write_text(f"import gfbf_env\ndef make_bot(): return gfbf_env.load_bot({TWO!r})")
    mixed = gfbf_env.mixture({TWO: 1, "random": 1})
    for bot in (TWO, gfbf_env.load_bot(TWO), script, mixed):
        assert gfbf_env.play(bot).rules == Rules(2)
        assert gfbf_env.watch([bot, "random"], seed=0).rules == Rules(2)
    assert gfbf_env.play("random", hint=THREE).rules == Rules(3)
    assert gfbf_env.play("solver").rules == Rules(2, open_deck=True)
    assert gfbf_env.play("random").rules == Rules()


def test_the_commands_and_the_web_table_take_them_too(capsys, monkeypatch):
    for command in ("play", "watch"):
        assert main([command, THREE, "--json"]) == 0
        assert Rules(**json.loads(capsys.readouterr().out)["rules"]) == Rules(3)
    menus = []
    monkeypatch.setattr("gfbf_env.ui.web.server.serve", lambda at, *_: menus.append(at.menu({})))
    assert main(["play", THREE, "--web"]) == 0
    assert menus[0]["opponents"] == [THREE, THREE]


@quiet
def test_an_option_changes_the_bots_rules_unless_it_names_another_game():
    assert gfbf_env.play(TWO, max_rounds=3).rules == Rules(2, max_rounds=3)
    assert gfbf_env.play(TWO, rules=Rules(3)).rules == Rules(3)
    with pytest.warns(UserWarning, match="2p.onnx' was trained under"):
        assert gfbf_env.play(TWO, num_players=3).rules == Rules(3)


def test_bots_made_for_different_rules_need_a_choice():
    with pytest.raises(ValueError, match=r"different rules.*num_players=2.*num_players=3"):
        gfbf_env.watch([TWO, THREE])


def test_a_mixture_is_made_for_other_rules_if_a_member_is():
    mixed = gfbf_env.mixture({TWO: 1, "random": 1})
    assert rules_caveat(mixed, Rules(2)) == ""
    assert rules_caveat(mixed, Rules(3, bad_stays=True)).endswith("in: players, bad stays.")


def test_a_record_tells_two_versions_of_a_bot_apart(tmp_path):
    path, versions = tmp_path / "bot.onnx", []
    for number in (1, 2):
        path.write_bytes((FOLDER / f"champion-v{number}-2p.onnx").read_bytes())
        gfbf_env.watch(path, seed=0, save=tmp_path / f"{number}.json")
        versions.append(gfbf_env.load_record(tmp_path / f"{number}.json").bot_versions[str(path)])
    assert versions[0] != versions[1]
