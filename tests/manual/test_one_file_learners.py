"""The learners in train/ that are there to be copied."""

import runpy

import numpy as np
import pytest
from paths import ROOT

import gfbf_env


def script(name):
    return runpy.run_path(str(ROOT / "train" / name))


def test_ppo_is_short_and_learns(tmp_path):
    assert len((ROOT / "train" / "ppo.py").read_text(encoding="utf-8").splitlines()) < 120
    train = script("ppo.py")["train"]
    train.__globals__.update(GAMES=128, MINIBATCH=256)
    train(tmp_path / "bot.onnx", 8)
    assert gfbf_env.evaluate(tmp_path / "bot.onnx", "random", games=1000).interval[0] > 0.1


def test_recurrent_ppo_learns(tmp_path):
    train = script("recurrent_ppo.py")["train"]
    train.__globals__.update(GAMES=128, SEQUENCES=64)
    train(tmp_path / "bot.onnx", 8)
    assert gfbf_env.load_bot(tmp_path / "bot.onnx").state_size == 32
    assert gfbf_env.evaluate(tmp_path / "bot.onnx", "random", games=1000).interval[0] > 0.1


def test_recurrent_ppo_puts_each_decision_in_one_sequence_of_its_player():
    rollout = gfbf_env.Collector(16).collect("random", 200)
    rows = script("recurrent_ppo.py")["sequences"](rollout)
    assert sorted(rows[rows >= 0]) == list(range(len(rollout)))
    later = rows[:, 1:] >= 0
    np.testing.assert_array_equal(rollout.next_row[rows[:, :-1][later]], rows[:, 1:][later])


def test_a_clone_plays_like_its_teacher(tmp_path):
    script("behaviour_cloning.py")["clone"]("always-flip", tmp_path / "clone.onnx", 300, players=3)
    seen = gfbf_env.Collector(64, observation="counts", num_players=3).collect("always-flip", 30)
    clone, teacher = (
        gfbf_env.load_bot(bot, num_players=3).probabilities(seen.observation, seen.action_mask)
        for bot in (tmp_path / "clone.onnx", "always-flip")
    )
    uniform = seen.action_mask / seen.action_mask.sum(axis=1, keepdims=True)
    assert np.abs(clone - teacher).mean() < np.abs(uniform - teacher).mean() / 2


@pytest.mark.libraries
def test_the_jax_learner_learns():
    assert script("jax_reinforce.py")["main"](20).interval[0] > 0.2
