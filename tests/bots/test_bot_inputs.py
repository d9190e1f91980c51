"""A loaded bot gets exactly what it was given, or the caller is told what is wrong."""

import random

import numpy as np
import pytest

import gfbf_env
from gfbf_env import evaluate, load_bot
from gfbf_env.bots.protocol import renamed


@pytest.fixture
def positions():
    return gfbf_env.BatchEnv(16, seed=0).reset()[:2]


@pytest.fixture
def game():
    env = gfbf_env.env()
    env.reset(seed=0)
    return env


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.int64])
def test_whole_numbers_may_have_any_dtype(positions, dtype):
    bot, (rows, masks) = load_bot("heuristic"), positions
    wanted = bot.probabilities(rows, masks)
    np.testing.assert_array_equal(bot.probabilities(rows.astype(dtype), masks != 0), wanted)
    np.testing.assert_array_equal(bot.probabilities(rows.tolist(), masks.astype(dtype)), wanted)


@pytest.mark.parametrize("value", [0.5, 1 + 1e-9, np.nan, np.inf, -np.inf, 256, 128.0, -1e9])
@pytest.mark.parametrize("name", ["observations", "action masks"])
def test_a_value_that_int8_would_change_is_refused(positions, name, value):
    arrays = [each.astype(type(value)) for each in positions]
    arrays[name == "action masks"][0, 3] = value
    bot = load_bot("random")
    with pytest.raises(ValueError, match=f"{name} must be whole numbers") as refusal:
        bot.probabilities(*arrays)
    assert str(value) in str(refusal.value)
    with pytest.raises(ValueError, match="whole numbers"):
        bot.act({"observation": arrays[0][0], "action_mask": arrays[1][0]})


@pytest.mark.parametrize("dtype", [str, complex, object])
def test_what_is_not_a_real_number_is_refused(positions, dtype):
    with pytest.raises(ValueError, match="not of dtype"):
        load_bot("random").probabilities(positions[0].astype(dtype), positions[1])


@pytest.mark.parametrize("rng", [0, np.int64(3), "seed", np.random.SeedSequence(0), np.ones(7)])
def test_act_asks_for_a_generator(game, rng):
    with pytest.raises(ValueError, match="default_rng\\(seed\\)"):
        load_bot("heuristic").act(game.last()[0], rng)


@pytest.mark.parametrize("rng", [np.random.RandomState(0), random.Random(0)])
def test_act_takes_older_generators(game, rng):
    obs = game.last()[0]
    assert obs["action_mask"][load_bot("heuristic").act(obs, rng)]


def test_act_says_what_an_observation_is(game, positions):
    bot, obs = load_bot("heuristic"), game.last()[0]
    row = obs["observation"]
    for wrong in (row, row.tolist(), game.last(), {"observation": row}, None, game):
        with pytest.raises(ValueError, match="dict of 'observation' and 'action_mask'"):
            bot.act(wrong)
    with pytest.raises(ValueError, match="For a batch, call probabilities"):
        bot.act(dict(zip(("observation", "action_mask"), positions, strict=True)))
    with pytest.raises(ValueError, match="takes a view"):
        bot.new_player(0).act(obs)
    with pytest.raises(ValueError, match="Generator or a seed"):
        bot.new_player("one")


@pytest.mark.filterwarnings("ignore:.*trained under")
@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("heuristic", {"goods_to_win": 2}),
        ("heuristic", {"max_stack": 2}),
        ("trapper", {"goods_to_win": 3}),
        ("solver", {"num_players": 2, "open_deck": True}),
    ],
)
def test_a_loaded_bot_plays_as_its_name_under_other_rules(name, rules):
    positions = gfbf_env.BatchEnv(16, seed=0, **rules).reset()[:2]
    bot, match = renamed(load_bot(name), "mine"), {"games": 100, **rules}
    before, wanted = bot.probabilities(*positions), evaluate(name, name, **match)
    score = evaluate(bot, name, **match)
    assert (score.bot, score.interval) == ("mine", wanted.interval)
    assert evaluate(name, bot, **match).interval == wanted.interval
    np.testing.assert_array_equal(bot.probabilities(*positions), before)


def test_loading_again_with_no_rules_keeps_those_that_it_has():
    bot = load_bot("heuristic", goods_to_win=2)
    assert load_bot(bot) is load_bot(bot, goods_to_win=2) is bot


def test_a_champion_loaded_for_some_rules_stays_itself_and_warns():
    bot = load_bot("champion", num_players=3)
    with pytest.warns(UserWarning, match="trained under Rules\\(num_players=3\\)"):
        assert load_bot(bot, num_players=5) is bot


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf])
def test_decoding_for_a_bot_refuses_what_is_not_whole(value):
    row = np.ones(256, np.float32)
    assert gfbf_env.decode_observation(row)["hand_goods"] == 8
    row[0] = value
    with pytest.raises(ValueError, match="whole numbers"):
        gfbf_env.decode_observation(row)
