"""The PettingZoo environment: conformance, seeding, rewards, masks, copies and misuse."""

import copy
import json
import pickle
import random

import numpy as np
import pettingzoo
import pytest
from games import (
    ALL_WILDS,
    LEVELS,
    every_player_count,
    every_rule_set,
    everything,
    finish,
    future,
    is_over,
    legal,
    main_rule_sets,
    play,
    random_moves,
    started,
    table,
)
from pettingzoo.test import api_test, seed_test

import gfbf_env
from gfbf_env import Action, Rules

COPIERS = [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]


@main_rule_sets
@pytest.mark.filterwarnings("error")
def test_pettingzoo_accepts_it_without_a_warning(options, capsys):
    level = LEVELS[options["num_players"] % 3]
    api_test(gfbf_env.env(**options, observation=level, render_mode="ansi"), num_cycles=30)
    seed_test(lambda: gfbf_env.env(**options), num_cycles=30)
    assert "Passed API test" in capsys.readouterr().out


@every_player_count
@pytest.mark.filterwarnings("error")
def test_pettingzoo_accepts_the_defaults_through_whole_games(players, capsys):
    api_test(gfbf_env.env(num_players=players), num_cycles=1000)
    seed_test(lambda: gfbf_env.env(num_players=players))
    assert "Passed API test" in capsys.readouterr().out


def test_it_is_in_pettingzoos_registry():
    assert pettingzoo.make("aec", "gfbf/gfbf-v0").unwrapped.rules == Rules(4)
    env = pettingzoo.make("aec", "gfbf/gfbf-v0", num_players=3, preset="reviews")
    assert isinstance(env.unwrapped, gfbf_env.raw_env)
    assert env.unwrapped.rules == Rules(3, preset="reviews")


@every_rule_set
def test_a_used_environment_reseeded_equals_a_new_one(options):
    used = started(1, **options, observation="history")
    for _ in random_moves(used, most=60):
        pass
    used.reset(seed=np.int32(7))
    assert future(used) == future(started(7, **options, observation="history"))


def test_seeds_of_any_size_give_their_own_games_and_so_does_none():
    seeds = [0, 1, 2**32, 2**63, 2**64 - 1, 2**64, 2**200, None, None]
    runs = set()
    for seed in seeds:
        env, deals = started(seed), []
        for _ in range(20):
            deals.append(str(env.snapshot()))
            env.reset()
        assert len(set(deals)) > 1
        runs.add(tuple(deals))
    assert len(runs) == len(seeds)


def test_global_generators_are_neither_read_nor_moved():
    def global_state():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    futures = []
    for global_seed in (1, 2):
        random.seed(global_seed)
        np.random.seed(global_seed)  # noqa: NPY002
        before = global_state()
        futures.append(future(started(5, **ALL_WILDS)))
        future(started(None, **ALL_WILDS))
        gfbf_env.BatchEnv(2).reset()
        assert global_state() == before
    assert futures[0] == futures[1]


@every_rule_set
def test_each_player_is_paid_exactly_once(options):
    env, players = started(**options), options["num_players"]
    rng = random.Random(0)
    from_last = dict.fromkeys(env.agents, 0.0)
    from_rewards, closed = dict(from_last), []
    for agent in env.agent_iter():
        _, reward, terminated, truncated, info = env.last()
        assert info == {}
        from_last[agent] += reward
        closed += [agent] * (terminated or truncated)
        env.step(None if terminated or truncated else rng.choice(legal(env)))
        for each, paid in env.rewards.items():
            from_rewards[each] += paid
    winner = env.snapshot()["winner"]
    loss = 0 if winner is None else -1 / (players - 1)
    payoffs = {f"player_{seat}": 1 if seat == winner else loss for seat in range(players)}
    assert from_last == from_rewards == payoffs
    assert sorted(closed) == env.possible_agents


def test_a_win_on_another_players_move_is_paid():
    env = table(["RB", ""], ["GGG", "G"], greedy_to="party")
    play(env, "Rp f")
    assert {agent: outcome[0] for agent, _, outcome in future(env)[:-1]} == {
        "player_0": 1,
        "player_1": -1,
    }


@every_rule_set
def test_an_action_outside_the_mask_is_refused_and_changes_nothing(options):
    env = started(**options)
    for _ in random_moves(env, most=40):
        before, allowed = everything(env), legal(env)
        assert bool(allowed) != is_over(env)
        for agent in set(env.agents) - {env.agent_selection}:
            assert not env.observe(agent)["action_mask"].any()
        for action in set(range(7)) - set(allowed):
            with pytest.raises(ValueError, match=env.agent_selection):
                env.step(action)
        assert everything(env) == before


