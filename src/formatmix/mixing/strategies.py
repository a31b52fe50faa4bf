"""Which items a mix asks in every format, and how a control is brought to size."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import TypeVar

import numpy as np

from formatmix.core.hashing import draw, shuffled
from formatmix.scoring.item_scores import CORRECT, Scores
from formatmix.statistics.intervals import ratio

T = TypeVar("T")


def at_random(item_ids: Sequence[str], seed: int) -> list[str]:
    """A seeded order. Each share is a prefix of it, so a larger share contains every smaller one."""
    return sorted(item_ids, key=lambda item_id: draw(seed, "expand", item_id))


def by_inconsistency(base: Scores, seed: int) -> list[str]:
    """Items by falling variance of their per-format accuracies, then by falling mean, then by the seed.

    If every request of one of an item's formats failed, the item has no variance and comes last.
    """
    accuracy_if = ratio((base.outcome_ifp == CORRECT).sum(axis=2), base.graded_ifp.sum(axis=2))
    # Rounded, so that equal variances tie whatever the order of the sums.
    variance_i = np.nan_to_num(accuracy_if.var(axis=1), nan=-1).round(9)
    mean_i = np.nan_to_num(accuracy_if.mean(axis=1)).round(9)
    rank = {item.id: (-variance_i[i], -mean_i[i]) for i, item in enumerate(base.items)}
    return sorted(at_random(list(rank), seed), key=rank.__getitem__)


def resampled(rows: Sequence[T], size: int, seed: int, weight: Callable[[T], int] = lambda _: 1) -> Iterator[T]:
    """Rows whose weights add up as near to `size` as they can. None is repeated before all have been used."""
    total = 0
    for lap in count():
        for row in shuffled(rows, seed, "resample", lap):
            # Stop where adding the row would overshoot by more than leaving it out falls short.
            if total and total + weight(row) / 2 > size:
                return
            total += weight(row)
            yield row
