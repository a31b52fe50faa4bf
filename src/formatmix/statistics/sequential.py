"""A test of a mean that may be looked at after every item.

It bets against the hypothesis, item by item. While the hypothesis holds, no bet has a positive expectation, so the
stake ever grows 1/alpha times with a probability of at most alpha. The stake is spread evenly over constant bets, as
in Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting" (arXiv 2010.09686).
"""

import numpy as np

from formatmix.scoring.item_scores import Flags, Floats, Integers
from formatmix.statistics.intervals import ALPHA

# Each bet is the share of its stake that the worst possible item would lose.
_BETS = np.linspace(0.05, 0.95, 10)
_ONE_SIDED_ALPHA = ALPHA / 2


def _mean_shown_above(value_i: Floats, bound: float) -> Flags:
    """After each of these values from -1 to 1, whether their mean is shown to be above `bound`."""
    gain_ib = (value_i[..., None] - bound) / (1 + bound) * _BETS
    # A stake that overflows has long passed the mark.
    with np.errstate(over="ignore"):
        stake_ib = (1 + gain_ib).cumprod(axis=-2)
        return np.asarray(stake_ib.mean(axis=-1) >= 1 / _ONE_SIDED_ALPHA)


def first_settled(change_i: Floats, max_drop: float) -> tuple[Integers, Flags]:
    """The place of the item that settles the verdict, and whether that is a drop of more than `max_drop`.

    The last axis of `change_i` holds the items' changes in the order asked, and other axes are separate trials.
    Where nothing is settled, the place is the number of items.
    """
    dropped_i, held_i = _mean_shown_above(-change_i, max_drop), _mean_shown_above(change_i, -max_drop)
    dropped_at, held_at = ((shown_i.cumsum(axis=-1) == 0).sum(axis=-1) for shown_i in (dropped_i, held_i))
    return np.minimum(dropped_at, held_at), dropped_at < held_at


def looks(items: int) -> list[int]:
    """The numbers of items after which the verdict is looked at. Rounds grow, which keeps a fast server busy."""
    ends = [0]
    while ends[-1] < items:
        ends.append(min(items, ends[-1] + max(8, ends[-1] // 8)))
    return ends[1:]
