"""PPO's loss, as pure functions. Policies are [actions, n]: see `Network.forward`."""

from typing import NamedTuple

import torch
from torch import Tensor

from gfbf_env.learn.ppo.config import PPOConfig

# After a handover the network imitates the champion, which teaches it the like positions before.
IMITATION_WEIGHT = 0.1


class Outputs(NamedTuple):
    """What the networks give now, for a minibatch of n decisions."""

    # [actions, n]. An illegal action's is very negative but finite, so that p log p is not NaN.
    log_policy: Tensor
    values: Tensor  # [n]
    log_magnet: Tensor | None  # [actions, n], or None for no such term


class Targets(NamedTuple):
    """What the rollout holds for those decisions."""

    actions: Tensor  # int64 [n]
    old_log_probs: Tensor  # [n]: of those actions, when they were taken
    advantages: Tensor  # [n]
    returns: Tensor  # [n], the critic's targets
    teacher: Tensor  # with `handover`, [n, actions]: probabilities, or zeros that teach nothing


def ppo_loss(
    outputs: Outputs, targets: Targets, config: PPOConfig, entropy_weight: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """The clipped surrogate, the squared value error, an entropy bonus, and a KL to the magnet.

    The last term is that of magnetic mirror descent (Sokota et al., 2022). Values are not clipped.
    Returns the loss to minimise, and by tag, its terms before weighting and two diagnostics.
    """
    log_policy, values, log_magnet = outputs
    policy = log_policy.exp()
    log_ratio = log_policy.gather(0, targets.actions[None])[0] - targets.old_log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
    policy_loss = -torch.minimum(ratio * targets.advantages, clipped * targets.advantages).mean()
    value_loss = (values - targets.returns).square().mean()
    entropy = -(policy * log_policy).sum(0).mean()
    magnet_kl = torch.zeros_like(entropy)
    if log_magnet is not None:
        magnet_kl = (policy * (log_policy - log_magnet)).sum(0).mean()
    loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy
    loss = loss + config.magnet_weight * magnet_kl
    if config.handover:
        loss = loss - IMITATION_WEIGHT * (targets.teacher.T * log_policy).sum(0).mean()
    with torch.no_grad():
        return loss, {
            "loss/policy": policy_loss,
            "loss/value": value_loss,
            "policy/entropy": entropy,
            "policy/magnet_kl": magnet_kl,
            "policy/approx_kl": (ratio - 1 - log_ratio).mean(),
            "policy/clip_fraction": (ratio != clipped).float().mean(),
        }


def explained_variance(values: Tensor, returns: Tensor) -> float:
    """1 for a perfect critic and 0 for a constant one. Both are [n]."""
    variance = returns.var()
    return float(1 - (returns - values).var() / variance) if variance > 0 else 0.0
