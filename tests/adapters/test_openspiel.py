"""The game under OpenSpiel's own tests and algorithms, and beside the AEC environment."""

import copy
import pickle
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pyspiel
import pytest
from games import ALL_WILDS, every_player_count, is_over, legal, rule_sets, started
from open_spiel.python.algorithms import (
    cfr,
    exploitability,
    generate_playthrough,
    ismcts,
    mcts,
)
from open_spiel.python.observation import make_observation
from scipy.stats import chisquare

import gfbf_env
from gfbf_env import Action, Rules
from gfbf_env.engine.positions import snapshot
from gfbf_env.engine.trace import thaw

NAME = gfbf_env.register_openspiel()
SAD = {"wild_cards": ("sad",)}


def load(num_players=4, preset=None, **options):
    """A game from the environment's keywords."""
    parameters = {"players": num_players}
    for name, value in options.items():
        joint = ":" if name == "deck" else "+"
        parameters[name] = joint.join(map(str, value)) if isinstance(value, tuple) else value
    return pyspiel.load_game(f"{NAME}_{preset}" if preset else NAME, parameters)


def random_action(state, rng):
    if state.is_chance_node():
        return rng.choices(*zip(*state.chance_outcomes(), strict=True))[0]
    return rng.choice(state.legal_actions())


def random_states(game, seed=0):
    state, rng = game.new_initial_state(), random.Random(seed)
    while not state.is_terminal():
        yield state
        state.apply_action(random_action(state, rng))
    yield state


def every_state(state):
    yield state
    for action in state.legal_actions():
        yield from every_state(state.child(action))


def deals(state, chance=1.0):
    """Each first position with its chance, as the chance nodes give them."""
    if not state.is_chance_node():
        return Counter({str(state): chance})
    return sum((deals(state.child(o), chance * p) for o, p in state.chance_outcomes()), Counter())


@every_player_count
@pytest.mark.parametrize("wilds", [False, True])
def test_random_sim_test(players, wilds):
    options = (SAD if players == 2 else ALL_WILDS) if wilds else {}
    pyspiel.random_sim_test(load(players, **options), num_sims=1, serialize=True, verbose=False)


def test_cfr_lowers_exploitability_on_a_small_deck():
    game = load(2, deck=(4, 1), hand_size=2, goods_to_win=2, max_rounds=2, max_stack=1)
    solver = pyspiel.CFRSolver(game)
    found = []
    for iterations in (1, 9):
        for _ in range(iterations):
            solver.evaluate_and_update_policy()
        found.append(pyspiel.exploitability(game, solver.average_policy()))
    assert 0 <= found[1] < found[0] / 3


def test_the_python_cfr_does_too():
    game = load(2, deck=(3, 1), hand_size=2, goods_to_win=2, max_rounds=1)
    solver = cfr.CFRSolver(game)
    before = exploitability.exploitability(game, solver.average_policy())
    for _ in range(6):
        solver.evaluate_and_update_policy()
    assert exploitability.exploitability(game, solver.average_policy()) < before / 3


@pytest.mark.parametrize("options", [{"num_players": 2}, {"num_players": 5} | ALL_WILDS])
def test_is_mcts_plays_the_full_game(options):
    game, rng, numbers = load(**options), random.Random(0), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, numbers), 2, 4, -1, numbers)
    sampler = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, sampler))
    state = game.new_initial_state()
    while not state.is_terminal():
        mine = state.current_player() == 0
        state.apply_action(bot.step(state) if mine else random_action(state, rng))
    assert max(state.returns()) == 1


@rule_sets(["standard", "reviews", "short", "open_deck", "sad_right", "blank_list", "all_wilds"])
def test_it_agrees_with_the_aec_environment_at_every_step(options):
    game, rng = load(**options, observation="history"), random.Random(0)
    env = started(0, **options, observation="history")
    assert game.rules == env.rules
    state, done = game.new_initial_state(), 0
    for outcome in game._deal.outcomes(env._game, rng):
        state.apply_action(outcome)
    while True:
        assert snapshot(thaw(state._record)[0]) == env.snapshot()
        seat = rng.randrange(game.num_players())
        agent = f"player_{seat}"
        assert state.observation_tensor(seat) == env.observe(agent)["observation"].tolist()
        assert state.information_state_string(seat) == env.information_state(agent)
        assert state.returns() == list(env.rewards.values())
        assert state.is_terminal() == is_over(env)
        if is_over(env):
            break
        assert f"player_{state.current_player()}" == env.agent_selection
        assert state.legal_actions() == legal(env)
        env.step(rng.choice(legal(env)))
        for place, move in enumerate(env._trace.moves[done:]):
            assert state.is_chance_node() == (place > 0)
            state.apply_action(move)
        done = len(env._trace.moves)


