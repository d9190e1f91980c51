"""The Stable-Baselines3 vector environment."""

from typing import Any, Unpack

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Discrete
from numpy.typing import DTypeLike

from gfbf_env.adapters.gym.copying import IndependentCopies
from gfbf_env.adapters.gym.single_agent import learner_info
from gfbf_env.adapters.gym.spaces import learner_space
from gfbf_env.adapters.gym.vector_core import make_core
from gfbf_env.bots.loading import OpponentSource
from gfbf_env.cards import ACTIONS
from gfbf_env.envs.settings import AllEnvOptions
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import require_extra, unknown

require_extra("train", "SB3VecEnv", "stable_baselines3")

from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices  # noqa: E402

_METHODS = ("action_masks", "render")


class SB3VecEnv(IndependentCopies, VecEnv):
    """`num_envs` games of `gfbf/SingleAgent-v0` in one batch. It takes the same keywords."""

    def __init__(
        self,
        num_envs: int = 1024,
        opponents: OpponentSource = "heuristic",
        *,
        observation_dtype: DTypeLike = "float32",
        **keywords: Unpack[AllEnvOptions],
    ) -> None:
        self._core = make_core(num_envs, opponents, keywords)
        self._all = np.ones(self._core.count, np.bool_)
        self._actions: Array = np.empty(0, np.int64)
        self.num_envs = self._core.count
        self.render_mode = self._core.settings.render_mode
        space = learner_space(self._core.settings, observation_dtype)
        self._dtype = space.dtype
        super().__init__(self.num_envs, space, Discrete(ACTIONS))

    @property
    def rules(self) -> Rules:
        return self._core.settings.rules

    def reset(self) -> Array:
        self._core.reset(self._all, self._seeds, self._options if any(self._options) else None)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos(~self._all)
        return self._observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        core = self._core
        rewards, ended, _, illegal = core.step(self._actions, self._all)
        infos = self._infos(illegal)
        for info in infos:
            info["TimeLimit.truncated"] = False  # a cut-off is worth 0, so nothing may bootstrap
        games = np.flatnonzero(ended).tolist()
        for game in games:
            infos[game]["terminal_observation"] = self._observations(game)
        if games:
            core.reset(ended)
        for game in games:
            seat, redeals = int(core.seats[game]), int(core.redeals[game])
            self.reset_infos[game] = learner_info(seat, redeals, False)
        return self._observations(), rewards.astype(np.float32), ended, infos

    def action_masks(self) -> Array:
        """int8 [num_envs, 7]."""
        return self._core.action_masks()

    def state(self) -> Array:
        """int8 [num_envs, S]: each whole game, with seats counted from its learner's."""
        return self._core.state()

    def get_images(self) -> list[Any]:
        return self._core.render()

    def close(self) -> None:
        self._core.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return hasattr(self, attr_name)

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise ValueError(f"cannot set {attr_name!r}: the games' settings are fixed when made")

    def env_method(
        self, method_name: str, *_: object, indices: VecEnvIndices = None, **__: object
    ) -> list[Any]:
        if method_name not in _METHODS:
            raise AttributeError(unknown("method", method_name, _METHODS))
        results = self.get_images() if method_name == "render" else self.action_masks()
        return [results[game] for game in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _observations(self, games: int | slice = slice(None)) -> Array:
        return self._core.observations[games].astype(self._dtype, order="C")

    def _infos(self, illegal: Array) -> list[dict[str, Any]]:
        columns = self._core.seats, self._core.redeals, illegal
        return list(map(learner_info, *(column.tolist() for column in columns)))
