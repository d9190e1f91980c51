import csv
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from paths import FORMATS

from gfbf_env import BotError, Rules, __version__, evaluate, load_bot, tournament
from gfbf_env.arena import matches, schedule
from gfbf_env.arena.seatings import mixed_tables
from gfbf_env.cli.main import main

TRIO = ["always-flip", "random", "always-pass"]
SHORT = {"games": 60, "goods_to_win": 2, "max_rounds": 8}
FLAGS = ["--games", "20", "--goods-to-win", "2", "--max-rounds", "8"]
HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "=1+1",
    " @SUM(A1)",
    "-2,+3\r\n=4",
    "\x1b[2J[red]:smile:\udcff",
]
SCRIPT = """
from pathlib import Path

class Bot:
    def probabilities(self, observations, masks):
        weights = masks * 1.0
        weights[:, 0] *= float(Path(__file__).with_name("eagerness").read_text())
        return weights / weights.sum(axis=1, keepdims=True)

make_bot = Bot
"""


def script(folder):
    folder.mkdir()
    (folder / "eagerness").write_text("2")
    (folder / "bot.py").write_text(SCRIPT)
    return folder / "bot.py"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def played(monkeypatch):
    """The pairs that tournaments have played."""
    pairs, play = [], schedule.play_games

    def watch(bots, *arguments, **keywords):
        score = play(bots, *arguments, **keywords)
        pairs.extend([[bot.name for bot in bots]] * (len(bots) == 2))
        return score

    monkeypatch.setattr(schedule, "play_games", watch)
    return pairs


@pytest.mark.parametrize("players", [2, 3, 5])
def test_each_cell_is_what_evaluate_gives(players):
    result = tournament(TRIO, num_players=players, seed=3, **SHORT)
    for i, j in [(0, 1), (0, 2), (1, 2)] + [(2, 0)] * (players > 2):
        score = evaluate(TRIO[i], TRIO[j], num_players=players, seed=3, **SHORT)
        assert result.matrix[i][j] == score.mean_return
        assert tuple(result.intervals[i][j]) == score.interval
        assert result.draw_rates[i][j] == score.draw_rate
    assert max(result.ratings, key=result.ratings.get) == "always-flip"


def test_two_players_get_a_mirrored_matrix_and_both_ratings():
    result = tournament(TRIO, num_players=2, games=100)
    matrix, intervals = np.array(result.matrix), np.array(result.intervals)
    assert (matrix == -matrix.T).all()
    assert ((intervals[..., 0] <= matrix) & (matrix <= intervals[..., 1])).all()
    assert result.ratings["always-flip"] > result.ratings["random"] > result.ratings["always-pass"]
    assert result.nash_weights == {"always-flip": 1, "random": 0, "always-pass": 0}
    assert list(result.nash_ratings.values()) == pytest.approx(matrix[:, 0])
    low, high = result.rating_intervals["random"]
    assert low < result.ratings["random"] < high < result.rating_intervals["always-flip"][0]


@pytest.mark.parametrize("players", [3, 4, 5])
@pytest.mark.parametrize("bots", [2, 4, 7])
def test_at_mixed_tables_every_bot_has_every_seat_of_every_deal(bots, players):
    lineups = mixed_tables(bots, players, 20_000, seed=0)
    seated = (lineups[..., None] == np.arange(bots)).sum(axis=1)  # [deals, seats, bots]
    assert seated.min() >= 1
    assert (seated == seated[:, :1]).all()
    neighbours = np.zeros((bots, bots))
    np.add.at(neighbours, (lineups[..., 0], lineups[..., 1]), 1)
    others = neighbours[~np.eye(bots, dtype=bool)]
    assert others.min() > 0.9 * others.max()


def test_ratings_at_a_full_table_add_up_to_zero():
    result = tournament(TRIO, num_players=3, **SHORT)
    assert sum(result.ratings.values()) == pytest.approx(0, abs=1e-12)
    for name, (low, high) in result.rating_intervals.items():
        assert low < result.ratings[name] < high
    assert result.rating_intervals["always-flip"][0] > 0


