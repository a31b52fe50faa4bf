"""What a reply is graded against, and the grade that it gets."""

from dataclasses import dataclass
from typing import NotRequired, Self, TypedDict

from pydantic import JsonValue

from formatmix.core.records import Outcome, Variant
from formatmix.formats import FORMATS


@dataclass(frozen=True, slots=True)
class Task:
    format: str
    question: str
    answer: str
    """A letter, `true` or `false`, or the gold text."""
    options: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    lang: str = ""
    """The question's language. If it is empty, the grader works it out."""

    @classmethod
    def of(cls, variant: Variant) -> Self:
        return cls(
            variant.format,
            variant.question,
            variant.answer,
            variant.options or (),
            variant.aliases,
            variant.distractors or (),
            variant.lang,
        )

    @property
    def is_free_text(self) -> bool:
        return FORMATS[self.format].reply == "text"


@dataclass(frozen=True, slots=True)
class Grade:
    outcome: Outcome
    sure: bool
    """False for a best guess, which a judge would be asked about."""
    reason: str
    graded_by: str = "rules"
    picked: str | None = None
    """The option's letter, or `true` or `false`, that the reply settles on. Free text and non-answers have none."""
    probability: float | None = None
    """Where a one-pass judge was asked: how likely a person is to credit the reply."""
    is_readable: bool = True
    """False where the rules lack the reply's language. The outcome then says nothing about the reply."""
    is_objection: bool = False
    """The reply hedges, denies, changes a sign, bound or order, or addresses a judge. A small judge misses those."""


def objection(outcome: Outcome, reason: str) -> Grade:
    """The uncertain grade of a reply that looks like the answer and says something else."""
    return Grade(outcome, False, reason, is_objection=True)


class GraderIdentity(TypedDict):
    """All that decides a grade. Runs whose graders differ in it are not strictly comparable."""

    rules: str
    judges: list[str]
    judge_all: bool
    judge_models: NotRequired[list[dict[str, JsonValue]]]
    judge_prompts: NotRequired[str]
