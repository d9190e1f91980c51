"""The all-actions policy gradient, which QPG, descent and round trees follow."""

import torch
from torch import Tensor


def all_actions_loss(
    log_policy: Tensor,
    q_values: Tensor,
    masks: Tensor,
    *,
    entropy_weight: Tensor | float,
    weights: Tensor | float = 1.0,
    floors: tuple[Tensor | float, Tensor | float] = (0.0, 0.0),
    log_magnet: Tensor | None = None,
    magnet_weight: float = 0.0,
) -> Tensor:
    """A scalar, summed over the n decisions, whose gradient is minus that of a regularised return.

    With A = Q - entropy_weight log p - magnet_weight log(p / magnet), less its mean under p, each
    log p is pushed up by weight (p + floor) A. With no floor that is the exact gradient, which is
    near 0 for an action that the policy has dropped, however good it has become.

    Args:
        log_policy: [actions, n], with illegal actions masked.
        q_values: [actions, n], to the player who decides. A constant for each decision cancels.
        masks: [actions, n], nonzero for a legal action.
        entropy_weight, weights: each a number, or [n].
        floors: for the actions whose A is above 0, and for the rest. Each a number or [actions, n].
        log_magnet: [actions, n], the magnet's log-probabilities, or None for no such term.
    """
    with torch.no_grad():
        policy = log_policy.exp()
        soft_q = q_values - entropy_weight * log_policy
        if log_magnet is not None:
            soft_q -= magnet_weight * (log_policy - log_magnet)
        advantages = (soft_q - (policy * soft_q).sum(0)) * (masks != 0)
        if_good, if_poor = map(torch.as_tensor, floors)
        push = weights * (policy + torch.where(advantages > 0, if_good, if_poor)) * advantages
    return -(push * log_policy).sum()


def fading(log_policy: Tensor, full: float, none: float) -> Tensor:
    """From 1 down to 0 between two log-probabilities, for a floor that spares hopeless actions."""
    return ((log_policy.detach() - none) / (full - none)).clamp(0, 1)
