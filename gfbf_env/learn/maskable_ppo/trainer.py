"""MaskablePPO in self-play against a pool of its own past versions."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from gfbf_env.adapters.sb3 import SB3VecEnv
from gfbf_env.adapters.vector_core import BatchedCore
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.engine.generator import seed_words
from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.common.networks import choose_device
from gfbf_env.learn.common.state import Part, Resumable, nested
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.export.generators import borrowed_generators
from gfbf_env.learn.export.sb3_models import actor_of
from gfbf_env.learn.maskable_ppo.config import MaskablePPOConfig

_LOGGED = {
    "loss/policy": "train/policy_gradient_loss",
    "loss/value": "train/value_loss",
    "loss/entropy": "train/entropy_loss",
    "policy/approx_kl": "train/approx_kl",
}


def _batched_games(config: MaskablePPOConfig, bots: dict[LoadedBot, float]) -> VecEnv:
    rules, level = config.rules, config.observation
    return SB3VecEnv(config.games, bots, rules=rules, observation=level, illegal_action="raise")


class MaskablePPOTrainer(Resumable):
    """`make_env` takes the config and the opponents. The speed benchmark gives another."""

    def __init__(
        self, config: MaskablePPOConfig, make_env: Callable[..., VecEnv] = _batched_games
    ) -> None:
        self.config = config
        self._device = choose_device(config.device)
        # The opponents come before the model, which needs their games. They get its weights below.
        self._latest = ModuleBot(nn.Identity(), config.observation)
        self._pool = [ModuleBot(nn.Identity(), config.observation) for _ in range(config.pool)]
        shares = {self._latest: config.latest_share}
        shares |= dict.fromkeys(self._pool, (1 - config.latest_share) / config.pool)
        bots = {LoadedBot(version, "pool", pure=True): share for version, share in shares.items()}
        self._env = make_env(config, bots)
        with self._own_generators(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            self.model = MaskablePPO(
                "MlpPolicy",
                self._env,
                learning_rate=config.learning_rate,
                n_steps=config.steps,
                batch_size=config.minibatch,
                n_epochs=config.epochs,
                gamma=config.discount,
                gae_lambda=config.gae_lambda,
                clip_range=config.clip,
                ent_coef=config.entropy,
                policy_kwargs={"net_arch": list(config.hidden), "activation_fn": nn.ReLU},
                device=self._device,
            )
        self.model.set_logger(Logger(None, []))  # the default makes a folder on every learn()
        for version in self._pool:
            version.copy_from(self.policy())

    def update(self) -> Metrics:
        """Play `steps` moves in every game and learn from them. Returns metrics to log."""
        config, model = self.config, self.model
        progress = self.moves / config.moves
        rate = schedules.linear(config.learning_rate, config.final_learning_rate, progress)
        model.lr_schedule = lambda _: rate
        model.ent_coef = schedules.linear(config.entropy, config.final_entropy, progress)
        self._refresh_opponents()
        size = config.games * config.steps
        with self._own_generators():
            model.learn(size, reset_num_timesteps=False)
        self.moves += size
        logged = model.logger.name_to_value
        metrics = {ours: float(logged[theirs]) for ours, theirs in _LOGGED.items()}
        return metrics | {"schedule/learning_rate": rate}

    def policy(self) -> nn.Module:
        return actor_of(self.model)

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        if nested(state, "games"):  # with these, the model goes on without a reset
            self.model._last_obs = self._games().observations.astype(np.float32)
            self.model._last_episode_starts = np.zeros(self.config.games, np.bool_)

    def _games(self) -> BatchedCore:
        return cast(BatchedCore, cast(SB3VecEnv, self._env)._core)

    def parts(self) -> dict[str, Part]:
        pool = {f"pool/{index}": version.module for index, version in enumerate(self._pool)}
        policy = self.model.policy
        return {"games": self._games(), "network": policy, "adam": policy.optimizer, **pool}

    def _refresh_opponents(self) -> None:
        self._latest.copy_from(self.policy())
        updates = self.moves // (self.config.games * self.config.steps)
        additions, since = divmod(updates, self.config.pool_every)
        if not since:
            self._pool[additions % len(self._pool)].copy_from(self.policy())  # the oldest

    @contextlib.contextmanager
    def _own_generators(self) -> Iterator[None]:
        """Stable-Baselines3 draws from the global generators."""
        for_torch, for_numpy, for_games = seed_words(self.config.seed, 3, self.moves).tolist()
        self._env.seed(for_games)  # it counts only if the games have not begun
        with borrowed_generators(self._device, for_torch, for_numpy >> 32):
            yield
