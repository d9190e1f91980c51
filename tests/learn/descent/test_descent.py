import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gfbf_env
from gfbf_env import Rules, train
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.descent.trainer import saved_order
from gfbf_env.learn.registry import make_trainer
from gfbf_env.solver import expansion, tree

RULES = Rules(2, open_deck=True, deck=(5, 2), hand_size=3, goods_to_win=2, max_rounds=20)


def test_the_saved_order_is_frozen():
    positions, decisions = saved_order(np.array([[1, 0], [0, 2], [0, 1]]), np.eye(6, dtype=np.int8))
    assert (positions.tolist(), decisions.tolist()) == ([2, 1, 0], [0, 4, 5, 3, 2, 1, 6])


def test_a_checkpoint_survives_a_tree_in_another_order(monkeypatch):
    config = parse_config({"algorithm": "descent", "steps": 3, "hidden": [8]}, {"rules": RULES})

    def reach_by_observation(trainer):
        rows = map(bytes, trainer._tree.observations)
        return dict(zip(rows, trainer._rounds.reach, strict=False))

    first = make_trainer(config)
    first.update()
    monkeypatch.setattr(expansion, "_FINGERPRINT", expansion._FINGERPRINT[::-1].copy())
    monkeypatch.setattr(tree, "_expand", tree._expand.__wrapped__)
    second = make_trainer(config)
    second.load_state_dict(first.state_dict())
    assert not np.array_equal(first._rounds.reach, second._rounds.reach)
    assert reach_by_observation(first) == reach_by_observation(second)


def test_descent_lowers_exact_exploitability(tmp_path):
    settings = {"rules": RULES, "moves": 150_000, "steps": 40}
    (tmp_path / "run.toml").write_text('algorithm = "descent"')
    settings |= {"hidden": [64], "positions": 8, "threads": 1, "eval_games": 10, "scores": 1}
    run = train(tmp_path / "run.toml", tmp_path / "run", overrides=settings)
    exact = gfbf_env.exploit(run.bot, rules=RULES).exploitability
    assert exact < 0.1 < 0.5 < gfbf_env.exploit("random", rules=RULES).exploitability
    logs = EventAccumulator(str(run.out / "tensorboard")).Reload()
    assert logs.Scalars("score/exploitability")[-1].value == pytest.approx(exact, abs=1e-4)


IMITATING = {"algorithm": "descent", "hidden": [64, 64], "positions": 8, "steps": 40}


def test_imitation_gets_near_the_solver_from_where_descent_left_off():
    budget = {"rules": RULES, "imitate_after": 3000, "moves": 600_000, "imitation_rate": 0.02}
    trainer, figures = make_trainer(parse_config(IMITATING, budget)), []
    while trainer.moves < budget["moves"]:
        figures.append((trainer.moves, trainer.update()["policy/exploitability"]))
    descended = next(figure for moves, figure in figures if moves >= 3000)
    assert figures[-1][1] < 0.03 < 0.1 < descended < figures[0][1]


def test_imitation_resumes_exactly():
    config = parse_config(IMITATING | {"steps": 3}, {"rules": RULES, "imitate_after": 1})
    whole = make_trainer(config)
    for _ in range(3):
        resumed = make_trainer(config)
        resumed.load_state_dict(whole.state_dict())
        assert resumed.update() == whole.update()
        np.testing.assert_equal(resumed.state_dict(), whole.state_dict())
    assert whole.state_dict()["soap/steps"] == 6


def test_a_responder_who_is_told_the_deal_is_logged_as_an_upper_bound():
    secret = RULES.to_dict() | {"open_deck": False}
    trainer = make_trainer(parse_config(IMITATING | {"steps": 1}, {"rules": secret}))
    assert list(trainer.update()) == ["policy/exploitability_upper_bound"]
