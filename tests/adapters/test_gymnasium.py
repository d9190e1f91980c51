"""The single-agent environment and its vector form."""

import copy
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from games import ALL_WILDS, every_player_count
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import gfbf_env
from gfbf_env import Action, BotError

ID = "gfbf/SingleAgent-v0"
pytestmark = pytest.mark.filterwarnings("ignore:.*is forfeited")


class FirstLegal:
    """Deterministic: it flips if it can, else sends, else takes its first kind of card."""

    def __init__(self, observation="table"):
        self.observation, self.rows = observation, []

    def probabilities(self, observations, action_masks):
        self.rows.extend(observations)
        return np.eye(7)[action_masks.argmax(axis=1)]


class Remembering:
    def __init__(self):
        self.players = []

    def new_player(self, rng):
        self.players.append(Recaller(rng))
        return self.players[-1]


class Recaller:
    def __init__(self, rng):
        self.rng, self.states = rng, []

    def act(self, view):
        self.states.append(view.information_state)
        return self.rng.choice(np.flatnonzero(view.action_mask))


def make(**keywords):
    return gymnasium.make(ID, **keywords).unwrapped


def legal_choice(masks, rng):
    return (masks * (1 + rng.random(masks.shape))).argmax(axis=-1)


def episode(env, seed):
    rng, steps = np.random.default_rng(seed), [env.reset(seed=seed)]
    while len(steps) == 1 or not any(steps[-1][2:4]):
        steps.append(env.step(legal_choice(env.action_masks(), rng)))
    return steps


@every_player_count
def test_gymnasiums_checker_passes_with_no_warning_but_ours(players):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*is forfeited")
        check_env(make(num_players=players), skip_render_check=True)


@every_player_count
def test_the_payoff_comes_once_and_from_every_seat(players):
    env = make(num_players=players, opponents="random")
    games = [episode(env, seed) for seed in range(40)]
    assert {game[0][1]["seat"] for game in games} == set(range(players))
    assert {game[-1][1] for game in games} == {1, -1 / (players - 1)}
    assert not any(step[1] for game in games for step in game[1:-1])
    assert not env.action_masks().any()


def test_the_learner_sees_its_own_seat_of_the_aec_game():
    env, game = make(opponents=FirstLegal("history"), observation="table"), gfbf_env.env()
    for seed in range(8):
        observation, info = env.reset(seed=seed)
        game.reset(seed=seed)
        learner, outcome = f"player_{info['seat']}", [0.0, False, False]
        for agent in game.agent_iter():
            obs, *wanted, _ = game.last()
            if agent == learner:
                assert observation.tolist() == obs["observation"][: len(observation)].tolist()
                assert (outcome, env.action_masks().tolist()) == (wanted, list(obs["action_mask"]))
            action = None if any(wanted[1:]) else obs["action_mask"].argmax()
            if agent == learner and action is not None:
                observation, *outcome, _ = env.step(action)
            game.step(action)
        assert observation in env.observation_space


def test_a_seed_decides_the_seat_the_deal_and_the_opponents():
    used, mix = make(opponents=["random", "heuristic"]), ["random", "heuristic"]
    episode(used, 1)
    assert data_equivalence(episode(used, np.int64(2)), episode(make(opponents=mix), 2))
    assert not data_equivalence(episode(used, 2)[0], episode(used, 3)[0])


def test_a_copy_has_the_same_future():
    env = make()
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    for _ in range(30):
        action = env.action_masks().argmax()
        step = env.step(action)
        assert data_equivalence(step, twin.step(action))
        if step[2]:
            assert data_equivalence(env.reset(), twin.reset())


def test_a_game_that_ends_before_the_first_move_is_dealt_again():
    env = make(num_players=5, opponents=FirstLegal(), max_rounds=1)
    starts = [(env.reset(seed=seed)[1]["redeals"], env.action_masks().any()) for seed in range(30)]
    assert all(can_move for _, can_move in starts)
    assert min(starts)[0] == 0 and max(starts)[0] > 1
    assert episode(env, 0)[-1][1:4] == (0, True, True)


def test_a_mix_is_drawn_by_weight():
    rare, common, never = FirstLegal(), FirstLegal(), FirstLegal()
    envs = gymnasium.make_vec(ID, 1000, opponents={rare: 1, never: 0, common: 3})
    envs.reset(seed=0)
    assert not never.rows and 2.4 < len(common.rows) / len(rare.rows) < 3.8


def test_a_bot_with_memory_gets_a_player_for_each_game_and_seat():
    bot = Remembering()
    env = make(num_players=3, opponents=bot)
    assert data_equivalence(episode(env, 0), episode(env, 0))
    states = [player.states for player in bot.players]
    assert len(states) == 4 and states[:2] == states[2:] and states[0] != states[1]
    assert all(Counter(each).most_common(1)[0][1] == 1 for each in states)


def test_a_forfeit_warns_once_and_is_always_in_the_info():
    env = make()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(2):
            assert not env.reset(seed=seed)[1]["illegal_action"]
            _, *outcome, info = env.step(Action.BLANK)
            assert outcome == [-1, True, False] and info["illegal_action"] is True
    assert len(caught) == 1 and "cannot play BLANK" in str(caught[0].message)


