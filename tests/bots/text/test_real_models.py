"""A real model, in this process and behind transformers' own server."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from games import started

import gfbf_env
from gfbf_env.bots.text.policy import turn_in

pytestmark = pytest.mark.text
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = gfbf_env.Rules.named("tiny-2p")
ONE_ROUND = gfbf_env.Rules(2, deck=(2, 1), hand_size=1, goods_to_win=2, max_rounds=1)


@pytest.fixture
def served(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--dtype", "float32"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.3)
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            monkeypatch.setenv("OPENAI_API_KEY", "none")
            yield
        finally:
            server.kill()


def test_the_model_says_the_same_here_and_behind_a_server(served, tmp_path):
    import textarena

    said = {}
    for kind in ("hf", "openai"):
        file = tmp_path / f"{kind}.jsonl"
        name = f"{kind}:{MODEL}?temperature=0&max_tokens=6&retries=0&in_flight=1&transcript={file}"
        (usage,) = gfbf_env.evaluate(name, games=2, rules=TINY).text_usage.values()
        assert usage["prompt_tokens"] > 300 * usage["calls"] > 0
        said[kind] = [json.loads(line)["text"].strip() for line in file.read_text().splitlines()]
    assert said["hf"] == said["openai"]

    env = gfbf_env.TextEnv(rules=ONE_ROUND, retries=0)
    env.reset(seed=0)
    seat, observation = env.get_observation()
    env.step(textarena.agents.OpenAIAgent(MODEL, max_tokens=4)(observation))
    assert env.close()[1][seat]["turn_count"] == 1


@pytest.mark.parametrize("name", [MODEL, "google/flan-t5-small"])
def test_the_chance_of_a_stack_is_the_models_own(name):
    import torch

    from gfbf_env.bots.text.local import _load

    env = started(0, {"hands": ["GB", "GG"], "owner": 0}, rules=TINY)
    policy, network = gfbf_env.text_bot(f"hf:{name}", likelihood=True).policy, _load(name)
    turn = turn_in(env, "player_0")
    prompt, logs = (
        network._encode(network._render([{"role": "user", "content": turn.prompt()}])),
        {},
    )
    for answer in map(str, turn.choice.answers()):
        tokens = network.tokenizer.encode(answer, add_special_tokens=False)
        pair = (prompt + tokens, [-100] * len(prompt) + tokens)
        inputs, labels = (
            torch.tensor([each]) for each in ((prompt, tokens) if network.has_encoder else pair)
        )
        with torch.no_grad():
            logs[answer] = -len(tokens) * network.model(inputs, labels=labels).loss.item()
    chance = 1.0
    for action in (2, 3, 1):
        mask = env.observe("player_0")["action_mask"]
        chance *= policy.probabilities_after(env._trace, mask, TINY)[action]
        env.step(action)
    expected = logs["[send good bad]"] - np.logaddexp.reduce(list(logs.values()))
    assert np.log(chance) == pytest.approx(expected, abs=1e-3)


def test_a_model_with_an_encoder_writes_and_has_an_exact_figure():
    name = "hf:google/flan-t5-small"
    (usage,) = gfbf_env.evaluate(f"{name}?max_tokens=6", games=2, rules=TINY).text_usage.values()
    assert usage["completion_tokens"] >= usage["calls"] > 0
    found = gfbf_env.exploit(f"{name}?likelihood", rules=ONE_ROUND)
    assert (found.kind, found.bot_versions) == ("exact", {f"{name}?likelihood": "prompt-v1"})


def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(ValueError, match="cannot load the model"):
        gfbf_env.load_bot(f"hf:{tmp_path}")
