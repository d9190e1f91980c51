"""The Gymnasium vector environment. Saved `EnvSpec`s name this module."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, DTypeLike

from gfbf_env.adapters.single_agent import LearnerEnv, SingleAgentEnv, learner_info
from gfbf_env.adapters.vector_core import BatchedCore, Outcome, Positions, Seeds, SerialCore
from gfbf_env.bots.loading import OpponentSource
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.generator import check_seed, seed_words
from gfbf_env.engine.positions import parse_position
from gfbf_env.envs.batch import MAX_GAMES, check_length, one_a_game
from gfbf_env.envs.settings import AllEnvOptions
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_choice, check_integer

Infos = dict[str, Any]


class VectorGames(LearnerEnv):
    """What Gymnasium's and Stable-Baselines3's vector environments share: checked games."""

    _envs: Sequence[SingleAgentEnv] = ()  # only if the games are played one by one

    def __init__(
        self, count: int, opponents: OpponentSource, dtype: DTypeLike, keywords: Any, *others: str
    ) -> None:
        self.num_envs = count = check_integer("num_envs", count, 1, MAX_GAMES)
        super().__init__(opponents, dtype, keywords, "num_envs", *others)
        settings, bots = self._settings, self._opponents
        if self.render_mode or any(bot.needs_views for bot in bots.bots):
            own: Any = bots.game_keywords(settings) | {"observation": settings.observation}
            self._envs = [SingleAgentEnv(bots, observation_dtype="i1", **own) for _ in range(count)]
        self._core = SerialCore(self._envs) if self._envs else BatchedCore(count, settings, bots)
        self._all = np.ones(count, np.bool_)

    def action_masks(self) -> Array:
        """int8 [num_envs, 7]. A game that is over has no legal action."""
        self._check_started("action_masks")
        return self._core.masks.copy()

    def state(self) -> Array:
        """int8 [num_envs, S]: each whole game, with seats counted from its learner's."""
        self._check_started("state")
        return self._core.state()

    def _start(self, where: Array, seeds: Seeds = None, positions: Positions = None) -> None:
        """Start the games marked in `where`. One without a seed goes on with its generator."""
        core, count = self._core, self.num_envs
        if not core.started and not where.all():
            raise ValueError("the first reset() must start every game")
        if seeds is not None:
            seeds = [check_seed(seed) for seed in check_length("seeds", seeds, count)]
        if positions is not None:
            for position in check_length("options", positions, count):
                parse_position(position, self.rules)
        if not core.started:
            given, fresh = seeds or [None] * count, seed_words(None, count).tolist()
            seeds = [fresh[game] if seed is None else seed for game, seed in enumerate(given)]
        core.started = False  # it stays so if a bot raises
        core.reset(where, seeds, positions)
        core.started = True

    def _move(self, actions: ArrayLike, where: Array) -> Outcome:
        """Move in the games marked in `where`, and let the bots answer. A refusal moves none."""
        self._check_started("step")
        core, chosen = self._core, one_a_game("actions", actions, self.num_envs, "integers")
        no_action = where & ((chosen < 0) | (chosen >= ACTIONS))
        allowed = core.masks[np.arange(self.num_envs), chosen % ACTIONS]
        illegal = no_action | (where & (allowed == 0))
        if illegal.any():
            game = (no_action if no_action.any() else illegal).argmax()
            seat, mask = core.seats[game], core.masks[game]
            self._allow_forfeit(seat, int(chosen[game]), mask, f"game {game}: ")
        outcome = Outcome(np.zeros(self.num_envs), ~self._all, ~self._all, illegal)
        if where.any():
            core.started = False
            core.step(chosen.astype(np.int64), where, outcome)
            core.started = True
        return outcome

    def _observations(self, games: int | Array | slice = slice(None)) -> Array:
        return self._core.observations[games].astype(self._space.dtype, order="C")

    def _frames(self) -> list[Any]:
        if self.render_mode is None:
            raise ValueError("render() needs a render_mode, such as 'ansi'")
        return [env.render() for env in self._envs]

    def _check_started(self, method: str) -> None:
        if not self._core.started:
            raise RuntimeError(f"call reset() before {method}()")


class SingleAgentVectorEnv(VectorGames, VectorEnv):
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
        super().__init__(num_envs, opponents, observation_dtype, keywords, "autoreset_mode")
        self.single_observation_space, self.single_action_space = self._space, Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._ended = ~self._all

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, Infos]:
        """Game i gets `seed` + i, or its entry of a list. `options` may hold a `reset_mask`."""
        where = self._all
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            where = one_a_game("reset_mask", options.pop("reset_mask"), self.num_envs, "booleans")
        seeds: Any = seed
        first = None
        if seed is not None and not isinstance(seed, Sequence) and np.ndim(seed) == 0:
            first = check_integer("seed", seed, 0)
            seeds = range(first, first + self.num_envs)
        self._start(where, seeds, [options] * self.num_envs if options else None)
        super().reset(seed=first)
        self._ended = self._ended & ~where
        return self._observations(), self._infos(~self._all, where)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, Infos]:
        waiting = self._ended
        if self.autoreset_mode == AutoresetMode.DISABLED and waiting.any():
            raise RuntimeError(
                f"game {waiting.argmax()} is over: call reset(options={{'reset_mask': ...}}) "
                "before step()"
            )
        rewards, terminated, truncated, illegal = self._move(actions, ~waiting)
        self._ended = terminated.copy()
        finals: Infos = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._ended.any():
            finals = self._finals(illegal)
            waiting, self._ended = self._ended, ~self._all
        if waiting.any():
            self._start(waiting)
        infos = self._infos(illegal & ~waiting, self._all) | finals
        return self._observations(), rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...]:
        return tuple(self._frames())

    def close_extras(self, **_: object) -> None:
        for env in self._envs:
            env.close()

    def _infos(self, illegal: Array, where: Array) -> Infos:
        """In Gymnasium's form: beside each key, `_key` marks the games that have it."""
        values = learner_info(self._core.seats * where, self._core.redeals * where, illegal)
        return values | {f"_{key}": where.copy() for key in values}

    def _finals(self, illegal: Array) -> Infos:
        observations = np.full(self.num_envs, None, object)
        for game in np.flatnonzero(self._ended).tolist():
            observations[game] = self._observations(game)
        values = {"final_obs": observations, "final_info": self._infos(illegal, self._ended)}
        return values | {f"_{key}": self._ended.copy() for key in values}
