"""What grades replies, and which grader the settings choose."""

from collections.abc import Iterable
from functools import cache
from pkgutil import resolve_name
from typing import Protocol

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.grading.embedded import embedded_identity
from formatmix.grading.one_pass import expect_one_pass
from formatmix.grading.panel import expect_panel
from formatmix.grading.rules import RULES_VERSION, grade_by_rules
from formatmix.grading.settings import EMBEDDED, GRADERS, NONE, GradingSettings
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


async def open_rules(session: Session, how: GradingSettings) -> Grader:
    return RuleGrader()


@cache
def default_grader() -> str:
    """The embedded judge where it can run. Deciding once keeps a lost connection from changing a study's grader."""
    try:
        embedded_identity()
    except InputError as error:
        log.warning("the rules grade alone, since the embedded judge is not available: %s", error)
        return NONE
    return EMBEDDED


async def open_grader(session: Session, how: GradingSettings) -> Grader:
    """Call it inside `Session.run`. It sends nothing and loads no weights."""
    # A faulty folder of prompts is refused whichever grader is chosen.
    Prompts(how.prompts)
    grader: Grader = await resolve_name(GRADERS[how.grader or default_grader()])(session, how)
    return grader


def expect_judging(session: Session, how: GradingSettings, tasks: Iterable[Task]) -> None:
    """Add the judges' calls to the session's forecast. The rules and the embedded judge cost nothing."""
    if how.one_pass_judge:
        expect_one_pass(session.model(how.one_pass_judge), tasks)
    elif judges := [session.model(spec) for spec in distinct_voters(how.panel, "--judge")]:
        expect_panel(judges, Prompts(how.prompts), tasks, judge_all=how.judge_all)
