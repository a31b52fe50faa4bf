"""A test of a mean that may be looked at after every item.

It bets against the hypothesis, item by item. While the hypothesis holds, no bet has a positive expectation, so the
chance that the stake ever grows 1/alpha times is at most alpha. The stake is spread evenly over constant bets, as in
Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting" (arXiv 2010.09686).
"""

import numpy as np

from formatmix.scoring.item_scores import Flags, Floats

EARLY_ALPHA = 0.01
"""The chance of each early error. It is small because the test on all items, which follows, may err as well."""
# Each bet is the share of its stake that the worst possible item would lose.
_BETS = np.linspace(0.05, 0.95, 10)
_FIRST_ROUND = 8


def shown_above(change_i: Floats, bound: float) -> Flags:
    """After each change, whether the mean change has been shown to be above `bound`, by then or earlier.

    The last axis holds changes from -1 to 1 in the order asked. Other axes hold separate tests.
    """
    gain_ib = (change_i[..., None] - bound) / (1 + bound) * _BETS
    # A stake that overflows has long passed the mark.
    with np.errstate(over="ignore"):
        stake_i = (1 + gain_ib).cumprod(axis=-2).mean(axis=-1)
    return np.logical_or.accumulate(stake_i >= 1 / EARLY_ALPHA, axis=-1)


def shown_below(change_i: Floats, bound: float) -> Flags:
    """The same for a mean below `bound`."""
    return shown_above(-change_i, -bound)


def round_ends(items: int) -> list[int]:
    """The numbers of items after which the tests are looked at. Rounds grow, which keeps a fast server busy."""
    ends = [0]
    while ends[-1] < items:
        ends.append(min(items, ends[-1] + max(_FIRST_ROUND, ends[-1] // 8)))
    return ends[1:]
