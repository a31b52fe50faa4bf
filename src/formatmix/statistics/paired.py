"""The figures of arms and their paired differences, from runs that hold the same scored items.

Array names end in their axes: i for item, r for run, a for arm, b for resample and s for statistic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from formatmix.scoring.item_scores import Floats, Scores
from formatmix.statistics.bounded_mean import bounded_mean
from formatmix.statistics.intervals import (
    ALPHA,
    allow_for_unseen,
    bootstrap_p,
    clipped,
    excludes_zero,
    holm,
    mcnemar,
    percentile,
    ratio,
    resampled_sums,
    t_over_seeds,
    widest,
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


def item_hits(scores: Scores) -> Floats:
    """With the axes is, the share of an item's samples that count toward each statistic."""
    solved = scores.solved_ifs
    in_any, in_all = solved.any(axis=1, keepdims=True), solved.all(axis=1, keepdims=True)
    # Robustness is a ratio of the first two columns, so its own column only holds its place.
    return np.asarray(np.concatenate([in_any, in_all, in_all, solved], axis=1).mean(axis=2))


def _hits(arm: ArmScores) -> Floats:
    """The same for each run of an arm, with the axes irs."""
    return np.stack([item_hits(scores) for scores in arm], axis=1)


def _with_robustness(share: Floats) -> Floats:
    """Put pass^k / pass@k in its place on the last axis. A single format has no robustness."""
    several_formats = share.shape[-1] > _FIRST_FORMAT + 1
    share[..., _ROBUSTNESS] = ratio(share[..., _ALL], share[..., _ANY]) if several_formats else np.nan
    return share


@dataclass(frozen=True)
class _Estimates:
    """Several arms' statistics. All arms see the same resamples of the items, which is what pairs them."""

    hit_ias: Floats
    """Each item's results, as the mean over an arm's seeds."""
    value_as: Floats
    resample_bas: Floats
    seed_values: list[Floats]
    """For each arm, with the axes rs."""

    @classmethod
    def of(cls, arms: Sequence[ArmScores]) -> "_Estimates":
        hits = [_hits(arm) for arm in arms]
        hit_ias = np.stack([hit_irs.mean(axis=1) for hit_irs in hits], axis=1)
        items = np.array(len(hit_ias))
        solved_as = np.stack([hit_irs.sum(axis=0).mean(axis=0) for hit_irs in hits])
        solved_bas = resampled_sums(hit_ias, np.random.default_rng(0))
        return cls(
            hit_ias=hit_ias,
            value_as=_with_robustness(ratio(solved_as, items)),
            resample_bas=_with_robustness(ratio(solved_bas, items)),
            seed_values=[_with_robustness(ratio(hit_irs.sum(axis=0), items)) for hit_irs in hits],
        )

    @property
    def has_seeds(self) -> bool:
        return any(len(value_rs) > 1 for value_rs in self.seed_values)

    def resampled(self, weight_a: Sequence[float], s: int) -> tuple[Figure, float]:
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

    def estimate(self, weight_a: Sequence[float], s: int) -> tuple[Figure, float]:
        """One arm's statistic or the difference of two arms', with an interval that is valid on few items too."""
        resampled, p = self.resampled(weight_a, s)
        least = -1.0 if min(weight_a) < 0 else 0.0
        if s == _ROBUSTNESS:
            # Robustness is a share of the items that are solved in some format.
            items_behind = float(self.hit_ias[:, np.flatnonzero(weight_a), _ANY].sum(axis=0).min())
            return clipped(allow_for_unseen(resampled, items_behind, least), least), p
        over_items = bounded_mean(self.hit_ias[:, :, s] @ weight_a, least)
        # Seeds add uncertainty. However well they agree, they take none away from that of the items.
        return clipped(widest(over_items, resampled) if self.has_seeds else over_items, least), p


def arm_shares(arm: ArmScores) -> PartShares:
    """One run's figures, or their mean over seeds."""
    figures: list[Share] = list(in_order(shares(arm[0])))
    if len(arm) > 1:
        estimates = _Estimates.of([arm])
        figures = [{**estimates.estimate([1], s)[0], "floor": figure["floor"]} for s, figure in enumerate(figures)]
    return {"items": len(arm[0].items), **_named(figures, arm[0].formats)}


def differences(before: ArmScores, after: ArmScores) -> Changes:
    """`after` minus `before`. No difference is significant until `mark_significant` has seen all the pairs."""
    estimates = _Estimates.of([before, after])
    change_is = (estimates.hit_ias[:, 1] - estimates.hit_ias[:, 0]).round(12)
    one_result_an_item = not estimates.has_seeds and before[0].samples == after[0].samples == 1
    changes: list[Change] = []
    for s, change_i in enumerate(change_is.T):
        figure, p = estimates.estimate([-1, 1], s)
        change = Change(value=figure["value"], low=figure["low"], high=figure["high"], p=p, p_holm=1.0, clear=False)
        changes.append(change)
        if s == _ROBUSTNESS:
            continue
        gained, lost = int((change_i > 0).sum()), int((change_i < 0).sum())
        if one_result_an_item:
            change.update({"gained": gained, "lost": lost, "p": mcnemar(gained, lost)})
        else:
            # However many seeds or samples agree, a few changed items prove no more than an exact test would allow.
            change["p"] = max(p, mcnemar(gained + lost, 0))
        if len(change_i):
            change["variance"] = float(change_i.var())
    return {"items": len(change_is), **_named(changes, before[0].formats)}


def mark_significant(pairs: Sequence[Statistics[Change]]) -> None:
    """Correct each statistic's p-values for the number of pairs, and mark the differences that stay significant."""
    for family in zip(*map(in_order, pairs), strict=True):
        mark_family(family)


def mark_family(changes: Sequence[Change]) -> None:
    """Apply Holm's correction to one statistic's changes, and mark those that are significant."""
    for change, adjusted in zip(changes, holm([change["p"] for change in changes]), strict=True):
        change["p_holm"], change["clear"] = adjusted, adjusted < ALPHA and excludes_zero(change)


def share_of_gain(base: ArmScores, whole: ArmScores, other: ArmScores) -> Figure | None:
    """(other - base) / (whole - base) in pass^k. None where the interval of the denominator includes zero."""
    estimates = _Estimates.of([base, whole, other])
    if not excludes_zero(estimates.estimate([-1, 1, 0], _ALL)[0]):
        return None
    _, whole_gain, other_gain = estimates.value_as[:, _ALL] - estimates.value_as[0, _ALL]
    share = float(other_gain / whole_gain)
    if estimates.has_seeds:
        # The delta method: near its value the ratio moves as this weighted sum does, which is centred on zero.
        around, _ = estimates.resampled([weight / whole_gain for weight in (share - 1, -share, 1)], _ALL)
        figure: Figure = {"value": share, "low": share + (around["low"] or 0), "high": share + (around["high"] or 0)}
    else:
        gain_ba = estimates.resample_bas[:, :, _ALL] - estimates.resample_bas[:, :1, _ALL]
        figure = percentile(share, ratio(gain_ba[:, 2], gain_ba[:, 1]))
    # Unseen items could move the other arm's gain by 1 each, and so the share by this much.
    largest_move = float(1 / abs(whole_gain))
    return allow_for_unseen(figure, len(estimates.hit_ias), share - largest_move, share + largest_move)
