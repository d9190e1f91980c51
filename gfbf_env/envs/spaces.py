"""Gymnasium spaces for observations and actions."""

import json
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike

from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.numpy_draws import index_drawer
from gfbf_env.engine.encode import MASKS
from gfbf_env.engine.layout import upper_bounds
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

# Stable-Baselines3 saves a model's space with its attributes, so this tells an export the rules.
RULES_ATTRIBUTE = "gfbf_rules"
_DTYPES = (np.dtype("int8"), np.dtype("float32"), np.dtype("float64"))
_LEGAL_BY_MASK = {mask.tobytes(): tuple(np.flatnonzero(mask)) for mask in MASKS[1:]}
_ARRAY, _INT8 = np.ndarray, np.dtype(np.int8)


class ActionSpace(spaces.Discrete):
    """`Discrete(7)` with a quick masked sample. The stock one costs several of our steps."""

    _drawn_from: object = False  # the generator that `_draw` advances

    def sample(self, mask: Array | None = None, probability: Array | None = None) -> np.int64:
        if type(mask) is _ARRAY and mask.dtype == _INT8 and probability is None:
            legal = _LEGAL_BY_MASK.get(mask.tobytes())
            if legal is not None and mask.ndim == 1:
                count = len(legal)
                if count == 1:
                    return legal[0]
                if self._np_random is not self._drawn_from:
                    self._draw, self._drawn_from = index_drawer(self.np_random), self.np_random
                return legal[self._draw(count)]
        return super().sample(mask, probability)

    def __getstate__(self) -> dict[str, Any]:
        # `_draw` holds addresses, which would still lead to the original's generator.
        return {k: v for k, v in self.__dict__.items() if k not in ("_draw", "_drawn_from")}


def feature_space(size: int, dtype: Any = np.int8) -> spaces.Box:
    """The space of an observation or a state of this length."""
    return spaces.Box(np.zeros(size, dtype), upper_bounds(size).astype(dtype), dtype=dtype)


def learner_space(size: int, dtype: DTypeLike, rules: Rules) -> spaces.Box:
    if dtype is None or dtype not in _DTYPES:  # NumPy takes None for float64
        valid = ", ".join(map(str, _DTYPES))
        raise ValueError(f"observation_dtype must be one of {valid}, not {brief(dtype)}")
    space = feature_space(size, dtype)
    setattr(space, RULES_ATTRIBUTE, json.dumps(rules.to_dict()))
    return space


def masked_space(size: int) -> spaces.Dict:
    mask = spaces.Box(0, 1, (ACTIONS,), np.int8)
    return spaces.Dict({"observation": feature_space(size), "action_mask": mask})
