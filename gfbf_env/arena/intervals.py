"""Confidence intervals for mean returns."""

import math

import numpy as np
from scipy.special import stdtrit

from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array


def margin(variance: float, samples: int) -> float:
    """Half the width of Student's 95% interval for the mean of independent samples."""
    return float(stdtrit(samples - 1, 0.975)) * math.sqrt(variance / samples)


def return_interval(by_deal: Array, rules: Rules) -> tuple[float, float]:
    """The variance counts one more deal at the lowest return, and one at the highest.

    Without them, a bot that has won every game so far would get an interval of no width.
    """
    lowest, highest, mean = -1 / (rules.num_players - 1), 1.0, float(by_deal.mean())
    if len(by_deal) < 2:
        return lowest, highest
    half = margin(np.append(by_deal, [lowest, highest]).var(ddof=1), len(by_deal))
    return max(lowest, mean - half), min(highest, mean + half)
