"""Copies that share nothing with their original."""

import copy
from typing import Any, Self

import numpy as np


class IndependentCopies:
    """A base class for which `copy.copy`, `copy.deepcopy` and pickle all copy in full."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray, joblib and pickle's buffers lend arrays that are shared or read-only.
        for name, value in state.items():
            setattr(self, name, np.array(value) if isinstance(value, np.ndarray) else value)
