"""A trainer's state as the named arrays of a checkpoint, and back."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gfbf_env.learn.common.columns import Columns
from gfbf_env.learn.common.trainer import StateDict
from gfbf_env.support.arrays import Array


class _SavesArrays(Protocol):
    def state_dict(self) -> StateDict: ...
    def load_state_dict(self, state: StateDict) -> None: ...


Part = nn.Module | torch.optim.Optimizer | torch.Generator | Columns | _SavesArrays


class Resumable:
    """A trainer whose checkpoints hold its `parts`, and the attributes that `counters` names."""

    moves = 0
    counters: tuple[str, ...] = ("moves",)

    def parts(self) -> Mapping[str, Part]:
        raise NotImplementedError

    def state_dict(self) -> StateDict:
        counts = {name: np.array(getattr(self, name)) for name in self.counters}
        return save_parts(self.parts()) | counts

    def load_state_dict(self, state: StateDict) -> None:
        vars(self).update({name: int(state[name]) for name in self.counters})
        load_parts(self.parts(), state)


def save_parts(parts: Mapping[str, Part]) -> StateDict:
    return {
        f"{name}/{key}": _as_array(each)
        for name, part in parts.items()
        for key, each in _contents(part).items()
    }


def load_parts(parts: Mapping[str, Part], state: StateDict) -> None:
    """Columns are left, since the networks must be made from `saved_columns` beforehand."""
    for name, part in parts.items():
        saved = nested(state, name)
        if isinstance(part, torch.Generator):
            part.set_state(torch.tensor(saved["state"]))
        elif isinstance(part, nn.Module):
            part.load_state_dict({key: torch.tensor(array) for key, array in saved.items()})
        elif isinstance(part, torch.optim.Optimizer):
            _load_moments(part, saved)
        elif saved and not isinstance(part, Columns):  # some checkpoints of format 1 hold no games
            part.load_state_dict(saved)


def nest(name: str, state: StateDict) -> StateDict:
    """A part's state with `name/` before each key."""
    return {f"{name}/{key}": array for key, array in state.items()}


def nested(state: StateDict, name: str) -> StateDict:
    """The reverse of `nest`."""
    prefix = f"{name}/"
    return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}


def _as_array(values: Tensor | Array) -> Array:
    """NumPy has no bfloat16, and float32 holds it exactly."""
    if isinstance(values, Tensor):
        values = (values.float() if values.dtype == torch.bfloat16 else values).cpu().numpy()
    return values.copy()


def _contents(part: Part) -> Mapping[str, Tensor | Array]:
    if isinstance(part, torch.Generator):
        return {"state": part.get_state()}
    if isinstance(part, torch.optim.Optimizer):
        state = part.state_dict()["state"]
        return {f"{index}/{name}": each for index in state for name, each in state[index].items()}
    return part._asdict() if isinstance(part, Columns) else part.state_dict()


def _load_moments(optimiser: torch.optim.Optimizer, saved: StateDict) -> None:
    """torch does not compare shapes, and its fused step would write past a short array."""
    weights = dict(enumerate(each for group in optimiser.param_groups for each in group["params"]))
    moments: dict[int, dict[str, Tensor]] = {}
    for key, array in saved.items():
        index, _, name = key.partition("/")
        if array.shape != (() if name == "step" else weights[int(index)].shape):
            raise ValueError(f"the optimiser's {name} has the wrong shape")
        moments.setdefault(int(index), {})[name] = torch.tensor(array)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
