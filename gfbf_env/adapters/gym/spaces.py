"""The learner's observation space."""

import json

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike

from gfbf_env.engine.layout import upper_bounds
from gfbf_env.envs.settings import Settings
from gfbf_env.support.checks import brief

# Stable-Baselines3 saves a model's space with its attributes, so this tells an export the rules.
RULES_ATTRIBUTE = "gfbf_rules"
_DTYPES = ("int8", "float32", "float64")


def learner_space(settings: Settings, dtype: DTypeLike) -> spaces.Box:
    high = upper_bounds(settings.size).astype(_check_dtype(dtype))
    space = spaces.Box(np.zeros_like(high), high, dtype=high.dtype.type)
    setattr(space, RULES_ATTRIBUTE, json.dumps(settings.rules.to_dict()))
    return space


def _check_dtype(dtype: DTypeLike) -> str:
    try:
        name = None if dtype is None else np.dtype(dtype).name
    except (TypeError, ValueError):
        name = None
    if name not in _DTYPES:
        raise ValueError(
            f"observation_dtype must be one of {', '.join(_DTYPES)}, not {brief(dtype)}"
        )
    return name
