"""95% intervals and tests. Pure functions of counts and arrays."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from formatmix.statistics.item_scores import Floats
from formatmix.statistics.result_types import Figure

ALPHA = 0.05
RESAMPLES = 4000
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_RESAMPLES_AT_ONCE = 200
# The confidence of the upper bound on the seeds' variance that sets the degrees of freedom. At 0.5 two seeds against
# one run are called clear by chance 8 to 10 times in 100; higher than this costs power and is not needed.
_SEED_BOUND_CONFIDENCE = 0.7


def number(value: float) -> float | None:
    """A float for JSON, which has no NaN."""
    return float(value) if np.isfinite(value) else None


def ratio(top: Any, bottom: Any) -> Floats:
    """NaN where the denominator is zero."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom), np.float64)


def wilson(hits: float, total: float) -> Figure:
    """A share with its score interval (Wilson 1927)."""
    if not 0 <= hits <= total:
        raise ValueError(f"{hits} of {total} is not a share")
    if total == 0:
        return {"value": None, "low": None, "high": None}
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return {
        "value": hits / total,
        "low": centre - reach if hits > 0 else 0.0,
        "high": centre + reach if hits < total else 1.0,
    }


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
    """A value with the central 95% of its resamples. Resamples in which it is undefined are set aside."""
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

    variance = item_variance + sum(each for each, _ in seed_variances)
    if not np.isfinite(value + variance):
        return {"value": number(value), "low": None, "high": None}, 1.0
    bounds = [
        (each * (seeds - 1) / chdtri(seeds - 1, _SEED_BOUND_CONFIDENCE), seeds - 1) for each, seeds in seed_variances
    ]
    doubt = sum(bound**2 / freedom for bound, freedom in bounds)
    freedom = (item_variance + sum(bound for bound, _ in bounds)) ** 2 / doubt if doubt else np.inf
    error = sqrt(variance)
    reach = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(value) / error)) if error else float(value == 0)
    return {"value": float(value), "low": float(value - reach), "high": float(value + reach)}, p


def excludes_zero(figure: Figure) -> bool:
    low, high = figure["low"], figure["high"]
    return low is not None and high is not None and (round(low, 12) > 0 or round(high, 12) < 0)


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided p-value for paired yes/no results (McNemar 1947)."""
    changed = gained + lost
    tail, term = 0, 1
    for k in range(min(gained, lost) + 1):
        tail += term
        term = term * (changed - k) // (k + 1)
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


def smallest_detectable_difference(items: int, changed_share: float = 0.1) -> float | None:
    """The paired difference that `items` items show four times in five, where this share of them changes.

    The normal approximation of Connor (1987), but never under the six items that an exact test needs.
    """
    fewest = next(count for count in range(1, 100) if mcnemar(count, 0) < ALPHA)
    if items < fewest:
        return None
    reach = _Z + NormalDist().inv_cdf(0.8)
    # No difference can exceed the share that changes, so in a small test set that share is the difference.
    return min(1.0, max(reach * sqrt(changed_share / items), reach**2 / items, fewest / items))
