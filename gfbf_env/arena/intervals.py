"""Confidence intervals for mean returns."""

import math

import numpy as np
from scipy.special import stdtrit

from gfbf_env.support.arrays import Array


def mean_interval(samples: Array, lowest: float, highest: float) -> tuple[float, float]:
    """A 95% Student's t interval for the mean of independent samples within these bounds.

    The variance counts one more sample at each bound. Without them, a bot that has won every game
    so far would get an interval of no width.
    """
    if len(samples) < 2:
        return lowest, highest
    variance = np.append(samples, [lowest, highest]).var(ddof=1)
    margin = float(stdtrit(len(samples) - 1, 0.975)) * math.sqrt(variance / len(samples))
    mean = float(samples.mean())
    return max(lowest, mean - margin), min(highest, mean + margin)
