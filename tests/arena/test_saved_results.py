"""Finished matches are kept, whatever stops a tournament or a scorecard."""

import json
import shutil

import pytest
from paths import FORMATS

from gfbf_env import BotError, benchmark, evaluate, load_record, mixture, text_bot, tournament
from gfbf_env.arena.seatings import mixed_tables
from gfbf_env.bots.population import STYLES

SHORT = {"games": 6, "num_players": 3, "goods_to_win": 2, "max_rounds": 8}
PAIRS = SHORT | {"num_players": 2}


class Broken:
    def probabilities(self, observations, masks):
        raise RuntimeError


def first_legal(messages):
    return messages[-1]["content"].split("Legal answers:")[-1].split(",")[0]


def matches_played(play, *bots, **options):
    seen = []
    result = play(*bots, progress=lambda done, _: seen.append(done), **options)
    return result, {(done - 1) // options["games"] for done in seen}


@pytest.mark.parametrize("folder", ["cup", "{id}"])
@pytest.mark.parametrize(("mended", "left"), [(["bluffer"], {1, 2}), ([], set())])
def test_a_failed_bot_is_replaced_or_left_out_at_no_cost(tmp_path, folder, mended, left):
    with pytest.raises(BotError):
        tournament(["honest", "random", Broken()], out=tmp_path / folder, **PAIRS)
    bots = ["honest", "random", *mended]
    result, played = matches_played(tournament, bots, out=tmp_path / folder, **PAIRS)
    assert (result, played) == (tournament(bots, **PAIRS), left)


def test_a_stopped_scorecard_keeps_each_match(tmp_path):
    def stop(done, total):
        if done > 4 * SHORT["games"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        benchmark("honest", out=tmp_path, progress=stop, **SHORT)
    card, played = matches_played(benchmark, "honest", out=tmp_path, **SHORT)
    assert (card, played) == (benchmark("honest", **SHORT), set(range(4, len(STYLES))))


def test_the_journal_only_grows_and_outlives_a_crash_in_a_line(tmp_path):
    bots, file = ["honest", "random", "bluffer"], tmp_path / "matches.jsonl"
    whole = tournament(bots, out=tmp_path, **PAIRS)
    file.write_bytes(torn := file.read_bytes()[:-9])
    assert matches_played(tournament, bots, out=tmp_path, **PAIRS) == (whole, {2})
    assert matches_played(tournament, bots, out=tmp_path, **PAIRS) == (whole, set())
    assert file.read_bytes().startswith(torn)


def test_usage_is_that_of_the_reported_matches_under_todays_names(tmp_path):
    def usage(name, others, out):
        bots = {name: text_bot(first_legal, name="model")} | {each: each for each in others}
        return tournament(bots, out=out, **SHORT).text_usage

    usage("old", ["random"], tmp_path)
    grown = usage("new", ["random", "honest"], tmp_path)
    assert grown == usage("new", ["random", "honest"], None) and grown["new"]["calls"]


def test_saved_games_are_of_the_bots_in_the_report_and_the_others_are_kept(tmp_path):
    def play(bot, **options):
        tournament({"mine": bot, "other": "random"}, out=tmp_path, **PAIRS | options)
        return {file.name: file.read_text() for file in tmp_path.glob("games/0-v-1/*")}

    first, second = play("always-flip", save_games=2), play("always-pass", save_games=2)
    assert first == play("always-flip", save_games=2) != second
    assert play("honest") == {}
    kept = {file.read_text() for file in tmp_path.glob("earlier/*/games/0-v-1/*")}
    assert kept == {*first.values(), *second.values()}


def test_more_games_begin_with_the_same_games(tmp_path):
    def first_games(games):
        bot, out = mixture({"random": 1, "honest": 2}), tmp_path / str(games)
        evaluate(bot, bot, out=out, save_games=12, **SHORT | {"games": games})
        return [load_record(file) for file in sorted(out.iterdir())]

    assert first_games(12) == first_games(30)
    assert (mixed_tables(5, 3, 20, seed=0)[:7] == mixed_tables(5, 3, 7, seed=0)).all()


@pytest.mark.parametrize("name", ["tournament", "scorecard"])
def test_a_folder_of_release_0_2_opens_whole(tmp_path, name):
    out = shutil.copytree(FORMATS / f"{name}-0.2", tmp_path / "old")
    saved = json.loads((out / f"{name}.json").read_text())
    play, bots, options = benchmark, "honest", SHORT
    if name == "tournament":
        play, bots, options = tournament, saved["bots"], SHORT | {"payoff_tensor": True}
    for _ in range(2):
        result, played = matches_played(play, bots, out=out, **options)
        text = json.dumps(result.to_dict()).replace(result.to_dict()["package_version"], "0.2.0")
        assert (json.loads(text), played) == (saved, set())
