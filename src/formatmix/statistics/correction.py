"""Scores as a better grader would have given them, estimated from its grades on a random sample of the items.

This is prediction-powered inference (Angelopoulos et al., arXiv 2301.09633): the run's own score on all items, plus the
mean difference between the two graders on the sample. It is unbiased however biased the run's grader is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from formatmix.scoring.item_scores import Floats, Scores, majority
from formatmix.statistics.bounded_mean import bounded_mean
from formatmix.statistics.intervals import clipped, known
from formatmix.statistics.result_types import CorrectedScores, Figure

FEWEST_LABELLED = 10
"""With fewer labelled items than this, the interval covers most of the scale, so no figure is given."""


def prediction_powered_mean(graded_mean: float, items: int, label_i: Floats, grade_i: Floats, least: float) -> Figure:
    """The mean that the labels would have on all items, with its 95% confidence interval.

    Args:
        graded_mean: The run's own mean over all of its items.
        items: How many those are.
        label_i: The better grader's value for each item of a random sample of them.
        grade_i: The run's own value for the same items.
        least: 0 for a share, and -1 for a difference of shares.
    """
    error_i = label_i - grade_i
    # In a difference, a grader can err by 2 on one item, if it is wrong about both runs in opposite ways.
    largest_error = max(1.0, float(np.abs(error_i).max()))
    errors, labels = known(bounded_mean(error_i, -largest_error, largest_error)), known(bounded_mean(label_i, least))
    assert errors and labels, "the sample is not empty"
    (error, error_low, error_high), (label, label_low, label_high) = errors, labels
    value = min(max(graded_mean + error, least), 1.0)

    # The variance has two parts: that of the grader's error on the items without a label, and that which would remain
    # if every item had a label. They are joined side by side, because the intervals are not symmetric.
    labelled_share = len(label_i) / items

    def distance(of_error: float, of_label: float) -> float:
        return sqrt((1 - labelled_share) * of_error**2 + labelled_share * of_label**2)

    low = value - distance(error - error_low, label - label_low)
    high = value + distance(error_high - error, label_high - label)
    return clipped({"value": value, "low": low, "high": high}, least)


def chance_solved(credit_p: Sequence[float], paraphrases: int) -> float:
    """The chance that a format is solved, given each reply's credit: 1, 0, or a share where checkers disagree.

    A paraphrase that was not asked, as in a lazy run, is taken to be as likely to be right as the others are.
    """
    credits = [*credit_p, *[float(np.mean(credit_p))] * (paraphrases - len(credit_p))]
    chance_of_count = np.ones(1)
    for credit in credits:
        chance_of_count = np.convolve(chance_of_count, [1 - credit, credit])
    return min(1.0, float(chance_of_count[majority(paraphrases) :].sum()))


@dataclass(frozen=True)
class LabelledItem:
    """By format, whether one item is solved according to the labels, and according to the run's own grades."""

    by_labels: Mapping[str, float]
    by_grades: Mapping[str, float]


@dataclass(frozen=True)
class LabelledRun:
    """A run's scores on the items that have every format, and labels for a random sample of items, by their ids."""

    name: str
    scores: Scores
    labelled: Mapping[str, LabelledItem]

    def columns(self, ids: Sequence[str]) -> tuple[Floats, Floats, Floats]:
        """For pass^k and then each format: the run's own mean, and these items' values by labels and by grades."""
        formats = self.scores.formats

        def with_pass_all(solved: Sequence[Mapping[str, float]]) -> Floats:
            solved_if = np.array([[by_format[name] for name in formats] for by_format in solved])
            return np.column_stack([solved_if.prod(axis=1), solved_if])

        own_mean_s = np.array([self.scores.pass_all_i.mean(), *self.scores.solved_ifs.mean(axis=(0, 2))])
        items = [self.labelled[id] for id in ids]
        return own_mean_s, with_pass_all([it.by_labels for it in items]), with_pass_all([it.by_grades for it in items])


def corrected_scores(graded_by: str, run: LabelledRun, baseline: LabelledRun | None = None) -> CorrectedScores | None:
    """A run's corrected scores or, with a baseline on the same items, their differences from the baseline's.

    Returns:
        None where too few items are labelled. A difference uses only the items that are labelled in both runs.
    """
    runs = [run] if baseline is None else [run, baseline]
    items = len(run.scores.items)
    ids = [item.id for item in run.scores.items if all(item.id in each.labelled for each in runs)]
    if not ids or len(ids) < min(FEWEST_LABELLED, items):
        return None
    own_mean_s, label_is, grade_is = run.columns(ids)
    if baseline is not None:
        base_mean_s, base_label_is, base_grade_is = baseline.columns(ids)
        own_mean_s, label_is, grade_is = own_mean_s - base_mean_s, label_is - base_label_is, grade_is - base_grade_is
    least = 0.0 if baseline is None else -1.0
    pass_all, *by_format = (
        prediction_powered_mean(float(own_mean), items, label_i, grade_i, least)
        for own_mean, label_i, grade_i in zip(own_mean_s, label_is.T, grade_is.T, strict=True)
    )
    return {
        "run": run.name,
        "baseline": baseline.name if baseline else None,
        "graded_by": graded_by,
        "items": items,
        "labelled_items": len(ids),
        "pass_all": pass_all,
        "formats": dict(zip(run.scores.formats, by_format, strict=True)),
    }
