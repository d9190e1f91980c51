"""A bot that fails gives the game in which it did, and finished work stays."""

import pickle

import numpy as np
import pytest
from games import every_player_count

from gfbf_env import BotError, benchmark, decode_observation, evaluate, load_record, tournament
from gfbf_env.arena import lanes, matches
from gfbf_env.cli.main import main

SAD = {"wild_cards": "sad", "goods_to_win": 3}


class Fussy:
    """Plays uniformly, and fails when it has two Goods, once it has seen `patience` rows."""

    observation = "history"

    def __init__(self, fault="raise", patience=0):
        self.fault, self.patience, self.failed_on = fault, patience, []

    def probabilities(self, observations, masks):
        answer = masks / masks.sum(axis=1, keepdims=True)
        self.patience -= len(masks)
        upset = decode_observation(observations)["party_goods"][:, 0] == 2
        if self.patience < 0 and upset.any():
            self.failed_on = self.failed_on or [row.tobytes() for row in observations[upset]]
            if self.fault == "raise":
                raise KeyError("two Goods")
            answer[upset] = np.nan
        return answer


class FussyWithMemory(Fussy):
    def new_player(self, rng):
        self.rng = rng
        return self

    def act(self, view):
        chances = self.probabilities(view.observation[None], view.action_mask[None])[0]
        return 99 if np.isnan(chances).any() else self.rng.choice(7, p=chances)


def assert_stopped_where_it_failed(error, bot):
    record = pickle.loads(pickle.dumps(error)).record
    env = record.env(observation="history")
    assert record.result.ending == "unfinished"
    assert env.last()[0]["observation"].tobytes() in bot.failed_on
    assert record.players[env.agents.index(env.agent_selection)] == type(bot).__name__
    assert error.__notes__[0].endswith(f"after move {len(record.moves)}.")


@every_player_count
@pytest.mark.parametrize("fault", ["raise", "answer"])
@pytest.mark.parametrize("kind", [Fussy, FussyWithMemory])
def test_the_record_ends_at_the_position_that_failed(kind, fault, players):
    bot = kind(fault)
    pair = (bot, "bluffer") if players % 2 else ("bluffer", bot)
    with pytest.raises(BotError, match=kind.__name__) as caught:
        evaluate(*pair, games=40, num_players=players, **SAD)
    assert_stopped_where_it_failed(caught.value, bot)


def test_the_record_is_right_after_the_batch_has_shrunk(monkeypatch):
    class LateFussy(Fussy):
        def probabilities(self, observations, masks):
            self.patience = 0 if shrunk else 10**9
            return super().probabilities(observations, masks)

    def keep_places(batch, places, level):
        shrunk.extend(places if len(places) < 400 else ())
        return keep(batch, places, level)

    shrunk, keep, bot = [], lanes.keep_places, LateFussy()
    monkeypatch.setattr(lanes, "keep_places", keep_places)
    with pytest.raises(BotError) as caught:
        evaluate(bot, "bluffer", games=400, **SAD)
    assert shrunk
    assert_stopped_where_it_failed(caught.value, bot)


def test_the_record_is_right_in_a_place_that_earlier_games_used(monkeypatch):
    monkeypatch.setattr(lanes, "_BYTES_OF_PAST_MOVES", 4 * 100)  # so that the ring wraps round
    monkeypatch.setattr(matches, "GAMES_AT_ONCE", 4)
    bot, reports = Fussy(patience=400), []
    with pytest.raises(BotError) as caught:
        evaluate(bot, "bluffer", games=400, progress=lambda done, _: reports.append(done), **SAD)
    assert reports[-1] > 8
    assert_stopped_where_it_failed(caught.value, bot)


@pytest.mark.parametrize("kind", [Fussy, FussyWithMemory])
@pytest.mark.parametrize("play", [lambda bot, **k: tournament(["random", bot], **k), benchmark])
def test_a_tournament_and_a_scorecard_give_a_record_too(play, kind):
    bot = kind()
    with pytest.raises(BotError) as caught:
        play(bot, games=400, num_players=2, **SAD)
    assert_stopped_where_it_failed(caught.value, bot)


def test_a_failure_that_does_not_repeat_says_that_the_game_is_one_of_several():
    class Once:
        calls = 0

        def probabilities(self, observations, masks):
            self.calls += 1
            return masks / masks.sum(axis=1, keepdims=True) * (self.calls != 9)

    with pytest.raises(BotError, match="first of [0-9]+ that were asked") as caught:
        evaluate("always-flip", Once(), games=200)
    env = caught.value.record.env()
    assert caught.value.record.players[env.agents.index(env.agent_selection)] == "Once"


def test_a_game_too_long_to_trace_still_gives_the_bots_error(monkeypatch):
    monkeypatch.setattr(lanes, "_BYTES_OF_PAST_MOVES", 8)
    with pytest.raises(BotError, match="two Goods") as caught:
        evaluate(Fussy(), games=8)
    assert caught.value.record is None


def test_a_match_saves_the_games_that_ended_before_the_failure(tmp_path):
    options = {"games": 30, "num_players": 2, "save_games": 30, **SAD}
    evaluate(FussyWithMemory(patience=np.inf), "bluffer", out=tmp_path / "whole", **options)
    with pytest.raises(BotError):
        evaluate(FussyWithMemory(patience=100), "bluffer", out=tmp_path / "failed", **options)
    saved = list((tmp_path / "failed").iterdir())
    assert 0 < len(saved) < 30
    assert all(load_record(file) == load_record(tmp_path / "whole" / file.name) for file in saved)


def test_a_tournament_keeps_its_finished_matches_and_goes_on(tmp_path):
    bot, reports = Fussy(patience=np.inf), []
    bots, options = ["honest", "bluffer", bot], {"games": 20, "num_players": 2, **SAD}

    def upset_it(done, total):
        bot.patience = 0

    with pytest.raises(BotError, match="What was finished is saved in"):
        tournament(bots, out=tmp_path, progress=upset_it, **options)
    bot.patience = np.inf
    resumed = tournament(bots, out=tmp_path, progress=lambda n, _: reports.append(n), **options)
    assert resumed == tournament(bots, **options) and min(reports) > 20


def test_games_left_by_an_unfinished_match_are_not_taken_for_this_ones(tmp_path):
    options = {"games": 2, "num_players": 2, "save_games": 2, **SAD}
    evaluate("random", "random", out=tmp_path / "games" / "0-v-1", **options)
    tournament(["honest", "bluffer"], out=tmp_path, **options)
    assert load_record(tmp_path / "games/0-v-1/game-000001.json").players == ("honest", "bluffer")


@pytest.mark.parametrize("command", ["eval", "benchmark", "tournament random"])
def test_a_command_saves_the_game_and_says_where(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "class Bot:\n"
        "    def new_player(self, rng): self.turns = 0; return self\n"
        "    def act(self, view):\n"
        "        self.turns += 1\n"
        "        return view.action_mask.argmax() if self.turns < 3 else 1 / 0\n"
        "make_bot = Bot"
    )
    assert main([*command.split(), "mine.py", "--games", "4"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "ZeroDivisionError" in line
    record = load_record(line.split("gfbf replay ")[1])
    assert [record.players[move.seat] for move in record.moves].count("mine.py") == 2
