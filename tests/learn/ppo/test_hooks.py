import csv

import numpy as np
import pytest
import torch
from stateful import Counting
from torch import nn

import gfbf_env
from gfbf_env import Action, BatchEnv, BotError, load_bot
from gfbf_env.learn.common.checkpoints import read_newest_checkpoint

UPDATE = 128 * 32
SHORT = {"games": 128, "steps": 32, "minibatch": 256, "hidden": [32], "threads": 1, "scores": 0}
SIZE = BatchEnv(1).reset().observation.shape[1]


def train(out, updates, config="quick", settings=(), **hooks):
    overrides = SHORT | {"moves": updates * UPDATE, "eval_games": 4} | dict(settings)
    return gfbf_env.train(config, out, overrides=overrides, **hooks)


def policy_of(bot):
    batch = BatchEnv(300, seed=0)
    step = batch.reset()
    for _ in range(9):
        step = batch.step(batch.sample_actions(step.action_mask.astype(np.float32)))
    return load_bot(bot).probabilities(*step[:2]), step.action_mask


def logged(run, name):
    with (run / "metrics.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["name"] == name]
    return [(int(row["moves"]), float(row["value"])) for row in rows]


def small_network(activation=nn.Tanh, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(SIZE, 8), activation(), nn.Linear(8, 7))


def every_hook(**changes):
    hooks = {"network": small_network(), "opponents": [Counting(), "heuristic"]}
    return hooks | {"shape_rewards": lambda rows: rows.reward - 0.01 * (rows.game % 3)} | changes


def fail_at(update):
    def callback(moves, metrics, bot):
        if moves == update * UPDATE:
            raise ZeroDivisionError

    return callback


@pytest.mark.parametrize("hidden", [[32], [64]])  # the second takes the sparse products
def test_a_hook_that_changes_nothing_trains_the_same_bot(tmp_path, hidden):
    def careless(rows):
        rows.action[:], rows.next_row[:] = 0, 10**9
        return rows.reward

    settings = {"hidden": hidden, "exploiter_share": 0.2}
    plain = train(tmp_path / "plain", 3, settings=settings)
    shaped = train(tmp_path / "shaped", 3, settings=settings, shape_rewards=careless)
    assert shaped.bot.read_bytes() == plain.bot.read_bytes()


def test_no_key_is_ignored_under_hooks(tmp_path):
    changes = [{}, {"past_share": 0.5}, {"exploiter_share": 0.3}, {"precision": "bfloat16"}]
    changes += [{"hidden": [16]}, {"critic_sees_cards": False}, {"discount": 0.5}]
    changes += [{"rivals": 1, "rival_moves": 1, "league_moves": 1}]
    runs = [
        train(tmp_path / str(n), 2, settings=each, **every_hook()) for n, each in enumerate(changes)
    ]
    assert len({policy_of(run.bot)[0].tobytes() for run in runs}) == len(changes)


def test_a_run_with_hooks_resumes_exactly_after_one_of_them_fails(tmp_path):
    calls, shape = [], every_hook()["shape_rewards"]

    def fragile(rows):
        calls.append(len(rows))
        assert len(calls) < 4
        return shape(rows)

    whole = train(tmp_path / "whole", 4, **every_hook())
    with pytest.raises(AssertionError):
        train(tmp_path / "run", 4, **every_hook(shape_rewards=fragile))
    assert read_newest_checkpoint(tmp_path / "run")["moves"] == 2 * UPDATE
    resumed = train(tmp_path / "run", 4, resume=True, **every_hook(network=small_network(seed=1)))
    np.testing.assert_equal(*(read_newest_checkpoint(run.out) for run in (resumed, whole)))


def test_other_hooks_are_refused_on_resuming(tmp_path):
    file, run = tmp_path / "bot.onnx", tmp_path / "run"
    gfbf_env.export_bot(small_network(), file)
    train(run, 1, **every_hook(opponents=file))
    train(tmp_path / "started", 1, start_from=file)
    for change, cause in [
        ({"opponents": None}, "began with opponents"),
        ({"opponents": [file, "random"]}, "opponents changed"),
        ({"shape_rewards": lambda rows: rows.reward}, "shape_rewards changed"),
        ({"network": small_network(nn.ReLU), "same_hooks": True}, "plays otherwise"),
    ]:
        with pytest.raises(ValueError, match=cause):
            train(run, 2, resume=True, **every_hook(opponents=file) | change)
    gfbf_env.export_bot(small_network(seed=1), file)
    with pytest.raises(ValueError, match="start_from changed"):
        train(tmp_path / "started", 2, resume=True, start_from=file)
    with pytest.raises(ValueError, match="opponents changed"):
        train(run, 2, resume=True, **every_hook(opponents=file))
    assert train(run, 2, resume=True, same_hooks=True, **every_hook(opponents=file)).bot.exists()
    assert gfbf_env.export_bot(run, file).read_bytes() == (run / "bot.onnx").read_bytes()
    with pytest.raises(ZeroDivisionError):
        train(
            run, 4, resume=True, same_hooks=True, callback=fail_at(3), **every_hook(opponents=file)
        )
    with pytest.raises(ValueError, match="only train.. can rebuild"):
        gfbf_env.export_bot(run, file)


def test_a_run_against_opponents_can_be_exported_without_them(tmp_path):
    run = train(tmp_path, 1, opponents=Counting())
    again = gfbf_env.export_bot(tmp_path, tmp_path / "again.onnx")
    assert again.read_bytes() == run.bot.read_bytes()


class Shifted(nn.Module):
    def __init__(self, shift):
        super().__init__()
        self.layers, self.shift = small_network(), torch.tensor(shift)

    def forward(self, observations):
        return self.layers(observations) + self.shift


def test_masking_holds_for_any_logits(tmp_path):
    never = [0.0] * 6 + [-torch.inf]  # the last action is never legal without wild cards
    plain, *others = (
        policy_of(train(tmp_path / str(n), 2, network=Shifted(shift)).bot)[0]
        for n, shift in enumerate([0.0, -200.0, never])
    )
    np.testing.assert_allclose(others, [plain] * 2, atol=0.01)


def test_the_logged_return_is_that_of_a_match(tmp_path):
    rules = {"num_players": 5, "goods_to_win": 2}
    still = {"rules": rules, "learning_rate": 1e-9, "final_learning_rate": 0.0, "minibatch": 4096}
    still |= {"random_starts": 0.7, "past_share": 0.5, "steps": 512, "games": 1024}
    run = train(tmp_path, 1, settings=still, opponents="honest")
    match = gfbf_env.evaluate(run.bot, "honest", games=5000, **rules)
    assert logged(tmp_path, "games/return")[0][1] == pytest.approx(match.mean_return, abs=0.025)


def test_nothing_after_the_last_update_costs_the_bot(tmp_path):
    def odd(moves, metrics, bot):
        metrics |= {"$_$ \\x": 1e30, "": np.nan, "=\n": np.inf}

    run = train(tmp_path / "odd", 1, settings={"scores": 1}, callback=odd)
    assert (run.out / "curves.png").exists()
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "failed", 1, settings={"scores": 1}, callback=fail_at(1))
    assert (tmp_path / "failed" / "bot.onnx").read_bytes() == run.bot.read_bytes()


