import csv
import json

import pytest

from gfbf_env import benchmark, evaluate, exploit, load_bot, load_record, tournament
from gfbf_env.bots import champion
from gfbf_env.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:bot .* was trained under")
SHORT = {"games": 6, "num_players": 3, "max_rounds": 6}
V1, V2, V3 = ({"champion": f"champion-v{number}"} for number in (1, 2, 3))


@pytest.fixture
def release_v2(monkeypatch):
    """Goes back to when version 1 was the only one. Calling the result ships version 2."""
    monkeypatch.setattr(champion, "VERSIONS", (1,))
    return lambda: monkeypatch.setattr(champion, "VERSIONS", (1, 2))


def play_tournament(bot, **options):
    return tournament([bot, "random", "bluffer"], **SHORT, **options)


def play_scorecard(bot, **options):
    return benchmark(bot, **SHORT, **options)


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_champion_is_the_newest_version_and_v1_stays(release_v2):
    first = load_bot("champion", num_players=3)
    assert (first.name, first.metadata["bot_version"]) == ("champion", "champion-v1")
    release_v2()
    newest = load_bot("champion", num_players=3)
    assert newest.metadata["bot_version"] == "champion-v2"
    assert load_bot("champion-v1", num_players=3).digest == first.digest != newest.digest


@pytest.mark.parametrize("play", [play_tournament, play_scorecard])
@pytest.mark.parametrize("folder", ["out", "{id}"])
def test_a_saved_result_keeps_its_champion(play, folder, tmp_path, release_v2):
    before, reports = play("champion", out=tmp_path / folder), []
    release_v2()
    with pytest.warns(UserWarning, match="'champion' meant champion-v1"):
        after = play("champion", out=tmp_path / folder, progress=lambda *r: reports.append(r))
    assert (after, after.out, after.bot_versions, reports) == (before, before.out, V1, [])
    assert play("champion", out=tmp_path / "new" / folder).bot_versions == V2


@pytest.mark.parametrize("play", [play_tournament, play_scorecard])
def test_a_result_keeps_its_version_though_a_later_one_has_the_same_file(
    play, tmp_path, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(champion, "VERSIONS", (1, 2))
        before = play("champion", out=tmp_path / "old")
    with pytest.warns(UserWarning, match="meant champion-v2"):
        assert play("champion", out=tmp_path / "old") == before
    assert [play("champion", out=tmp_path / "new").bot_versions for _ in range(2)] == [V3, V3]


def test_an_interrupted_tournament_is_finished_by_its_own_champion(tmp_path, release_v2):
    def interrupt(done, total):
        if done > total / 3:
            raise KeyboardInterrupt

    bots = {"best": "champion", "a": "random", "b": "bluffer"}
    whole = tournament(bots, **SHORT)
    with pytest.raises(KeyboardInterrupt):
        tournament(bots, out=tmp_path / "out", progress=interrupt, **SHORT)
    release_v2()
    with pytest.warns(UserWarning, match="meant champion-v1"):
        assert tournament(bots, out=tmp_path / "out", **SHORT) == whole
    assert tournament(bots, **SHORT).matrix != whole.matrix


@pytest.mark.parametrize("play", [play_tournament, play_scorecard])
def test_a_folder_that_named_v1_does_not_hold_champion_back(play, tmp_path, release_v2):
    release_v2()
    old = play("champion-v1", out=tmp_path / "{id}")
    assert play("champion", out=tmp_path / "{id}").bot_versions == V2
    with pytest.raises(ValueError, match="holds another result"):
        play("champion", out=old.out)


def test_every_saved_result_says_the_version(tmp_path):
    score = evaluate("random", "champion", save_games=1, out=tmp_path / "games", **SHORT)
    assert (score.against, score.to_dict()["bot_versions"]) == ("champion", V3)
    assert load_record(tmp_path / "games/game-000001.json").players[1] == "champion-v3"
    found = exploit("champion", num_players=2, open_deck=True, deck=(3, 1), hand_size=2)
    assert found.to_dict()["bot_versions"] == V3

    for play, name in ((play_tournament, "tournament"), (play_scorecard, "scorecard")):
        out = play("champion", out=tmp_path / name).out
        assert json.loads((out / f"{name}.json").read_text())["bot_versions"] == V3
        assert "champion-v3" in (out / "report.html").read_text()
    for file in ("tournament/matrix.csv", "tournament/ratings.csv", "scorecard/scorecard.csv"):
        versions = {(row["bot"], row["bot_version"]) for row in read_csv(tmp_path / file)}
        assert {each for each in versions if each[1] or each[0] in V3} == set(V3.items())
    rows = read_csv(tmp_path / "tournament/matrix.csv")
    assert [row["against_version"] for row in rows] == [V3.get(row["against"], "") for row in rows]


@pytest.mark.parametrize(
    "command",
    [
        "eval random --against champion --games 4",
        "tournament champion random --games 4",
        "benchmark champion --games 4",
        "exploit champion --open-deck --deck 3,1 --hand-size 2",
    ],
)
def test_every_printed_result_says_the_version(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), "--players", "2", "--max-rounds", "4"]) == 0
    assert "champion-v3" in capsys.readouterr().out


def test_v1_is_scored_on_its_own_network_and_not_the_open_deck_one():
    section = benchmark("champion-v1", num_players=2, games=2).by_players[2]
    assert section.exploitability is None and "table" in section.exploitability_note
