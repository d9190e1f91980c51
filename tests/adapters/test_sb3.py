"""Stable-Baselines3: the vector environment, self-play, and export."""

import base64
import json
import pickle
import random
import runpy
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from paths import ROOT
from sb3_contrib import ARS, MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import gfbf_env
from gfbf_env import Rules, SB3VecEnv, export_bot, load_bot
from gfbf_env.cli.main import main
from gfbf_env.learn.config import load_config
from gfbf_env.learn.maskable_ppo.trainer import MaskablePPOTrainer
from gfbf_env.speed import workloads

SMALL = {"games": 16, "steps": 4, "minibatch": 32, "hidden": [16], "pool": 2, "pool_every": 1}
pytestmark = pytest.mark.filterwarnings("ignore:.*is forfeited")


def single(**keywords):
    return gymnasium.make("gfbf/SingleAgent-v0", **keywords)


def test_the_checker_passes():
    check_env(single())


@pytest.mark.parametrize("keywords", [{}, {"num_players": 5, "max_rounds": 2}])
def test_the_vec_env_agrees_with_dummy_vec_env(keywords):
    envs = SB3VecEnv(6, **keywords), DummyVecEnv([lambda: single(**keywords)] * 6)
    rng, calls = np.random.default_rng(0), []
    for env in envs:
        env.seed(3)
        env.set_options({"owner": 1})
        assert env.has_attr("action_masks") and not env.has_attr("nothing")
    calls.append([env.reset() for env in envs])
    for _ in range(80):
        masks, wanted = (np.stack(env.env_method("action_masks")) for env in envs)
        np.testing.assert_array_equal(masks, wanted)
        actions = np.where(rng.random(6) < 0.02, 6, (masks * (1 + rng.random((6, 7)))).argmax(1))
        calls.append([(*env.step(actions), list(env.reset_infos)) for env in envs])
    assert sum(got[2].sum() for got, _ in calls[1:]) >= 10
    calls.append([env.reset() for env in envs])
    for got, wanted in calls:
        np.testing.assert_equal(got, wanted)


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


def trained(algorithm, env=None, **policy_kwargs):
    env = env or SB3VecEnv(8, num_players=3, observation="table")
    sizes = {"n_steps": 4, "batch_size": 32, "n_epochs": 3, "learning_rate": 0.03}
    return algorithm("MlpPolicy", env, policy_kwargs=policy_kwargs, seed=0, **sizes).learn(32)


def assert_plays_as(path, model):
    batch = gfbf_env.BatchEnv(300, num_players=3, observation="table", seed=1)
    batch.reset()
    for _ in range(25):
        rows, masks = batch.step(batch.random_actions())[:2]
    wrapper = model.get_vec_normalize_env()
    inputs = torch.tensor(wrapper.normalize_obs(rows) if wrapper else rows)
    logits = model.policy.get_distribution(inputs).distribution.logits.detach()
    wanted = logits.masked_fill(torch.tensor(masks) == 0, -torch.inf).softmax(1).numpy()
    assert np.abs(wanted - masks / masks.sum(1, keepdims=True)).max() > 0.05
    assert np.abs(load_bot(path).probabilities(rows, masks) - wanted).max() < 1e-5


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        (MaskablePPO, {}),
        (MaskablePPO, {"activation_fn": torch.nn.ELU, "net_arch": {"pi": [9, 8, 5], "vf": [4]}}),
        (PPO, {"activation_fn": torch.nn.PReLU, "share_features_extractor": False}),
        (PPO, {"net_arch": []}),
    ],
)
def test_a_model_and_its_zip_export_to_the_same_probabilities(algorithm, options, tmp_path):
    model = trained(algorithm, **options)
    model.save(tmp_path / "model.zip")
    export_bot(model, tmp_path / "live.onnx")
    assert main(["export", f"{tmp_path}/model.zip", f"{tmp_path}/zip.onnx", "--players", "3"]) == 0
    for path in (tmp_path / "live.onnx", tmp_path / "zip.onnx"):
        assert_plays_as(path, model)
        assert (load_bot(path).rules, load_bot(path).observation) == (Rules(3), "table")


@pytest.mark.parametrize("cause", ["VecNormalize", "features extractor", "activation"])
def test_what_a_zip_does_not_describe_is_exported_only_from_the_live_model(cause, tmp_path):
    options = {
        "VecNormalize": {
            "env": VecNormalize(SB3VecEnv(8, observation="table", observation_dtype="f4"))
        },
        "features extractor": {"features_extractor_class": Doubling},
        "activation": {"activation_fn": lambda: torch.nn.LeakyReLU(0.3)},
    }
    model = trained(MaskablePPO, **options[cause])
    model.save(tmp_path / "model.zip")
    with pytest.raises(ValueError, match=f"{cause}.*If you trust the file"):
        export_bot(tmp_path / "model.zip", tmp_path / "bot.onnx")
    assert_plays_as(export_bot(model, tmp_path / "bot.onnx"), model)


