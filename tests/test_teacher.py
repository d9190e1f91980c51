import numpy as np
import pytest
import torch

from gfbf_env import BatchEnv
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.selfplay import SelfPlay
from gfbf_env.learn.teacher import Teacher, with_open_deck

TWO_PLAYERS = {"rules": {"num_players": 2}}


def test_the_teacher_sees_what_an_open_deck_would_show():
    closed = BatchEnv(256, num_players=2, seed=3)
    opened = BatchEnv(256, num_players=2, seed=3, open_deck=True, observation="table")
    step, shown = closed.reset(), opened.reset()
    for _ in range(150):
        assert np.array_equal(with_open_deck(closed.state(step.player)), shown.observation)
        actions = closed.random_actions()
        opened.random_actions()  # keeps the two generators in step
        step, shown = closed.step(actions), opened.step(actions)


def test_the_pupil_moves_toward_the_teacher():
    batch = BatchEnv(512, num_players=2, seed=1)
    step = batch.reset()
    for _ in range(9):
        step = batch.step(batch.random_actions())
    advice = Teacher().advise(batch.state(step.player), step.action_mask)

    def agreement(weight):
        settings = {"teacher_weight": weight, "games": 128, "minibatch": 256, "hidden": [32]}
        trainer = SelfPlay(parse_config(TWO_PLAYERS | settings))
        for _ in range(6):
            trainer.update()
        with torch.no_grad():
            logits = trainer.policy()(torch.tensor(step.observation).float()).numpy()
        chances = np.exp(logits) * step.action_mask
        return (chances / chances.sum(axis=1, keepdims=True) * advice).sum(axis=1).mean()

    assert agreement(1.0) > agreement(0.0) + 0.2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "for two players"),
        ({"rules": {"num_players": 2, "wild_cards": ["sad"]}}, "without wild cards"),
        (TWO_PLAYERS | {"critic_sees_cards": False}, "needs critic_sees_cards"),
    ],
)
def test_a_teacher_that_cannot_help_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        parse_config(settings | {"teacher_weight": 0.1})
