"""Paired differences between runs, on the items that all of them scored."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from formatmix.errors import InputError
from formatmix.evaluation.arms import Arm, arms_of, cautions, run_names, training_of
from formatmix.evaluation.intervals import (
    ALPHA,
    RESAMPLES,
    Figure,
    bootstrap_p,
    holm,
    mcnemar,
    percentile,
    ratio,
    resampled_sums,
)
from formatmix.evaluation.metrics import shares
from formatmix.evaluation.scores import Flags, Floats, Scores
from formatmix.folders import Run
from formatmix.progress import log
from formatmix.store import StrPath

HEADLINES = ("pass_any", "pass_all", "robustness")
# Places on the last axis, s, of the arrays below. The formats follow them.
_ANY, _ALL, _ROBUSTNESS = range(len(HEADLINES))


def _with_robustness(share: Floats) -> Floats:
    """Put pass^k / pass@k in its place on the last axis."""
    several_formats = share.shape[-1] > len(HEADLINES) + 1
    share[..., _ROBUSTNESS] = ratio(share[..., _ALL], share[..., _ANY] * several_formats)
    return share


def _estimates(hit_irs: Flags, arms: Sequence[Arm]) -> tuple[Floats, Floats]:
    """Each arm's statistics [arm, s], and their bootstrap over items and seeds [arm, resample, s].

    All arms see the same draws of items, which is what pairs them.
    """
    rng = np.random.default_rng(0)
    size = np.array(len(hit_irs))
    share_rs = ratio(hit_irs.sum(axis=0), size)
    share_brs = ratio(resampled_sums(hit_irs.astype(np.float64), rng), size)
    values, resamples = [], []
    for arm in arms:
        drawn_br = rng.choice(arm.members, (RESAMPLES, len(arm.members)))
        values.append(share_rs[list(arm.members)].mean(axis=0))
        resamples.append(np.take_along_axis(share_brs, drawn_br[:, :, None], axis=1).mean(axis=1))
    return _with_robustness(np.array(values)), _with_robustness(np.array(resamples))


def _named(figures: Sequence[Figure], formats: Sequence[str]) -> dict[str, Any]:
    return {
        **dict(zip(HEADLINES, figures, strict=False)),
        "formats": dict(zip(formats, figures[len(HEADLINES) :], strict=True)),
    }


def _in_order(named: dict[str, Any]) -> Iterator[Figure]:
    yield from (named[name] for name in HEADLINES)
    yield from named["formats"].values()


def _differences(hit_irs: Flags, before: Arm, after: Arm) -> list[Figure]:
    """`after` minus `before`, for each statistic."""
    hit_irs = hit_irs[:, before.members + after.members]
    places = tuple(range(hit_irs.shape[1]))
    pair = [Arm(before.name, places[: len(before.members)]), Arm(after.name, places[len(before.members) :])]
    value_as, resample_abs = _estimates(hit_irs, pair)
    figures = []
    for s in range(hit_irs.shape[2]):
        change_b = resample_abs[1, :, s] - resample_abs[0, :, s]
        figure = percentile(value_as[1, s] - value_as[0, s], change_b)
        if len(places) == 2 and s != _ROBUSTNESS:
            was_i, is_i = hit_irs[:, 0, s], hit_irs[:, 1, s]
            gained, lost = int((is_i & ~was_i).sum()), int((was_i & ~is_i).sum())
            figure |= {"gained": gained, "lost": lost, "p": mcnemar(gained, lost)}
        else:
            figure["p"] = bootstrap_p(change_b)
        figures.append(figure)
    return figures


def _excludes_zero(figure: Figure) -> bool:
    return figure["low"] is not None and bool(round(figure["low"], 12) > 0 or round(figure["high"], 12) < 0)


def _judge(pairs: Sequence[dict[str, Any]]) -> None:
    """Correct each statistic's p-values for the number of pairs, and mark the differences that stand."""
    for family in zip(*map(_in_order, pairs), strict=True):
        for figure, adjusted in zip(family, holm([figure["p"] for figure in family]), strict=True):
            figure |= {"p_holm": adjusted, "clear": adjusted < ALPHA and _excludes_zero(figure)}


def _training(runs: Sequence[Run]) -> dict[str, Any]:
    trainings = [training for run in runs if (training := training_of(run))]
    if not trainings:
        return {"strategy": None, "expanded_share": None, "training_tokens": None}
    mix = trainings[0]["settings"]["mix"]
    return {
        "strategy": mix["settings"]["strategy"],
        "expanded_share": mix["summary"]["expanded_share"],
        "training_tokens": round(sum(training["summary"]["tokens"] for training in trainings) / len(trainings)),
    }


