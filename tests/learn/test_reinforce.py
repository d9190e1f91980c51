"""A whole new algorithm in one file: a config, a trainer, and one entry in the registry."""

import re
import signal
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import torch
from pydantic import Field

import gfbf_env
from gfbf_env.cli.main import main
from gfbf_env.learn import registry
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.common.networks import plain_network
from gfbf_env.learn.common.state import Resumable
from gfbf_env.rollouts.games import FORCED, Games

GAMES, STEPS = 128, 128


class ReinforceConfig(RunConfig):
    algorithm: Literal["reinforce"] = "reinforce"
    step_size: float = Field(0.01, gt=0)


class Reinforce(Resumable):
    def __init__(self, config):
        sizes = [gfbf_env.engine.layout.SIZES[config.observation], *config.hidden, 7]
        self.network = plain_network(sizes, torch.Generator().manual_seed(config.seed))
        self.adam = torch.optim.Adam(self.network.parameters(), config.step_size)
        seating = np.zeros((GAMES, config.rules.num_players), int)
        self.games = Games(seating, config.rules, config.observation, config.seed)

    def act(self, turn, games):
        logits = self.network(torch.tensor(turn.obs[games]).float())
        illegal = torch.tensor(turn.masks[games] == 0)
        self.log_policies.append(logits.masked_fill(illegal, -1e9).log_softmax(1))
        return self.log_policies[-1].exp().numpy(force=True)

    def update(self):
        self.log_policies = []
        rollout = self.games.play([self], STEPS, {})
        returns, later = np.zeros((STEPS, GAMES), np.float32), 0
        for t in reversed(range(STEPS)):
            later = np.where(rollout.done[t, :, None], rollout.rewards[t], 0.97 * later)
            returns[t] = later[np.arange(GAMES), rollout.players[t]]
        decided = rollout.actors != FORCED
        actions = torch.tensor(rollout.actions[decided]).long()
        log_probs = torch.cat(self.log_policies).gather(1, actions[:, None])[:, 0]
        loss = -(log_probs * torch.tensor(returns[decided])).mean()
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        self.moves += GAMES * STEPS
        return {"loss/policy": loss.item()} | rollout.metrics({})

    def policy(self):
        return self.network

    def parts(self):
        return {"network": self.network, "adam": self.adam, "games": self.games}


@pytest.fixture
def config(monkeypatch, tmp_path):
    entry = registry.Algorithm(f"{__name__}:ReinforceConfig", f"{__name__}:Reinforce")
    monkeypatch.setitem(registry.ALGORITHMS, "reinforce", entry)
    (tmp_path / "run.toml").write_text(
        'algorithm = "reinforce"\nmoves = 300_000\nhidden = [32]\nthreads = 1\n'
        "eval_games = 4\nscores = 0\n[rules]\nnum_players = 3"
    )
    return tmp_path / "run.toml"


def test_it_trains_from_the_command_line_and_learns(config, tmp_path):
    out = tmp_path / "run"
    assert main(["train", str(config), "--out", str(out), "--set", "step_size=0.02"]) == 0
    assert "step_size = 0.02" in (out / "config.toml").read_text()
    assert gfbf_env.evaluate(out, "random", games=900, num_players=3).win_rate > 0.5


def test_it_resumes_and_exports(config, tmp_path):
    short, out = {"moves": 3 * GAMES * STEPS}, tmp_path / "run"
    whole = gfbf_env.train(config, tmp_path / "whole", overrides=short)
    with pytest.raises(KeyboardInterrupt):
        gfbf_env.train(
            config, out, overrides=short, progress=lambda *_: signal.raise_signal(signal.SIGINT)
        )
    gfbf_env.train(config, out, overrides=short, resume=True)
    assert gfbf_env.export_bot(out, tmp_path / "bot.onnx").read_bytes() == whole.bot.read_bytes()


def test_its_keys_are_checked(config):
    with pytest.raises(ValueError, match="It needs algorithm = 'reinforce'"):
        gfbf_env.train("quick", overrides={"step_size": 0.1})


def test_shared_code_imports_no_algorithm():
    package = Path(gfbf_env.__file__).parent
    names = "|".join(registry.ALGORITHMS)
    uses = {
        (file.relative_to(package).as_posix(), name)
        for file in package.rglob("*.py")
        for name in re.findall(rf"learn\.({names})\b", file.read_text(encoding="utf-8"))
        if file.parent.name != name
    }
    assert uses == {
        ("exploitability/lower_bound.py", "ppo"),  # the two exploiters
        ("exploitability/lower_bound.py", "tree"),
        ("learn/ppo/config.py", "descent"),  # a warm start
        ("learn/ppo/stages.py", "descent"),
        ("speed/workloads.py", "maskable_ppo"),  # a benchmark
        ("speed/workloads.py", "ppo"),
    }
