"""A tournament that leaves out the bots that fail."""

import csv
import dataclasses
import html
import json
import time

import numpy as np
import pytest
from text_players import Recording

from gfbf_env import BotError, load_bot, load_record, mixture, text_bot, tournament
from gfbf_env.arena import matches
from gfbf_env.cli.main import main

GOOD = ["honest", "bluffer", "random"]
SHORT = {"games": 12, "goods_to_win": 2, "max_rounds": 8}
PAIRS = SHORT | {"num_players": 2}
SCRIPT = """
class Bot:
    def probabilities(self, observations, masks):
        {}
make_bot = Bot
"""
SOUND = SCRIPT.format("return masks / masks.sum(axis=1, keepdims=True)")


class Crashing:
    """Plays at random for `patience` calls."""

    def __init__(self, patience=0):
        self.patience = patience

    def probabilities(self, observations, masks):
        self.patience -= 1
        if self.patience < 0:
            raise KeyError("lost")
        return masks / masks.sum(axis=1, keepdims=True)


class Nan:
    def probabilities(self, observations, masks):
        return masks * np.nan


class Illegal:
    def new_player(self, rng):
        return self

    def act(self, view):
        return 99


class Barren:
    def new_player(self, rng):
        raise SystemExit


def figures(result):
    return dataclasses.replace(result, dropped={}, failed_games={}).to_dict()


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_others_get_what_they_get_alone(players, tmp_path):
    options = SHORT | {"num_players": players, "payoff_tensor": players < 4}
    bots = [Nan(), GOOD[0], "missing.py", GOOD[1], Crashing(5), GOOD[2]]
    result = tournament(bots, on_error="drop", out=tmp_path, save_games=1, **options)
    assert figures(result) == tournament(GOOD, **options).to_dict()
    assert list(result.dropped) == ["Nan", "missing.py", "Crashing"]
    for name, cause in zip(result.dropped, ("NaN", "no bot file", "KeyError"), strict=True):
        assert cause in result.dropped[name]
    for name, file in result.to_dict()["failed_games"].items():
        record = load_record(tmp_path / file)
        env = record.env()
        assert record == result.failed_games[name]
        assert record.players[env.agents.index(env.agent_selection)] == name
    assert list(result.failed_games) == ["Nan", "Crashing"]
    assert load_record(tmp_path / "games/1-v-3/game-000001.json").players[:2] == tuple(GOOD[:2])


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("kind", [Nan, Illegal, Barren, lambda: mixture({"random": 1, Nan(): 3})])
def test_the_blame_goes_to_the_bot_that_failed(kind, place):
    options, good = SHORT | {"num_players": 3}, [mixture({"honest": 1}, name="sound"), "bluffer"]
    result = tournament([*good[:place], kind(), *good[place:]], on_error="drop", **options)
    assert figures(result) == tournament(good, **options).to_dict() and len(result.dropped) == 1


@pytest.mark.parametrize("later", [0, 2])
def test_a_bot_that_fails_only_at_mixed_tables_or_later_leaves_no_trace(later):
    bot, sizes = Crashing(np.inf), []

    def upset_it(names):
        sizes.append(len(names))
        if sizes.count(3) and len(sizes) - sizes.index(3) > later:
            bot.patience = 0

    options = SHORT | {"num_players": 3, "payoff_tensor": True}
    result = tournament([GOOD[0], bot, GOOD[1]], on_error="drop", in_play=upset_it, **options)
    assert figures(result) == tournament(GOOD[:2], **options).to_dict()


def test_a_failure_on_another_thread_is_blamed_rightly(monkeypatch):
    monkeypatch.setattr(matches, "GAMES_IN_A_BLOCK", 4)
    bot = load_bot(Nan())
    bot.pure = True
    result = tournament([GOOD[0], bot, GOOD[1]], on_error="drop", threads=3, **SHORT)
    assert figures(result) == tournament(GOOD[:2], **SHORT).to_dict()


