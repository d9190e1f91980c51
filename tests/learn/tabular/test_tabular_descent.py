import numpy as np
import onnxruntime
import pytest

from gfbf_env import BatchEnv, Rules, exploit, export_bot, load_bot, train
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.tabular.descent import Descent
from gfbf_env.learn.tabular.trainer import TabularTrainer
from gfbf_env.solver.lookup_model import COUNTS_KEY_WEIGHTS, lookup_over_network

SMALL = Rules(2, deck=(5, 3), hand_size=3, goods_to_win=2, max_rounds=40)
# The network gets one update, so all that the bot knows comes from descent.
SHORT = {"rules": SMALL, "hidden": [16], "minibatch": 64, "scores": 0, "eval_games": 2}
SHORT |= {"moves": 400_000, "descent_share": 0.9999, "phase_rounds": 100_000}


def test_descent_lowers_the_proven_exploitability_of_the_bot_file(tmp_path):
    judged, before = [], []

    def note(moves, metrics, bot):
        judged.append(metrics.get("descent/exploitability"))
        if not before:
            before.append(exploit(bot, rules=SMALL).interval[0])

    run = train("tabular", tmp_path / "run", overrides=SHORT, callback=note)
    upper = exploit(run.bot, rules=SMALL).exploitability
    assert upper < min(0.05, before[0] / 4)
    assert upper == pytest.approx(judged[-1], abs=0.02)
    assert judged[1:] == sorted(judged[1:], reverse=True)
    export_bot(tmp_path / "run", tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == run.bot.read_bytes()


def test_descent_resumes_exactly():
    config = parse_config({"algorithm": "tabular"}, SHORT | {"phase_rounds": 5000})
    unbroken, resumed = TabularTrainer(config), TabularTrainer(config)
    for _ in range(2):
        unbroken.update()
    resumed.load_state_dict(unbroken.state_dict())
    assert resumed.update() == unbroken.update()
    np.testing.assert_equal(resumed.state_dict(), unbroken.state_dict())


def test_a_phase_that_makes_the_table_worse_is_undone(monkeypatch):
    def forget(self, *_):
        self.bot.policy[:] = uniform

    table = Descent(parse_config({"algorithm": "tabular"}, SHORT))
    table.start_from(load_bot("random", rules=SMALL).probabilities)
    uniform, rng = table.bot.policy.copy(), np.random.default_rng(0)
    best = table.learn(20_000, rng)["descent/exploitability"]
    learned = table.bot.policy.copy()
    monkeypatch.setattr(Descent, "_play_phase", forget)
    metrics = table.learn(20_000, rng)
    assert metrics["descent/phase"] > metrics["descent/exploitability"] == best
    assert np.array_equal(table.bot.policy, learned)


@pytest.mark.parametrize("looked_up", [slice(None), slice(0, None, 2), slice(1)])
def test_onnxruntime_alone_plays_a_lookup_and_asks_the_network_elsewhere(looked_up):
    batch = BatchEnv(40, num_players=2, observation="counts", seed=0)
    observations, masks = batch.reset()[:2]
    keys = np.unique(observations @ COUNTS_KEY_WEIGHTS)[looked_up]
    network = load_bot("champion-v2", num_players=2)
    file = lookup_over_network(keys, np.tile([1, 2, 3, 4], (len(keys), 1)), network.policy.model)
    session = onnxruntime.InferenceSession(file)
    inputs = dict(
        zip([each.name for each in session.get_inputs()], (observations, masks), strict=True)
    )
    weights = masks * [1, 2, 3, 4, 0, 0, 0]
    expected = np.where(
        np.isin(observations @ COUNTS_KEY_WEIGHTS, keys)[:, None],
        weights / weights.sum(axis=1, keepdims=True),
        network.probabilities(observations, masks),
    )
    np.testing.assert_allclose(*session.run(None, inputs), expected, atol=1e-5)
