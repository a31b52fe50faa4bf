"""What the replies were like: how many held no answer, and how long they were."""

from collections import Counter
from itertools import product

from formatmix.core.prose import UNDEFINED
from formatmix.reporting.charts import Exhibits
from formatmix.reporting.results import Results
from formatmix.reporting.tables import Cell, Stat, Table

_SCOPE = "Of every item that was asked."


def _outcomes(results: Results) -> Table:
    outcomes = {"no_answer": "No answer", "truncated": "Cut off", "error": "Failed"}
    rows: list[list[Cell]] = []
    stored = [run.metrics for run in results.runs]
    for arm, name in product(results.arms, results.formats):
        counts: Counter[str] = sum((Counter(stored[run]["outcomes"][name]) for run in arm.members), Counter())
        uncertain = sum(stored[run]["unsure"][name] for run in arm.members)
        replied = counts.total() - counts["error"]
        readable = (counts["correct"] + counts["incorrect"]) / replied if replied else None
        numbers = (counts.total(), Stat.bare(readable), *(counts[outcome] for outcome in outcomes), uncertain)
        rows.append([arm.name, name.upper(), *numbers])
    note = (
        "A model can gain just by learning to answer readably. An uncertain grade is the grader's "
        "best guess. Failed requests are never counted as wrong."
    )
    columns = ["Run", "Format", "Replies", "Readable", *outcomes.values(), "Uncertain"]
    return Table("replies", "Unanswered, cut-off and uncertain replies", note, columns, rows, scope=_SCOPE)


def words(count: float | None) -> str:
    return UNDEFINED if count is None else f"{count:,.1f}".removesuffix(".0")


def replies(results: Results) -> Exhibits:
    rows: list[list[Cell]] = [
        [arm["name"], *(Stat.bare(arm["reply_words"].get(name), words) for name in results.formats)]
        for arm in results.compared["arms"]
    ]
    note = "The median words in a reply. A Chinese character counts as one."
    yield Table("length", "Reply length", note, ["Run", *map(str.upper, results.formats)], rows, scope=_SCOPE)
    yield _outcomes(results)
