import math

import numpy as np
import pytest
import torch

from gfbf_env.learn.config import load_config
from gfbf_env.learn.ppo.loss import IMITATION_WEIGHT, Outputs, Targets, explained_variance, ppo_loss
from gfbf_env.learn.registry import make_trainer
from gfbf_env.rollouts.rollout import estimate_advantages

# Three decisions, as columns. Each took action 0, whose probability was then 0.5.
POLICY = torch.tensor([[0.75, 0.25, 0.55], [0.25, 0.75, 0.45]])
ENTROPY = (2 * 0.562335 + 0.688139) / 3


def loss_of(log_policy, log_magnet=None, teacher=None):
    """The total, and the logged terms."""
    weights = {"clip": 0.2, "value_weight": 0.5, "magnet_weight": 2.0}
    config = load_config(
        "quick", weights | {"rules.num_players": 2, "handover": teacher is not None}
    )
    targets = Targets(
        actions=torch.zeros(3, dtype=torch.int64),
        old_log_probs=torch.full((3,), math.log(0.5)),
        advantages=torch.tensor([1.0, 2.0, -1.0]),
        returns=torch.tensor([1.0, 0.0, 0.0]),
        teacher=teacher,
    )
    outputs = Outputs(log_policy, torch.tensor([0.5, 0.0, -1.0]), log_magnet)
    total, terms = ppo_loss(outputs, targets, config, entropy_weight=0.1)
    return {"total": total} | {tag.partition("/")[2]: term for tag, term in terms.items()}


def test_each_term_on_literal_numbers():
    loss = loss_of(POLICY.log(), torch.full((2, 3), math.log(0.5)))
    # The ratios are 1.5, 0.5 and 1.1. Only the first is clipped in the pessimistic direction.
    expected = {
        "policy": -(1.2 + 1.0 - 1.1) / 3,
        "value": (0.25 + 0 + 1) / 3,
        "entropy": ENTROPY,
        "magnet_kl": 0.693147 - ENTROPY,
        "approx_kl": (0.094535 + 0.193147 + 0.004690) / 3,
        "clip_fraction": 2 / 3,
        "total": -0.366667 + 0.5 * 0.416667 - 0.1 * 0.604270 + 2 * 0.088877,
    }
    assert {k: float(v) for k, v in loss.items()} == pytest.approx(expected, abs=1e-5)


def test_without_a_magnet_there_is_no_pull():
    assert loss_of(POLICY.log())["magnet_kl"] == 0


def test_a_clipped_decision_gives_no_gradient():
    log_policy = POLICY.log().requires_grad_()
    loss_of(log_policy)["policy"].backward()
    np.testing.assert_allclose(log_policy.grad, [[0, -1 / 3, 1.1 / 3], [0, 0, 0]], atol=1e-6)


def test_imitation_counts_only_the_teachers_decisions():
    teacher = torch.tensor([[1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
    added = loss_of(POLICY.log(), teacher=teacher.T)["total"] - loss_of(POLICY.log())["total"]
    assert added == pytest.approx(IMITATION_WEIGHT * 0.287682 / 3, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "returns", "expected"),
    [
        ([1, -1], [1, -1], 1),
        ([0, 0], [1, -1], 0),
        ([0.5, -0.5], [1, -1], 0.75),
        ([0, 1], [2, 2], 0),
    ],
)
def test_explained_variance(values, returns, expected):
    assert explained_variance(torch.Tensor(values), torch.Tensor(returns)) == expected


def test_advantages_follow_each_players_own_decisions():
    # Seat 0 has rows 0, 2 (forced), 3 and 4, and wins. Seat 1 has row 1. Row 5 is in another game,
    # where only a forced turn follows.
    next_row = np.array([2, -1, 3, 4, -1, 6])
    values = np.float32([0.1, 0.2, np.nan, 0.4, 0.5, 0.3, np.nan])
    rewards, discounts = np.float32([[0, -1, 0.25, 0, 1, 0], [1, 1, 0.5, 1, 1, 1]])
    advantages = estimate_advantages(rewards, discounts, next_row, values, 0.5)
    # Backwards: 1 - 0.5; (0.5 + 0.25) - 0.4; -1 - 0.2; 0.25 + 0.5 * (0.4 + 0.175) - 0.1.
    expected = [0.4375, -1.2, np.nan, 0.35, 0.5, np.nan, np.nan]
    np.testing.assert_allclose(advantages, expected, atol=1e-6)


def test_the_diagnostics_grow_with_the_step_size():
    def metrics(rate):
        settings = {"games": 32, "hidden": [8], "minibatch": 128, "learning_rate": rate}
        return make_trainer(load_config("quick", settings | {"precision": "float32"})).update()

    still, moving = metrics(1e-9), metrics(0.1)
    assert abs(still["policy/approx_kl"]) < 1e-6 < 1e-3 < moving["policy/approx_kl"]
    assert still["policy/clip_fraction"] == 0 < moving["policy/clip_fraction"] < 1
    assert still["value/explained_variance"] == moving["value/explained_variance"] < 1
