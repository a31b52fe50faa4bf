"""95% confidence intervals and significance tests, as pure functions of counts and arrays."""

from collections.abc import Sequence
from math import comb, hypot, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from formatmix.scoring.item_scores import Floats
from formatmix.statistics.result_types import Figure

ALPHA = 0.05
RESAMPLES = 4000
Z_95 = NormalDist().inv_cdf(1 - ALPHA / 2)
"""A 95% interval reaches this many standard errors to each side."""
_RESAMPLES_AT_ONCE = 200
# The confidence of the upper bound on the seeds' variance that sets the degrees of freedom. At 0.5, two seeds against
# one run are significant by chance 8 to 10 times in 100. A higher value costs power and is not needed.
_SEED_BOUND_CONFIDENCE = 0.7


def number(value: float) -> float | None:
    """A float for JSON, which has no NaN."""
    return float(value) if np.isfinite(value) else None


def ratio(top: Any, bottom: Any) -> Floats:
    """`top` / `bottom`, or NaN where the denominator is zero."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom), np.float64)


def known(figure: Figure) -> tuple[float, float, float] | None:
    """A figure's value, low end and high end, or None if any of them is undefined."""
    value, low, high = figure["value"], figure["low"], figure["high"]
    return None if value is None or low is None or high is None else (value, low, high)


def wilson(hits: float, total: float) -> Figure:
    """A share with its score interval (Wilson 1927)."""
    if not 0 <= hits <= total:
        raise ValueError(f"{hits} of {total} is not a share")
    if total == 0:
        return {"value": None, "low": None, "high": None}
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    half_width = Z_95 * sqrt(hits * (total - hits) / total + Z_95**2 / 4) / (total + Z_95**2)
    return {
        "value": hits / total,
        "low": centre - half_width if hits > 0 else 0.0,
        "high": centre + half_width if hits < total else 1.0,
    }


def unseen_share(items: float) -> float:
    """The share of all items that could be unlike every item in a sample of this size: Wilson's bound for 0 hits."""
    return Z_95**2 / (float(items) + Z_95**2)


def allow_for_unseen(figure: Figure, items: float, least: float = 0.0, most: float = 1.0) -> Figure:
    """Widen an interval to what it would be if the items that the sample missed were all at `least` or at `most`.

    A bootstrap only redraws the items that it saw, so its interval has no width where they all agree.
    """
    value = figure["value"]
    if value is None:
        return figure
    unseen = unseen_share(items)
    low, high = value - unseen * (value - least), value + unseen * (most - value)
    return widest(figure, {"value": value, "low": low, "high": high})


def widest(figure: Figure, other: Figure) -> Figure:
    """The first figure's value, with an interval that covers both figures' intervals."""
    lows = [low for low in (figure["low"], other["low"]) if low is not None]
    highs = [high for high in (figure["high"], other["high"]) if high is not None]
    return {"value": figure["value"], "low": min(lows, default=None), "high": max(highs, default=None)}


def clipped(figure: Figure, least: float, most: float = 1.0) -> Figure:
    """The figure, with its value and its interval kept within what is possible."""
    if (ends := known(figure)) is None:
        return figure
    value, low, high = (min(max(each, least), most) for each in ends)
    return {"value": value, "low": low, "high": high}


def independent_difference(first: Figure, second: Figure) -> Figure:
    """`first` minus `second`, where the two come from different items (Newcombe 1998)."""
    first_ends, second_ends = known(first), known(second)
    if first_ends is None or second_ends is None:
        return {"value": None, "low": None, "high": None}
    (a, a_low, a_high), (b, b_low, b_high) = first_ends, second_ends
    return {"value": a - b, "low": a - b - hypot(a - a_low, b_high - b), "high": a - b + hypot(a_high - a, b - b_low)}


def resampled_sums(values_i: Floats, rng: np.random.Generator) -> Floats:
    """Sums over the first axis for each of RESAMPLES draws with replacement (Efron 1979).

    Equal rows are drawn as one multinomial cell, which also makes the result independent of the items' order.
    """
    size, *shape = values_i.shape
    if size < 2:
        return np.full((RESAMPLES, *shape), np.nan)
    patterns, counts = np.unique(values_i.reshape(size, -1), axis=0, return_counts=True)
    blocks = [
        rng.multinomial(size, counts / size, _RESAMPLES_AT_ONCE).astype(np.float64) @ patterns
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
    ]
    return np.concatenate(blocks).reshape(RESAMPLES, *shape)


