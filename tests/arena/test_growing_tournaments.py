"""Adding bots to a saved tournament, and the payoff tensor."""

import itertools
import json
import shutil

import numpy as np
import pytest
from paths import FORMATS

from gfbf_env import Rules, evaluate, tournament
from gfbf_env.arena import schedule, seatings
from gfbf_env.cli.main import main

BOTS = ["always-flip", "random", "honest", "bluffer"]


@pytest.fixture
def matches(monkeypatch):
    """The names in each pairing that is played."""
    played, real = [], schedule.play_games

    def noting(bots, *arguments, **keywords):
        played.extend([[bot.name for bot in bots]] * (len(bots) == 2))
        return real(bots, *arguments, **keywords)

    monkeypatch.setattr(schedule, "play_games", noting)
    return played


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("folder", ["cup", "cup-{id}"])
def test_one_more_bot_plays_only_its_own_matches(tmp_path, matches, players, folder):
    options = {"games": 60, "num_players": players, "max_rounds": 20}
    tournament(BOTS[:3], out=tmp_path / folder, **options)
    matches.clear()
    grown = tournament(BOTS, out=tmp_path / folder, **options)
    assert len(matches) == 3 * (players - 1) and all("bluffer" in pair for pair in matches)
    matches.clear()
    assert tournament(BOTS, out=tmp_path / folder, **options) == grown and not matches
    assert grown == tournament(BOTS, **options)
    assert json.loads((grown.out / "tournament.json").read_text())["bots"] == BOTS
    assert len(list(tmp_path.iterdir())) == (2 if "{id}" in folder else 1)


def test_saved_games_stay_when_a_bot_is_added(tmp_path):
    options = {"games": 6, "num_players": 3, "max_rounds": 20, "save_games": 2, "out": tmp_path}
    tournament(BOTS[:3], **options)
    before = {file: file.read_bytes() for file in tmp_path.glob("games/*/*.json")}
    tournament(BOTS, **options)
    assert {"0-v-1", "mixed-tables"} <= {file.parent.name for file in before}
    for file, data in before.items():
        moved = tmp_path / "earlier/1" / file.relative_to(tmp_path)
        assert (moved if "mixed" in file.parent.name else file).read_bytes() == data
    assert len(list(tmp_path.glob("games/mixed-tables/*.json"))) == 2


def test_a_tournament_of_the_first_release_takes_one_more(tmp_path, matches):
    old = shutil.copytree(FORMATS / "tournament-v1", tmp_path / "old")
    saved = json.loads((old / "tournament.json").read_text())
    options = {"games": saved["games"], "seed": saved["seed"], "rules": Rules(**saved["rules"])}
    grown = tournament([*saved["bots"], "honest"], out=old, **options)
    assert grown.matrix[0][:2] == saved["matrix"][0] and len(matches) == 2
    assert tournament([*saved["bots"], "honest"], out=old, **options) == grown


@pytest.mark.parametrize("bots", [BOTS[:2], BOTS[::-1], ["random", *BOTS[1:]]])
def test_fewer_or_other_bots_are_still_refused(tmp_path, bots):
    tournament(BOTS[:3], games=6, num_players=2, out=tmp_path)
    with pytest.raises(FileExistsError, match="holds another result"):
        tournament(bots, games=6, num_players=2, out=tmp_path)


@pytest.mark.parametrize("players", [3, 4])
def test_the_tensor_agrees_with_the_matrix_and_turns_with_the_table(players):
    seen = []
    result = tournament(
        ["always-flip", "honest", "always-pass"],
        games=1200,
        num_players=players,
        max_rounds=30,
        payoff_tensor=True,
        progress=lambda *counts: seen.append(counts),
    )
    tensor = np.array(result.payoff_tensor)
    assert tensor.shape == (3,) * players + (players,)
    assert seen[-1] == (result.total_games,) * 2 and seen == sorted(seen)
    np.testing.assert_allclose(tensor.sum(axis=-1), 0, atol=1e-9)
    for lineup in itertools.product(range(3), repeat=players):
        np.testing.assert_allclose(tensor[lineup[1:] + lineup[:1]], np.roll(tensor[lineup], -1))
    for (i, j), seat in itertools.product(itertools.permutations(range(3), 2), range(players)):
        lineup = tuple(i if each == seat else j for each in range(players))
        assert tensor[lineup][seat] == pytest.approx(result.matrix[i][j], abs=0.1)
    assert np.ptp(result.matrix) > 0.5


def test_a_saved_tensor_grows_too(tmp_path, capsys):
    command = ["tournament", "--players", "3", "--games", "30", "--payoff-tensor", "--json"]
    for count in (2, 3):
        capsys.readouterr()
        assert main([*command, "--out", str(tmp_path), *BOTS[:count]]) == 0
    fresh = tournament(BOTS[:3], games=30, num_players=3, payoff_tensor=True)
    assert json.loads(capsys.readouterr().out)["payoff_tensor"] == fresh.payoff_tensor


def test_too_large_a_tensor_is_refused():
    assert len(seatings.distinct_lineups(2, 4)) == 4
    with pytest.raises(ValueError, match="32,768 lineups, and the limit is 20,000"):
        tournament(["random"] * 8, num_players=5, payoff_tensor=True)


@pytest.mark.parametrize("independent", [False, True])
def test_saved_games_can_have_independent_deals(tmp_path, independent):
    evaluate("random", games=8, save_games=8, out=tmp_path, independent_deals=independent)
    deals = {str(json.loads(file.read_text())["deal"]) for file in tmp_path.glob("game-*.json")}
    assert len(deals) == (8 if independent else 2)
