"""A cause's portion of the gap, item by item, and the confidence interval that follows from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from formatmix.scoring.item_scores import Flags, Floats
from formatmix.statistics.intervals import ratio, wilson
from formatmix.statistics.result_types import Figure


@dataclass(frozen=True)
class Portion:
    """How much of each item a cause accounts for. Array names end in their axes, as in `Scores`."""

    share_i: Floats
    """From 0 to 1. Its mean over the items is the cause's part of the gap."""
    influence_i: Floats
    """Each item's effect on that mean, from which its variance is worked out.

    It equals `share_i` for a cause that is simply counted. Where chance is subtracted, it also holds the items that
    measure chance, and can be negative.
    """

    @classmethod
    def counted(cls, share_i: Floats) -> Self:
        return cls(share_i, share_i)

    @property
    def figure(self) -> Figure:
        """The mean share, with Wilson's interval at the effective number of items (Korn and Graubard 1998)."""
        items = len(self.share_i)
        share = min(1.0, float(self.share_i.mean()))
        variance, binomial_variance = float(self.influence_i.var()), share * (1 - share)
        effective_items = items * binomial_variance / variance if min(variance, binomial_variance) > 1e-12 else items
        return wilson(share * effective_items, effective_items) | {"value": share}


def beyond_chance(weight: Floats, hit: Flags, chance: Floats) -> tuple[Floats, Floats]:
    """Of the weight on the hits, the part that chance does not explain, and each cell's influence on it.

    This is the correction for guessing used in testing. If a cause always gives a hit, and everything else gives one
    with probability `chance`, then the cause is behind (hit - chance) / (1 - chance) of a cell, on average.
    """
    influence = weight * np.nan_to_num(ratio(hit - chance, 1 - chance))
    on_hits = weight * hit * (chance < 1)
    if influence.sum() <= 0:
        return np.zeros_like(on_hits), influence
    return on_hits * influence.sum() / on_hits.sum(), influence
