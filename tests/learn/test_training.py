import json
import shlex
import shutil

import numpy as np
import pytest
import torch
from paths import FORMATS
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gfbf_env
from gfbf_env import Rules, train
from gfbf_env.cli.main import main
from gfbf_env.engine.layout import HISTORY_SIZE, SIZES
from gfbf_env.learn.common.actors import NetworkActor
from gfbf_env.learn.common.columns import varying_columns
from gfbf_env.learn.config import load_config
from gfbf_env.learn.export.writer import check_positions
from gfbf_env.learn.registry import make_trainer

SHORT = {"moves": 500_000, "games": 256, "hidden": [32], "threads": 1, "minibatch": 512}
SHORT |= {"eval_games": 400, "scores": 2, "rules.num_players": 3}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("quick", tmp_path_factory.mktemp("training") / "run", overrides=SHORT)


def test_a_short_run_learns(run):
    assert gfbf_env.evaluate(run.bot, "random", games=900, num_players=3).win_rate > 0.6


def test_a_run_leaves_its_config_logs_curves_and_score(run):
    assert load_config(run.out / "config.toml") == load_config("quick", SHORT)
    assert "learning_rate = " in (run.out / "config.toml").read_text()
    logs = EventAccumulator(str(run.out / "tensorboard")).Reload()
    assert logs.Scalars("loss/value")[-1].step == run.moves
    assert [event.value > 0 for event in logs.Scalars("score/population")][1:] == [True]
    assert (run.out / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((run.out / "score.json").read_text()) == run.score.to_dict()
    assert str(run.out).encode() not in run.bot.read_bytes()


def test_export_gives_the_same_file_and_replaces_none(run, tmp_path, capsys):
    command = ["export", str(run.out), str(tmp_path / "again.onnx")]
    assert main(command) == 0
    assert (tmp_path / "again.onnx").read_bytes() == run.bot.read_bytes()
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("resume", "cause"), [(False, "already holds a run"), (True, "differs in: seed")]
)
def test_another_run_is_not_overwritten(run, resume, cause):
    def contents():
        return {file: file.read_bytes() for file in run.out.rglob("*") if file.is_file()}

    before = contents()
    with pytest.raises((ValueError, FileExistsError), match=cause):
        train("quick", run.out, resume=resume, overrides=SHORT | {"seed": 1})
    assert contents() == before


@pytest.mark.parametrize("level", ["table", "counts", "history"])
def test_the_policy_reads_only_its_own_level(level):
    obs, privileged_obs = varying_columns(Rules(3), level, privileged=True)
    layout = gfbf_env.observation_layout(level)
    assert obs.max() < SIZES[level]
    assert obs.max() >= SIZES[level] - 50
    assert privileged_obs.min() >= HISTORY_SIZE
    assert layout["party_goods"].start in obs
    assert layout["hand_wilds"].start not in obs


def test_training_leaves_the_global_generators_alone():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    trainer = make_trainer(load_config("quick", {"games": 16, "hidden": [8]}))
    trainer.update()
    trainer.policy()
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()  # noqa: NPY002


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_rate_that_diverges_is_named(precision):
    settings = {"games": 16, "hidden": [8, 8], "learning_rate": 1e30, "precision": precision}
    trainer = make_trainer(load_config("quick", settings))
    with pytest.raises(ValueError, match="diverged"):
        for _ in range(20):
            trainer.update()


def test_self_play_starts_from_the_network_that_descent_leaves():
    rules = Rules(2, deck=(5, 2), hand_size=3, goods_to_win=2, max_rounds=6)
    settings = {"rules": rules, "descent_moves": 1, "games": 16, "hidden": [8], "rivals": 1}
    config = load_config("quick", settings | {"moves": 10**8})
    both, alone = make_trainer(config), make_trainer(config.descent())
    both.update(), alone.update()
    rows = torch.tensor(check_positions(rules, "counts")[0]).float()
    expected = alone.policy()(rows[:, : SIZES["table"]])
    assert expected.std(dim=0).max() > 0.005  # far above the tolerance
    torch.testing.assert_close(both.policy()(rows), expected, atol=1e-4, rtol=0)
    assert "loss/value" in both.update()


def test_the_league_goes_on_from_self_play_and_meets_every_rival(monkeypatch):
    size = 16 * 64
    settings = {"games": 16, "hidden": [8], "rivals": 2, "rival_moves": size}
    config = load_config("quick", settings | {"league_moves": 2 * size, "moves": 5 * size})
    staged = make_trainer(config)
    alone = make_trainer(config.model_copy(update={"rivals": 0, "moves": size}))
    alone.update()
    for _ in range(3):
        staged.update()
    torch.testing.assert_close(staged.policy().state_dict(), alone.policy().state_dict())

    met, act = set(), NetworkActor.act
    monkeypatch.setattr(
        NetworkActor, "act", lambda own, *rest: met.add(own.network) or act(own, *rest)
    )
    staged.update(), staged.update()
    assert staged.moves == config.moves
    saved = staged.state_dict()
    assert {each.head.bias.numpy(force=True).tobytes() for each in met} == {
        saved[f"rival{i}/average/head.bias"].tobytes() for i in range(2)
    }
    assert len(met) == 2

    longer = make_trainer(config.model_copy(update={"moves": 6 * size}))
    longer.load_state_dict(saved)
    longer.update()
    after = longer.state_dict()
    assert (longer.moves, after["self_play/moves"], after["league/moves"]) == (
        6 * size,
        size,
        3 * size,
    )


