"""PPO's loss, as pure functions. Policies are [actions, n]: see `Network.forward`."""

from typing import NamedTuple

import torch
from torch import Tensor

# The tag under which each field of PPOLoss is logged.
LOGGED = {
    "loss/policy": "policy",
    "loss/value": "value",
    "policy/entropy": "entropy",
    "policy/magnet_kl": "magnet_kl",
    "policy/approx_kl": "approx_kl",
    "policy/clip_fraction": "clip_fraction",
}


class PPOLoss(NamedTuple):
    """Scalars: the loss to minimise, its terms before weighting, and two diagnostics."""

    total: Tensor
    policy: Tensor
    value: Tensor
    entropy: Tensor
    magnet_kl: Tensor
    approx_kl: Tensor
    clip_fraction: Tensor

    def logged(self) -> Tensor:
        """The values of LOGGED, left on their device."""
        return torch.stack([getattr(self, name) for name in LOGGED.values()]).detach()


def ppo_loss(
    log_policy: Tensor,
    values: Tensor,
    actions: Tensor,
    old_log_probs: Tensor,
    advantages: Tensor,
    returns: Tensor,
    log_magnet: Tensor | None = None,
    *,
    clip: float,
    value_weight: float,
    entropy_weight: float,
    magnet_weight: float = 0.0,
) -> PPOLoss:
    """The clipped surrogate, the squared value error, an entropy bonus, and a KL to the magnet.

    The last term is that of magnetic mirror descent (Sokota et al., 2022). Values are not clipped.

    Args:
        log_policy: [actions, n], the log-probabilities now. An illegal action's is very negative
            but finite, so that p log p is 0 and not NaN.
        values: [n], the critic's values now.
        actions: int64 [n], the actions taken.
        old_log_probs: [n], their log-probabilities when they were taken.
        advantages: [n].
        returns: [n], the critic's targets.
        log_magnet: [actions, n], the magnet's log-probabilities, or None for no such term.
    """
    policy = log_policy.exp()
    log_ratio = log_policy.gather(0, actions[None])[0] - old_log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip, 1 + clip)
    policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
    value_loss = (values - returns).square().mean()
    entropy = -(policy * log_policy).sum(0).mean()
    magnet_kl = torch.zeros_like(entropy)
    if log_magnet is not None:
        magnet_kl = (policy * (log_policy - log_magnet)).sum(0).mean()
    total = (
        policy_loss
        + value_weight * value_loss
        - entropy_weight * entropy
        + magnet_weight * magnet_kl
    )
    with torch.no_grad():
        approx_kl = (ratio - 1 - log_ratio).mean()
        clip_fraction = (ratio != clipped).float().mean()
    return PPOLoss(total, policy_loss, value_loss, entropy, magnet_kl, approx_kl, clip_fraction)


def imitation_loss(log_policy: Tensor, teacher: Tensor) -> Tensor:
    """Cross-entropy to a teacher's probabilities. Both are [actions, n]; zeros teach nothing."""
    return -(teacher * log_policy).sum(0).mean()


def explained_variance(values: Tensor, returns: Tensor) -> float:
    """1 for a perfect critic and 0 for a constant one. Both are [n]."""
    variance = returns.var()
    return float(1 - (returns - values).var() / variance) if variance > 0 else 0.0
