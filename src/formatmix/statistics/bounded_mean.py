"""A confidence interval for the mean of bounded values, which stays valid on few items and when all are equal.

It is a score interval: a candidate mean is tested with the variance that the values would have if that mean were true.
For values of 0 and 1 this is Wilson's interval (1927). For paired changes of -1, 0 and 1 it is Tango's (1998). Unlike
a bootstrap, it allows for items unlike any that were seen, so it never has zero width.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from formatmix.scoring.item_scores import Floats
from formatmix.statistics.intervals import Z_95
from formatmix.statistics.result_types import Figure

# How near a root finder may come to an end at which its function is undefined.
_MARGIN = 1e-9


@dataclass(frozen=True)
class _Sample:
    """Distinct values with their counts, none of them below `least`."""

    values: Floats
    counts: Floats
    least: float

    @classmethod
    def of(cls, value_i: Floats, least: float) -> Self:
        values, counts = np.unique(value_i, return_counts=True)
        return cls(values, counts.astype(np.float64), least)

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.counts))

    def variance_if_mean_is(self, candidate: float) -> float:
        """The variance of the likeliest distribution whose mean is `candidate`, which is below the sample's mean.

        That distribution weighs each value by 1 / (1 + tilt * (value - candidate)), as in empirical likelihood. Where
        no tilt lowers the mean enough, it puts the remaining weight on `least`. Either way its variance works out to
        (mean - candidate) / tilt.
        """
        from scipy.optimize import brentq

        offsets = self.values - candidate

        def excess_mean(tilt: float) -> float:
            return float(self.counts @ (offsets / (1 + tilt * offsets)))

        steepest = (1 - _MARGIN) / (candidate - self.least)
        tilt = steepest if excess_mean(steepest) >= 0 else brentq(excess_mean, 0, steepest, xtol=1e-15)
        return (self.mean - candidate) / float(tilt)

    def lower_bound(self) -> float:
        from scipy.optimize import brentq

        mean, items = self.mean, self.counts.sum()
        margin = 1e-7 * (mean - self.least)
        if margin < 1e-14:
            return self.least

        def excess_score(candidate: float) -> float:
            return float(items * (mean - candidate) ** 2 / self.variance_if_mean_is(candidate) - Z_95**2)

        lowest = self.least + margin
        return self.least if excess_score(lowest) <= 0 else float(brentq(excess_score, lowest, mean - margin))


def bounded_mean(value_i: Floats, least: float = -1.0, most: float = 1.0) -> Figure:
    """The mean of one value for each item, with its 95% confidence interval.

    Args:
        value_i: The values. By default they are changes of a share, such as -1 for an item that is no longer solved.
        least: The lowest value that any item could have, seen or not.
        most: The highest.
    """
    if not len(value_i):
        return {"value": None, "low": None, "high": None}
    if value_i.min() < least or value_i.max() > most:
        raise ValueError(f"the values must lie between {least} and {most}")
    low = _Sample.of(value_i, least).lower_bound()
    high = -_Sample.of(-value_i, -most).lower_bound()
    return {"value": float(value_i.mean()), "low": low, "high": high + 0.0}
