"""A torch policy as a bot, without exporting it."""

import copy

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from gfbf_env.support.arrays import Array


class ModuleBot:
    """A frozen copy of a torch policy, as a bot."""

    def __init__(self, module: nn.Module, observation: str) -> None:
        self.observation = observation
        self.copy_from(module)

    def copy_from(self, module: nn.Module) -> None:
        self.module = copy.deepcopy(module).cpu().requires_grad_(False)

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        with torch.inference_mode():
            logits = self.module(torch.from_numpy(observations).float()).numpy()
        return softmax(np.where(action_masks, logits, -np.inf), axis=1)