def test_the_seed_decides_the_result_and_threads_do_not(monkeypatch):
    monkeypatch.setattr(matches, "GAMES_IN_A_BLOCK", 16)
    one, three = (tournament(TRIO, threads=threads, **SHORT) for threads in (1, 3))
    assert one == three
    assert one.matrix != tournament(TRIO, seed=1, **SHORT).matrix


def test_the_same_bot_or_file_name_can_enter_twice(tmp_path):
    first, second, loaded = script(tmp_path / "a"), script(tmp_path / "b"), load_bot("random")
    result = tournament([first, second, first, loaded, loaded], num_players=2, **SHORT)
    assert result.bots == [str(first), str(second), f"{first} #2", "random", "random #2"]
    assert list(result.ratings) == result.bots
    assert loaded.name == "random"


def test_a_bot_with_memory_takes_part_and_resumes(tmp_path, played):
    class Eager:
        def new_player(self, rng):
            return self

        def act(self, view):
            return view.action_mask.argmax()

    options = SHORT | {"games": 12, "num_players": 3, "out": tmp_path}
    result = tournament([Eager(), "always-pass"], **options)
    assert result.ratings["Eager"] > 0
    assert tournament([Eager(), "always-pass"], **options) == result
    assert len(played) == 3  # the mixed tables too


@pytest.mark.parametrize("fault", [lambda masks: masks * np.nan, lambda masks: 1 / 0])
@pytest.mark.parametrize("good_calls", [0, 5])
def test_a_broken_bot_is_named_and_gets_no_result(tmp_path, fault, good_calls):
    class Broken:
        calls = 0

        def probabilities(self, observations, masks):
            self.calls += 1
            return fault(masks) if self.calls > good_calls else masks / masks.sum(1, keepdims=True)

    with pytest.raises(BotError, match="'mine'"):
        tournament({"random": "random", "mine": Broken()}, out=tmp_path, **SHORT)
    assert contents(tmp_path).keys() <= {"journal.json"}
    assert tournament(TRIO, out=tmp_path, **SHORT).out == tmp_path


def test_an_interrupted_tournament_goes_on_where_it_stopped(tmp_path, played):
    def interrupt(done, total):
        if len(played) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="is saved in"):
        tournament(TRIO, out=tmp_path / "stopped", progress=interrupt, **SHORT)
    reports = []
    tournament(TRIO, out=tmp_path / "stopped", progress=lambda *r: reports.append(r), **SHORT)
    assert len(played) == 6
    assert reports[-1] == (420, 420)
    tournament(TRIO, out=tmp_path / "whole", **SHORT)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "whole")


@pytest.mark.parametrize("change", ["seed", "games", "rules", "order"])
def test_a_folder_with_another_result_is_left_alone(tmp_path, change):
    bot, out = script(tmp_path / "bot"), tmp_path / "out"
    bots, options = [bot, "random"], SHORT | {"num_players": 2, "out": out}
    tournament(bots, **options)
    before = contents(out)
    changes = {"seed": {"seed": 1}, "games": {"games": 62}, "rules": {"max_stack": 3}}
    if change == "order":
        bots.reverse()
    with pytest.raises(
        ValueError, match=f"another result.*{change if change in changes else 'bots'}"
    ):
        tournament(bots, **options | changes.get(change, {}))
    assert contents(out) == before


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("journal.json", lambda text: text[:-9], "damaged"),
        ("journal.json", lambda text: text.replace('"0 v 1"', '"1 v 0"'), "damaged"),
        ("journal.json", lambda text: "[]", "damaged"),
        ("journal.json", lambda text: text.replace('version": 1', 'version": 3', 1), "Upgrade"),
        ("report.html", lambda text: "my own page", "already holds report.html"),
    ],
)
def test_files_that_cannot_be_used_are_refused_and_kept(tmp_path, name, damage, cause):
    (tmp_path / name).write_text(damage((FORMATS / "tournament-v1/journal.json").read_text()))
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=cause):
        tournament(TRIO, out=tmp_path, **SHORT)
    assert contents(tmp_path) == before


