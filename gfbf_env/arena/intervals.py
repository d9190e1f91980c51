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


def difference_interval(first: Array, second: Array, rules: Rules) -> tuple[float, float]:
    """For the difference between the means of two sides' returns [seeds, deals] on the same deals.

    Its variance has a part for the deals, padded as above, and one for each side with several
    seeds. They are joined as in Welch's test, but each weighs in the degrees of freedom by its own
    squared margin. Plain Welch covers only 88% when two seeds happen to agree.
    """
    widest, by_deal = 1 + 1 / (rules.num_players - 1), first.mean(axis=0) - second.mean(axis=0)
    if len(by_deal) < 2:
        return -widest, widest
    parts = [(np.append(by_deal, [-widest, widest]).var(ddof=1), len(by_deal))]
    parts += [(x.mean(axis=1).var(ddof=1), len(x)) for x in (first, second) if len(x) > 1]
    variances, counts = np.transpose(parts)
    squares = np.square([margin(*part) for part in parts])
    freedom = squares.sum() ** 2 / (squares**2 / (counts - 1)).sum()
    welch = stdtrit(freedom, 0.975) * math.sqrt((variances / counts).sum())
    # The parts' own margins, joined, always cover at least 95%.
    half, mean = float(min(welch, math.sqrt(squares.sum()))), float(first.mean() - second.mean())
    return max(-widest, mean - half), min(widest, mean + half)
