"""A Stable-Baselines3 model's file is its policy under its rules, or the export says why not."""

import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from paths import FORMATS
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

import gfbf_env
from gfbf_env import Rules, SB3VecEnv, export_bot, load_bot
from gfbf_env.cli.main import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*is forfeited")
OWN = Rules(3, goods_to_win=3)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def positions():
    batch = gfbf_env.BatchEnv(200, rules=OWN, seed=5)
    batch.reset()
    return [batch.step(batch.random_actions()) for _ in range(15)][-1][:2]


def single():
    return gymnasium.make("gfbf/SingleAgent-v0", rules=OWN)


def batched():
    return SB3VecEnv(2, rules=OWN)


def trained(env=None, policy="MlpPolicy", algorithm=MaskablePPO):
    model = algorithm(policy, env or batched(), n_steps=4, batch_size=4, n_epochs=1, seed=0)
    torch.nn.init.normal_(model.learn(4).policy.action_net.weight, std=0.3)
    return model


def saved(model):
    model.save("model.zip")
    return "model.zip"


def exported(source, **keywords):
    return load_bot(export_bot(source, "bot.onnx", **keywords))


def own_probabilities(model, rows, masks):
    choice = model.policy.get_distribution(torch.tensor(rows), masks.astype(bool))
    return choice.distribution.probs.detach().numpy()


class Custom(MaskableActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi):
        # These logits look like probabilities, and the model still takes their softmax.
        logits = (self.action_net(latent_pi) - latent_pi[:, :7]).softmax(1)
        return self.action_dist.proba_distribution(action_logits=logits)


class OtherInTraining(MaskableActorCriticPolicy):
    def forward(self, obs, deterministic=False, action_masks=None):
        return super().forward(obs / 4, deterministic, action_masks)


class OtherInPlay(MaskableActorCriticPolicy):
    def _predict(self, observation, deterministic=False, action_masks=None):
        return super()._predict(1 - observation, deterministic, action_masks)


def test_a_custom_policy_is_exported_as_it_is(positions):
    model = trained(policy=Custom)
    wanted = own_probabilities(model, *positions)
    np.testing.assert_allclose(exported(model).probabilities(*positions), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("policy", "method"), [(OtherInTraining, "forward"), (OtherInPlay, "predict")]
)
def test_a_policy_that_disagrees_with_itself_is_refused(policy, method):
    with pytest.raises(ValueError, match=f"{policy.__name__}.*differ from its {method}"):
        exported(trained(policy=policy))


def test_a_patched_stock_policy_is_refused():
    model = trained()
    stock = model.policy._get_action_dist_from_latent
    model.policy._get_action_dist_from_latent = lambda latent: stock(-latent)
    with pytest.raises(ValueError, match="cannot export the policy"):
        exported(model)


@pytest.mark.parametrize("normalised", [False, True])
def test_a_recurrent_model_is_its_bot_move_for_move(normalised):
    env = vec_env.VecNormalize(batched(), norm_obs=normalised)
    options = {"lstm_hidden_size": 5, "n_lstm_layers": 2, "net_arch": [6]}
    model = RecurrentPPO("MlpLstmPolicy", env, n_steps=4, policy_kwargs=options, seed=0).learn(8)
    torch.nn.init.normal_(model.policy.action_net.weight, std=3)
    bot, game = exported(model if normalised else saved(model)), single().unwrapped
    assert (bot.state_size, bot.rules) == (20, OWN)
    forgetting = 0
    for seed in range(3):
        row, over = game.reset(seed=seed)[0], False
        ours, theirs = None, (torch.zeros(2, 1, 5),) * 2
        while not over:
            mask, seen = game.action_masks(), torch.tensor(env.normalize_obs(row[None]))
            choice, theirs = model.policy.get_distribution(seen, theirs, torch.zeros(1))
            wanted = choice.distribution.probs.detach().numpy() * mask
            played, ours = bot.step(row[None], mask[None], ours)
            np.testing.assert_allclose(played, wanted / wanted.sum(), atol=1e-4)
            forgetting = max(forgetting, np.abs(bot.step(row[None], mask[None])[0] - played).max())
            row, _, over, *_ = game.step(played.argmax())
    assert forgetting > 0.01


class Halving(vec_env.VecEnvWrapper):
    def reset(self):
        return self.venv.reset() / 2

    def step_wait(self):
        rows, *rest = self.venv.step_wait()
        return rows / 2, *rest


