"""The corrected scores of the runs that have an audit, and their corrected differences from the first run."""

from collections.abc import Sequence

from formatmix.auditing.folder import labelled_items_of
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.correction import LabelledRun, corrected_scores
from formatmix.statistics.result_types import CorrectedScores
from formatmix.storage.folders import Run


def corrections(runs: Sequence[Run], names: Sequence[str], scores: Sequence[Scores]) -> list[CorrectedScores]:
    """`scores` are those of each run on the same items. A difference needs labels of the same grader on both runs."""
    by_grader = [
        {graded_by: LabelledRun(name, own_scores, items) for graded_by, items in labelled_items_of(run).items()}
        for run, name, own_scores in zip(runs, names, scores, strict=True)
    ]
    first, *others = by_grader
    found = [corrected_scores(graded_by, run) for own in by_grader for graded_by, run in own.items()]
    for own in others:
        found += (
            corrected_scores(graded_by, run, first[graded_by]) for graded_by, run in own.items() if graded_by in first
        )
    return [corrected for corrected in found if corrected]
