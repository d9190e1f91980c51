"""Pgx's conventions, point by point, and the manual's page."""

import subprocess
import sys

import numpy as np
import pytest
from pages import run_snippets
from paths import ROOT

import gfbf_env

libraries = pytest.mark.libraries
PUBLIC = {
    "current_player": ("int32", ()),
    "observation": ("int8", (256,)),
    "rewards": ("float32", (4,)),
    "terminated": ("bool", ()),
    "truncated": ("bool", ()),
    "legal_action_mask": ("bool", (7,)),
}


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def same(jax, first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


def test_without_jax_the_error_names_the_extra():
    done = python("import sys; sys.modules['jax'] = None; import gfbf_env.jax")
    assert "gfbf_env[jax]" in done.stderr.splitlines()[-1]


@libraries
def test_the_names_and_types_are_those_of_pgx(jax):
    import pgx

    env, leduc = gfbf_env.jax.make(), pgx.make("leduc_holdem")
    state = env.init(jax.random.key(0))
    public = {k: (v.dtype, v.shape) for k, v in vars(state).items() if not k.startswith("_")}
    assert public == PUBLIC
    assert {*PUBLIC, "_step_count"} == set(pgx.State.__dataclass_fields__)
    assert [name for name in dir(leduc) if name[0] != "_" and not hasattr(env, name)] == []
    assert (env.num_players, env.num_actions, env.observation_shape) == (4, 7, (256,))
    assert (env.id, env.version, state.env_id) == ("gfbf", "v0", "gfbf")
    assert state._step_count == 0 and not state.rewards.any()
    assert np.array_equal(env.observe(state), state.observation)
    assert state.replace(truncated=True).truncated and not state.truncated
    assert same(jax, state, env.init(jax.random.PRNGKey(0)))
    assert env == gfbf_env.jax.make(rules=gfbf_env.Rules())


@libraries
def test_a_step_changes_neither_its_argument_nor_a_game_that_is_marked_finished(jax):
    env = gfbf_env.jax.make()
    state = env.init(jax.random.key(0))
    action = int(state.legal_action_mask.argmax())
    assert env.step(state, action)._step_count == 1
    assert same(jax, state, env.init(jax.random.key(0)))

    stopped = env.step(state.replace(truncated=np.True_), action)
    assert same(jax, stopped._game, state._game) and stopped.legal_action_mask.all()

    lost = env.step(state, 7)
    assert lost.rewards[state.current_player] == -1
    assert same(jax, env.step(lost, action), lost.replace(rewards=np.zeros(4)))
    # This is what auto_reset does to a game that it did not see end.
    again = env.step(lost.replace(terminated=np.False_), action)
    assert again.truncated and not again.rewards.any()


@libraries
@pytest.mark.parametrize("x64", [False, True])
def test_a_state_keeps_its_types_for_any_action_and_key(jax, x64):
    wilds = {"wild_cards": ["greedy", "sad", "blank"], "blank_effect": "swap_parties"}
    env = gfbf_env.jax.make("history", direction="right", deck=(4, 1), hand_size=1, **wilds)
    with jax.enable_x64(x64):
        key = jax.random.key(0) if x64 else jax.random.PRNGKey(0)
        state = jax.eval_shape(env.init, key)
        assert jax.eval_shape(env.step, state, 0 if x64 else np.uint8(0), key) == state
    leaves = jax.tree.leaves(state)
    assert {each.dtype.name for each in leaves} == {"bool", "int8", "int32", "float32"}
    assert not any(each.weak_type for each in leaves)


@libraries
def test_x64_plays_the_same_game_and_does_not_wrap_a_large_action(jax):
    env = gfbf_env.jax.make()
    state = env.init(jax.random.key(0))
    action = int(state.legal_action_mask.argmax())
    wanted = env.step(state, action)
    with jax.enable_x64(True):
        assert same(jax, env.step(env.init(jax.random.key(0)), action), wanted)
        assert env.step(state, 2**32 + action).terminated


@libraries
def test_misuse_gets_a_clear_error(jax):
    make, key = gfbf_env.jax.make, jax.random.key(0)
    env, sad = make(), make(num_players=2, wild_cards=["sad"])
    state = env.init(key)
    mistakes = {
        "Did you mean 'observation'": lambda: make(observaton="table"),
        "unknown observation level": lambda: make("state"),
        "num_players": lambda: make(num_players=6),
        "action must be one integer": lambda: env.step(state, 2.0),
        "one integer, not int32.2": lambda: env.step(state, np.array([2, 2])),
        "jax.vmap": lambda: env.step(jax.tree.map(lambda x: np.stack([x, x]), state), 2),
        "needs a key": lambda: sad.step(state, 2),
        "another environment": lambda: sad.step(state, 2, key),
        "observation='history'": lambda: make("history").observe(state),
        "player_id must be": lambda: env.observe(state, 4),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ValueError, match=message):
            mistake()


@libraries
@pytest.mark.parametrize("player", [-1, 4, 6])
def test_a_traced_seat_that_nobody_has_sees_nothing(jax_games, player):
    games = jax_games.games_of()
    assert not games.observe(games.init(), player).any()


@libraries
def test_a_loop_written_for_pgx_runs_unchanged(jax):
    from pgx.experimental import act_randomly, auto_reset

    env, games = gfbf_env.jax.make(num_players=2, max_rounds=8), 64
    step = jax.vmap(auto_reset(env.step, env.init))

    def advance(state, key):
        choosing, stepping = jax.random.split(key)
        action = act_randomly(choosing, state.legal_action_mask)
        state = step(state, action, jax.random.split(stepping, games))
        return state, state

    keys = jax.random.split(jax.random.PRNGKey(0), games + 200)
    run = jax.jit(lambda: jax.lax.scan(advance, jax.vmap(env.init)(keys[:games]), keys[games:]))
    states = jax.tree.map(np.asarray, run()[1])
    won, cut = states.terminated, states.truncated
    assert won.any() and cut.any() and not (won & cut).any()
    assert (np.sort(states.rewards[won]) == [-1, 1]).all() and not states.rewards[~won].any()
    assert np.array_equal(states._step_count == 0, won | cut)
    assert not states.legal_action_mask.all(axis=2).any()


@libraries
def test_the_manuals_examples_run(jax, monkeypatch, capsys):
    run_snippets("jax.md", monkeypatch, capsys)


@libraries
def test_the_ppo_file_learns_and_never_imports_torch(tmp_path):
    code = (
        "import runpy, sys, jax\n"
        "jax.config.update('jax_disable_most_optimizations', True)\n"
        "train = runpy.run_path(sys.argv[1])['train']\n"
        "train.__globals__.update(GAMES=128, MINIBATCH=256, HIDDEN=[32])\n"
        "print(train(sys.argv[2], 12, 0)['random'].interval[0], 'torch' in sys.modules)"
    )
    done = python(code, ROOT / "train" / "jax_ppo.py", tmp_path / "bot.onnx")
    assert done.returncode == 0, done.stderr
    score, has_torch = done.stdout.split()
    assert float(score) > 0.1 and has_torch == "False"


@pytest.mark.slow
def test_the_speed_measure_has_both_sides():
    figure = gfbf_env.measure_speed(only="jax", seconds=0.1).figures["jax"]
    assert figure.ratio and not figure.note