def test_no_pickle_in_a_zip_is_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    trained(PPO).save(tmp_path / "model.zip")
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        data, weights = json.loads(archive.read("data")), archive.read("policy.pth")
    for value in data.values():
        if isinstance(value, dict) and ":serialized:" in value:
            value[":serialized:"] = base64.b64encode(pickle.dumps(Marker())).decode()
    for name, content in (("data", weights), ("weights", pickle.dumps(Marker(), 2))):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr("data", json.dumps(data))
            archive.writestr("policy.pth", content)
    export_bot(tmp_path / "data.zip", tmp_path / "bot.onnx")
    with pytest.raises(ValueError, match="more than tensors"):
        export_bot(tmp_path / "weights.zip", tmp_path / "bot.onnx")
    assert not (tmp_path / "ran").exists()


def test_other_models_are_refused(tmp_path):
    others = {
        "shape \\(4,\\)": PPO("MlpPolicy", "CartPole-v1"),
        "MlpPolicy": ARS("MlpPolicy", single()),
    }
    for cause, model in others.items():
        model.save(tmp_path / "model.zip")
        for source, pattern in (
            (tmp_path / "model.zip", cause),
            (model, "neither an action|actions"),
        ):
            with pytest.raises(ValueError, match=pattern):
                export_bot(source, tmp_path / "bot.onnx")
    assert not (tmp_path / "bot.onnx").exists()


def small_trainer(**changes):
    return MaskablePPOTrainer(load_config("sb3", SMALL | changes))


def test_the_pool_holds_the_last_versions():
    trainer, versions = small_trainer(), []
    for _ in range(4):
        versions.append(trainer.state_dict()["network/action_net.bias"].tolist())
        trainer.update()
    saved = trainer.state_dict()
    assert [saved[f"pool/{slot}/2.bias"].tolist() for slot in (0, 1)] == versions[2:]
    assert versions[2] != versions[3]


def test_a_seed_decides_a_run_and_the_global_generators_are_left_alone():
    def states():
        return np.random.get_state()[1:3], torch.get_rng_state().numpy()  # noqa: NPY002

    before, trainers = states(), [small_trainer(seed=seed) for seed in (1, 1, 2)]
    metrics = [trainer.update() for trainer in trainers]
    assert metrics[0] == metrics[1] != metrics[2]
    np.testing.assert_equal(states(), before)


def test_training_leaves_the_generators_of_other_devices_and_kinds_alone():
    # Until CUDA starts, torch queues any seed for it here, with or without a GPU.
    queued, own = torch.cuda._lazy_seed_tracker.get_calls, np.random.get_bit_generator()

    def states():
        cuda = [each.numpy() for each in torch.cuda.get_rng_state_all()]
        return cuda, list(map(id, queued())), random.getstate(), np.random.get_bit_generator().state

    np.random.set_bit_generator(np.random.PCG64(1))
    try:
        torch.manual_seed(5)
        before = states()
        small_trainer().update()
        np.testing.assert_equal(states(), before)
    finally:
        np.random.set_bit_generator(own)


def test_a_checkpoint_restores_the_weights_the_pool_and_the_optimiser():
    trainer, other = small_trainer(), small_trainer(seed=1)
    trainer.update(), trainer.update()
    other.load_state_dict(trainer.state_dict())
    np.testing.assert_equal(other.state_dict(), trainer.state_dict())
    assert {name.partition("/")[0] for name in other.state_dict()} == {
        "network",
        "pool",
        "adam",
        "games",
        "moves",
    }


def test_both_sides_of_the_speed_measure_do_the_same_training(monkeypatch):
    monkeypatch.setattr(workloads, "_updates", lambda trainer: trainer)
    sides = workloads.wide_sb3_vec_env, workloads.wide_dummy_vec_env
    ours, theirs = (side(Rules(), 0, **SMALL) for side in sides)
    assert (type(ours.model.env), type(theirs.model.env)) == (SB3VecEnv, DummyVecEnv)
    assert ours.update() == pytest.approx(theirs.update())


def test_a_resumed_run_learns_to_beat_random_play(tmp_path):
    settings = {"games": 256, "steps": 8, "minibatch": 256, "hidden": [32], "pool": 1}
    settings |= {"eval_games": 8, "rules.num_players": 2, "threads": 1}
    gfbf_env.train("sb3", tmp_path, overrides=settings | {"moves": 20_480})
    seen = []
    run = gfbf_env.train(
        "sb3",
        tmp_path,
        resume=True,
        overrides=settings | {"moves": 24_576},
        progress=lambda done, _: seen.append(done),
    )
    assert seen == [22_528, 24_576]
    assert gfbf_env.evaluate(run.bot, "random", games=1000, num_players=2).interval[0] > 0.2


def test_the_script_trains_against_its_own_snapshots(tmp_path):
    script = runpy.run_path(str(ROOT / "train" / "sb3_self_play.py"))
    taken, take = [], script["Snapshot"].take
    script["Snapshot"].take = lambda own, model: taken.append(own) or take(own, model)
    script["train"].__globals__.update(GAMES=16, STEPS=8, MINIBATCH=64, POOL_EVERY=2)
    assert script["train"](tmp_path / "bot.onnx", 3 * 16 * 8, players=3).rules == Rules(3)
    latest, first, second = taken[:3]
    assert taken[3:] == [latest, first, latest, latest, second]
    assert not torch.equal(first.actor[1].weight, second.actor[1].weight)
    assert load_bot(tmp_path / "bot.onnx").rules == Rules(3)