@pytest.mark.parametrize(
    ("mode", "action"), [("raise", 6), ("forfeit", 7), ("forfeit", -1), ("forfeit", 1.5)]
)
@pytest.mark.parametrize("render_mode", [None, "ansi"])
def test_a_refused_action_changes_no_game(mode, action, render_mode):
    keywords = {"illegal_action": mode, "render_mode": render_mode}
    for build in (lambda: make(**keywords), lambda: gymnasium.make_vec(ID, 3, **keywords)):
        env, twin = build(), build()
        env.reset(seed=0), twin.reset(seed=0)
        actions = env.action_masks().argmax(axis=-1)
        with pytest.raises(ValueError, match="Legal actions|3 integers"):
            env.step([*actions[:2], action] if actions.ndim else action)
        assert data_equivalence(env.step(actions), twin.step(actions))


def test_stepping_without_a_game_is_refused():
    env, envs = make(), gymnasium.make_vec(ID, 2, autoreset_mode="Disabled")
    for step in (lambda: env.step(0), lambda: envs.step([0, 0])):
        with pytest.raises(RuntimeError, match="call reset"):
            step()
    episode(env, 0), envs.reset(), envs.step([6, 6])
    for step in (lambda: env.step(0), lambda: envs.step([0, 0])):
        with pytest.raises(RuntimeError, match="call reset"):
            step()


@pytest.mark.parametrize("vector", [False, True])
def test_the_learner_never_moves_for_a_bot_that_failed(vector):
    bot = FirstLegal()
    env = gymnasium.make_vec(ID, 2, opponents=bot) if vector else make(opponents=bot)
    env.reset(seed=0)
    bot.rows = None
    with pytest.raises(BotError, match="raised"):
        for _ in range(20):
            actions = env.action_masks().argmax(axis=-1)
            env.step(actions)
    with pytest.raises(RuntimeError, match="call reset"):
        env.step(actions)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"opponent": "random"}, "Did you mean 'opponents'"),
        ({"opponents": "heuristik"}, "Did you mean 'heuristic'"),
        ({"opponents": []}, "opponents is empty"),
        ({"opponents": {"random": -1, "heuristic": 2}}, "weights of opponents"),
        ({"opponents": {"random": 0}}, "weights of opponents"),
        ({"autoreset_mode": "same"}, "unknown autoreset_mode"),
        ({"num_envs": 0}, "num_envs must be"),
    ],
)
def test_bad_keywords_are_named(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        gymnasium.make_vec(ID, **keywords)


def test_rendering_shows_the_learners_view():
    env = make(render_mode="ansi", opponents=FirstLegal())
    envs = gymnasium.make_vec(ID, 2, render_mode="ansi", opponents=FirstLegal())
    assert env.metadata["render_modes"] == gfbf_env.raw_env.metadata["render_modes"]
    learner = f"player_{env.reset(seed=4)[1]['seat']}"
    game = gfbf_env.env(render_mode="ansi")
    game.reset(seed=4)
    while game.agent_selection != learner:
        game.step(game.last()[0]["action_mask"].argmax())
    envs.reset(seed=3)
    assert env.render() == game.render(learner) == envs.render()[1]


def test_the_window_only_ever_shows_the_learners_seat(monkeypatch):
    shown = []
    monkeypatch.setattr(gfbf_env.raw_env, "_show", lambda game: shown.append(game._viewpoint))
    env = make(render_mode="human")
    for seed in range(6):
        shown.clear()
        steps = episode(env, seed)
        assert len(shown) > len(steps)
        assert set(shown) == {(f"player_{steps[0][1]['seat']}", False)}


CASES = {
    "deterministic": {"opponents": FirstLegal()},
    "cut_off_and_dealt_again": {"opponents": FirstLegal(), "num_players": 5, "max_rounds": 1},
    "levels": {"opponents": FirstLegal("history"), "observation": "table", "num_players": 2},
    "mix_with_wilds": {"opponents": ["random", "heuristic"], "num_players": 3, **ALL_WILDS},
    "memory": {"opponents": [Remembering(), "random"], "max_rounds": 3},
}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("case", CASES)
def test_the_vector_form_agrees_with_sync_vector_env(mode, case):
    ours = gymnasium.make_vec(ID, 5, autoreset_mode=mode, **CASES[case])
    theirs = SyncVectorEnv([lambda: make(**CASES[case])] * 5, autoreset_mode=mode)
    assert not isinstance(ours, SyncVectorEnv) and ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    rng, endings, calls = np.random.default_rng(0), 0, []

    def both(method, *arguments, **keywords):
        calls.append([getattr(e, method)(*arguments, **copy.deepcopy(keywords)) for e in envs])
        return calls[-1][0]

    envs = ours, theirs
    both("reset", seed=7)
    for turn in range(100):
        masks = ours.action_masks()
        np.testing.assert_array_equal(masks, theirs.call("action_masks"))
        actions = np.where(rng.random(5) < 0.03, Action.BLANK, legal_choice(masks, rng))
        ended = np.logical_or(*both("step", actions)[2:4])
        endings += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            both("reset", options={"reset_mask": ended})
        if turn == 50:
            both("reset", seed=[1, None, 2**70, None, 0], options={"owner": 1})
    assert endings >= 10
    # Compared only now, so that an array that was reused would show.
    for got, wanted in calls:
        np.testing.assert_equal(_comparable(got), _comparable(wanted))


def _comparable(value):
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return [_comparable(each) for each in value]
    return value if value is None else (value, str(value.dtype))
