import json
import shutil

import numpy as np
import pytest
from scipy import stats
from text_players import Recording

from gfbf_env import BotError, Rules, compare, evaluate, text_bot
from gfbf_env.arena.intervals import difference_interval
from gfbf_env.bots.champion import FOLDER
from gfbf_env.cli.main import main

SHORT = {"num_players": 2, "goods_to_win": 2, "max_rounds": 6, "max_stack": 2}


class Seed:
    """One run of a method whose runs differ in how gladly they flip."""

    observation = "table"

    def __init__(self, rng, centre=0.0):
        self.odds = np.exp(rng.normal(centre, 0.7))

    def probabilities(self, observations, masks):
        weights = masks * [self.odds, 1, 1, 1, 1, 1, 1]
        return weights / weights.sum(axis=1, keepdims=True)


def simulated(rng, seeds, spread, luck):
    """Returns [seeds, deals], with some `luck` that all bots share."""
    return rng.normal(0, spread, (seeds, 1)) + luck + rng.normal(0, 0.5, (seeds, len(luck)))


@pytest.mark.parametrize("players", [2, 3])
def test_a_deals_return_is_the_mean_of_its_games(players, tmp_path):
    options = SHORT | {"games": 8 * players, "num_players": players}
    score = evaluate("honest", "random", **options)
    assert score.deal_returns.shape == (8,) and score.deal_returns.mean() == score.mean_return
    longer = evaluate("honest", "random", **options | {"games": 20 * players})
    assert (longer.deal_returns[:8] == score.deal_returns).all() and np.ptp(score.deal_returns)
    assert "deal_returns" not in score.to_dict()
    apart = evaluate("honest", "random", independent_deals=True, **options)
    assert apart.deal_returns.shape == (8 * players,)


def test_two_bots_get_evaluates_scores_and_a_paired_interval():
    result = compare("honest", "bluffer", "always-flip", games=4000, seed=2, **SHORT)
    a, b = (
        evaluate(bot, "always-flip", games=4000, seed=2, **SHORT) for bot in ("honest", "bluffer")
    )
    assert result.means == (a.mean_return, b.mean_return)
    assert result.difference == a.mean_return - b.mean_return
    paired = stats.ttest_rel(a.deal_returns, b.deal_returns).confidence_interval()
    assert result.interval == pytest.approx(paired, abs=5e-4)
    assert compare(["honest"], ("bluffer",), "always-flip", games=4000, seed=2, **SHORT) == result
    mirrored = compare("bluffer", "honest", "always-flip", games=4000, seed=2, **SHORT)
    assert mirrored.interval == (-result.interval[1], -result.interval[0])
    assert result.clear and {"A scores higher" in str(each) for each in (result, mirrored)} == {
        0,
        1,
    }


@pytest.mark.parametrize("games", [1, 4, 400])
@pytest.mark.parametrize("side", ["always-pass", ["honest"] * 3])
def test_a_side_is_never_clearly_better_than_itself(side, games):
    result = compare(side, side, "always-flip", games=games, **SHORT)
    assert -2 <= result.interval[0] < result.difference == 0 < result.interval[1] <= 2
    assert "not clear" in str(result)
    assert len({*result.bots[0], *result.bots[1]}) == 2 * np.size(side)


@pytest.mark.parametrize(
    ("seeds", "spreads"),
    [
        ((5, 5), (0.1, 0.1)),
        ((5, 5), (0.0, 0.0)),
        ((2, 10), (0.2, 0.05)),
        ((2, 1), (0.1, 0.0)),
        ((1, 5), (0.0, 0.1)),
        ((1, 1), (0.0, 0.0)),
    ],
)
def test_the_interval_holds_the_truth_for_sides_of_any_size(seeds, spreads):
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        luck = rng.normal(0, 0.5, 200)
        sides = [simulated(rng, *side, luck) for side in zip(seeds, spreads, strict=True)]
        low, high = difference_interval(*sides, Rules(2))
        held.append(low <= 0 <= high)
    assert np.mean(held) >= 0.92


def test_seeds_that_differ_more_than_deals_get_welchs_interval():
    rng = np.random.default_rng(0)
    a, b = (simulated(rng, 5, 0.1, np.zeros(100_000)) for _ in "ab")
    welch = stats.ttest_ind(a.mean(axis=1), b.mean(axis=1), equal_var=False).confidence_interval()
    assert difference_interval(a, b, Rules(2)) == pytest.approx(welch, abs=1e-3)


