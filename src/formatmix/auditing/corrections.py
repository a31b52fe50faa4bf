"""Turn an audit's labels into whole labelled items, from which a run's scores are corrected."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from formatmix.auditing.labels import Labels
from formatmix.auditing.sample import Case
from formatmix.core.prose import counted, hundredths, listed, percent, points, quoted
from formatmix.statistics.correction import LabelledItem, chance_solved
from formatmix.statistics.result_types import CorrectedScores, Figure

PEOPLE = "people"
"""The name under which the labels of all checkers are joined."""


def _grade(case: Case) -> float:
    return float(case.response is not None and case.response.outcome == "correct")


def _credit(case: Case, labels: Labels) -> float | None:
    """The share of the checkers who call the reply correct, or None if nobody has looked at it."""
    given = (own.get(case.variant.id) for own in labels.values())
    verdicts = [label.verdict for label in given if label and label.verdict]
    if votes := [verdict == "correct" for verdict in verdicts if verdict in ("correct", "incorrect")]:
        return fmean(votes)
    # Where a checker cannot tell, or finds the question bad, the run's own grade stands.
    return _grade(case) if verdicts else None


def labelled_items(items: Sequence[Sequence[Case]], labels: Labels, paraphrases: int) -> dict[str, LabelledItem]:
    """The items up to the first one that has an unlabelled reply, by their ids.

    `items` holds each item's cases, in a random order of items. Only a beginning of that order is a random sample: the
    items that checkers skip, or whose replies have changed since, are not like the others.
    """
    labelled: dict[str, LabelledItem] = {}
    for cases in items:
        credits, grades = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
        for case in cases:
            if (credit := _credit(case, labels)) is None:
                return labelled
            credits[case.variant.format].append(credit)
            grades[case.variant.format].append(_grade(case))

        def solved(by_format: Mapping[str, list[float]]) -> dict[str, float]:
            return {name: chance_solved(each, paraphrases) for name, each in by_format.items()}

        labelled[cases[0].item.id] = LabelledItem(by_labels=solved(credits), by_grades=solved(grades))
    return labelled


def grader_in_words(graded_by: str) -> str:
    return "people" if graded_by == PEOPLE else f"the judge {quoted(graded_by)}"


def correction_sentences(corrections: Sequence[CorrectedScores]) -> Iterator[str]:
    """A sentence for each run's corrected scores, and for each corrected difference."""
    for corrected in corrections:
        is_difference, formats = corrected["baseline"] is not None, corrected["formats"]
        figures: dict[str, Figure] = {f"pass^{len(formats)}": corrected["pass_all"]} if len(formats) > 1 else {}
        shown = []
        for name, figure in (figures | formats).items():
            value = f"{points(figure['value'])} points" if is_difference else percent(figure["value"])
            low, high = map(points if is_difference else hundredths, (figure["low"], figure["high"]))
            shown.append(f"{value} [{low}, {high}] in {name}")
        run = quoted(corrected["run"])
        subject = f"{run} differs from {quoted(corrected['baseline'] or '')} by" if is_difference else f"{run} scores"
        yield (
            f"Corrected by the labels of {grader_in_words(corrected['graded_by'])} on {corrected['labelled_items']:,}"
            f" of {counted(corrected['items'], 'item')}, {subject} {listed(shown)}."
        )
