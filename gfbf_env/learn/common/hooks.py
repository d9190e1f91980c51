"""What a user can put into a run from Python."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.learn.common.trainer import Metrics
from gfbf_env.rollouts.rollout import Rollout
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

if TYPE_CHECKING:
    from torch import nn

Callback = Callable[[int, Metrics, LoadedBot], object]  # moves so far, metrics, the policy now
RewardShaper = Callable[[Rollout], ArrayLike]


class Hooks(NamedTuple):
    """`train`'s keywords of these names. The bots are loaded."""

    network: "nn.Module | None" = None
    opponents: LoadedBot | None = None
    start_from: LoadedBot | None = None
    shape_rewards: RewardShaper | None = None
    callback: Callback | None = None


NO_HOOKS = Hooks()


def shaped_rewards(rollout: Rollout, shape_rewards: RewardShaper | None) -> Array:
    if shape_rewards is None:
        return rollout.reward
    answer = shape_rewards(copy.deepcopy(rollout))  # what it edits must not reach the learner
    rewards = np.asarray(answer, np.float32)
    if rewards.shape != rollout.reward.shape or not np.isfinite(rewards).all():
        raise ValueError(
            f"shape_rewards must return a finite reward for each of the {len(rollout)} rows, "
            f"not {brief(answer)}"
        )
    return rewards
