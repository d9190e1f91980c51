"""Checking that a model's environment shows it the game as a bot will see it.

The wrappers are tried on copies, around new games, since the model may be in mid-training.
"""

import copy
import re
import warnings
from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecNormalize

from gfbf_env.adapters.gym.single_agent import SingleAgentEnv
from gfbf_env.adapters.sb3 import SB3VecEnv
from gfbf_env.bots.protocol import describe
from gfbf_env.learn.export.sb3_history import MOVE_IT_INSIDE, warn
from gfbf_env.support.arrays import Array

# They change no observation or action, and some hold files, so they are not copied.
_HARMLESS = {
    *("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics"),
    *("RecordVideo", "HumanRendering", "RenderCollection"),
    *("Monitor", "VecMonitor", "VecCheckNan", "VecVideoRecorder"),
}
_LIBRARIES = ("gymnasium.", "stable_baselines3.")
_MOVES = 1000


class _RecordingGame(SingleAgentEnv):
    """Keeps the learner's moves that were not forced, since a wrapper may play those that are."""

    choices: tuple[int, ...] = ()

    def step(self, action: SupportsIndex) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._mask.sum() > 1:
            self.choices += (int(action),)
        return super().step(action)


def normalisers(env: VecEnv | None) -> list[VecNormalize]:
    """Those that change observations, in the order in which they do."""
    found = [each for each in _chain(env) if isinstance(each, VecNormalize) and each.norm_obs]
    return found[::-1]


def check_wrappers(env: VecEnv, masked: bool, shared: list[object]) -> None:
    """Refuse wrappers that change the observations, the actions or, if `masked`, the masks.

    `VecNormalize` is let through. The copies use the `shared` objects themselves.
    """
    *outer, base = _chain(env)
    chains = [_chain(each) for each in base.envs] if type(base) is DummyVecEnv else [[base]]
    if not all(type(chain[-1]) in (SingleAgentEnv, SB3VecEnv) for chain in chains):
        _check_by_name(outer, base)
        return
    wrappers = [*outer, *(each for chain in chains for each in chain[:-1])]
    suspects = _names([each for each in wrappers if _is_suspect(each)])
    if not suspects:
        return
    try:
        changed = _first_change(_twin(env, {id(each): each for each in shared}), masked)
    except Exception as error:  # the wrappers are the user's own code
        _warn_unchecked(f"{suspects} could not be tried on a copy ({describe(error)})")
        return
    if changed:
        remedy = MOVE_IT_INSIDE if changed == "observations" else f"A bot uses the game's {changed}"
        raise ValueError(
            f"cannot export the model: a wrapper of its environment ({suspects}) changes the "
            f"{changed}, so the bot would differ from it. {remedy}"
        )


def _chain(env: Any) -> list[Any]:
    """The wrappers, outermost first, and then what they wrap."""
    if isinstance(env, VecEnvWrapper | gymnasium.Wrapper):
        return [env, *_chain(env.venv if isinstance(env, VecEnvWrapper) else env.env)]
    return [env]


def _is_harmless(wrapper: Any) -> bool:
    kind = type(wrapper)
    return kind.__name__ in _HARMLESS and kind.__module__.startswith(_LIBRARIES)


def _is_suspect(wrapper: object) -> bool:
    return not _is_harmless(wrapper) and type(wrapper) is not VecNormalize


def _names(things: list[Any]) -> str:
    return ", ".join(dict.fromkeys(type(each).__name__ for each in things))


def _check_by_name(outer: list[VecEnvWrapper], base: VecEnv) -> None:
    """For games in other processes, and for environments of the user's own."""
    names = [type(each).__name__ for each in outer if _is_suspect(each)]
    if type(base).__name__ in ("SubprocVecEnv", "DummyVecEnv"):
        # Such as "<Monitor<SingleAgentEnv<gfbf/SingleAgent-v0>>>". Wrappers may not pickle.
        for text in base.env_method("__str__"):
            names += re.findall(r"<(\w+)(?=<| instance)", text) or [text]
    else:
        names.append(type(base).__name__)
    unknown = [name for name in dict.fromkeys(names) if name not in {*_HARMLESS, "SingleAgentEnv"}]
    if unknown:
        _warn_unchecked(f"{', '.join(unknown)} cannot be tried from here")


def _warn_unchecked(reason: str) -> None:
    warn(
        f"the model's environment was not checked in full: {reason}. If that wraps or transforms "
        "the observations, masks or actions, the bot differs from the model"
    )


def _twin(env: Any, memo: dict[int, Any]) -> Any:
    """The same wrappers, around new games against `random`."""
    if isinstance(env, VecEnvWrapper | gymnasium.Wrapper):
        twin = _twin(_chain(env)[1], memo)
        if not _is_harmless(env):
            # By its attributes, since VecNormalize's own copy drops what it wraps.
            twin = memo[id(env)] = object.__new__(type(env))
            uncopied = {k: v for k, v in vars(env).items() if k == "class_attributes"}
            own = {k: v for k, v in vars(env).items() if k not in uncopied}
            vars(twin).update(copy.deepcopy(own, memo), **uncopied)
    elif isinstance(env, DummyVecEnv):
        twin = DummyVecEnv([lambda each=each: _twin(each, memo) for each in env.envs])  # type: ignore[misc]
    else:
        single = isinstance(env, SingleAgentEnv)
        settings = env._settings if single else env._core.settings
        keywords = {"rules": settings.rules, "observation": settings.observation}
        keywords |= {"opponents": "random", "observation_dtype": env.observation_space.dtype}
        twin = _RecordingGame(**keywords) if single else SB3VecEnv(env.num_envs, **keywords)
    memo[id(env)] = twin
    return twin


def _first_change(env: VecEnv, masked: bool) -> str | None:
    """Play legal moves, and name the first thing that is not the same outside as in the games."""
    base, rng = _chain(env)[-1], np.random.default_rng(0)
    games = [_chain(each)[-1] for each in base.envs] if isinstance(base, DummyVecEnv) else []
    env.seed(0)
    with warnings.catch_warnings(action="ignore"):
        seen: Any = env.reset()
        for _ in range(max(_MOVES // env.num_envs, 30)):
            raw = np.stack([each._observe() for each in games]) if games else base._observations()
            masks = np.stack([each._mask for each in games]) if games else base.action_masks()
            for wrapper in normalisers(env):
                raw = VecNormalize.normalize_obs(wrapper, raw)
            if np.shape(seen) != raw.shape or not np.allclose(seen, raw, atol=1e-6):
                return "observations"
            if masked and not np.array_equal(np.stack(env.env_method("action_masks")) != 0, masks):
                return "action masks"
            actions = (masks * rng.uniform(1, 2, masks.shape)).argmax(axis=1)
            seen = env.step(actions.copy())[0]
            if not _were_played(actions, masks, base, games):
                return "actions"
    return None


def _were_played(actions: Array, masks: Array, base: Any, games: list[Any]) -> bool:
    if not games:
        return np.array_equal(base._actions, actions)
    played = [each.choices for each in games]
    for each in games:
        each.choices = ()
    free = (masks.sum(axis=1) > 1).tolist()
    return played == [(action,) * had for action, had in zip(actions.tolist(), free, strict=True)]
