"""train/grpo.py on the real TRL, with a small real model."""

import runpy
from types import SimpleNamespace

import pytest
from paths import ROOT
from text_players import legal_answers

import gfbf_env

SCRIPT = ROOT / "train" / "grpo.py"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = gfbf_env.Rules.named("tiny-2p")
SETTINGS = {"logging_steps": 1, "save_strategy": "no", "dataloader_pin_memory": False}


@pytest.fixture
def script(monkeypatch):
    """The script's own globals, so that a test can change its constants."""
    pytest.importorskip("trl")
    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    return runpy.run_path(str(SCRIPT))["train"].__globals__


def test_the_script_is_short():
    assert len(SCRIPT.read_text(encoding="utf-8").splitlines()) < 80


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 4])
def test_junk_and_stopping_early_score_below_every_legal_game(script, players):
    def scores(reply):
        script["answer"] = lambda prompts, _: [(prompt, reply(prompt)) for prompt in prompts]
        plain = SimpleNamespace(processing_class=SimpleNamespace(decode=lambda text, **_: text))
        return script["score"](**script["play"](list(map(str, range(20))), plain))

    def legal(prompt):
        return legal_answers(prompt)[0][1:]

    script["RULES"] = gfbf_env.Rules(players)
    played = scores(legal)
    assert min(played) == -1 / (players - 1)
    for junk in (lambda _: "", lambda _: "resign]", lambda prompt: legal(prompt)[:-1]):
        assert max(scores(junk)) < min(played)
    tiring = scores(lambda prompt: "" if "It is round 3." in prompt else legal(prompt))
    assert all(each in (whole, -2) for each, whole in zip(tiring, played, strict=True))
    assert -2 in tiring


def changed_weights(trainer):
    import torch
    from transformers import AutoModelForCausalLM

    before, after = (
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).state_dict()
        for name in (MODEL, trainer.args.output_dir)
    )
    return [name for name in before if not torch.equal(before[name], after[name])]


@pytest.mark.slow
def test_the_rewards_of_real_games_move_the_weights(script, tmp_path):
    groups, score = [], script["score"]

    def noting(game, **others):
        records = [env._env.record() for env in game]
        groups.append((records, score(game, **others)))
        return groups[-1][1]

    script.update(RULES=TINY, STEPS=3, DEALS=1, GROUP=4, score=noting)
    trainer = script["train"](MODEL, tmp_path / "model", **SETTINGS)
    norms = [each["grad_norm"] for each in trainer.state.log_history if "grad_norm" in each]
    for (records, rewards), norm in zip(groups, norms, strict=True):
        print([record.result.ending for record in records], rewards, norm)
        assert len({(record.hands, record.owner) for record in records}) == 1
        assert "unfinished" not in [record.result.ending for record in records]
        assert (norm > 0) == (len(set(rewards)) > 1)
    assert trainer.state.global_step == 3
    assert max(norms) > 0
    assert max(max(rewards) for _, rewards in groups) > -2  # it answered legally to the end
    assert len(changed_weights(trainer)) > 100


@pytest.mark.slow
def test_equal_rewards_move_no_weight_and_the_folder_plays_as_a_bot(script, tmp_path):
    script.update(RULES=TINY, STEPS=1, DEALS=1, GROUP=2, score=lambda game, **_: [1.0] * len(game))
    assert changed_weights(script["train"](MODEL, tmp_path / "model", **SETTINGS)) == []
    bot = f"hf:{tmp_path / 'model'}?likelihood"
    one_round = gfbf_env.Rules(2, deck=(2, 1), hand_size=1, goods_to_win=2, max_rounds=1)
    assert gfbf_env.evaluate(bot, "random", games=2, rules=one_round).games == 2