def percentile(value: Any, resamples: Floats) -> Figure:
    """A value with the central 95% of its resamples. Pass the result through `allow_for_unseen`.

    Resamples in which the value is undefined are set aside.
    """
    defined = resamples[np.isfinite(resamples)]
    if not np.isfinite(value) or not defined.size:
        return {"value": number(value), "low": None, "high": None}
    low, high = np.quantile(defined, [ALPHA / 2, 1 - ALPHA / 2])
    return {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}


def bootstrap_p(differences: Floats) -> float:
    """The two-sided p-value that goes with a percentile interval of a difference."""
    defined = differences[np.isfinite(differences)].round(12)
    smaller_tail = min(int((defined <= 0).sum()), int((defined >= 0).sum()))
    return min(1.0, 2 * (smaller_tail + 1) / (defined.size + 1))


def t_over_seeds(
    value: float, item_variance: float, seed_variances: Sequence[tuple[float, int]]
) -> tuple[Figure, float]:
    """A t interval and its p-value against zero, for a value that varies with the items and with the seeds.

    `seed_variances` has, for each arm with several seeds, the variance of their mean and their number. The degrees of
    freedom are Welch and Satterthwaite's, worked out with each of those variances at an upper confidence bound,
    because two or three seeds often lie close together by luck.
    """
    from scipy.special import chdtri, stdtr, stdtrit

    variance = item_variance + sum(seed_variance for seed_variance, _ in seed_variances)
    if not np.isfinite(value + variance):
        return {"value": number(value), "low": None, "high": None}, 1.0

    cautious_variance, variance_of_variance = item_variance, 0.0
    for seed_variance, seeds in seed_variances:
        upper_bound = seed_variance * (seeds - 1) / chdtri(seeds - 1, _SEED_BOUND_CONFIDENCE)
        cautious_variance += upper_bound
        variance_of_variance += upper_bound**2 / (seeds - 1)
    freedom = cautious_variance**2 / variance_of_variance if variance_of_variance else np.inf

    standard_error = sqrt(variance)
    half_width = float(stdtrit(freedom, 1 - ALPHA / 2)) * standard_error
    # Where nothing varies at all, any value but zero is certain.
    p = 2 * float(stdtr(freedom, -abs(value) / standard_error)) if standard_error else float(value == 0)
    return {"value": float(value), "low": float(value - half_width), "high": float(value + half_width)}, p


def excludes_zero(figure: Figure) -> bool:
    low, high = figure["low"], figure["high"]
    return low is not None and high is not None and (round(low, 12) > 0 or round(high, 12) < 0)


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided p-value for paired yes/no results (McNemar 1947)."""
    changed = gained + lost
    # The binomial tail in whole numbers, each coefficient made from the one before it.
    tail, coefficient = 0, 1
    for k in range(min(gained, lost) + 1):
        tail += coefficient
        coefficient = coefficient * (changed - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << changed))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted for their number (Holm 1979)."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[place]))
        adjusted[place] = highest
    return adjusted


def at_least(needed: int, tries: int, chance: Floats) -> Floats:
    """The probability of at least `needed` successes in independent tries."""
    terms = [comb(tries, k) * chance**k * (1 - chance) ** (tries - k) for k in range(needed, tries + 1)]
    return np.asarray(np.sum(terms, axis=0))


FEWEST_CHANGED = next(count for count in range(1, 100) if mcnemar(count, 0) < ALPHA)
"""An exact test calls no difference significant unless this many items changed: six."""
Z_POWER = NormalDist().inv_cdf(0.8)
"""The further standard errors that it takes for a test to succeed four times in five."""
# Past this, the normal approximation fails, and no real change of a model is so large.
_LARGEST_PLAUSIBLE_DIFFERENCE = 0.5


def smallest_detectable_difference(items: int, changed_share: float = 0.1) -> float | None:
    """The paired difference that is significant four times in five, where this share of the items changes.

    It uses the normal approximation of Connor (1987).

    Returns:
        None where the items are too few to show any plausible difference reliably.
    """
    if items < FEWEST_CHANGED:
        return None
    standard_errors = Z_95 + Z_POWER
    usual = standard_errors * sqrt(changed_share / items)
    # No difference can exceed the share that changes, so in a small test set that share is the difference.
    all_one_way = standard_errors**2 / items
    difference = max(usual, all_one_way)
    return difference if difference <= _LARGEST_PLAUSIBLE_DIFFERENCE else None
