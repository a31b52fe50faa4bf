"""The three things that a pool model is asked, and the shape of each reply."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from formatmix.formats import Draft
from formatmix.models.protocol import Request
from formatmix.prompts import Prompts, Reasoned
from formatmix.records import Item

# Several times what a reply needs, which leaves room for brief reasoning.
_VERDICT_TOKENS = 1024
_WRITING_TOKENS = 2048
# The paper's sampling for paraphrases.
_TEMPERATURE = 1.0
_TOP_P = 0.95


class Vote(Reasoned):
    unique: bool
    standalone: bool
    gradable: bool

    @property
    def opinion(self) -> tuple[bool, str]:
        objections = {
            "the answer is not unique": self.unique,
            "it does not stand without its options": self.standalone,
            "it cannot be graded automatically": self.gradable,
        }
        finding = next((objection for objection, met in objections.items() if not met), "approved")
        return all(objections.values()), f"{finding}: {self.reason}".removesuffix(": ")


class Writing(BaseModel):
    paraphrases: list[str]


class Review(Reasoned):
    accept: bool


class Reviews(BaseModel):
    reviews: list[Review]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A paraphrase that goes back to its writer."""

    text: str
    reason: str


@dataclass(frozen=True)
class Tasks:
    prompts: Prompts

    def screen(self, item: Item) -> Request:
        return Request(self._render("screen", item), _VERDICT_TOKENS, json=True)

    def rewrite(
        self, item: Item, format: str, plan: Sequence[Draft], kept: Sequence[str] = (), refused: Sequence[Refusal] = ()
    ) -> Request:
        prompt = self._render(
            "rewrite",
            item,
            **self._form(item, format),
            count=len(plan),
            claims=[draft.claim for draft in plan if draft.claim is not None],
            kept=kept,
            refused=refused,
        )
        return Request(prompt, _WRITING_TOKENS, _TEMPERATURE, _TOP_P, json=True)

    def review(self, item: Item, format: str, drafts: Sequence[Draft]) -> Request:
        # A letter means nothing without its options' order, so a choice is shown as its text.
        candidates = [
            {"text": draft.question, "answer": item.gold if draft.options else draft.answer} for draft in drafts
        ]
        prompt = self._render("review", item, **self._form(item, format), candidates=candidates)
        return Request(prompt, _VERDICT_TOKENS, json=True)

    def _form(self, item: Item, format: str) -> dict[str, str]:
        return {"format": format, "form": self.prompts.render(f"form_{format}", item.lang)}

    def _render(self, task: str, item: Item, **values: object) -> str:
        return self.prompts.render(
            task, item.lang, question=item.question, options=item.options, answer=item.gold, **values
        )
