"""Arms' figures and their differences, from runs that hold the same scored items.

Array names end in their axes: i for item, r for run, a for arm, b for resample and s for statistic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from formatmix.scoring.item_scores import Floats, Scores
from formatmix.statistics.intervals import (
    ALPHA,
    bootstrap_p,
    excludes_zero,
    holm,
    mcnemar,
    percentile,
    ratio,
    resampled_sums,
    t_over_seeds,
)
from formatmix.statistics.result_types import Change, Changes, Figure, PartShares, Share, Statistics
from formatmix.statistics.run_metrics import shares

F = TypeVar("F", bound=Figure)
ArmScores = Sequence[Scores]
"""The scores of each seed of an arm."""

# Places on the axis of statistics. The formats follow them.
_ANY, _ALL, _ROBUSTNESS, _FIRST_FORMAT = range(4)


def in_order(named: Statistics[F]) -> Iterator[F]:
    """The figures along the axis of statistics."""
    yield from (named["pass_any"], named["pass_all"], named["robustness"], *named["formats"].values())


def _named(figures: Sequence[F], formats: Sequence[str]) -> Statistics[F]:
    return {
        "pass_any": figures[_ANY],
        "pass_all": figures[_ALL],
        "robustness": figures[_ROBUSTNESS],
        "formats": dict(zip(formats, figures[_FIRST_FORMAT:], strict=True)),
    }


def statistics_of(named: Statistics[F]) -> Statistics[F]:
    """The statistics alone, without the other keys of a larger result."""
    return _named(list(in_order(named)), list(named["formats"]))


def _hits(arm: ArmScores) -> Floats:
    """With the axes irs, the share of an item's samples that count toward each statistic."""

    def of_run(scores: Scores) -> Floats:
        solved = scores.solved_ifs
        some, every = solved.any(axis=1, keepdims=True), solved.all(axis=1, keepdims=True)
        return np.asarray(np.concatenate([some, every, every, solved], axis=1).mean(axis=2))

    return np.stack([of_run(scores) for scores in arm], axis=1)


def _with_robustness(share: Floats) -> Floats:
    """Put pass^k / pass@k in its place on the last axis. A single format has none."""
    several_formats = share.shape[-1] > _FIRST_FORMAT + 1
    share[..., _ROBUSTNESS] = ratio(share[..., _ALL], share[..., _ANY]) if several_formats else np.nan
    return share


@dataclass(frozen=True)
class _Estimates:
    """Several arms' statistics. All arms see the same resamples of the items, which is what pairs them."""

    value_as: Floats
    resample_bas: Floats
    seed_values: list[Floats]
    """For each arm, with the axes rs."""

    @classmethod
    def of(cls, hits: Sequence[Floats]) -> "_Estimates":
        hit_ias = np.stack([hit_irs.mean(axis=1) for hit_irs in hits], axis=1)
        size = np.array(len(hit_ias))
        return cls(
            _with_robustness(np.stack([ratio(hit_irs.sum(axis=0).mean(axis=0), size) for hit_irs in hits])),
            _with_robustness(ratio(resampled_sums(hit_ias, np.random.default_rng(0)), size)),
            [_with_robustness(ratio(hit_irs.sum(axis=0), size)) for hit_irs in hits],
        )

    @property
    def seeded(self) -> bool:
        return any(len(value_rs) > 1 for value_rs in self.seed_values)

    def weighted(self, weight_a: Sequence[float], s: int) -> tuple[Figure, float]:
        """A weighted sum of the arms' statistic, such as a difference, and its p-value against zero."""
        value, resample_b = float(self.value_as[:, s] @ weight_a), self.resample_bas[:, :, s] @ weight_a
        seed_variances = [
            (weight**2 * value_rs[:, s].var(ddof=1) / len(value_rs), len(value_rs))
            for weight, value_rs in zip(weight_a, self.seed_values, strict=True)
            if weight and len(value_rs) > 1
        ]
        if not seed_variances:
            return percentile(value, resample_b), bootstrap_p(resample_b)
        defined_b = resample_b[np.isfinite(resample_b)]
        return t_over_seeds(value, defined_b.var() if defined_b.size else np.nan, seed_variances)


