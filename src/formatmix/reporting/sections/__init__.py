"""The charts and tables about the runs of one corpus, section by section."""

from collections.abc import Sequence
from dataclasses import dataclass

from formatmix.reporting.charts import Chart
from formatmix.reporting.results import Results
from formatmix.reporting.sections import (
    breakdown,
    corrected,
    coverage,
    diagnosis,
    differences,
    guard,
    other_tasks,
    replies,
    scores,
    transfer,
)
from formatmix.reporting.tables import Table


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    exhibits: Sequence[Chart | Table]
    after_explorer: bool = False
    abreast: bool = False
    """Its first two exhibits stand side by side."""


def sections(results: Results) -> list[Section]:
    scored = results.items > 0
    found = [
        Section("why", "Diagnosis", list(diagnosis.diagnosis(results))),
        Section("results", "Scores", [*scores.scores(results), *corrected.corrected(results)] if scored else []),
        Section("changes", "Differences", list(differences.differences(results)) if scored else []),
        Section("guard", "Forgetting", list(guard.guard(results))),
        Section("bank", "Coverage", list(coverage.coverage(results))),
        Section("between", "Transfer", list(transfer.transfer(results)) if scored else [], abreast=True),
        Section("other-tasks", "Other tasks", other_tasks.other_tasks(results)),
        Section("answers", "Replies", list(replies.replies(results)), after_explorer=True),
        Section("breakdown", "Breakdown", list(breakdown.breakdowns(results)) if scored else [], after_explorer=True),
    ]
    return [section for section in found if section.exhibits]
