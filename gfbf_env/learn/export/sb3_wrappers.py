"""Checking that a model's environment shows it the game as a bot will see it.

A wrapper passes if all its methods that carry observations, masks or actions are known ones.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
)

from gfbf_env.engine.encode import MASKS
from gfbf_env.learn.export.sb3_history import MOVE_IT_INSIDE
from gfbf_env.support.arrays import Array

_CARRIERS = (
    *("reset", "step", "step_async", "step_wait", "action_masks", "env_method"),
    *("normalize_obs", "_normalize_obs"),
)
_KNOWN = {
    *("SingleAgentEnv", "SB3VecEnv", "VectorGames"),
    *("DummyVecEnv", "SubprocVecEnv", "VecEnv", "VecEnvWrapper"),
    *("Wrapper", "RewardWrapper", "NormalizeReward", "OrderEnforcing", "PassiveEnvChecker"),
    *("TimeLimit", "RecordEpisodeStatistics", "RecordVideo", "HumanRendering", "RenderCollection"),
    *("Monitor", "VecMonitor", "VecCheckNan", "VecVideoRecorder"),
    *("ActionMasker", "VecNormalize"),  # one is tried below, and the other goes into the file
}
_SAME_VALUES = (gymnasium.wrappers.FlattenObservation, gymnasium.wrappers.DtypeObservation)
_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.", "gfbf_env.")


def normalisers(env: VecEnv | None) -> list[VecNormalize]:
    """Those that change observations, in the order in which they do."""
    found = [each for each in _chain(env) if isinstance(each, VecNormalize) and each.norm_obs]
    return found[::-1]


def check_wrappers(env: VecEnv, masked: bool) -> None:
    """Refuse all that may change the observations, the actions or, if `masked`, the masks."""
    parts = _chain(env)
    base = parts[-1]
    chains = [_chain(each) for each in base.envs] if isinstance(base, DummyVecEnv) else []
    parts += [part for chain in chains for part in chain]
    found = [(type(each).__name__, _is_safe(type(each), vars(each))) for each in parts]
    if isinstance(base, SubprocVecEnv):
        found += _in_workers(base)
    if unknown := dict.fromkeys(name for name, is_safe in found if not is_safe):
        raise ValueError(
            f"cannot export the model: its environment has {', '.join(unknown)}, and such a "
            "wrapper may change the observations, masks or actions, so that the bot would differ. "
            f"{MOVE_IT_INSIDE}. If it changes none of them, save the model and export that"
        )
    can_differ = masked and isinstance(base, DummyVecEnv | SubprocVecEnv)
    if can_differ and not _passes_masks_on(base, [chain[-1] for chain in chains]):
        raise ValueError(
            "cannot export the model: its ActionMasker wrapper does more than pass on the game's "
            "action masks, and a bot uses the game's"
        )


def _chain(env: Any) -> list[Any]:
    """The wrappers, outermost first, and then what they wrap."""
    if isinstance(env, VecEnvWrapper | gymnasium.Wrapper):
        return [env, *_chain(env.venv if isinstance(env, VecEnvWrapper) else env.env)]
    return [env]


def _is_safe(kind: type, attributes: dict[str, Any]) -> bool:
    if any(callable(attributes.get(name)) for name in _CARRIERS):
        return False  # an instance has a method of its own
    definers = (next((x for x in kind.__mro__ if name in vars(x)), None) for name in _CARRIERS)
    return kind in _SAME_VALUES or all(
        each.__name__ in _KNOWN and each.__module__.startswith(_LIBRARIES)
        for each in filter(None, definers)
    )


def _in_workers(env: SubprocVecEnv) -> Iterator[tuple[str, bool]]:
    """Wrappers may not pickle, so each is judged by all the classes here that have its name."""
    kinds = list(_subclasses(gymnasium.Env))
    for text in env.env_method("__str__"):  # "<Monitor<SingleAgentEnv<gfbf/SingleAgent-v0>>>"
        for name in re.findall(r"<(\w+)(?=<| instance|,)", text) or [text]:
            namesakes = [each for each in kinds if each.__name__ == name]
            is_safe = all(_is_safe(each, {}) for each in namesakes)
            yield name, is_safe if namesakes else name in _KNOWN


def _subclasses(kind: type[object]) -> Iterator[type]:
    for each in type.__subclasses__(kind):
        yield each
        yield from _subclasses(each)


def _passes_masks_on(env: VecEnv, games_here: list[Any]) -> bool:
    """Gives the games every mask in turn, and nothing else to read, and then puts them back."""

    def show(mask: Array, started: bool = True, index: int | None = None) -> None:
        env.env_method("__setstate__", {"_mask": mask, "_seeded": started}, indices=index)

    kept = zip(env.get_attr("_mask"), env.get_attr("_seeded"), strict=True)
    with contextlib.ExitStack() as undo:
        for index, (mask, started) in enumerate(kept):
            undo.callback(show, mask, started, index)
        for game in games_here:
            undo.callback(setattr, game, "_game", game._game)
            game._game = None
        for mask in MASKS[1:]:
            show(mask)
            try:
                if not (np.stack(env.env_method("action_masks")).astype(bool) == mask).all():
                    return False
            except Exception:  # the function is the user's own
                return False
    return True
