"""RLlib: masked PPO in self-play, with one network in all five seats.

It shows how the pieces connect, and stops long before it has learned to play.

pip install 'ray[rllib]' && python train/rllib_ppo.py
"""

import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

# Ray reads these on import. The first keeps it on the loopback address, on Linux too.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # or `uv run` would have it upload this folder

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env
from torch import Tensor, nn

import gfbf_env


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        space: Any = self.observation_space
        inputs = space["observation"].shape[0]
        self.body = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        self.actor, self.critic = nn.Linear(64, len(gfbf_env.Action)), nn.Linear(64, 1)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Tensor]:
        seen = batch[Columns.OBS]
        logits = self.actor(self.body(seen["observation"].float()))
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, -1e9)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Tensor:
        return self.critic(self.body(batch[Columns.OBS]["observation"].float())).squeeze(-1)


@contextmanager
def local_ray() -> Iterator[None]:
    """Ray on this machine alone.

    Even with usage reports off, Ray asks the clouds' metadata servers where it runs, unless
    its home folder has a cluster config. So it gets a home with an empty one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        folders = {"HOME": home, "USERPROFILE": home, "PYTHONUSERBASE": site.getuserbase()}
        with mock.patch.dict(os.environ, folders):
            # Looking for a TPU can reach a metadata server too.
            ray.init("local", num_cpus=1, resources={"TPU": 0}, include_dashboard=False)
        try:
            yield
        finally:
            ray.shutdown()


def make_config() -> PPOConfig:
    register_env("gfbf", lambda _: PettingZooEnv(gfbf_env.env(num_players=5)))
    return (
        PPOConfig()
        .environment("gfbf", disable_env_checking=True)  # the check plays without the mask
        .env_runners(num_env_runners=0, batch_mode="complete_episodes")
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(train_batch_size_per_learner=1000, minibatch_size=250, num_epochs=2, lr=1e-3)
    )


def main(iterations: int = 3) -> None:
    with local_ray():
        algorithm = make_config().build_algo()
        for iteration in range(iterations):
            payoffs = algorithm.train()["env_runners"]["agent_episode_returns_mean"]
            means = [round(float(payoffs[agent]), 2) for agent in sorted(payoffs)]
            print(f"Iteration {iteration}: mean payoffs {means}")
        algorithm.stop()


if __name__ == "__main__":
    main()
