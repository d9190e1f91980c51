"""What a library learns from is what the game gave: its observations, and a cut-off's value."""

import multiprocessing

import gymnasium
import numpy as np
import pytest
import torch
from paths import FORMATS
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from gfbf_env import SB3VecEnv

ID = "gfbf/SingleAgent-v0"


def dummy(count, **keywords):
    return DummyVecEnv([lambda: gymnasium.make(ID, **keywords)] * count)


def forked(count, **keywords):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("a spawned worker would take seconds to import torch")
    return SubprocVecEnv([lambda: gymnasium.make(ID, **keywords)] * count, "fork")


@pytest.mark.parametrize("dtype", ["int8", np.float32, np.dtype("float64")])
def test_observations_of_any_dtype_have_the_same_values_everywhere(dtype):
    def observations(**keywords):
        keywords["max_rounds"] = 1
        single, sb3 = gymnasium.make(ID, **keywords).unwrapped, SB3VecEnv(4, **keywords)
        vector = gymnasium.make_vec(ID, 4, autoreset_mode="SameStep", **keywords)
        sb3.seed(0)
        found = [single.reset(seed=0)[0], vector.reset(seed=0)[0], sb3.reset()]
        found.append(single.step(single.action_masks().argmax())[0])
        for _ in range(6):
            rows, *_, infos = vector.step(vector.action_masks().argmax(axis=1))
            found += [rows, *(each for each in infos.get("final_obs", ()) if each is not None)]
            rows, _, ended, infos = sb3.step(sb3.action_masks().argmax(axis=1))
            found += [rows, *(infos[i]["terminal_observation"] for i in np.flatnonzero(ended))]
        spaces = single.observation_space, vector.observation_space, sb3.observation_space
        assert len(found) > 20 and len({each.dtype for each in (*found, *spaces)}) == 1
        return found

    chosen, default = observations(observation_dtype=dtype), observations()
    assert (chosen[0].dtype, default[0].dtype) == (dtype, np.float32)
    np.testing.assert_equal(chosen, default)


@pytest.mark.parametrize("dtype", ["uint8", bool, "real", None, 32])
def test_another_dtype_is_refused(dtype):
    with pytest.raises(ValueError, match="observation_dtype must be one of int8, float32"):
        SB3VecEnv(1, observation_dtype=dtype)


@pytest.mark.parametrize("make", [SB3VecEnv, dummy, forked])
def test_normalised_observations_reach_the_buffer_whole(make):
    env = VecNormalize(make(4), training=False)
    env.obs_rms.mean += 0.25
    stored = MaskablePPO("MlpPolicy", env, n_steps=4, batch_size=16).learn(16).rollout_buffer
    env.close()
    np.testing.assert_allclose(stored.observations % 1, 0.75, atol=1e-5)


@pytest.mark.parametrize("keywords", [{}, {"render_mode": "ansi"}, {"vectorization_mode": "sync"}])
def test_a_cut_off_is_terminated_too(keywords):
    envs = gymnasium.make_vec(ID, 4, max_rounds=1, deck=(1, 19), **keywords)  # nobody can win
    envs.reset(seed=0)
    flags = []
    for _ in range(12):
        masks = envs.call("action_masks") if hasattr(envs, "call") else envs.action_masks()
        flags.append(envs.step(np.argmax(masks, axis=1))[2:4])
    terminated, truncated = np.stack(flags, axis=1)
    assert truncated.any() and (terminated == truncated).all()


@pytest.mark.parametrize("name", ["sb3-model-0.1.zip", "sb3-subproc-0.2.zip"])
def test_a_model_saved_with_int8_trains_on_by_either_upgrade_step(name):
    env = SB3VecEnv(2, num_players=3)
    spaces = {"observation_space": env.observation_space}
    floats = MaskablePPO.load(FORMATS / name, env, custom_objects=spaces)
    whole = MaskablePPO.load(FORMATS / name, SB3VecEnv(2, num_players=3, observation_dtype="int8"))
    for model in (floats, whole):
        model.set_random_seed(0)
        assert model.learn(8, reset_num_timesteps=False).num_timesteps == 16
    assert floats.rollout_buffer.observations.dtype == np.float32
    torch.testing.assert_close(floats.policy.state_dict(), whole.policy.state_dict())


def test_statistics_saved_with_int8_scale_floats_after_their_upgrade_step(tmp_path):
    VecNormalize(SB3VecEnv(2, observation_dtype="int8")).save(tmp_path / "statistics")
    env = VecNormalize.load(tmp_path / "statistics", SB3VecEnv(2))
    env.observation_space = env.venv.observation_space
    stored = MaskablePPO("MlpPolicy", env, n_steps=4, batch_size=8).learn(8).rollout_buffer
    assert (stored.observations % 1).any()


@pytest.mark.parametrize("make", [SB3VecEnv, dummy, forked])
def test_ppo_learns_that_a_cut_off_is_worth_nothing(make):
    env = make(2, max_rounds=1, deck=(1, 19))  # nobody can win
    model = MaskablePPO("MlpPolicy", env, n_steps=16, batch_size=32, n_epochs=1, seed=0)
    torch.nn.init.constant_(model.policy.value_net.bias, 5)
    stored = model.learn(32).rollout_buffer
    env.close()
    assert stored.episode_starts[1:].sum() >= 4
    assert not stored.rewards.any()


@pytest.mark.filterwarnings("ignore:.*is forfeited")
@pytest.mark.parametrize("make", [SB3VecEnv, dummy])
def test_dqn_stores_a_cut_off_as_an_ending(make):
    env = make(8, max_rounds=1, deck=(1, 19))
    stored = DQN("MlpPolicy", env, buffer_size=200, learning_starts=999, seed=0).learn(200)
    stored = stored.replay_buffer
    assert stored.dones[stored.rewards == 0].any() and not stored.timeouts.any()