def _clipped(figure: Figure, least: float) -> Figure:
    low, high = figure["low"], figure["high"]
    if low is None or high is None:
        return figure
    return {"value": figure["value"], "low": max(low, least), "high": min(high, 1.0)}


def arm_shares(arm: ArmScores) -> PartShares:
    """One run's figures, or their mean over seeds."""
    figures: list[Share] = list(in_order(shares(arm[0])))
    if len(arm) > 1:
        estimates = _Estimates.of([_hits(arm)])
        figures = [
            {**_clipped(estimates.weighted([1], s)[0], 0.0), "floor": figure["floor"]}
            for s, figure in enumerate(figures)
        ]
    return {"items": len(arm[0].items), **_named(figures, arm[0].formats)}


def differences(before: ArmScores, after: ArmScores) -> Changes:
    """`after` minus `before`. No difference is marked clear until `mark_significant` has seen all the pairs."""
    was_irs, is_irs = _hits(before), _hits(after)
    estimates = _Estimates.of([was_irs, is_irs])
    moved_is = (is_irs.mean(axis=1) - was_irs.mean(axis=1)).round(12)
    yes_or_no = not estimates.seeded and before[0].samples == after[0].samples == 1
    changes: list[Change] = []
    for s in range(moved_is.shape[1]):
        figure, p = estimates.weighted([-1, 1], s)
        figure = _clipped(figure, -1.0)
        change = Change(value=figure["value"], low=figure["low"], high=figure["high"], p=p, p_holm=1.0, clear=False)
        gained, lost = int((moved_is[:, s] > 0).sum()), int((moved_is[:, s] < 0).sum())
        if s != _ROBUSTNESS and yes_or_no:
            change.update({"gained": gained, "lost": lost, "p": mcnemar(gained, lost)})
        elif s != _ROBUSTNESS:
            # However many seeds or samples agree, a few changed items prove no more than an exact test would allow.
            change["p"] = max(p, mcnemar(gained + lost, 0))
        changes.append(change)
    return {"items": len(moved_is), **_named(changes, before[0].formats)}


def mark_significant(pairs: Sequence[Statistics[Change]]) -> None:
    """Correct each statistic's p-values for the number of pairs, and mark the differences that stand."""
    for family in zip(*map(in_order, pairs), strict=True):
        mark_family(family)


def mark_family(changes: Sequence[Change]) -> None:
    """Apply Holm's correction to one statistic's changes, and mark those that are significant."""
    for change, adjusted in zip(changes, holm([change["p"] for change in changes]), strict=True):
        change["p_holm"], change["clear"] = adjusted, adjusted < ALPHA and excludes_zero(change)


def share_of_gain(base: ArmScores, whole: ArmScores, other: ArmScores) -> Figure | None:
    """(other - base) / (whole - base) in pass^k. None where the interval of the denominator includes zero."""
    estimates = _Estimates.of([_hits(arm) for arm in (base, whole, other)])
    if not excludes_zero(estimates.weighted([-1, 1, 0], _ALL)[0]):
        return None
    gain_a = estimates.value_as[:, _ALL] - estimates.value_as[0, _ALL]
    share = float(gain_a[2] / gain_a[1])
    if not estimates.seeded:
        gain_ba = estimates.resample_bas[:, :, _ALL] - estimates.resample_bas[:, :1, _ALL]
        return percentile(share, ratio(gain_ba[:, 2], gain_ba[:, 1]))
    # The delta method: near its value the ratio moves as this weighted sum does, which is centred on zero.
    around, _ = estimates.weighted([weight / gain_a[1] for weight in (share - 1, -share, 1)], _ALL)
    return {"value": share, "low": share + (around["low"] or 0), "high": share + (around["high"] or 0)}
