import pickle

import gymnasium
import numpy as np
import pytest
from stateful import Always, Counting, Scripted, ScriptedByViews

import gfbf_env
from gfbf_env import BatchEnv, BotError, evaluate, load_bot
from gfbf_env.arena import matches
from gfbf_env.arena.fingerprints import fingerprint
from gfbf_env.bots.protocol import View
from gfbf_env.ui.advice import action_probabilities

SHORT = {"num_players": 3, "max_rounds": 12}


def test_a_batch_plays_the_games_that_single_players_do(monkeypatch, tmp_path):
    monkeypatch.setattr(matches, "GAMES_AT_ONCE", 7)  # so that places are dealt again
    games = {}
    for name, bot in (("batch", Scripted()), ("single", ScriptedByViews())):
        evaluate(bot, bot, games=60, save_games=60, out=tmp_path / name, **SHORT)
        files = sorted((tmp_path / name).glob("game-*.json"))
        games[name] = [gfbf_env.load_record(file).moves for file in files]
    assert len(set(games["batch"])) > 10 and games["batch"] == games["single"]


def test_a_player_keeps_its_state_through_a_pickle():
    env = gfbf_env.env(**SHORT)
    env.reset(seed=0)
    player = load_bot(Scripted()).new_player(0)
    first = player.act(View(env))
    assert pickle.loads(pickle.dumps(player)).act(View(env)) == player.act(View(env)) != first


@pytest.mark.parametrize(
    "opponents", [Counting(), gfbf_env.mixture([(Counting(), 1), ("honest", 1)])]
)
def test_a_game_goes_the_same_way_alone_or_in_a_vector(opponents):
    def play(mode):
        envs = gymnasium.make_vec(
            "gfbf/SingleAgent-v0", 5, vectorization_mode=mode, opponents=opponents, **SHORT
        )
        seen, ended = [envs.reset(seed=3)[0]], 0
        for _ in range(60):
            masks = envs.action_masks() if mode != "sync" else np.array(envs.call("action_masks"))
            obs, _, terminated, truncated, _ = envs.step(masks.argmax(axis=1))
            seen.append(obs)
            ended += (terminated | truncated).sum()
        assert ended > 5
        return seen

    np.testing.assert_array_equal(play("vector_entry_point"), play("sync"))


def test_advice_comes_from_the_state_that_the_game_has_built():
    env, bot, turns = gfbf_env.env(**SHORT), load_bot(Scripted()), {}
    env.reset(seed=1)
    for _ in range(14):
        agent, legal = env.agent_selection, np.flatnonzero(View(env).action_mask)
        turns[agent] = turns.get(agent, -1) + 1
        best = max(action_probabilities(bot, env), key=lambda each: each.chance)
        assert (best.action, best.chance) == (legal[turns[agent] % len(legal)], 1)
        env.step(best.action)


def test_a_fingerprint_sees_what_a_bot_remembers():
    class Forgetful(Counting):
        def step(self, observations, action_masks, states):
            return super().step(observations, action_masks, states)[0], states

    marks = [
        fingerprint(load_bot(bot), gfbf_env.Rules())
        for bot in (Counting(), Counting(), Forgetful())
    ]
    assert marks[0] == marks[1] != marks[2]


def test_the_ppo_exploiter_shows_it_every_turn_of_a_game(tmp_path):
    class Watching(Counting):
        fresh = later = 0

        def step(self, observations, action_masks, states):
            self.fresh += (states[:, 0] == 0).sum()
            self.later += (states[:, 0] > 0).sum()
            assert states[:, 0].max() < 3 * 15  # more turns than three rounds hold
            return super().step(observations, action_masks, states)

    bot, out = Watching(), tmp_path / "exploiter.onnx"
    found = gfbf_env.exploit(bot, exploiter="ppo", moves=200_000, games=4, out=out, max_rounds=3)
    assert found.training["exploiter"] == "ppo" and bot.later > bot.fresh > 10_000


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda p, s: (p, s[:, :1]), r"states of shape \(\d+, 1\), not \(\d+, 2\)"),
        (lambda p, s: (p, s * np.nan), "states that are NaN"),
        (lambda p, s: (p, s + 1e300), "infinite in float32"),
        (lambda p, s: p, r"not \(probabilities, next_states\)"),
        (lambda p, s: (p / 2, s), "sum to 0.5"),
    ],
)
def test_a_bad_answer_is_named_with_its_game(spoil, cause):
    class Faulty(Counting):
        def step(self, observations, action_masks, states):
            answer = super().step(observations, action_masks, states)
            return spoil(*answer) if states.max() >= 3 else answer

    with pytest.raises(BotError, match=cause) as caught:
        evaluate(Faulty(), "random", games=30, **SHORT)
    record = caught.value.record
    assert len(list(record.steps(player=record.players.index("Faulty")))) == 3


@pytest.mark.parametrize("size", [None, 0, -1, 2.5, "8", 1 << 20])
def test_a_bad_state_size_is_named(size):
    bot = Counting()
    bot.state_size = size
    with pytest.raises(BotError, match="needs a state_size"):
        load_bot(bot)


def test_a_loaded_bot_checks_the_states_that_it_is_given():
    bot, (rows, masks) = load_bot(Counting()), BatchEnv(3, seed=0).reset()[:2]
    masks[1] = 0
    chances, states = bot.step(rows, masks)
    assert (chances.sum(axis=1).round(6).tolist(), states[:, 0].tolist()) == ([1, 0, 1], [1, 0, 1])
    with pytest.raises(ValueError, match=r"was given states of shape \(3, 5\)"):
        bot.step(rows, masks, np.zeros((3, 5)))
    with pytest.raises(BotError, match="has a state"):
        bot.probabilities(rows, masks)


def test_an_agent_whose_step_learns_is_still_a_policy():
    class Learning(Always):
        state_size = 200

        def step(self, state, action, reward, next_state, done):
            raise AssertionError

    assert not load_bot(Learning(True)).has_memory
