import numpy as np
import pytest
import torch

from gfbf_env import BatchEnv, load_bot, train
from gfbf_env.learn.common.handover import with_open_deck
from gfbf_env.learn.common.warm_start import network_like
from gfbf_env.learn.config import load_config, parse_config
from gfbf_env.learn.registry import make_trainer
from gfbf_env.rollouts.games import Turn


@pytest.fixture(scope="module")
def twins():
    """The same games' observations with the left-out cards hidden and shown, and their masks."""
    closed = BatchEnv(128, num_players=2, seed=3)
    opened = BatchEnv(128, num_players=2, seed=3, open_deck=True, observation="table")
    steps = [(closed.reset(), opened.reset())]
    for _ in range(100):
        actions = closed.random_actions()
        opened.random_actions()  # keeps the two generators in step
        steps.append((closed.step(actions), opened.step(actions)))
    parts = [(hidden.observation, shown.observation, shown.action_mask) for hidden, shown in steps]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def test_a_deal_is_called_known_only_when_it_is_worked_out_rightly(twins):
    hidden, shown, _ = twins
    worked_out, known = (each.numpy() for each in with_open_deck(torch.tensor(hidden).float()))
    assert 0.05 < known.mean() < 0.95
    assert np.array_equal(worked_out[known[:, 0]], shown[known[:, 0]])


def test_the_exported_bot_hands_over_as_it_did_in_training(twins, tmp_path):
    hidden, shown, masks = twins
    settings = {
        "moves": 1,
        "descent_moves": 0,
        "games": 32,
        "hidden": [8],
        "scores": 0,
        "eval_games": 2,
    }
    bot = load_bot(train("champion-2p", tmp_path / "run", overrides=settings).bot)
    played = bot.probabilities(hidden, masks)
    champion = load_bot("champion-v1", num_players=2, open_deck=True).probabilities(shown, masks)
    known = with_open_deck(torch.tensor(hidden))[1].numpy()[:, 0]
    np.testing.assert_allclose(played[known], champion[known], atol=1e-4)
    trainer = make_trainer(load_config("champion-2p", settings))
    turn = Turn(np.pad(hidden, ((0, 0), (0, 1000))), masks)
    for actor in (trainer.main, trainer._past_or_rival(0)):
        in_training = actor.act(turn, np.arange(len(masks)))
        np.testing.assert_allclose(played[known], in_training[known], atol=1e-4)
    assert np.abs(played[~known] - champion[~known]).mean() > 0.05


def test_an_exploiter_can_start_from_the_openings_weights():
    config = load_config("champion-2p")
    bot = load_bot("champion-v1", num_players=2)
    network = network_like(bot, config.rules, "counts", torch.Generator())
    assert [layer.out_features for layer in network.layers] == config.hidden


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rules": {"num_players": 2, "hand_size": 5}},
        {"rules": {"num_players": 2}, "observation": "table"},
    ],
)
def test_a_handover_that_cannot_work_is_refused(settings):
    with pytest.raises(ValueError, match="standard two-player game, and the card count"):
        parse_config(settings | {"handover": True})