def test_a_refusal_names_the_player_the_action_and_the_legal_ones():
    with pytest.raises(ValueError, match=r"player_1 .*FLIP \(0\).*: GOOD \(2\), BAD \(3\)$"):
        table(["GG", "GB"], owner=1).step(Action.FLIP)


@every_player_count
def test_a_forfeit_is_zero_sum_and_keeps_every_card_in_any_phase(players):
    hands, phases = ["SGB", *["GGB"] * (players - 1)], set()
    for moves in ["", "G", "Gp", "Sp f", "Gp" + "p" * (players - 1)]:
        env = table(hands, illegal_action="forfeit")
        before = play(env, moves)
        phases.add(before["phase"])
        env.step(Action.BLANK)
        after, offender = env.snapshot(), before["to_act"]
        paid = [-1 if seat == offender else 1 / (players - 1) for seat in range(players)]
        assert list(env.rewards.values()) == paid
        assert all(env.terminations.values()) and not any(env.truncations.values())
        assert (after["to_act"], after["forfeited_by"], legal(env)) == (None, offender, [])
        assert sorted("".join(after["hands"]) + after["stack"]) == sorted("".join(hands))
    assert phases == {"building", "offered", "keeping", "returned"}


@pytest.mark.parametrize("mode", ["raise", "forfeit"])
@pytest.mark.parametrize("value", [-1, 7, 2**70, 1.5, 2.0, True, None, "2", [2], np.array([2])])
def test_a_value_that_is_no_action_always_raises(mode, value):
    env = table(["GB", "GB"], illegal_action=mode)
    before = play(env, "G")
    with pytest.raises(ValueError, match="not an action"):
        env.step(value)
    assert env.snapshot() == before


@pytest.mark.parametrize("value", [3, Action.BAD, np.int64(3), np.uint8(3), np.array(3)])
def test_any_kind_of_integer_is_an_action(value):
    env = table(["GB", "GB"])
    env.step(value)
    assert env.snapshot()["stack"] == "B"


def test_the_action_space_samples_every_legal_action_and_no_other():
    space = gfbf_env.env().action_space("player_0")
    space.seed(0)
    for allowed in ([0], [0, 1], [1, 2, 3, 6]):
        mask = np.isin(range(7), allowed).astype(np.int8)
        assert {space.sample(mask) for _ in range(200)} == set(allowed)
    assert {space.sample() for _ in range(300)} == set(range(7))


@main_rule_sets
def test_what_is_handed_out_is_never_shared_with_the_game(options):
    env, untouched = (started(**options, render_mode="ansi") for _ in range(2))
    kept = []
    for _ in zip(random_moves(env, most=40), random_moves(untouched, most=40), strict=True):
        arrays = [*env.last()[0].values(), env.state()]
        kept += [(array, array.copy()) for array in arrays]
        for array in [*env.last()[0].values(), env.state()]:
            array[:] = 1
        env.snapshot()["hands"].clear()
        env.render()
        assert everything(env) == everything(untouched)
    assert all(np.array_equal(array, as_it_was) for array, as_it_was in kept)


@main_rule_sets
@pytest.mark.parametrize("copier", COPIERS, ids=["deepcopy", "pickle"])
def test_a_copy_has_the_same_future_and_is_independent(options, copier):
    env = started(**options, render_mode="ansi")
    for moment in ("in mid-game", "at the end", "while closing"):
        if moment == "in mid-game":
            for _ in random_moves(env, most=9):
                env.render()
        else:
            finish(env)
        if moment == "while closing":
            env.step(None)
        before, twin = everything(env), copier(env)
        assert everything(twin) == before
        expected = future(twin)
        assert everything(env) == before
        assert future(env) == expected


@pytest.mark.parametrize("copier", COPIERS, ids=["deepcopy", "pickle"])
def test_a_copy_can_be_made_before_reset_and_while_sad_waits(copier):
    fresh = copier(gfbf_env.env())
    fresh.reset(seed=3)
    assert future(fresh) == future(started(3))
    env = table(["SGG", "GGB"])
    play(env, "SGp f")
    assert future(copier(env)) == future(env)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("step", [0]), ("observe", ["player_0"])]
    + [(name, []) for name in ("last", "agent_iter", "state", "snapshot", "render")],
)
def test_use_before_reset_says_so(method, arguments):
    with pytest.raises(RuntimeError, match=rf"reset\(\) before {method}"):
        getattr(gfbf_env.env(), method)(*arguments)


def test_stepping_after_the_end_says_so():
    env = started(max_rounds=1)
    finish(env)
    before = everything(env)
    with pytest.raises(ValueError, match="must step None"):
        env.step(0)
    assert everything(env) == before
    for _ in env.agent_iter():
        env.step(None)
    with pytest.raises(RuntimeError, match="game is over"):
        env.step(None)


