"""Let a strong judge label whole items in the place of people. Its labels are kept apart from theirs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from formatmix.auditing.labels import Label, Labels
from formatmix.auditing.sample import Case
from formatmix.core.errors import IncompleteError
from formatmix.core.progress import progress
from formatmix.grading.graders import expect_judging, open_grader
from formatmix.grading.settings import GradingSettings
from formatmix.grading.task import Task
from formatmix.models.session import Session
from formatmix.models.stream import for_each
from formatmix.storage.stage import locked
from formatmix.storage.store import atomic, dump_records, read_records

JUDGED = "judged.jsonl"
_CHECKER = "judge"


class JudgeLabel(Label):
    judge: str
    """The name of the judge, or those of a panel's judges."""


def _stored(folder: Path) -> list[JudgeLabel]:
    return list(read_records(folder / JUDGED, JudgeLabel)) if (folder / JUDGED).exists() else []


def judges_labels(folder: Path, cases: Mapping[str, Case]) -> dict[str, Labels]:
    """By judge, the labels that were given to what these cases now show."""
    by_judge: dict[str, Labels] = {}
    for label in _stored(folder):
        if label.variant_id in cases and label.applies_to(cases[label.variant_id]):
            by_judge.setdefault(label.judge, {_CHECKER: {}})[_CHECKER][label.variant_id] = label
    return by_judge


def _grading(judges: Sequence[str]) -> GradingSettings:
    # The judge sees every reply in free text, since the rules can be certain and wrong.
    return GradingSettings(judges=tuple(judges), judge_all=True)


def expect_labelling(cases: Sequence[Case], judges: Sequence[str], session: Session) -> None:
    """Add the judges' calls to the session's forecast."""
    expect_judging(session, _grading(judges), (Task.of(case.variant) for case in cases))


def label_by_judges(folder: Path, cases: Sequence[Case], judges: Sequence[str], session: Session) -> None:
    """Grade these replies, and store the grades as labels in the audit's folder."""
    grading, name = _grading(judges), " + ".join(map(session.label, judges))
    labels: dict[str, JudgeLabel] = {}
    failures: list[str] = []

    async def label_all() -> None:
        grader = await open_grader(session, grading)

        async def label(case: Case) -> None:
            assert case.response is not None, "the cases are those of a run"
            cut_off = case.response.finish_reason == "length"
            grade = await grader.grade(Task.of(case.variant), case.response.response, cut_off=cut_off)
            if grade.outcome == "error":
                failures.append(grade.reason)
            else:
                verdict = "correct" if grade.outcome == "correct" else "incorrect"
                given = {"variant_id": case.variant.id, "checker": _CHECKER, "verdict": verdict, "judge": name}
                labels[case.variant.id] = JudgeLabel.model_validate(given).given_to(case)
            advance(1)

        with progress(f"labelling by {name}", len(cases)) as advance:
            await for_each(cases, label, window=grader.window)

    session.run(label_all())
    with locked(folder):
        others = [label for label in _stored(folder) if label.judge != name or label.variant_id not in labels]
        with atomic(folder / JUDGED) as file:
            dump_records(file, [*others, *(labels[id] for id in sorted(labels))])
    if failures:
        raise IncompleteError(
            f"{name} could not label {len(failures):,} of {len(cases):,} replies: {failures[0]}."
            " The other labels are saved, and the same command asks only for what is missing"
        )