@pytest.mark.parametrize(
    "options",
    [
        {"num_players": 2, "deck": (4, 2), "hand_size": 2} | SAD,
        {"num_players": 3, "deck": (3, 2), "hand_size": 1, "wild_cards": ("greedy",)},
    ],
)
def test_the_chance_nodes_deal_as_the_engine_does(options):
    chances, env, counts = (
        deals(load(**options).new_initial_state()),
        started(**options, render_mode="ansi"),
        Counter(),
    )
    for _ in range(3000):
        env.reset()
        counts[env.render(reveal=True)] += 1
    assert set(counts) == set(chances)
    assert (
        chisquare([counts[deal] for deal in chances], [3000 * p for p in chances.values()]).pvalue
        > 1e-4
    )


def test_sads_deal_is_a_chance_node_for_each_card_but_the_last():
    state = load(2, deck=(6, 2), hand_size=4, **SAD).new_initial_state()
    good, bad, first_seat = Action.GOOD, Action.BAD, 7
    for action in (first_seat, good, good, bad, good, good, good, bad, first_seat):
        state.apply_action(action)
    for action in (Action.SAD, Action.PASS, Action.PASS, Action.FLIP):
        state.apply_action(action)
    assert state.chance_outcomes() == [(good, 2 / 3), (bad, 1 / 3)]
    state.apply_action(good)
    assert state.chance_outcomes() == [(good, 1 / 2), (bad, 1 / 2)]
    state.apply_action(bad)
    assert state.current_player() == 1
    assert state.information_state_string(1).endswith("0fS 0d:GB")


def test_strings_and_tensors_tell_the_same_states_apart_and_the_bounds_hold():
    game = load(2, deck=(4, 2), hand_size=3, max_rounds=1, max_stack=2, **SAD)
    recalled, observed, longest = set(), set(), 0
    for state in every_state(game.new_initial_state().child(7)):
        recalled.add((state.information_state_string(1), *state.information_state_tensor(1)))
        observed.add((state.observation_string(1), *state.observation_tensor(1)))
        chance = sum(each.player == pyspiel.PlayerId.CHANCE for each in state.full_history())
        assert chance <= game.max_chance_nodes_in_history()
        longest = max(longest, len(state.history()) - chance)
    for pairs in (recalled, observed):
        assert len({pair[0] for pair in pairs}) == len({pair[1:] for pair in pairs}) == len(pairs)
    assert game.max_game_length() - 2 <= longest <= game.max_game_length()


@pytest.mark.parametrize("players", [2, 4])
def test_resampling_works_at_every_kind_of_node(players):
    game, rng = load(players, **SAD, max_rounds=12, hand_size=3, deck=(8, 4)), random.Random(0)
    changed = deals_by_sad = 0
    for seed in range(100):
        for state in random_states(game, seed):
            sad_deals = state.is_chance_node() and len(state.history()) > 3 * players
            if seed == 0 or sad_deals:
                seat = rng.randrange(players)
                sample = state.resample_from_infostate(seat, rng.random)
                again = game.deserialize_state(sample.serialize())
                assert again.information_state_string(seat) == state.information_state_string(seat)
                assert again.observation_tensor(seat) == state.observation_tensor(seat)
                assert len(sample.history()) == len(state.history())
                changed += sample.history() != state.history()
                deals_by_sad += sad_deals
        if deals_by_sad > 5:
            break
    assert changed > 10 and deals_by_sad > 5