def test_a_folder_of_the_first_release_opens_and_keeps_its_id(tmp_path, played):
    bots, options = ["always-flip", "random"], SHORT | {"num_players": 2}
    # The name that release 0.1 gave to this tournament under "{id}".
    old = shutil.copytree(FORMATS / "tournament-v1", tmp_path / "74e884d1ca")
    result = tournament(bots, out=tmp_path / "{id}", **options)
    assert (result.out, played) == (old, [])
    assert result.to_dict()["package_version"] == __version__ != "0.1.0"
    assert result.rating_intervals is None and "no intervals" in (old / "report.html").read_text()


def test_the_first_format_is_still_read_and_written(tmp_path):
    old = shutil.copytree(FORMATS / "tournament-v1", tmp_path / "old")
    with pytest.raises(ValueError, match="holds another result"):
        tournament(TRIO, out=old, **SHORT)
    new = tournament(["always-flip", "random"], num_players=2, out=tmp_path / "new", **SHORT).out
    sample, written = (json.loads((each / "tournament.json").read_text()) for each in (old, new))
    assert (
        sample | {key: written[key] for key in ("package_version", "rating_intervals")} == written
    )
    for name in ("matrix.csv", "ratings.csv"):
        assert read_csv(old / name)[0].keys() <= read_csv(new / name)[0].keys()


@pytest.mark.parametrize("players", [2, 3])
def test_names_stay_text_in_every_file(tmp_path, players):
    options = SHORT | {"games": 6, "max_rounds": 2, "num_players": players}
    tournament(dict.fromkeys(HOSTILE, "random"), out=tmp_path, **options)
    assert json.loads((tmp_path / "tournament.json").read_text())["bots"] == HOSTILE
    rows = read_csv(tmp_path / "matrix.csv")
    names = {row["bot"] for row in rows + read_csv(tmp_path / "ratings.csv")}
    assert names == {row["against"] for row in rows}
    assert {"'=1+1", "' @SUM(A1)", "'-2,+3\\r\\n=4"} < names

    tags, attributes, texts = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: (tags.add(tag), attributes.update(dict(pairs)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "svg" in tags and not tags & {"script", "img", "link"}
    assert not attributes & {"src", "href", "onerror"}
    assert set(HOSTILE[:3]) <= set(texts)


def test_the_command_prints_and_saves_what_the_function_returns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["tournament", *TRIO, "--players", "2", *FLAGS, "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data == tournament(TRIO, num_players=2, **SHORT | {"games": 20}).to_dict()
    assert data["rules_id"] == Rules(2, goods_to_win=2, max_rounds=8).id
    (folder,) = tmp_path.glob("runs/tournament-*")
    assert json.loads((folder / "tournament.json").read_text()) == data
    row = read_csv(folder / "matrix.csv")[1]
    assert (row["bot"], row["against"]) == (TRIO[0], TRIO[2])
    assert float(row["mean_return"]) == data["matrix"][0][2]
    assert main(["tournament", "--players", "2", *FLAGS]) == 0
    assert len(list(tmp_path.glob("runs/*"))) == 2


def test_the_terminal_shows_names_as_text_and_cuts_no_number(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gfbf_env.cli.output._PIPE_WIDTH", 60)
    script(tmp_path / "\x1b[red]")
    assert main(["tournament", "\x1b[red]/bot.py", *TRIO, *FLAGS, "--out", "out"]) == 0
    text = capsys.readouterr().out
    assert "\x1b" not in text and "\\x1b[red]/bot.py" in text
    matrix = json.loads((tmp_path / "out/tournament.json").read_text())["matrix"]
    assert all(f"{matrix[i][j]:+.3f} (" in text for i in range(4) for j in range(4) if i != j)


@pytest.mark.parametrize(
    ("bots", "keywords", "cause"),
    [
        ("random", {}, "must be a list"),
        (["random"], {}, "from 2 to 50 bots"),
        (["random"] * 51, {}, "from 2 to 50 bots"),
        (["random"] * 5, {"games": 20_000_000}, "too many games"),
        (TRIO, {"out": __file__}, "is a file"),
        (TRIO, {"out": 3}, "out must be"),
        (TRIO, {"thread": 2}, "Did you mean 'threads'"),
    ],
)
def test_bad_arguments_are_refused(bots, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        tournament(bots, **keywords)
