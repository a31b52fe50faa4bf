"""The scores as people or a strong judge would have given them."""

from formatmix.auditing.corrections import grader_in_words
from formatmix.core.prose import percent, points
from formatmix.reporting.charts import Exhibits
from formatmix.reporting.results import Results
from formatmix.reporting.tables import Cell, Stat, Table


def corrected(results: Results) -> Exhibits:
    formats = results.compared["formats"]
    has_pass_all = len(formats) > 1
    rows: list[list[Cell]] = []
    for found in results.compared["corrected"]:
        name = f"{found['run']} minus {found['baseline']}" if found["baseline"] else found["run"]
        figures = [*([found["pass_all"]] if has_pass_all else []), *found["formats"].values()]
        cells = [Stat(figure, points if found["baseline"] else percent) for figure in figures]
        rows.append([name, grader_in_words(found["graded_by"]), found["labelled_items"], *cells])
    if rows:
        scores = [*([results.main_statistic] if has_pass_all else []), *(name.upper() for name in formats)]
        note = (
            "What the scores would be if every reply were graded as the labelled ones were. They are estimated from "
            "a random sample of items by prediction-powered inference, with 95% confidence intervals."
        )
        yield Table("corrected", "Corrected by an audit", note, ["Run", "Labels of", "Items labelled", *scores], rows)