class SwappedCards(gymnasium.ActionWrapper):
    def action(self, action):
        return {2: 3, 3: 2}.get(int(action), action)


class PlaysForcedMoves(gymnasium.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        while self.unwrapped.action_masks().sum() == 1:
            result = self.env.step(self.unwrapped.action_masks().argmax())
        return result


def transformed(function):
    return wrappers.TransformObservation(single(), function, None)


def first_legal(env):
    return np.eye(7)[env.unwrapped.action_masks().argmax()]


def timid_when_behind(env):
    game = env.unwrapped
    return game.action_masks() * (game.state().max() < 100)


def patched():
    env = Monitor(single())
    env.step = lambda action: Monitor.step(env, action)
    return env


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class DoubledAndSwapped(Doubled):
    def step(self, action):
        return super().step({2: 3, 3: 2}.get(int(action), action))


CHANGING = {
    "TransformObservation": lambda: transformed(lambda row: row.clip(0, 1)),
    "NormalizeObservation": lambda: wrappers.NormalizeObservation(single()),
    "has Halving": lambda: vec_env.VecMonitor(Halving(batched())),
    "Halving": lambda: vec_env.VecNormalize(Halving(batched())),
    "Transform": lambda: vec_env.DummyVecEnv([single, lambda: transformed(np.flip)]),
    "SwappedCards": lambda: SwappedCards(single()),
    "DoubledAndSwapped": lambda: DoubledAndSwapped(single()),
    "Monitor": patched,
    "ActionMasker.*masks": lambda: ActionMasker(single(), first_legal),
    "ActionMasker": lambda: Monitor(ActionMasker(single(), timid_when_behind)),
    "shape \\(512,\\).*wrapper": lambda: vec_env.VecFrameStack(batched(), 2),
    "cut to int8": lambda: vec_env.VecNormalize(SB3VecEnv(2, observation_dtype="int8")),
}


@pytest.mark.parametrize("cause", CHANGING)
def test_a_wrapper_that_changes_the_policy_is_named(cause):
    with pytest.raises(ValueError, match=cause):
        exported(trained(CHANGING[cause]()))


def test_other_wrappers_pass_and_the_models_games_are_left_alone(positions):
    env = wrappers.NormalizeReward(wrappers.ClipReward(Doubled(single()), -1, 1))
    env = wrappers.RecordEpisodeStatistics(wrappers.FlattenObservation(env))
    model = trained(ActionMasker(env, lambda env: env.unwrapped.action_masks()))
    model.set_env(vec_env.VecNormalize(model.get_env(), norm_obs=False))
    model.learn(4)
    before = pickle.dumps(env.unwrapped)
    for source in (model, saved(model)):
        got = exported(source, rules=OWN).probabilities(*positions)
        np.testing.assert_allclose(got, own_probabilities(model, *positions), atol=1e-5)
    assert pickle.dumps(env.unwrapped) == before


def test_an_unknown_wrapper_is_refused_and_its_user_can_export_the_saved_model():
    model = trained(PlaysForcedMoves(single()))
    with pytest.raises(ValueError, match="PlaysForcedMoves.*save the model"):
        exported(model)
    assert exported(saved(model)).rules == OWN


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="slow to spawn")
@pytest.mark.parametrize(
    "cause", [None, "SwappedCards", "DoubledAndSwapped", "ActionMasker.*masks"]
)
def test_games_in_other_processes_are_judged_alike(cause):
    def harmless():
        return ActionMasker(Doubled(single()), lambda env: env.unwrapped.action_masks() == 1)

    model = trained(vec_env.SubprocVecEnv([CHANGING.get(cause, harmless)], "fork"))
    masks = model.env.env_method("action_masks")
    if cause:
        with pytest.raises(ValueError, match=cause):
            exported(model)
    else:
        assert exported(model).rules == OWN
    np.testing.assert_equal(model.env.env_method("action_masks"), masks)
    model.env.close()


@pytest.mark.parametrize("function", [lambda row: row / 8, lambda row: 2 * row, np.flip])
def test_a_saved_model_shows_that_it_had_a_wrapper(function):
    path = saved(trained(transformed(function)))
    for source in (path, MaskablePPO.load(path)):
        with pytest.raises(ValueError, match="a wrapper"):
            exported(source)


