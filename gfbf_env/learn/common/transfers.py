"""Moving arrays to the learner's device. On a GPU, each transfer costs more than its bytes do."""

import numpy as np
import torch
from torch import Tensor

from gfbf_env.support.arrays import Array

_ALIGNMENT = 8


def to_device(device: torch.device, *arrays: Array) -> list[Tensor]:
    """The arrays as tensors there, in one transfer. On the CPU they share their memory."""
    if device.type == "cpu":
        return [torch.from_numpy(array) for array in arrays]
    return unpack(torch.from_numpy(pack(*arrays)).to(device), *arrays)


def pack(*arrays: Array) -> Array:
    parts = (np.ravel(array).view(np.uint8) for array in arrays)
    return np.concatenate([np.pad(part, (0, -len(part) % _ALIGNMENT)) for part in parts])


def unpack(packed: Tensor, *arrays: Array) -> list[Tensor]:
    """Views of `packed`, with the types and shapes of the arrays that went into it."""
    parts = packed.split([array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays])
    return [
        part[: array.nbytes].view(torch.from_numpy(array).dtype).view(array.shape)
        for part, array in zip(parts, arrays, strict=True)
    ]
