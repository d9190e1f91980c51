"""The Gymnasium vector environment."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, DTypeLike

from gfbf_env.adapters.gym.copying import IndependentCopies
from gfbf_env.adapters.gym.single_agent import SingleAgentEnv, learner_info
from gfbf_env.adapters.gym.spaces import learner_space
from gfbf_env.adapters.gym.vector_core import make_core
from gfbf_env.bots.loading import OpponentSource
from gfbf_env.cards import ACTIONS
from gfbf_env.envs.settings import AllEnvOptions
from gfbf_env.render.modes import Frame
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_choice, check_integer

Infos = dict[str, Any]


class SingleAgentVectorEnv(IndependentCopies, VectorEnv):
    """`num_envs` games of `SingleAgentEnv`, the same ones that `SyncVectorEnv` would give."""

    metadata = SingleAgentEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        opponents: OpponentSource = "heuristic",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        *,
        observation_dtype: DTypeLike = "float32",
        **keywords: Unpack[AllEnvOptions],
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._core = make_core(num_envs, opponents, keywords, "autoreset_mode")
        self.num_envs = self._core.count
        self.render_mode = self._core.settings.render_mode
        self.single_observation_space = learner_space(self._core.settings, observation_dtype)
        self.single_action_space = Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._all = np.ones(self.num_envs, np.bool_)
        self._ended = ~self._all

    @property
    def rules(self) -> Rules:
        return self._core.settings.rules

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, Infos]:
        """Game i gets `seed` + i, or its entry of a list. `options` may hold a `reset_mask`."""
        where, position = self._split_options(options)
        seeds: Any = seed
        first = None
        if seed is not None and not isinstance(seed, Sequence) and np.ndim(seed) == 0:
            first = check_integer("seed", seed, 0)
            seeds = range(first, first + self.num_envs)
        self._core.reset(where, seeds, [position] * self.num_envs if position else None)
        super().reset(seed=first)
        self._ended = self._ended & ~where
        return self._observations(), self._infos(~self._all, where)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, Infos]:
        core, waiting = self._core, self._ended
        if self.autoreset_mode == AutoresetMode.DISABLED and waiting.any():
            raise RuntimeError(
                f"game {waiting.argmax()} is over: call reset(options={{'reset_mask': ...}}) "
                "before step()"
            )
        rewards, terminated, truncated, illegal = core.step(actions, ~waiting)
        self._ended = terminated.copy()
        finals: Infos = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._ended.any():
            finals = self._finals(illegal)
            waiting, self._ended = self._ended, ~self._all
        if waiting.any():
            core.reset(waiting)
        infos = self._infos(illegal & ~waiting, self._all) | finals
        return self._observations(), rewards, terminated, truncated, infos

    def action_masks(self) -> Array:
        """int8 [num_envs, 7]. A game that is over has no legal action."""
        return self._core.action_masks()

    def state(self) -> Array:
        """int8 [num_envs, S]: each whole game, with seats counted from its learner's."""
        return self._core.state()

    def render(self) -> tuple[Frame | None, ...]:  # type: ignore[override]
        return tuple(self._core.render())

    def close_extras(self, **_: object) -> None:
        # Older Gymnasium closes on deletion, even if the keywords were refused.
        if hasattr(self, "_core"):
            self._core.close()

    def _observations(self, games: np.integer | slice = slice(None)) -> Array:
        return self._core.observations[games].astype(self.single_observation_space.dtype, order="C")

    def _split_options(
        self, options: dict[str, object] | None
    ) -> tuple[Array, dict[str, object] | None]:
        if not isinstance(options, Mapping) or "reset_mask" not in options:
            return self._all, options
        position = dict(options)
        where = np.array(position.pop("reset_mask"))
        if where.dtype != np.bool_ or where.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {brief(where)}")
        return where, position

    def _infos(self, illegal: Array, where: Array) -> Infos:
        """In Gymnasium's form: beside each key, `_key` marks the games that have it."""
        values = learner_info(self._core.seats * where, self._core.redeals * where, illegal)
        return values | {f"_{key}": where.copy() for key in values}

    def _finals(self, illegal: Array) -> Infos:
        observations = np.full(self.num_envs, None, object)
        for game in np.flatnonzero(self._ended):
            observations[game] = self._observations(game)
        values = {"final_obs": observations, "final_info": self._infos(illegal, self._ended)}
        return values | {f"_{key}": self._ended.copy() for key in values}