@pytest.mark.parametrize("folder", ["cup", "{id}"])
@pytest.mark.parametrize("broken", [None, "def make_bot(:", SCRIPT.format("1 / 0")])
def test_a_bot_is_repaired_breaks_again_and_is_taken_off_the_list(tmp_path, folder, broken):
    file = tmp_path / "mine.py"

    def play(source, bots=(GOOD[0], file, GOOD[1])):
        file.write_text(source) if source else file.unlink(missing_ok=True)
        seen = []
        result = tournament(
            bots, on_error="drop", out=tmp_path / folder, in_play=seen.append, **PAIRS
        )
        return result, [names for names in seen if names[1:]]

    first, _ = play(broken)
    again, played = play(broken)
    assert again == first and GOOD[:2] not in played and not (first.out / "earlier").exists()
    whole, played = play(SOUND)
    assert whole == tournament([GOOD[0], file, GOOD[1]], **PAIRS) and GOOD[:2] not in played
    assert play(broken)[0] == first
    assert play(broken, GOOD[:2]) == (tournament(GOOD[:2], **PAIRS), [])


def test_a_text_bots_usage_is_that_of_the_matches_that_count(tmp_path):
    def play(*others, **options):
        bots = [text_bot(Recording(), name="paid", in_flight=1), *others]
        return tournament(bots, **PAIRS | options).text_usage["paid"] | {"reused_calls": 0}

    assert play("honest", Crashing(20), "random", on_error="drop", out=tmp_path) == play(
        "honest", "random"
    )
    assert (tmp_path / "calls.jsonl").read_text()


def test_every_output_lists_the_dropped_as_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    name, why = "=<img src=x>[red].py", "\x1b[2J<script>[blue]"
    (tmp_path / name).write_text(SCRIPT.format(f"raise ValueError({why!r})"))
    command = ["tournament", name, *GOOD, "gone.onnx", "--games", "4", "--max-rounds", "8"]
    assert main([*command, "--on-error", "drop", "--out", "cup"]) == 0
    text, page = capsys.readouterr().out, (tmp_path / "cup/report.html").read_text()
    saved = json.loads((tmp_path / "cup/tournament.json").read_text())
    assert list(saved["dropped"]) == [name, "gone.onnx"] and why in saved["dropped"][name]
    assert load_record(text.split("gfbf replay ")[1].split()[0]).players.count(name)
    files = [(tmp_path / "cup" / file).read_text() for file in ("matrix.csv", "ratings.csv")]
    for output in (text, html.unescape(page), *files):
        assert name in output and "\\x1b[2J<script>[blue]" in output and "no bot file" in output
        assert "\x1b" not in output
    assert "<img" not in page and "<script" not in page
    assert not any(
        cell[:1] == "=" for file in files for row in csv.reader(file.splitlines()) for cell in row
    )
    assert main(command) == 1


def test_a_bot_that_hangs_is_named_meanwhile(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gfbf_env.cli.output._SECONDS_BETWEEN_LINES", 0)
    said = []

    def hang_until_named(bots, *arguments, **keywords):
        for _ in range(1000):
            said.append(capsys.readouterr().err)
            if "Playing honest v bluffer" in "".join(said):
                raise KeyboardInterrupt
            time.sleep(0.01)

    monkeypatch.setattr("gfbf_env.arena.schedule.play_games", hang_until_named)
    assert main(["tournament", *GOOD]) == 130


def test_too_few_bots_left_or_a_mistake_of_the_callers_still_raises():
    with pytest.raises(BotError, match="fewer than two.*openai:m: .*Nan: .*NaN") as caught:
        tournament(["random", Nan(), "openai:m?api_key=secret"], on_error="drop", **SHORT)
    assert "secret" not in str(caught.value)
    with pytest.raises(ZeroDivisionError):
        tournament(GOOD, on_error="drop", progress=lambda *_: 1 / 0, **SHORT)
    with pytest.raises(ValueError, match="Valid: raise, drop"):
        tournament(GOOD, on_error="skip")
    with pytest.raises(ValueError, match="in_play must be"):
        tournament(GOOD, in_play="yes")
