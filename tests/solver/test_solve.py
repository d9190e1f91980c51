import json

import numpy as np
import onnx
import pytest
import whole_game
from games import table
from paths import FORMATS

import gfbf_env
from gfbf_env import Rules
from gfbf_env.cli.main import main
from gfbf_env.engine.layout import HISTORY_SIZE, ROUND_BITS, TABLE_SIZE
from gfbf_env.solver import matrix_games, solved_bots
from gfbf_env.solver.best_response import value_against_schedule
from gfbf_env.solver.limits import _count_stacks, _owners_hands
from gfbf_env.solver.tree import round_tree

SMALL = {"deck": (5, 2), "hand_size": 3, "goods_to_win": 3, "max_rounds": 6}
SMALL_FLAGS = "--deck 5,2 --hand-size 3 --goods-to-win 3 --max-rounds 6"
SAMPLE = FORMATS / "solved-bot-v1.onnx"
TINY = {"deck": (4, 2), "hand_size": 2, "goods_to_win": 2}


def test_the_known_values():
    for rounds, known in ((200, -0.015996), (20, -0.006565)):
        assert gfbf_env.solve(max_rounds=rounds).first_owner_value == pytest.approx(known, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        TINY | {"max_rounds": 3},
        TINY | {"max_rounds": 3, "good_stays": True, "direction": "right"},
        TINY | {"max_rounds": 3, "bad_stays": True, "owner_must_flip": "untouched"},
        TINY | {"max_rounds": 5, "max_stack": 1},
        TINY | {"max_rounds": 2, "hand_size": 3, "deck": (4, 3), "preset": "reviews"},
        TINY | {"max_rounds": 2, "hand_size": 4, "deck": (5, 3), "max_stack": 3},
        TINY | {"max_rounds": 3, "hand_size": 3, "max_stack": 2, "goods_to_win": 3},
        # Two Goods in each Party leave both hands empty.
        {"max_rounds": 4, "hand_size": 2, "deck": (4, 1), "goods_to_win": 3, "max_stack": 2},
    ],
    ids=lambda options: ",".join(map(str, options.values())),
)
def test_the_value_is_that_of_the_whole_game_as_one_linear_program(options):
    expected = whole_game.value(**options)
    assert abs(expected) > 1e-3
    assert gfbf_env.solve(**options).first_owner_value == pytest.approx(expected, abs=1e-8)


def test_the_simplex_agrees_with_its_fallback_on_degenerate_games(monkeypatch):
    rng = np.random.default_rng(0)
    starts = np.append(0, rng.integers(1, 12, 60).cumsum())
    shape = (starts[-1], 5)
    payoffs = rng.integers(-1, 2, shape) * (1 - rng.choice([0, 1e-12, 1e-7], shape))
    fast = matrix_games.solve_games(payoffs, starts)
    monkeypatch.setattr(matrix_games, "MAX_GAP", -1.0)
    slow = matrix_games.solve_games(payoffs, starts)
    assert fast.values == pytest.approx(slow.values, abs=1e-8)
    for found in (fast, slow):
        for game, value in enumerate(found.values):
            rows = slice(starts[game], starts[game + 1])
            assert (found.rows[rows] @ payoffs[rows]).min() > value - 1e-8
            assert (payoffs[rows] @ found.columns[game]).max() < value + 1e-8


def test_a_strategy_can_be_read():
    solution = gfbf_env.solve(deck=(3, 1), hand_size=2, goods_to_win=2, max_rounds=3)
    # The last round, and a Good wins for whoever flips it. Against GB and BG, a flip gives the
    # owner -1 and +1, and a pass +1 and 0. So each side takes its first option a third of the time.
    last = solution.strategy(["GB", ""], ["G", "G"], round=2)
    assert last.value == pytest.approx(1 / 3)
    assert last.stacks == pytest.approx({"GB": 1 / 3, "BG": 2 / 3})
    assert last.flips[2] == pytest.approx((2 / 3, 1 / 3))
    assert sum(deal.chance for deal in solution.deals) == pytest.approx(1)
    for deal in solution.deals:
        first = solution.strategy([deal.owner_hand, deal.other_hand])
        assert first.value == deal.value
        assert sum(first.stacks.values()) == pytest.approx(1)
    with pytest.raises(ValueError, match="round must be a whole number from 0 to 2"):
        solution.strategy(["GB", "GG"], round=3)
    with pytest.raises(ValueError, match="4 Goods, and the deck has 3"):
        solution.strategy(["GG", "GG"])