def test_copies_of_states_and_games_go_on_alike_and_apart():
    game = load(3, **ALL_WILDS)
    state = next(state for state in random_states(game) if len(state.history()) == 30)
    history, text = state.history(), state.information_state_string(0)
    copies = [state.clone(), copy.deepcopy(state), pickle.loads(pickle.dumps(state))]
    copies.append(pickle.loads(pickle.dumps(game)).deserialize_state(state.serialize()))
    endings = set()
    for twin in copies:
        rng = random.Random(1)
        while not twin.is_terminal():
            twin.apply_action(random_action(twin, rng))
        endings.add((twin.history_str(), twin.information_state_string(0), *twin.returns()))
    assert len(endings) == 1
    assert (state.history(), state.information_state_string(0)) == (history, text)


def test_every_rule_option_is_a_parameter_and_overrides_a_preset():
    parameters = set(load().get_parameters())
    assert parameters == set(Rules().to_dict()) - {"num_players"} | {"players", "observation"}
    assert pyspiel.load_game(NAME).rules == Rules()
    game = load(2, preset="reviews", bad_stays=False, max_stack=0)
    assert game.rules == Rules(2, preset="reviews", bad_stays=False, max_stack=None)
    assert pyspiel.load_game(str(game)).rules == game.rules


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"players": 1}, "from 2 to 5"),
        ({"players": 6}, "from 2 to 5"),
        ({"deck": "9"}, "goods:bads"),
        ({"max_stack": -1}, "max_stack must be"),
        ({"wild_cards": "sad+happy"}, "unknown wild_cards 'happy'"),
        ({"players": 2, "wild_cards": "sad+greedy"}, "only one wild"),
        ({"observation": "all"}, "unknown observation level"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        pyspiel.load_game(NAME, parameters)


def test_illegal_actions_and_unknown_players_are_refused_and_change_nothing():
    game = load(2, **SAD, max_rounds=3)
    for state in random_states(game):
        before = state.serialize()
        for action in set(range(-2, 11)) - {-1, *state.legal_actions()}:
            with pytest.raises(ValueError, match="cannot|not an action"):
                state.apply_action(action)
        with pytest.raises(ValueError, match="player must be"):
            state.resample_from_infostate(2, random.Random(0).random)
        with pytest.raises(ValueError, match="player must be"):
            make_observation(game).set_from(state, 2)
        assert state.serialize() == before


@pytest.mark.parametrize("recall", [False, True])
@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("private", ["NONE", "SINGLE_PLAYER", "ALL_PLAYERS"])
def test_an_observation_that_is_not_offered_is_none(public, recall, private):
    wanted = pyspiel.IIGObservationType(public, recall, getattr(pyspiel.PrivateInfoType, private))
    offered = public and private == "SINGLE_PLAYER"
    assert (make_observation(load(2), wanted) is not None) == offered


@pytest.mark.parametrize(
    "game",
    [
        f"{NAME}(players=2,max_rounds=3,wild_cards=sad,observation=table)",
        f"{NAME}(players=5,max_rounds=1,wild_cards=greedy+sad,max_stack=2)",
        f"{NAME}_reviews(players=3,max_rounds=2,deck=4:2,hand_size=2)",
    ],
)
def test_a_playthrough_is_written_and_replays_to_the_same_text(game):
    text = generate_playthrough.playthrough(game, None, seed=1)
    assert "IsTerminal() = True" in text and "InformationStateString(0)" in text
    actions = [int(line[8:]) for line in text.splitlines() if line.startswith("action: ")]
    assert generate_playthrough.playthrough(game, actions, seed=2) == text


def test_registering_twice_is_safe_and_the_process_exits_cleanly():
    code = (
        "import gfbf_env, pyspiel\n"
        "assert gfbf_env.register_openspiel() == gfbf_env.register_openspiel()\n"
        f"print(pyspiel.load_game({NAME!r}).num_players())"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "4\n", "")


def test_a_pickled_state_plays_on_in_a_process_that_has_not_registered_the_game():
    states = random_states(load(3, **SAD))
    for _ in range(30):
        state = next(states)
    code = (
        "import gc, pickle, sys\n"
        "state = pickle.load(sys.stdin.buffer); gc.collect()\n"
        "print(state.child(state.legal_actions()[0]).information_state_string(1), end='')"
    )
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, input=pickle.dumps(state), capture_output=True)
    expected = state.child(state.legal_actions()[0]).information_state_string(1)
    assert (done.returncode, done.stdout.decode().splitlines()) == (0, expected.splitlines())
