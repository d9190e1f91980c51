from collections import defaultdict

import numpy as np
import pytest
import torch
from games import main_rule_sets

import gfbf_env
from gfbf_env import Rules
from gfbf_env.learn.common.handover import with_open_deck
from gfbf_env.learn.config import load_config
from gfbf_env.learn.export.writer import check_positions, write_bot
from gfbf_env.learn.registry import make_trainer
from gfbf_env.learn.tree.stages import attack, locate, plan_stages
from gfbf_env.rollouts.games import Turn

TINY = {"hidden": [16], "critic_hidden": [16], "games": 16, "trees": 8, "threads": 1}
TINY |= {"scores": 0, "eval_games": 4}
SMALL = Rules(2, open_deck=True, deck=(5, 2), hand_size=3, goods_to_win=2, max_rounds=20)


def test_a_short_run_halves_exact_exploitability_on_small_rules(tmp_path):
    short = {"hidden": [64, 64], "critic_hidden": [32], "games": 64, "trees": 32, "moves": 800_000}
    short |= {"learning_rate": 0.005, "magnet_weight": 0.5, "magnet_rate": 0.05, "cycles": 0}
    short |= {"average_rate": 0.03, "exploiter_share": 0.0, "heuristic_share": 0.0}
    short |= {"observation": "table", "rules": SMALL}
    run = gfbf_env.train("tree", tmp_path, overrides=TINY | short)
    trained, untrained = (gfbf_env.exploit(bot, rules=SMALL) for bot in (run.bot, "random"))
    assert trained.exploitability < untrained.exploitability / 2


@main_rule_sets
def test_every_stage_runs_under_any_rules(options):
    level = ("table", "counts", "history")[options["num_players"] % 3]
    changes = {"rules": options, "observation": level, "moves": 40_000, "cycles": 1}
    trainer, stages = make_trainer(load_config("tree", TINY | changes)), set()
    while trainer.moves < 40_000:
        metrics = trainer.update()
        stages.add(metrics["schedule/stage"])
        assert np.isfinite(list(metrics.values())).all()
    assert stages >= {0, 1, 2}


def test_the_policy_depends_on_its_observation_alone(tmp_path):
    run = gfbf_env.train("tree", tmp_path, overrides=TINY | {"moves": 50_000})
    bot, env, seen = gfbf_env.load_bot(run.bot), gfbf_env.env(), []
    for hands in (["GGGBB", "GGGGG", "GGGBB", "GGGBB"], ["GGGBB", "GBBBB", "GGGGG", "GGGGG"]):
        env.reset(seed=0, options={"hands": hands, "owner": 0})
        obs = env.last()[0]
        seen.append((env.state(), bot.probabilities([obs["observation"]], [obs["action_mask"]])))
    assert not np.array_equal(seen[0][0], seen[1][0])
    assert np.array_equal(seen[0][1], seen[1][1]) and seen[0][1].max() != 0.5

    trainer = make_trainer(load_config(run.out / "config.toml"))
    assert trainer.state_dict()["columns/obs"].max() < len(obs["observation"])


def test_two_players_train_the_policy_that_is_exported_and_resume_exactly(tmp_path):
    config = load_config("tree", TINY | {"rules": Rules(2), "moves": 20_000, "cycles": 0})
    trainer = make_trainer(config)
    while trainer.moves < 8000:
        trainer.update()
    write_bot(trainer.policy(), tmp_path / "bot.onnx", config.rules, "counts", {})
    turn = Turn(*check_positions(config.rules, "counts"))
    known = with_open_deck(torch.from_numpy(turn.obs))[1]
    assert 0.05 < known.float().mean() < 0.95
    frozen = trainer._actors(attack(config))[0].act(turn, np.arange(len(known)))
    exported = gfbf_env.load_bot(tmp_path / "bot.onnx").probabilities(*turn)
    np.testing.assert_allclose(frozen, exported, atol=1e-3)

    resumed = make_trainer(config)
    resumed.load_state_dict(trainer.state_dict())
    assert trainer.update()["schedule/stage"] == resumed.update()["schedule/stage"] == 1
    np.testing.assert_equal(resumed.state_dict(), trainer.state_dict())


def test_the_policy_stands_still_while_a_fresh_exploiter_trains():
    trainer = make_trainer(load_config("tree", TINY | {"moves": 150_000, "cycles": 1}))
    while trainer.update()["schedule/stage"] < 2:
        pass
    before = trainer.state_dict()
    assert trainer.update()["schedule/stage"] == 2
    after = trainer.state_dict()
    changed = {name.split("/")[0] for name in before if (before[name] != after[name]).any()}
    assert changed >= {"exploiter", "critic"} and not changed & {"network", "average"}


def test_a_slow_answer_plays_whole_games_and_moves_the_policy_less():
    changes = {"moves": 380_000, "loop_length": 6, "cycles": 1, "slow_cycles": 1, "game_rounds": 2}
    trainer = make_trainer(load_config("tree", TINY | changes))
    longest, steps = defaultdict(int), defaultdict(list)
    while trainer.moves < changes["moves"]:
        before = trainer.state_dict()["network/head.weight"].copy()
        metrics = trainer.update()
        stage = metrics["schedule/stage"]
        group = "games" if stage in (2, 4, 5) else "short_games"  # only the first are whole
        assert {name.split("/")[0] for name in metrics} <= {"schedule", "loss", group}
        longest[stage] = max(longest[stage], metrics.get(f"{group}/rounds_each", 0))
        steps[stage].append(np.abs(trainer.state_dict()["network/head.weight"] - before).mean())
    answer, long_attack, slow_answer = 3, 4, 5
    assert 0 < longest[1] <= 2 < longest[slow_answer]
    assert 0 == max(steps[long_attack]) < np.mean(steps[slow_answer]) < np.mean(steps[answer]) / 2


def test_the_loop_takes_its_share_of_the_moves_and_ends_at_the_given_entropy():
    stages = plan_stages(load_config("tree", {"loop_length": 17, "cycles": 1, "entropy": 0.001}))
    assert [locate(stages, moves, 2000)[0] for moves in (99, 100, 1799, 1800)] == [0, 1, 1, 2]
    ends = stages[1].policy.at(1), stages[3].policy.at(0), stages[3].policy.at(1)
    assert [sizes.entropy for sizes in ends] == pytest.approx([0.001] * 3)


@pytest.mark.parametrize("key", ["cycles", "slow_cycles"])
def test_more_cycles_leave_the_earlier_stages_as_they_were(key):
    few, more = (plan_stages(load_config("tree", {key: cycles})) for cycles in (1, 3))
    short, long = (1000 * sum(stage.length for stage in stages) for stages in (few, more))
    for moves in range(0, short, 250):
        assert locate(few, moves, short) == locate(more, moves, long)
    assert locate(few, 0, short) == (0, 0) and locate(few, short, short) == (len(few) - 1, 1)


def test_a_rate_that_diverges_is_named():
    trainer = make_trainer(load_config("tree", TINY | {"learning_rate": 1e30}))
    with pytest.raises(ValueError, match="diverged"):
        for _ in range(30):
            trainer.update()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"exploiter_share": 0.9, "heuristic_share": 0.2}, "add up to at most 1"),
        ({"branch_reach": 0}, "branch_reach"),
    ],
)
def test_a_bad_setting_is_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        load_config("tree", changes)