@pytest.mark.parametrize("make", [gfbf_env.env, gfbf_env.BatchEnv])
@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"num_players": 1}, "from 2 to 5"),
        ({"num_players": 6}, "from 2 to 5"),
        ({"observaton": "table"}, "Did you mean 'observation'.*max_stack"),
        ({"observation": "state"}, "Valid: table, counts, history"),
        ({"render_mode": "ansii"}, "Did you mean 'ansi'"),
        ({"illegal_action": "ignore"}, "Valid: raise, forfeit"),
        ({"rules": Rules(), "max_stack": 3}, "not both"),
        ({"rules": "reviews"}, "must be a gfbf_env.Rules"),
    ],
)
def test_a_bad_keyword_names_the_valid_ones(make, keywords, message):
    with pytest.raises(ValueError, match=message):
        make(**keywords)


@pytest.mark.parametrize("method", ["observe", "observation_space", "action_space"])
def test_an_unknown_agent_is_named(method):
    with pytest.raises(ValueError, match="unknown agent 'player_2'"):
        getattr(started(num_players=2), method)("player_2")


@pytest.mark.parametrize("seed", [-1, 1.5, "0", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match="seed must be"):
        started(seed)


def test_a_chosen_position_looks_like_a_deal():
    env = started(num_players=2, observation="history")
    finish(env)
    env.reset(seed=4)
    dealt = everything(env)
    finish(env)
    env.reset(options={key: dealt["snapshot"][key] for key in ("hands", "owner")})
    assert everything(env) == dealt
    assert json.loads(json.dumps(env.snapshot())) == env.snapshot()


def test_what_a_position_omits_is_left_to_chance():
    def starts(position):
        return [started(seed, position, num_players=3).snapshot() for seed in range(30)]

    assert {each["owner"] for each in starts({"hands": ["G" * 10, "", "B" * 5]})} == {0, 2}
    assert {each["to_act"] for each in starts({"owner": 1})} == {1}


@pytest.mark.parametrize(
    ("position", "reason"),
    [
        ({"hands": ["GGGGGG", "GGGGGG"]}, "12 Goods, and the deck has 9"),
        ({"hands": ["GGG", "GGB"]}, "6 cards"),
        ({"hands": ["GGGBBS", "GGGGGB"]}, "1 Sad"),
        ({"hands": ["GGGBBB"]}, "2 strings"),
        ({"hands": ["GGgBBB", "GGGGGB"]}, "letters"),
        ({"hands": ["GGGBBB", "GB"], "parties": ["", "GGGG"]}, "already won"),
        ({"hands": ["GGG", "GGGGGB"], "parties": ["BBB", ""]}, "at most two Bads"),
        ({"hands": ["GGBB", "GGGGGB"], "parties": ["GB", ""]}, "good_stays"),
        ({"hands": ["GGGGGGGGBBBB", ""], "owner": 1}, "no cards"),
        ({"parties": ["G", ""]}, "needs hands"),
        ({"owner": 2}, "from 0 to 1"),
        (["GGGBBB", "GGGGGB"], "a dict"),
    ],
)
def test_an_impossible_position_is_refused_and_changes_nothing(position, reason):
    env = started(num_players=2)
    with pytest.raises(ValueError, match=reason):
        env.reset(seed=99, options=position)
    assert future(env) == future(started(num_players=2))


@pytest.mark.parametrize("key", ["hand", "Hands", "party", "partys", "onwer"])
def test_a_misspelt_position_key_is_refused_and_deals_no_other_game(key):
    env, batch = started(num_players=2), gfbf_env.BatchEnv(1, 2)
    with pytest.raises(ValueError, match=f"unknown option '{key}'. Did you mean"):
        env.reset(options={key: 0})
    with pytest.raises(ValueError, match=f"game 0: unknown option '{key}'"):
        batch.reset(positions=[{key: 0}])
    assert future(env) == future(started(num_players=2))


def test_a_first_snapshot_serves_as_a_position_with_its_other_keys_passed_over():
    first = started(num_players=2).snapshot()
    assert started(5, position=first | {"options": 1}, num_players=2).snapshot() == first


def test_the_action_space_draws_from_its_own_generator_and_a_copy_from_another():
    space, mask = gfbf_env.env().action_space("player_0"), np.array([0, 1, 1, 0, 1, 0, 1], np.int8)
    for seed in (0, 1):
        space.seed(seed)
        draws = np.random.default_rng(seed).random(60)
        expected = np.flatnonzero(mask)[(4 * draws).astype(int)].tolist()
        assert [space.sample(mask) for _ in range(30)] == expected[:30]
        for each in (copy.deepcopy(space), pickle.loads(pickle.dumps(space)), space):
            assert [each.sample(mask) for _ in range(30)] == expected[30:]
