"""No exact figure or upper bound for a bot whose answer is not a function of its row."""

import numpy as np
import pytest

import gfbf_env
from gfbf_env.bots.traced import TracedPolicy
from gfbf_env.solver.asking import Asker, InconsistentBotError

TINY = gfbf_env.Rules.named("tiny-2p")
SMALL = {"num_players": 2, "deck": (4, 3), "hand_size": 3, "goods_to_win": 2}


def leaning(masks, odds):
    """Uniform, but with these odds on the first legal action."""
    weights = masks.astype(np.float64)
    weights[np.arange(len(masks)), masks.argmax(axis=1)] = odds
    return weights / weights.sum(axis=1, keepdims=True)


class Leans:
    observation = "table"

    def __init__(self, odds):
        self.odds, self.rng, self.calls = odds, np.random.default_rng(0), 0

    def probabilities(self, observations, masks):
        self.calls += 1
        return leaning(masks, self.odds(self, observations))


class DrawsItsState:
    observation, state_size, rng = "table", 1, np.random.default_rng(0)

    def step(self, observations, masks, states):
        return leaning(masks, 1 + states[:, 0]), self.rng.random(states.shape)


class SamplesAfterTraces(TracedPolicy):
    rng = np.random.default_rng(0)

    def probabilities_after(self, trace, mask, rules):
        return leaning(mask[None], self.rng.random())[0]


ODDS = {
    "samples": lambda bot, rows: bot.rng.random(len(rows)),
    "samples rarely": lambda bot, rows: 1 + (bot.rng.random(len(rows)) < 0.01),
    "draws once a call": lambda bot, rows: 1 + bot.rng.integers(2),
    "seeds each call": lambda bot, rows: np.random.default_rng(0).random(len(rows)),
    "counts its calls": lambda bot, rows: 1 + (bot.calls > 3),
    "takes the batch's mean": lambda bot, rows: rows.sum(axis=1) / rows.sum(axis=1).mean(),
    "tells one row from many": lambda bot, rows: 1 + (len(rows) == 1),
}


@pytest.mark.parametrize("habit", ODDS)
@pytest.mark.parametrize(
    ("kind", "options"),
    [("exact", {"rules": TINY}), ("exact", SMALL | {"open_deck": True}), ("upper_bound", SMALL)],
)
def test_a_kind_that_needs_a_policy_is_refused_with_the_reason(habit, kind, options):
    with pytest.raises(ValueError, match=f"'{kind}' is not possible: bot 'Leans' gave two"):
        gfbf_env.exploit(Leans(ODDS[habit]), kind=kind, **options)


@pytest.mark.parametrize("member", [Leans(ODDS["samples"]), DrawsItsState(), SamplesAfterTraces()])
def test_each_member_of_a_mixture_is_checked(member):
    mixed = gfbf_env.mixture([("random", 9), (member, 1)])
    with pytest.raises(ValueError, match=f"{type(member).__name__}' gave two different answers"):
        gfbf_env.exploit(mixed, kind="exact", rules=TINY)


def test_a_scorecard_leaves_the_figure_out():
    section = gfbf_env.benchmark(Leans(ODDS["samples"]), games=2, **SMALL).by_players[2]
    assert section.exploitability is None
    assert "two different answers" in section.exploitability_note


def test_rounding_is_allowed_and_rows_are_made_to_sum_to_1():
    class Rounds(Leans):
        def probabilities(self, observations, masks):
            return leaning(masks, 1) * (1 + 1e-5 * self.rng.random((len(masks), 1)))

    step = gfbf_env.BatchEnv(50, seed=0).reset()
    answers = Asker(gfbf_env.load_bot(Rounds(None))).probabilities(*step[:2])
    np.testing.assert_allclose(answers, leaning(step.action_mask, 1), atol=1e-15)


def test_after_a_million_rows_one_in_sixteen_is_still_checked():
    asked, noise = [], 0

    def odds(bot, rows):
        asked.append(len(rows))
        return 1 + noise * bot.rng.random(len(rows))

    asker = Asker(gfbf_env.load_bot(Leans(odds)))
    seen = [part.repeat(100_000, axis=0) for part in gfbf_env.BatchEnv(2, seed=0).reset()[:2]]
    for _ in range(6):
        asker.probabilities(*seen)
    assert sum(asked) == 1_200_000 + 1_000_000 + 200_000 // 16
    noise = 1
    with pytest.raises(InconsistentBotError):
        asker.probabilities(*seen)