def test_an_own_network_learns_to_beat_its_opponents(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(SIZE, 32), nn.Tanh(), nn.Linear(32, 7))
    before = network[0].weight.clone()
    faster = {"average_rate": 1.0, "magnet_weight": 0.0, "epochs": 2, "past_share": 0.0}
    run = train(tmp_path, 40, settings=faster, network=network, opponents="honest")
    assert torch.equal(network[0].weight, before)
    returns = [value for _, value in logged(tmp_path, "games/return")]
    assert np.mean(returns[-5:]) > np.mean(returns[:5]) + 0.2
    assert gfbf_env.evaluate(run.bot, "honest", games=400).mean_return > 0.3


@pytest.mark.parametrize("liked", [Action.FLIP, Action.PASS])
def test_shaped_rewards_decide_what_is_learned(tmp_path, liked):
    settings = {"average_rate": 1.0, "discount": 0.0}
    run = train(tmp_path, 6, settings=settings, shape_rewards=lambda rows: rows.action == liked)
    chances, masks = policy_of(run.bot)
    assert chances[masks[:, Action.FLIP] & masks[:, Action.PASS] > 0, liked].mean() > 0.75


def test_it_starts_from_a_bots_weights(tmp_path):
    run = train(tmp_path, 1, settings={"learning_rate": 1e-9}, start_from="champion-v1")
    np.testing.assert_allclose(policy_of(run.bot)[0], policy_of("champion-v1")[0], atol=1e-3)


