import itertools

import numpy as np
import pytest
import torch

import gfbf_env
from gfbf_env import Rules
from gfbf_env.learn.common.networks import plain_network
from gfbf_env.learn.common.soap import Soap
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.export.writer import write_bot
from gfbf_env.learn.qpg.targets import Segment, q_targets
from gfbf_env.learn.registry import make_trainer

TINY = {"algorithm": "qpg", "games": 16, "hidden": [8], "critic_hidden": [8], "minibatches": 2}
# Seat 0 chooses, a forced move ends the round, and seat 1 chooses. These are seat 0's rewards.
PAYOFFS = np.array([[1.0, -1.0], [-0.5, 0.25]])
POLICY = np.array([[0.3, 0.7], [0.6, 0.4]], np.float32)
DISCOUNT = 0.5


def targets_of_a_game(first, second, critic, behaviour=POLICY, ended=True, trace=1.0):
    rewards = np.zeros((3, 1, 2), np.float32)
    rewards[2, 0] = PAYOFFS[first, second] * np.array([1, -1]) * ended
    columns = [0, -1, 1], [0, 0, 1], [first, 0, second], [False, False, ended]
    rows, players, actions, over = (np.array(each)[:, None] for each in columns)
    discounts = np.array([[1], [DISCOUNT], [1]], np.float32)
    segment = Segment(rows, players, actions, rewards, over, discounts)
    return q_targets(segment, critic.astype(np.float32), POLICY, behaviour, trace)


def true_critic(first):
    def outputs(values, policy):
        own = np.append(values, policy @ values)
        return np.stack([own, -own], axis=1)

    values = DISCOUNT * PAYOFFS @ POLICY[1], -PAYOFFS[first]
    return np.stack([outputs(*pair) for pair in zip(values, POLICY, strict=True)])


@pytest.mark.parametrize(("first", "second"), list(itertools.product(range(2), repeat=2)))
def test_a_true_critic_leaves_no_noise_whatever_is_drawn(first, second):
    targets = targets_of_a_game(first, second, true_critic(first))
    np.testing.assert_allclose(targets.errors, 0, atol=1e-6)
    np.testing.assert_allclose(targets.q_values[0], DISCOUNT * PAYOFFS @ POLICY[1], atol=1e-6)


def test_with_a_full_trace_a_wrong_critic_is_right_on_average():
    critic = np.random.default_rng(0).normal(size=(2, 3, 2))
    q_values = sum(
        POLICY[0, first] * POLICY[1, second] * targets_of_a_game(first, second, critic).q_values[0]
        for first, second in itertools.product(range(2), repeat=2)
    )
    truth = DISCOUNT * PAYOFFS @ POLICY[1]
    assert q_values[1] - q_values[0] == pytest.approx(truth[1] - truth[0], abs=1e-5)


def test_a_choice_that_was_made_too_often_passes_less_of_its_error_back():
    blank, behaviour = np.zeros((2, 3, 2)), np.array([[0.3, 0.7], [0.2, 0.8]], np.float32)
    targets = targets_of_a_game(0, 1, blank, behaviour, trace=0.8)
    np.testing.assert_allclose(targets.errors[:, 0], [-DISCOUNT * 0.8 * 0.4 / 0.8, 1], atol=1e-6)


def test_the_last_choice_of_an_unfinished_game_only_serves_the_one_before():
    critic = np.zeros((2, 3, 2))
    critic[1, 2] = [0.4, -0.2]
    targets = targets_of_a_game(0, 0, critic, ended=False)
    np.testing.assert_allclose(targets.errors, [[-0.1, 0.2], [0, 0]], atol=1e-6)


def test_the_critics_gradient_is_that_of_its_squared_error():
    critic = torch.randn(2, 3, 2, generator=torch.Generator().manual_seed(0), requires_grad=True)
    targets = targets_of_a_game(0, 1, critic.numpy(force=True))
    value = critic[1, 2] + critic[1, 1] - torch.tensor(POLICY[1]) @ critic[1, :2]
    ((value - torch.tensor([1.0, -1.0])).square().sum() / 2).backward()
    np.testing.assert_allclose(targets.gradient[1], critic.grad[1], atol=1e-6)


def test_soap_fits_correlated_inputs_far_better_than_adam():
    def loss_after(make_step):
        generator = torch.Generator().manual_seed(0)
        network = plain_network([12, 12], generator)
        tallies = (torch.arange(12) < torch.arange(13)[:, None]).float()
        targets = torch.randn(13, 12, generator=generator) / 10
        step = make_step(network)
        for done in np.linspace(0, 1, 150):
            loss = (network(tallies) - targets).square().mean()
            loss.backward()
            step(0.02 * (1 - done))
        return loss.item()

    def adam(network):
        optimiser = torch.optim.Adam(network.parameters())

        def step(rate):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()

        return step

    assert loss_after(lambda network: Soap(network).step) < loss_after(adam) / 10


def test_a_short_run_learns(tmp_path):
    settings = {"rules.num_players": 3, "moves": 300_000, "games": 256, "average_rate": 0.1}
    settings |= {"hidden": [32], "critic_hidden": [32], "minibatches": 4}
    settings |= {"learning_rate": 0.004, "final_learning_rate": 0.001, "final_critic_rate": 0.002}
    (tmp_path / "run.toml").write_text('algorithm = "qpg"\nthreads = 1\neval_games = 4\nscores = 0')
    run = gfbf_env.train(tmp_path / "run.toml", tmp_path / "run", overrides=settings)
    assert gfbf_env.evaluate(run.bot, "random", games=900, num_players=3).win_rate > 0.6


@pytest.mark.parametrize("level", ["table", "counts", "history"])
def test_it_trains_with_wild_cards_and_leaves_the_global_generator_alone(level, tmp_path):
    rules = Rules(3, wild_cards=("greedy", "sad", "blank"), blank_effect="nothing")
    before = torch.get_rng_state()
    config = parse_config(TINY, {"rules": rules, "observation": level})
    trainer = make_trainer(config)
    assert trainer.update()["loss/value"] > 0
    write_bot(trainer.policy(), tmp_path / "bot.onnx", rules, level, {})
    assert gfbf_env.load_bot(tmp_path / "bot.onnx", rules=rules).observation == level
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("key", ["learning_rate", "critic_rate"])
def test_a_rate_that_diverges_is_named(key):
    trainer = make_trainer(parse_config(TINY | {key: 1e30}))
    with pytest.raises(ValueError, match="diverged"):
        for _ in range(30):
            trainer.update()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"minibatches": 17}, "minibatches must be at most games"),
        ({"steps": 1 << 21}, "games x steps"),
        ({"algorithm": "ppo"}, "'critic_hidden' for this algorithm. It needs algorithm = 'qpg'"),
        ({"critic_hidden": []}, "critic_hidden"),
        ({"final_entropy": 0.0}, "final_entropy"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        parse_config(TINY | settings)