def test_a_bot_of_format_1_plays_as_it_did():
    expected = json.loads((FORMATS / "bot-v1.json").read_text())
    bot = gfbf_env.load_bot(FORMATS / "bot-v1.onnx", num_players=4)
    rows, masks = gfbf_env.BatchEnv(len(expected), seed=0).reset()[:2]
    np.testing.assert_allclose(bot.probabilities(rows, masks), expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["ppo", "maskable_ppo", "descent", "qpg", "tree", "tabular"])
def test_a_run_of_format_1_opens_and_continues(algorithm, tmp_path):
    folder = shutil.copytree(FORMATS / f"run-v1-{algorithm}", tmp_path / "run")
    config = load_config(folder / "config.toml")
    gfbf_env.export_bot(folder, tmp_path / "again.onnx")
    old, new = (gfbf_env.load_bot(path) for path in (folder, tmp_path / "again.onnx"))
    rows, masks = gfbf_env.BatchEnv(8, seed=0, rules=config.rules).reset()[:2]
    np.testing.assert_allclose(new.probabilities(rows, masks), old.probabilities(rows, masks))
    saved = old.metadata["training"]["moves"]
    longer = train(folder / "config.toml", folder, resume=True, overrides={"moves": saved + 1})
    assert longer.moves > saved


@pytest.mark.parametrize("hook", ["network", "opponents"])
def test_a_run_of_release_0_2_with_hooks_continues(hook, tmp_path):
    folder = shutil.copytree(FORMATS / f"run-v1-ppo-{hook}", tmp_path / "run")
    layers = torch.nn.Linear(206, 2), torch.nn.Tanh(), torch.nn.Linear(2, 7)
    hooks = {hook: {"network": torch.nn.Sequential(*layers), "opponents": "random"}[hook]}
    config, positions = folder / "config.toml", check_positions(Rules(), "table")
    old = gfbf_env.load_bot(folder).probabilities(*positions)
    with pytest.raises(ValueError, match="was given hooks"):
        train(config, folder, resume=True)
    again = gfbf_env.load_bot(train(config, folder, resume=True, **hooks).bot)
    np.testing.assert_allclose(again.probabilities(*positions), old, atol=1e-6)
    for moves in (384, 512):
        assert (
            train(config, folder, resume=True, overrides={"moves": moves}, **hooks).moves == moves
        )


def test_the_command_scores_among_champions_and_says_how_to_exploit(tmp_path, capsys):
    def printed(name, *flags):
        settings = ("moves=1", "games=16", "hidden=[8]", "scores=0", "eval_games=4")
        command = ["train", "--out", str(tmp_path / name), *(f"--set={each}" for each in settings)]
        assert main([*command, *flags]) == 0
        return capsys.readouterr().out

    three = printed("three", "--players", "3")
    assert "2 x heuristic" in three and "2 x champion" in three and "exploit" not in three
    rules = "--players 2 --max-stack 2 --hand-size 2 --no-bad-stays --open-deck --deck 4,2"
    small = printed("a b", *rules.split(), "--goods-to-win", "2", "--set=observation=table")
    _, *command = shlex.split(small.splitlines()[-1])
    assert "x champion" not in small and main([*command, "--json"]) == 0
    trained = gfbf_env.load_bot(tmp_path / "a b").rules
    assert json.loads(capsys.readouterr().out)["rules"] == trained.to_dict()


def test_an_untrained_network_is_never_exported(tmp_path):
    idle = {"moves": 8, "games": 1, "steps": 8, "rules.num_players": 5, "past_share": 1.0}
    with pytest.raises(ValueError, match="still untrained"):
        train("quick", tmp_path, overrides=idle | {"keep_every": 1, "scores": 0})
    with pytest.raises(ValueError, match="still untrained"):
        gfbf_env.export_bot(tmp_path, tmp_path / "bot.onnx")
    assert not list(tmp_path.rglob("*.onnx"))


def test_a_diverged_network_is_neither_saved_nor_exported(tmp_path):
    settings = {"games": 16, "hidden": [8, 8], "learning_rate": 1e30, "minibatch": 16, "moves": 1}
    with pytest.raises(ValueError, match="diverged"):
        train("quick", tmp_path, overrides=settings)
    assert not [*tmp_path.rglob("*.onnx"), *tmp_path.rglob("*.npz")]
