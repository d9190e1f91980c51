"""A trainer's torch state as the named arrays of a checkpoint, and back."""

import torch
from torch import Tensor, nn

from gfbf_env.learn.common.trainer import StateDict
from gfbf_env.support.arrays import Array

Part = nn.Module | torch.optim.Optimizer | torch.Generator


def save_parts(parts: dict[str, Part]) -> StateDict:
    return {
        f"{name}/{key}": _as_array(tensor)
        for name, part in parts.items()
        for key, tensor in _tensors(part).items()
    }


def load_parts(parts: dict[str, Part], state: StateDict) -> None:
    for name, part in parts.items():
        tensors = {key: torch.tensor(array) for key, array in nested(state, name).items()}
        if isinstance(part, torch.Generator):
            part.set_state(tensors["state"])
        elif isinstance(part, nn.Module):
            part.load_state_dict(tensors)
        else:
            moments: dict[int, dict[str, Tensor]] = {}
            for key, tensor in tensors.items():
                index, _, moment = key.partition("/")
                moments.setdefault(int(index), {})[moment] = tensor
            _check_moments(part, moments)
            part.load_state_dict(part.state_dict() | {"state": moments})


def nest(name: str, state: StateDict) -> StateDict:
    """A part's state with `name/` before each key."""
    return {f"{name}/{key}": array for key, array in state.items()}


def nested(state: StateDict, name: str) -> StateDict:
    """The reverse of `nest`."""
    prefix = f"{name}/"
    return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}


def _as_array(tensor: Tensor) -> Array:
    """NumPy has no bfloat16, and float32 holds it exactly."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy().copy()


def _tensors(part: Part) -> dict[str, Tensor]:
    if isinstance(part, torch.Generator):
        return {"state": part.get_state()}
    if isinstance(part, nn.Module):
        return part.state_dict()
    state = part.state_dict()["state"]
    return {f"{index}/{name}": each for index in state for name, each in state[index].items()}


def _check_moments(optimiser: torch.optim.Optimizer, moments: dict[int, dict[str, Tensor]]) -> None:
    """torch does not compare shapes, and its fused step would write past a short array."""
    weights = dict(enumerate(each for group in optimiser.param_groups for each in group["params"]))
    for index, named in moments.items():
        for name, tensor in named.items():
            if tensor.shape != (() if name == "step" else weights[index].shape):
                raise ValueError(f"the optimiser's {name} has the wrong shape")
