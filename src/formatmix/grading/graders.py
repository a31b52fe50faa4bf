"""What grades replies, and which grader `--judge` chooses."""

from collections.abc import Iterable
from typing import Protocol

from formatmix.grading.embedded import EmbeddedGrader
from formatmix.grading.panel import PanelGrader, expect_panel
from formatmix.grading.rules import RULES_VERSION, grade_by_rules
from formatmix.grading.settings import EMBEDDED, GradingSettings
from formatmix.grading.task import Grade, GraderIdentity, Task
from formatmix.models.session import Session
from formatmix.prompts import Prompts
from formatmix.prompts.voting import distinct_voters


class Grader(Protocol):
    identity: GraderIdentity
    window: int
    """How many calls a caller should keep waiting at once for the grader to work at full speed."""

    async def grade(self, task: Task, response: str, *, cut_off: bool = False) -> Grade:
        """`cut_off` says that the reply ended at the token limit."""


class RuleGrader:
    def __init__(self) -> None:
        self.identity, self.window = GraderIdentity(rules=RULES_VERSION, judges=[], judge_all=False), 1

    async def grade(self, task: Task, response: str, *, cut_off: bool = False) -> Grade:
        grade = grade_by_rules(task, response, cut_off=cut_off)
        if grade.is_readable:
            return grade
        # Counting the reply as wrong would give a score that measures the grader and not the model.
        return Grade("error", False, f"{grade.reason}, so such replies need a --judge")


async def open_grader(session: Session, how: GradingSettings) -> Grader:
    """Call it inside `Session.run`. It sends nothing and loads no weights."""
    prompts = Prompts(how.prompts)
    if EMBEDDED in how.judges:
        return await EmbeddedGrader.open(session)
    if judges := [await session.model(spec).open() for spec in distinct_voters(how.panel, "--judge")]:
        return PanelGrader(judges, prompts, judge_all=how.judge_all)
    return RuleGrader()


def expect_judging(session: Session, how: GradingSettings, tasks: Iterable[Task]) -> None:
    """Add the panel's calls to the session's forecast. The rules and the embedded judge make none."""
    if judges := [session.model(spec) for spec in distinct_voters(how.panel, "--judge")]:
        expect_panel(judges, Prompts(how.prompts), tasks, judge_all=how.judge_all)