@pytest.mark.parametrize("hooks", [{}, {"opponents": "random"}])
def test_a_failing_callback_loses_nothing_and_its_metrics_are_logged(tmp_path, hooks):
    def note(moves, metrics, bot):
        metrics["=mine"] = policy_of(bot)[0].sum(axis=1).mean() * moves
        if moves == 2 * UPDATE:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        train(tmp_path, 4, callback=note, **hooks)
    with (tmp_path / "metrics.csv").open("a", encoding="utf-8") as file:
        file.write(f"{3 * UPDATE},'=mine,-1\n{3 * UPDATE},cut")
    train(tmp_path, 4, callback=note, resume=True, **hooks)
    expected = [(n * UPDATE, n * UPDATE) for n in (1, 2, 3, 4)]
    np.testing.assert_allclose(logged(tmp_path, "'=mine"), expected, rtol=1e-4)


def test_kept_checkpoints_stay_and_load(tmp_path):
    policies = {}

    def note(moves, metrics, bot):
        policies[moves] = policy_of(bot)[0]

    settings = {"keep_every": 2 * UPDATE, "checkpoint_seconds": 0}
    train(tmp_path, 9, settings=settings, callback=note)
    files = {int(file.stem) // UPDATE: file for file in tmp_path.glob("checkpoints/*.npz")}
    assert sorted(files) == [2, 4, 6, 7, 8, 9]
    for number in (2, 4, 6, 8):
        chances = policy_of(files[number])[0]
        np.testing.assert_allclose(chances, policies[number * UPDATE], atol=1e-5)
    assert np.abs(policies[2 * UPDATE] - policies[8 * UPDATE]).max() > 0.01
    with pytest.raises(BotError, match="keep_every"):
        load_bot(files[7])


@pytest.mark.parametrize(
    ("hooks", "cause"),
    [
        ({"network": "net.pt"}, "must be a torch module"),
        ({"network": nn.Linear(SIZE, 5)}, "7"),
        ({"network": nn.Sequential(nn.Linear(SIZE, 7), nn.Softmax(1))}, "logits alone"),
        ({"network": nn.Linear(SIZE, 7).requires_grad_(False)}, "no weights"),
        ({"network": nn.Linear(SIZE, 7), "start_from": "champion"}, "network or start_from"),
        ({"start_from": "heuristic"}, "plain layers"),
        ({"opponents": []}, "opponents is empty"),
        ({"opponents": "random", "settings": {"past_share": 1.0}}, "no games for the opponents"),
        ({"callback": 3}, "callback must be a function"),
    ],
)
def test_a_bad_hook_is_refused_before_the_folder_holds_a_run(tmp_path, hooks, cause):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path, 1, **hooks)
    assert not (tmp_path / "config.toml").exists()


@pytest.mark.parametrize(
    ("hooks", "cause"),
    [
        ({"shape_rewards": lambda rows: rows.reward[1:]}, "finite reward for each"),
        ({"shape_rewards": lambda rows: rows.reward + np.nan}, "finite reward for each"),
        ({"callback": lambda moves, metrics, bot: metrics.update(a="b")}, "a number by name"),
    ],
)
def test_a_bad_answer_names_its_hook(tmp_path, hooks, cause):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path, 1, **hooks)


def test_other_algorithms_refuse_opponents(tmp_path):
    with pytest.raises(ValueError, match="opponents needs algorithm = 'ppo', not 'tree'"):
        gfbf_env.train("tree", tmp_path, opponents="random")