def _gain_recovered(arms: Sequence[dict[str, Any]], value_a: Floats, resample_ab: Floats) -> dict[str, Figure]:
    """(arm - base) / (full - base) in pass^k. Empty unless `full` is there and its own gain is not in doubt."""
    full = next((a for a, arm in enumerate(arms) if a and arm["strategy"] == "full"), None)
    gain_a, gain_ab = value_a - value_a[0], resample_ab - resample_ab[0]
    if full is None or not _excludes_zero(percentile(gain_a[full], gain_ab[full])):
        return {}
    return {
        arm["name"]: percentile(gain_a[a] / gain_a[full], ratio(gain_ab[a], gain_ab[full]))
        for a, arm in enumerate(arms)
        if a not in (0, full) and arm["strategy"]
    }


class Comparison:
    """Runs on one corpus, on the items that all of them scored. A single run gives one arm and no pairs."""

    def __init__(self, runs: Sequence[Run]) -> None:
        for run in runs[1:]:
            if run.manifest.inputs["corpus"] != runs[0].manifest.inputs["corpus"]:
                raise InputError(f"{runs[0].path} and {run.path} are runs on different corpora, and cannot be paired")
        whole = [Scores.of(run) for run in runs]
        common = set.intersection(*({item.id for item in scores.where(scores.scored_i).items} for scores in whole))
        if not common and len(runs) > 1:
            raise InputError("the runs have no scored item in common: check their --split and their failed requests")
        self.runs, self.names, self.arms = runs, run_names(runs), arms_of(runs)
        self.scores = [scores.where([item.id in common for item in scores.items]) for scores in whole]
        self._asked = len({item.id for scores in whole for item in scores.items})
        self._formats = whole[0].formats
        solved_irf = np.stack([scores.solved_if for scores in self.scores], axis=1)
        any_ir, all_ir = solved_irf.any(axis=2), solved_irf.all(axis=2)
        self._hit_irs = np.concatenate([np.stack([any_ir, all_ir, all_ir], axis=2), solved_irf], axis=2)

    def pairs(self, *, all_pairs: bool) -> list[dict[str, Any]]:
        readable_ir = np.stack([scores.readable_i for scores in self.scores], axis=1)
        first, *others = self.arms
        pairs: list[dict[str, Any]] = []
        for before, after in combinations(self.arms, 2) if all_pairs else ((first, arm) for arm in others):
            readable_irs = self._hit_irs[readable_ir[:, before.members + after.members].all(axis=1)]
            readable = {"items": len(readable_irs)} | _named(_differences(readable_irs, before, after), self._formats)
            differences = _named(_differences(self._hit_irs, before, after), self._formats)
            pairs.append({"before": before.name, "after": after.name, **differences, "readable": readable})
        _judge(pairs)
        _judge([pair["readable"] for pair in pairs])
        return pairs

    def _described(self, arm: Arm, value_s: Floats, resample_bs: Floats) -> dict[str, Any]:
        figures = list(_in_order(shares(self.scores[arm.members[0]])))
        if len(arm.members) > 1:
            figures = [figure | percentile(value_s[s], resample_bs[:, s]) for s, figure in enumerate(figures)]
        members = {"name": arm.name, "runs": [self.names[place] for place in arm.members]}
        return members | _training([self.runs[place] for place in arm.members]) | _named(figures, self._formats)

    def result(self, *, all_pairs: bool = False) -> dict[str, Any]:
        """What `compare` returns."""
        items = len(self._hit_irs)
        value_as, resample_abs = _estimates(self._hit_irs, self.arms)
        arms = list(map(self._described, self.arms, value_as, resample_abs))
        warnings = cautions(self.runs)
        if items < self._asked:
            warnings.insert(0, f"the figures cover the {items:,} of {self._asked:,} items that every run scored")
        return {
            "items": items,
            "formats": list(self._formats),
            "arms": arms,
            "pairs": self.pairs(all_pairs=all_pairs),
            "gain_recovered": _gain_recovered(arms, value_as[:, _ALL], resample_abs[:, :, _ALL]),
            "warnings": warnings,
        }


def compare(runs: Sequence[StrPath], *, all_pairs: bool = False) -> dict[str, Any]:
    """Compare each run with the first, or every pair. Runs that differ only in their seeds count as one arm."""
    if not isinstance(runs, list | tuple) or len(runs) < 2:
        raise InputError("compare needs at least two runs")
    result = Comparison([Run(path) for path in runs]).result(all_pairs=all_pairs)
    for warning in result["warnings"]:
        log.warning("%s", warning)
    return result


def clear_drops(result: dict[str, Any], max_drop: float) -> list[dict[str, Any]]:
    """The pairs in which pass^k clearly fell, with its whole interval below `-max_drop`."""
    if not 0 <= max_drop < 1:
        raise InputError(f"--max-drop is a share from 0 to below 1, such as 0.02 for two points, not {max_drop}")
    return [pair for pair in result["pairs"] if pair["pass_all"]["clear"] and pair["pass_all"]["high"] < -max_drop]