def test_a_saved_table_bot_is_as_exploitable_as_reported(tmp_path):
    solution, path = gfbf_env.solve(**SMALL), tmp_path / "bot.onnx"
    reported = solution.save(path)
    onnx.checker.check_model(onnx.load(path), full_check=True)
    measured = gfbf_env.exploit(path, rules=solution.rules)
    assert measured.kind == "exact"
    assert measured.exploitability == pytest.approx(reported, abs=1e-6)
    assert reported < gfbf_env.exploit("random", rules=solution.rules).exploitability / 2


def exploitability_by_round(path, rules):
    """That of a "history" bot that reads nothing of the history but the round."""
    bot, tree = gfbf_env.load_bot(path, rules=rules), round_tree(rules)
    rows = np.pad(tree.observations, ((0, 0), (0, HISTORY_SIZE - TABLE_SIZE)))

    def policy(finished):
        bits = finished >> np.arange(ROUND_BITS) & 1
        rows[:, gfbf_env.observation_layout("history")["round"]] = bits
        return bot.probabilities(rows, tree.masks)

    return value_against_schedule(tree, map(policy, reversed(range(rules.max_rounds))))


@pytest.mark.parametrize("options", [{}, {"bad_stays": True, "owner_must_flip": "untouched"}])
def test_a_saved_history_bot_cannot_be_exploited(tmp_path, options):
    solution, path = gfbf_env.solve(**SMALL, **options), tmp_path / "bot.onnx"
    assert solution.save(path, "history") == pytest.approx(0, abs=1e-6)
    assert exploitability_by_round(path, solution.rules) == pytest.approx(0, abs=1e-6)


def test_a_bot_saved_by_the_first_format_still_plays_perfectly():
    bot = gfbf_env.load_bot(SAMPLE)
    assert bot.rules == Rules(2, open_deck=True, max_rounds=3, **TINY)
    assert exploitability_by_round(SAMPLE, bot.rules) == pytest.approx(0, abs=1e-6)
    unknown = table(["GGGGGB", "GGGBBB"], observation="history").last()[0]
    chances = bot.probabilities(unknown["observation"][None], unknown["action_mask"][None])
    assert chances.tolist() == [[0, 0, 0.5, 0.5, 0, 0, 0]]


def test_saving_loses_nothing(tmp_path, monkeypatch):
    solution, path = gfbf_env.solve(**SMALL), tmp_path / "bot.onnx"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="already exists"):
        solution.save(path)
    with pytest.raises(ValueError, match="Valid: table, history"):
        solution.save(path, "counts", overwrite=True)
    monkeypatch.setattr(solved_bots, "MAX_TABLE_BYTES", 100)
    with pytest.raises(ValueError, match="lower max_rounds"):
        solution.save(path, "history", overwrite=True)
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"num_players": 3}, "two players, not 3"),
        ({"wild_cards": "sad"}, "wild cards"),
        ({"open_deck": False}, "Set open_deck"),
        ({"deck": (18, 7), "hand_size": 12}, "too large.*Lower max_stack"),
        ({"max_rounds": 1_000_000}, "too long.*max_rounds can be at most"),
    ],
)
def test_what_cannot_be_solved_is_refused_before_any_work(options, reason, monkeypatch):
    monkeypatch.delattr("gfbf_env.solver.solution.round_tree")
    with pytest.raises(ValueError, match=reason):
        gfbf_env.solve(**options)


@pytest.mark.parametrize("every_stack", [True, False])
def test_the_size_estimate_is_a_close_upper_bound(every_stack):
    rules = Rules(2, deck=(5, 4), hand_size=4, goods_to_win=3, good_stays=True)
    estimate = sum(_count_stacks(*hand, 8, every_stack) for hand in _owners_hands(rules))
    assert 1 <= estimate / len(round_tree(rules, every_stack).stacks.size) < 1.2


def test_the_command(tmp_path, capsys):
    solution, path = gfbf_env.solve(**SMALL), tmp_path / "bot.onnx"
    assert main(["solve", *SMALL_FLAGS.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == solution.to_dict()
    command = ["solve", *SMALL_FLAGS.split(), "--out", str(path)]
    assert main(command) == 0
    assert f"{solution.first_owner_value:+.6f}" in capsys.readouterr().out
    assert gfbf_env.load_bot(path).rules == solution.rules
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err
    assert main([*command, "--overwrite", "--observation", "history"]) == 0
    assert gfbf_env.load_bot(path).observation == "history"
