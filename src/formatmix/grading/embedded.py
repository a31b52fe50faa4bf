"""The free judge: a small entailment model, which may credit free text in which the rules find no answer at all."""

import asyncio
from collections.abc import Iterable
from typing import Self

from formatmix.core.errors import InputError
from formatmix.grading.free_text import NO_MATCH
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import RULES_VERSION, grade_by_rules
from formatmix.grading.settings import EMBEDDED
from formatmix.grading.task import Grade, GraderIdentity, Task
from formatmix.matching.markup import plain
from formatmix.models.local.entailment import EntailmentModel, entailment
from formatmix.models.protocol import Model
from formatmix.models.session import Session

_REPOSITORY = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
_LEAST, _WORDINGS = 0.9, 3
# In characters: the end of a question, the start of a reply, and a reply short enough to follow from an answer.
_QUESTION, _REPLY, _SHORT = 160, 320, 100


class EmbeddedGrader:
    """The model misses signs, bounds and order, so it is not asked where the rules saw one. No verdict is sure."""

    def __init__(self, model: Model) -> None:
        self._model, self.window = model, 2 * model.window
        judge = dict(model.identity)
        self.identity = GraderIdentity(rules=RULES_VERSION, judges=[EMBEDDED], judge_all=False, judge_models=[judge])

    @classmethod
    async def open(cls, session: Session) -> Self:
        try:
            return cls(await session.cached(EntailmentModel(EMBEDDED, _REPOSITORY)).open())
        except InputError as error:
            raise InputError(f"cannot open the embedded judge, which --judge none turns off: {error}") from None

    async def grade(self, task: Task, response: str, *, cut_off: bool = False) -> Grade:
        if (by_rules := grade_by_rules(task, response, cut_off=cut_off)) != NO_MATCH:
            return by_rules
        question, reply = task.question[-_QUESTION:], plain(final_text(response) or "")[:_REPLY]
        nearness = await self._nearness(question, reply, (task.answer, *task.aliases)[:_WORDINGS])
        if nearness < _LEAST:
            return Grade("incorrect", False, "does not say the same as the answer", EMBEDDED)
        if await self._nearness(question, reply, task.distractors) > nearness:
            return Grade("incorrect", False, "fits a wrong option better than the answer", EMBEDDED)
        return Grade("correct", False, "says the answer in other words", EMBEDDED)

    async def _nearness(self, question: str, reply: str, answers: Iterable[str]) -> float:
        """How likely it is that the reply entails one of the answers, or follows from it."""
        pairs = [(f"{question} {reply}", f"{question} {answer}") for answer in answers]
        pairs += [(claim, premise) for premise, claim in pairs if len(reply) < _SHORT]
        return max(await asyncio.gather(*(entailment(self._model, *pair) for pair in pairs)), default=0.0)