def test_a_model_without_its_normaliser_is_refused():
    path = saved(trained(vec_env.VecNormalize(batched())))
    for source in (path, MaskablePPO.load(path), MaskablePPO.load(path, batched())):
        with pytest.raises(ValueError, match="VecNormalize"):
            exported(source)


@pytest.mark.parametrize("algorithm", [DQN, QRDQN])
def test_a_value_based_model_takes_its_best_legal_action(algorithm, positions):
    model = algorithm("MlpPolicy", batched(), buffer_size=64, learning_starts=8, seed=0).learn(16)
    rows, masks = positions
    if algorithm is DQN:
        values = model.q_net(torch.tensor(rows))
    else:
        values = model.quantile_net(torch.tensor(rows)).mean(dim=1)
    best = np.where(masks, values.detach(), -np.inf).argmax(axis=1)
    for source in (model, saved(model)):
        np.testing.assert_array_equal(exported(source).probabilities(*positions), np.eye(7)[best])


def test_parts_of_a_model_are_not_taken_for_logits():
    model = DQN("MlpPolicy", batched(), buffer_size=8)
    for part, cause in ((model.q_net, "greedy=True"), (model.policy, "the model that holds it")):
        with pytest.raises(ValueError, match=cause):
            exported(part)


def test_the_command_exports_a_greedy_bot(positions):
    model = A2C("MlpPolicy", batched(), seed=0).learn(10)
    assert main(["export", saved(model), "bot.onnx", "--greedy"]) == 0
    logits = model.policy.get_distribution(torch.tensor(positions[0])).distribution.logits
    best = np.where(positions[1], logits.detach(), -np.inf).argmax(axis=1)
    np.testing.assert_array_equal(load_bot("bot.onnx").probabilities(*positions), np.eye(7)[best])


def test_the_file_has_the_rules_that_the_model_played():
    model = trained(algorithm=PPO)
    for source in (model, saved(model), PPO.load("model.zip")):
        for given in ({}, {"num_players": 3}, {"goods_to_win": 3}, {"rules": OWN}):
            assert exported(source, **given).rules == OWN
        with pytest.raises(ValueError, match="not.* the rules given"):
            exported(source, num_players=2)
    for given in ({"goods_to_win": 4}, {"rules": Rules(3)}, {"preset": "reviews"}):
        with pytest.raises(ValueError, match="played under Rules\\(num_players=3, goods_to_win=3"):
            exported(model, **given)
    with pytest.warns(UserWarning, match="was made for"):
        assert exported("model.zip", rules=Rules(3)).rules == Rules(3)


def test_a_new_environments_rules_count_once_the_model_has_played_there():
    model = trained()
    model.set_env(SB3VecEnv(2, num_players=5))
    assert exported(model).rules == OWN
    assert exported(model.learn(4)).rules == Rules(5)
    assert exported(saved(model), num_players=5).rules == Rules(5)


def test_a_released_zip_gives_its_player_count_and_says_what_is_assumed():
    path = FORMATS / "sb3-model-0.1.zip"
    assert exported(path, num_players=3, max_stack=2).rules == Rules(3, max_stack=2)
    with pytest.warns(UserWarning, match="does not hold its rules"):
        assert exported(path).rules == Rules(3)
    with pytest.raises(ValueError, match="had 3 players"):
        exported(path, num_players=4)


def test_a_model_saved_with_int8_exports():
    path = FORMATS / "sb3-subproc-0.2.zip"
    assert exported(path).digest == exported(MaskablePPO.load(path)).digest


def test_an_environment_of_ones_own_is_refused():
    class Own(gymnasium.Env):
        def __init__(self):
            game = single().unwrapped
            self.observation_space = gymnasium.spaces.Box(0, 127, game.observation_space.shape)
            self.action_space, self.action_masks = game.action_space, game.action_masks
            self.reset, self.step = game.reset, game.step

    model = trained(Own())
    for source, cause in ((model, "has Own"), (saved(model), "space is not the game's")):
        with pytest.raises(ValueError, match=cause):
            exported(source)


def test_an_export_in_mid_training_does_not_change_the_run(tmp_path):
    def weights(callback):
        env = Monitor(Doubled(single()), str(tmp_path / "monitor"))
        model = trained(env).learn(8, callback=callback)
        env.close()
        return model.policy.action_net.weight

    def export(names, _):
        return names["n_steps"] != 1 or exported(names["self"]).rules == OWN

    assert torch.equal(weights(export), weights(None))
