import pytest

from gfbf_env import Rules, evaluate, train
from gfbf_env.learn.config import parse_config
from gfbf_env.learn.tabular.trainer import TabularTrainer

SMALL = Rules(2, deck=(5, 3), hand_size=3, goods_to_win=2)


def test_the_network_learns_the_table_and_plays_on_the_engine(tmp_path):
    found = []

    def note(moves, metrics, bot):
        found.append(metrics.get("policy/exploiter_return"))

    short = {"moves": 400_000, "table_share": 0.5, "warm_up": 5, "hidden": [48], "steps": 100}
    quiet = {"minibatch": 256, "scores": 0, "eval_games": 20_000, "threads": 1, "rules": SMALL}
    run = train("champion-v2-2p", tmp_path, overrides=short | quiet, callback=note)
    first, *_, last = filter(None, found)
    assert last < min(0.1, first / 2)
    assert -run.score.mean_return < last  # `heuristic` wins less than the exploiter
    assert evaluate(run.bot, "random", games=2000, rules=SMALL).mean_return > 0.2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rules": Rules(3)}, "for two players, not 3"),
        ({"rules": Rules(2, wild_cards=("sad",))}, "wild cards"),
        ({"rules": Rules(2, deck=(15, 10), hand_size=12)}, "too large"),
        ({"rules": SMALL, "told_share": 0.9, "heuristic_share": 0.2}, "at most 1"),
        ({"rules": SMALL, "observation": "history"}, "observation"),
    ],
)
def test_what_a_table_cannot_hold_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        parse_config({"algorithm": "tabular"}, keys)


@pytest.mark.parametrize("keys", [{"moves": 1}, {"moves": 3000, "table_share": 0.999}])
def test_a_run_that_the_table_uses_up_still_trains_its_network(keys, tmp_path):
    quiet = {"hidden": [16], "minibatch": 64, "scores": 0, "eval_games": 2, "rules": SMALL}
    run = train("champion-v2-2p", tmp_path, overrides=keys | quiet)
    assert evaluate(run.bot, "random", games=2000, rules=SMALL).interval[0] > 0.1


def test_resuming_keeps_the_student_that_it_has_built():
    trainer = TabularTrainer(parse_config({"algorithm": "tabular"}, {"rules": SMALL}))
    student = trainer._fitting.student
    trainer.load_state_dict(trainer.state_dict())
    assert trainer._fitting.student is student
