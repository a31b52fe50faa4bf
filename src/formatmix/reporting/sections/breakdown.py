"""The scores by source, language and subject."""

from collections import Counter, defaultdict

import numpy as np

from formatmix.core.prose import counted
from formatmix.reporting.charts import Exhibits
from formatmix.reporting.results import Results, over_seeds
from formatmix.reporting.sentences import pick
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.statistics.run_metrics import shares

MOST_GROUPS = 200
_MOST_ROWS_UNFOLDED = 16


def _breakdown(results: Results, field: str, noun: str) -> Table:
    sizes = Counter(getattr(item, field) for item in results.scores[0].items)
    largest = {value for value, _ in sizes.most_common(MOST_GROUPS)}
    labels = {value: (value or "(none)") if value in largest else "(all smaller ones)" for value in sizes}
    figures = defaultdict(list)
    for scores in results.scores:
        label_i = np.array([labels[getattr(item, field)] for item in scores.items], dtype=object)
        for label in sorted(set(labels.values())):
            figures[label].append(shares(scores.where(label_i == label)))
    rows: list[list[Cell]] = [
        [
            label,
            arm.name,
            by_run[0]["items"],
            *(Stat(over_seeds([pick(by_run[run], *path) for run in arm.members])) for path in results.statistics),
        ]
        for label, by_run in figures.items()
        for arm in results.arms
    ]
    note = (
        f"{counted(len(sizes), noun)}. The confidence intervals are not corrected for their number." + results.mean_note
    )
    columns = [noun.capitalize(), "Run", "Items", *results.statistics.values()]
    folded = len(sizes) == 1 or len(rows) > _MOST_ROWS_UNFOLDED
    return Table(f"by-{noun}", f"By {noun}", note, columns, rows, folded)


def breakdowns(results: Results) -> Exhibits:
    for field, noun in {"source": "source", "lang": "language", "subject": "subject"}.items():
        yield _breakdown(results, field, noun)
