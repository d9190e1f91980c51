"""The Stable-Baselines3 vector environment."""

from typing import Any, Unpack

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Discrete
from numpy.typing import DTypeLike

from gfbf_env.adapters.single_agent import learner_info
from gfbf_env.adapters.vector import VectorGames
from gfbf_env.bots.loading import OpponentSource
from gfbf_env.cards import ACTIONS
from gfbf_env.envs.settings import AllEnvOptions
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import require_extra, unknown

require_extra("train", "SB3VecEnv", "stable_baselines3")

from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices  # noqa: E402

_METHODS = ("action_masks", "render")


class SB3VecEnv(VectorGames, VecEnv):
    """`num_envs` games of `gfbf/SingleAgent-v0` in one batch. It takes the same keywords."""

    def __init__(
        self,
        num_envs: int = 1024,
        opponents: OpponentSource = "heuristic",
        *,
        observation_dtype: DTypeLike = "float32",
        **keywords: Unpack[AllEnvOptions],
    ) -> None:
        super().__init__(num_envs, opponents, observation_dtype, keywords)
        VecEnv.__init__(self, self.num_envs, self._space, Discrete(ACTIONS))
        self._actions: Array = np.empty(0, np.int64)

    def reset(self) -> Array:
        self._start(self._all, self._seeds, self._options if any(self._options) else None)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos(~self._all)
        return self._observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        rewards, ended, _, illegal = self._move(self._actions, self._all)
        infos = self._infos(illegal)
        for info in infos:
            info["TimeLimit.truncated"] = False  # a cut-off is worth 0, so nothing may bootstrap
        if games := np.flatnonzero(ended).tolist():
            lasts = self._observations(ended)
            self._start(ended)
            for game, last in zip(games, lasts, strict=True):
                infos[game]["terminal_observation"] = last
                seat, redeals = int(self._core.seats[game]), int(self._core.redeals[game])
                self.reset_infos[game] = learner_info(seat, redeals, False)
        return self._observations(), rewards.astype(np.float32), ended, infos

    def get_images(self) -> list[Any]:
        return self._frames()

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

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

    def _infos(self, illegal: Array) -> list[dict[str, Any]]:
        columns = self._core.seats, self._core.redeals, illegal
        return list(map(learner_info, *(column.tolist() for column in columns)))
