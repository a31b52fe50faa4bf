"""Grade by rules first, and put what they are unsure of to a panel of judges."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator

from formatmix.core.hashing import digest
from formatmix.core.records import LETTERS
from formatmix.core.text import language_of
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import RULES_VERSION, grade_by_rules
from formatmix.grading.settings import GradingSettings
from formatmix.grading.task import Grade, GraderIdentity, Task
from formatmix.models.handle import ModelHandle
from formatmix.models.protocol import Model, Request
from formatmix.models.session import Session
from formatmix.prompts import Prompts, Reasoned, ask_json
from formatmix.prompts.voting import Opinions, Tally, distinct_voters, majority, vote

_MAX_TOKENS = 1024
_TYPICAL_VERDICT_TOKENS = 40
# What --dry-run assumes, since it has no replies to look at.
_UNSURE_SHARE = 0.5
_FIELDS = {
    "reason": {"type": "string", "maxLength": 300},
    "verdict": {"type": "string", "enum": ["correct", "incorrect"]},
}
_SCHEMA = json.dumps({"type": "object", "properties": _FIELDS, "required": [*_FIELDS], "additionalProperties": False})


class _Verdict(Reasoned):
    verdict: Annotated[Literal["correct", "incorrect"], BeforeValidator(lambda word: str(word).strip().lower())]


class PanelGrader:
    """A reply is correct by the panel when more than half of the judges would say so."""

    def __init__(self, judges: Sequence[Model], prompts: Prompts, *, judge_all: bool = False) -> None:
        self._judges = judges
        self._prompts = prompts
        self._judge_all = judge_all
        self._tallies: dict[str, Tally] = {}
        self._voting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.window = max(judge.window for judge in judges)
        self.identity = GraderIdentity(
            rules=RULES_VERSION,
            judges=[judge.name for judge in judges],
            judge_all=judge_all,
            judge_models=[dict(judge.identity) for judge in judges],
            judge_prompts=prompts.version(judging=True),
        )

    async def grade(self, task: Task, response: str, *, cut_off: bool = False) -> Grade:
        by_rules = grade_by_rules(task, response, cut_off=cut_off)
        wanted = not by_rules.sure or (self._judge_all and task.is_free_text)
        if not (wanted and (answer := final_text(response))):
            return by_rules
        tally = await self._vote_once(_request(self._prompts, task, answer))
        if tally.decision is None:
            return Grade("error", False, tally.reason, ", ".join(ballot.voter for ballot in tally.ballots))
        voters = ", ".join(ballot.voter for ballot in tally.ballots if ballot.approves is not None)
        if tally.decision:
            return Grade("correct", True, tally.reason, voters)
        # Judges say only whether a reply earns credit. The rules may know that it held no answer at all.
        unanswered = by_rules.outcome == "truncated" or (by_rules.outcome == "no_answer" and by_rules.sure)
        return Grade(by_rules.outcome if unanswered else "incorrect", True, tally.reason, voters)

    async def _vote_once(self, request: Request) -> Tally:
        async def ask(judge: Model, _: list[int]) -> Opinions:
            reply = await ask_json(judge, request, _Verdict)
            return [(reply.verdict == "correct", reply.reason)]

        key = digest(request.prompt)
        async with self._voting[key]:
            if key not in self._tallies:
                [self._tallies[key]] = await vote(self._judges, majority(len(self._judges)), ask)
        self._voting.pop(key, None)
        return self._tallies[key]


async def open_panel(session: Session, how: GradingSettings) -> PanelGrader:
    judges = [await session.model(spec).open() for spec in distinct_voters(how.panel, "--judge")]
    return PanelGrader(judges, Prompts(how.prompts), judge_all=how.judge_all)


def expect_panel(judges: Sequence[ModelHandle], prompts: Prompts, tasks: Iterable[Task], *, judge_all: bool) -> None:
    """Add the judges' calls to the session's forecast, supposing short replies and judges that agree."""
    requests = [_request(prompts, task, f"{task.answer} ...") for task in tasks if task.is_free_text]
    for judge in judges[: majority(len(judges))]:
        judge.expect(requests, reply_tokens=_TYPICAL_VERDICT_TOKENS, share=1.0 if judge_all else _UNSURE_SHARE)


def _request(prompts: Prompts, task: Task, response: str) -> Request:
    prompt = prompts.render(
        "judge",
        language_of(task.question),
        format=task.format,
        question=task.question,
        options=[f"{letter}. {option}" for letter, option in zip(LETTERS, task.options, strict=False)],
        answer=task.answer,
        aliases=task.aliases,
        distractors=task.distractors,
        response=response,
    )
    return Request(prompt, _MAX_TOKENS, json=True, schema=_SCHEMA)
