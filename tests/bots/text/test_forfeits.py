"""A model with no legal answer loses the game, wherever it plays."""

import gymnasium
import pytest

import gfbf_env
from gfbf_env.bots.protocol import View
from gfbf_env.ui.advice import hint
from gfbf_env.ui.session import GameSession

RULES = gfbf_env.Rules(2)


def junk(**options):
    return gfbf_env.text_bot(lambda messages: "No idea.", name="junk", **options)


def test_a_match_counts_the_forfeits_and_its_records_replay_them(tmp_path):
    score = gfbf_env.evaluate(junk(), games=6, save_games=6, out=tmp_path, rules=RULES)
    assert (score.mean_return, score.draw_rate, score.text_usage["junk"]["forfeits"]) == (-1, 0, 6)
    records = [gfbf_env.load_record(file) for file in sorted(tmp_path.glob("game-*.json"))]
    assert [each.result[:2] for each in records] == [("forfeit", 0), ("forfeit", 1)] * 3


def test_a_tournament_a_scorecard_and_a_mixture_count_them(tmp_path):
    result = gfbf_env.tournament([junk(), "random"], games=4, out=tmp_path, rules=RULES)
    assert result.matrix[0][1] == -1
    assert "forfeited the game" in next(tmp_path.glob("*.html")).read_text()
    card = gfbf_env.benchmark(junk(), games=2, rules=RULES)
    assert card.by_players[2].population.mean_return == -1
    assert card.text_usage["junk"]["forfeits"] == 18
    mixed = gfbf_env.mixture({junk(): 1, junk(retries=0): 1})
    score = gfbf_env.evaluate("random", mixed, games=8, rules=RULES)
    assert (score.mean_return, score.text_usage["junk"]["forfeits"]) == (1, 8)


def test_a_learner_wins_when_its_opponent_forfeits():
    env = gymnasium.make("gfbf/SingleAgent-v0", opponents=(bot := junk()), rules=RULES).unwrapped
    env.reset(seed=0)
    terminated = False
    while not terminated:
        _, reward, terminated, _, info = env.step(env.action_masks().argmax())
    assert (reward, info["illegal_action"], bot.policy.usage()["forfeits"]) == (
        1,
        False,
        1 + info["redeals"],
    )


def test_the_table_tells_of_a_forfeit_and_a_hint_makes_none():
    session = GameSession(RULES, [junk(), junk()], None, seed=0)
    assert [event.kind for event in session.play_bots()] == ["forfeit"]
    assert session.record().result.ending == "forfeit"
    env = gfbf_env.env(rules=RULES)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="no legal answer"):
        hint(junk(), View(env), 0)


def test_an_exploiter_with_a_budget_wins_every_game(tmp_path):
    found = gfbf_env.exploit(
        junk(retries=0), moves=1, games=4, out=tmp_path / "e.onnx", rules=RULES
    )
    assert found.exploitability == 1
