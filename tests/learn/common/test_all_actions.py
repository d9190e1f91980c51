import math

import pytest
import torch

from gfbf_env.learn.common.all_actions import all_actions_loss, fading


def push(policy, q_values, magnet=None, floor=0.0, **weights):
    """How hard each log-probability is pushed up, at a reach of 2. The last action is illegal."""
    log_policy = torch.tensor([*policy, 1e-26]).log()[:, None].requires_grad_()
    log_magnet = magnet and torch.tensor([*magnet, 1e-26]).log()[:, None]
    q_values, masks = torch.tensor([*q_values, 9.0])[:, None], torch.tensor([[1], [1], [0]])
    weights = {
        "entropy_weight": 0.0,
        "weights": torch.tensor([2.0]),
        "log_magnet": log_magnet,
    } | weights
    floors = floor, floor * fading(log_policy, -4, -8)
    all_actions_loss(log_policy, q_values, masks, floors=floors, **weights).backward()
    return (-log_policy.grad[:, 0]).tolist()


def test_the_push_is_reach_times_probability_times_advantage():
    assert push([0.25, 0.75], [1.0, 0.0]) == pytest.approx([0.375, -0.375, 0])
    assert push([0.25, 0.75], [1.0, 0.0], floor=0.05) == pytest.approx([0.45, -0.4, 0])


def test_the_regularisers_balance_at_the_softmax_of_the_q_values():
    odds = math.exp(0.1 / 0.2)
    policy = [odds / (1 + odds), 1 / (1 + odds)]
    assert push(policy, [0.1, 0.0], entropy_weight=0.2) == pytest.approx([0, 0, 0], abs=1e-7)
    toward = push([0.5, 0.5], [0.0, 0.0], magnet=[0.8, 0.2], magnet_weight=1.0)
    assert toward == pytest.approx([math.log(2), -math.log(2), 0])


@pytest.mark.parametrize(("log_chance", "share"), [(-6, 0.5), (-9, 0.0)])
def test_revival_lifts_a_rare_good_action_and_stops_sinking_a_rare_poor_one(log_chance, share):
    rare = math.exp(log_chance)
    lifted, sunk = (push([rare, 1 - rare], [q, 0.0], floor=0.02)[0] for q in (1.0, -1.0))
    assert lifted == pytest.approx(2 * (rare + 0.02) * (1 - rare), rel=1e-4)
    assert sunk == pytest.approx(-2 * (rare + 0.02 * share) * (1 - rare), rel=1e-4)
