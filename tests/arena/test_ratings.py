import numpy as np
import pytest

from gfbf_env.arena.ratings import (
    ELO_PER_LOGIT,
    bradley_terry,
    nash_mixture,
    rating_intervals,
    sums_by_group,
)

ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], float)


def with_copies(matrix, order):
    return matrix[np.ix_(order, order)]


def test_bradley_terry_recovers_elo_ratings():
    elo = np.array([300, 100, -50, -350])
    wins = 1 / (1 + 10 ** ((elo - elo[:, None]) / 400))
    np.testing.assert_allclose(bradley_terry(2 * wins - 1, 10**9), elo, atol=1e-3)


@pytest.mark.parametrize("games", [2, 2000, 20_000_000])
@pytest.mark.parametrize("bots", [2, 5, 50])
def test_ratings_are_finite_and_fit_when_each_bot_always_beats_the_next(bots, games):
    ladder = np.sign(np.arange(bots) - np.arange(bots)[:, None]).astype(float)
    elo = bradley_terry(ladder, games)
    expected = (games + 1) / (1 + 10 ** ((elo - elo[:, None]) / 400))
    won = games * (1 + ladder) / 2 + 0.5
    np.testing.assert_allclose(expected.sum(axis=1), won.sum(axis=1), atol=1e-3)
    assert (np.diff(elo) < 0).all()
    assert nash_mixture(ladder).tolist() == [1] + [0] * (bots - 1)


def test_a_copy_moves_bradley_terry_and_only_splits_a_nash_weight():
    matrix = with_copies(ROCK_PAPER_SCISSORS, [0, 1, 2, 2])
    rock, paper, *_ = bradley_terry(matrix, 1000)
    assert rock > paper + 100
    np.testing.assert_allclose(nash_mixture(matrix), [1 / 3, 1 / 3, 1 / 6, 1 / 6], atol=1e-6)


def test_of_many_equilibria_the_most_even_is_chosen():
    np.testing.assert_allclose(nash_mixture(np.zeros((4, 4))), 0.25, atol=1e-6)
    # The first two tie, and the third beats any mixture with over a quarter of the second.
    matrix = np.array([[0, 0, 0.25], [0, 0, -0.75], [-0.25, 0.75, 0]])
    np.testing.assert_allclose(nash_mixture(matrix), [0.75, 0.25, 0], atol=1e-6)


def test_no_bot_beats_the_nash_mixture_and_copies_share_alike():
    rng = np.random.default_rng(0)
    for trial in range(100):
        size = rng.integers(2, 20)
        upper = np.triu(
            rng.integers(-1, 2, (size, size)) if trial % 2 else rng.random((size, size)) - 0.5, 1
        )
        matrix = with_copies(upper - upper.T, [0, *range(size)]).astype(float)
        weights = nash_mixture(matrix)
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
        assert (matrix @ weights).max() < 1e-7
        assert weights[0] == pytest.approx(weights[1], abs=1e-5)


def rating_coverage(elo, deals, trials, shared=0.0):
    """`shared` is the chance that a game is decided by its deal, alike for every pair."""
    rng, (i, j), held = np.random.default_rng(0), np.triu_indices(len(elo), 1), []
    wins = 1 / (1 + 10 ** ((elo[j] - elo[i]) / 400))
    for trial in range(trials):
        own = rng.random((2, len(wins), deals))
        draws = np.where(rng.random(deals) < shared, rng.random((2, 1, deals)), own)
        by_deal = np.where(draws < wins[:, None], 1, -1).mean(axis=0)
        upper = np.zeros((len(elo),) * 2)
        upper[i, j] = by_deal.mean(axis=1)
        sums = np.array([sums_by_group(each) for each in by_deal])
        low, high = rating_intervals(upper - upper.T, sums, deals, trial).T
        held.append((low <= elo) & (elo <= high))
    return np.mean(held)


@pytest.mark.parametrize(("deals", "shared"), [(10, 0.0), (100, 0.0), (100, 1.0)])
def test_rating_intervals_hold_the_truth_even_if_pairs_share_their_luck(deals, shared):
    assert 0.9 <= rating_coverage(np.array([150, 0, -50, -100]), deals, 40, shared) < 1


def test_deals_in_groups_give_the_width_that_single_deals_do():
    by_deal = np.random.default_rng(0).choice([-1.0, 1.0], 10_500)
    matrix = by_deal.mean() * np.array([[0, 1], [-1, 0]])
    sums = sums_by_group(by_deal)[None]
    width = np.ptp(rating_intervals(matrix, sums, len(by_deal), 0)[0])
    # Between level bots, a rating moves by a logit for each unit of mean return.
    assert width == pytest.approx(2 * 1.96 * ELO_PER_LOGIT / 10_500**0.5, rel=0.12)
    assert sums.size == 1000


@pytest.mark.parametrize("deals", [1, 1000])
def test_a_bot_that_won_every_game_still_has_an_interval(deals):
    matrix = np.array([[0, 1.0], [-1, 0]])
    low, high = rating_intervals(matrix, np.ones((1, deals)), deals, 0)[0]
    assert low + 50 < bradley_terry(matrix, 2 * deals)[0] <= high
    assert (low < 0) == (deals == 1)