@pytest.mark.parametrize("trials", [12, pytest.param(400, marks=pytest.mark.slow)])
def test_two_sets_of_one_methods_seeds_seldom_differ_though_two_of_its_runs_do(trials):
    rng, sets, singles = np.random.default_rng(0), [], []
    for trial in range(trials):
        a, b = ([Seed(rng) for _ in range(5)] for _ in "ab")
        sets.append(compare(a, b, "honest", games=400, seed=trial, **SHORT).clear)
        singles.append(compare(a[0], b[0], "honest", games=400, seed=trial, **SHORT).clear)
    print(f"0 is held in {1 - np.mean(sets):.1%}, and by single runs in {1 - np.mean(singles):.1%}")
    assert sum(sets) <= np.ceil(0.08 * trials) < sum(singles)


def test_a_better_method_is_found_and_the_words_say_what_is_covered():
    rng = np.random.default_rng(0)
    good, poor = ([Seed(rng, centre) for _ in range(5)] for centre in (2, -2))
    both, one, none = (
        str(compare(a, b, "honest", games=400, **SHORT))
        for a, b in ((poor, good), (good[0], poor), (good[0], poor[:1]))
    )
    assert "is clear: B scores higher" in both and "each side's seeds" in both
    assert "is clear: A scores higher" in one and "between B's seeds" in one
    assert "luck of the deals only" in none


def test_the_command_takes_variant_folders_and_says_what_it_left_out(tmp_path, capsys):
    variant = tmp_path / "variants" / "1-\x1b[red]"
    for seed, version in ((2, 1), (10, 2), (11, None)):
        (variant / f"seed-{seed}").mkdir(parents=True)
        if version:
            shutil.copy(FOLDER / f"champion-v{version}-3p.onnx", variant / f"seed-{seed}/bot.onnx")
    command = ["compare", str(variant), "heuristic", "--players", "3", "--games", "60"]
    assert main([*command, "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    listed = compare(
        [variant / "seed-2", variant / "seed-10"], "heuristic", games=60, num_players=3
    )
    assert data == listed.to_dict() | {"unfinished": [str(variant / "seed-11")]}
    assert data["against"] in data["bot_versions"]
    assert main(command) == 0
    text = capsys.readouterr().out
    assert "2 seeds" in text and "seed-11" in text and "\x1b" not in text

    with pytest.warns(UserWarning, match="trained under"):
        misplaced = compare(variant, "heuristic", "random", games=2, **SHORT)
    assert list(misplaced.other_rules) == list(misplaced.bots[0])
    assert "was made for other rules" in str(misplaced)
    for folder, cause in ((tmp_path, "a whole sweep"), (variant / "seed-11", "no finished run")):
        with pytest.raises(ValueError, match=cause):
            compare(folder, "heuristic")


def test_no_reply_is_paid_for_unasked_or_lost_when_a_later_bot_fails():
    bot = text_bot(model := Recording(), name="paid", in_flight=1)
    broken = type("Broken", (), {"probabilities": lambda *_: 1 / 0})()
    with pytest.raises(ValueError, match="may cost money"):
        compare("random", ["random", bot])
    with pytest.raises(FileNotFoundError):
        compare(bot, "missing.onnx", games=4)
    assert not model.calls
    with pytest.raises(BotError, match="'Broken'") as caught:
        compare(bot, broken, "random", games=4, **SHORT)
    paid = len(model.calls)
    assert caught.value.paid_calls
    usage = compare(bot, "honest", "random", games=4, **SHORT).text_usage["paid"]
    assert usage["calls"] == usage["reused_calls"] == len(model.calls) == paid > 0


@pytest.mark.parametrize(
    ("side", "keywords", "cause"),
    [
        ([], {}, "list of 1 to 1,000"),
        (["random"] * 1001, {}, "list of 1 to 1,000"),
        ({"random": 1}, {}, "not a dict"),
        (3, {}, "is not a bot"),
        (["random"] * 5, {"games": 20_000_000}, "limit is 100,000,000"),
        ("random", {"gmes": 2}, "Did you mean 'games'"),
    ],
)
def test_bad_arguments_are_refused(side, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        compare(side, "random", **keywords)
