"""Grade by the rules, and weigh what they are uncertain of by one pass of a chat model: would it say Yes or No?"""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.grading import calibration
from formatmix.grading.embedded import EmbeddedJudge
from formatmix.grading.judge_prompt import CONTEXT, YES_AND_NO, excerpt, judge_prompt
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import RULES_VERSION, grade_by_rules
from formatmix.grading.settings import EMBEDDED, GradingSettings
from formatmix.grading.task import Grade, GraderIdentity, Task
from formatmix.models.handle import ModelHandle
from formatmix.models.next_token import NoLogprobsError, next_token_probabilities, next_token_request
from formatmix.models.protocol import Model, Request, RequestError
from formatmix.models.session import Session

_CERTAIN = 0.95
"""A grade that is at least this likely to be right counts as certain, as the rules' certain grades are."""
# A word that a server does not list has a probability of 0, whose logarithm does not exist.
_LEAST_PROBABILITY = 1e-6
# Below this, the model was about to write something else, such as its reasoning.
_LEAST_FOR_BOTH_WORDS = 0.05
_TOKENS_FOR_A_WRITTEN_VERDICT = 1024
_VERDICT = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
# What --dry-run assumes, since it has no replies to look at.
_UNCERTAIN_SHARE = 0.5


def is_for_the_judge(task: Task, by_rules: Grade) -> bool:
    """Uncertain free text, and any reply in a language that the rules cannot read.

    A small model goes by likeness. It credits a hedge, a lost sign, and replies that hold no answer at all: an echo of
    the question, or working that was cut off. So the rules' objections stand, and so do their options and verdicts.
    """
    has_answer = by_rules.outcome in ("correct", "incorrect")
    if by_rules.sure or by_rules.is_objection:
        return False
    return (has_answer and task.is_free_text) or not by_rules.is_readable


def _request(task: Task, response: str) -> Request:
    return next_token_request(judge_prompt(task, final_text(response) or ""), YES_AND_NO, CONTEXT)


def _log_ratio(yes: float, no: float) -> float:
    return math.log(max(yes, _LEAST_PROBABILITY) / max(no, _LEAST_PROBABILITY))


def _version() -> str:
    """A short hash of the prompt and the calibration."""
    turns = [turn.content for turn in CONTEXT]
    return digest([turns, calibration.WEIGHTS, calibration.WEIGHTS_WITHOUT_SIMILARITY, calibration.CREDITED_FROM])[:12]


class OnePassGrader:
    def __init__(self, judge: Model) -> None:
        self._judge, self.window = judge, judge.window
        self._gives_logprobs = True
        self.identity = GraderIdentity(
            rules=RULES_VERSION,
            judges=[judge.name],
            judge_all=False,
            judge_models=[dict(judge.identity)],
            judge_prompts=_version(),
        )

    @property
    def is_slow(self) -> bool:
        """Whether each reply takes seconds, so that only those which decide a score are worth asking about."""
        return isinstance(self._judge, EmbeddedJudge) and self._judge.is_on_cpu

    def announce(self, replies: Iterable[tuple[Task, str]]) -> None:
        """Tell the user how long these replies will take, where that is long."""
        if isinstance(self._judge, EmbeddedJudge):
            self._judge.announce(_request(task, response) for task, response in replies)

    async def grade(self, task: Task, response: str, *, cut_off: bool = False) -> Grade:
        by_rules = grade_by_rules(task, response, cut_off=cut_off)
        if not is_for_the_judge(task, by_rules):
            return by_rules
        try:
            features = await self.features(task, response, by_rules, cut_off=cut_off)
        except RequestError as error:
            return Grade("error", False, f"the judge failed: {error}", self._judge.name)
        probability = round(calibration.probability(features), 3)
        return _grade(by_rules, probability, self._judge.name)

    async def features(self, task: Task, response: str, by_rules: Grade, *, cut_off: bool) -> dict[str, float]:
        """What the calibration weighs."""
        reply = final_text(response) or ""
        log_odds, nearness = await self._log_odds(judge_prompt(task, reply)), None
        # An option's letter or a verdict has no meaning to compare a reply with.
        if isinstance(self._judge, EmbeddedJudge) and task.is_free_text:
            nearness = await self._judge.nearness(task, reply)
        echoed = calibration.echoed_share(task.question, excerpt(reply))
        return calibration.features(by_rules, log_odds, nearness, echoed=echoed, cut_off=cut_off)

    async def _log_odds(self, prompt: str) -> float:
        """How much likelier the judge is to say Yes than No."""
        if self._gives_logprobs:
            try:
                yes, no = await next_token_probabilities(self._judge, prompt, YES_AND_NO, CONTEXT)
            except NoLogprobsError:
                self._gives_logprobs = False
            else:
                if yes + no >= _LEAST_FOR_BOTH_WORDS:
                    return _log_ratio(yes, no)
                if isinstance(self._judge, EmbeddedJudge):
                    # It does not reason. It is about to answer the question itself, as it may where the reply does not.
                    return _log_ratio(yes, 1 - yes)
        return await self._written_verdict(prompt)

    async def _written_verdict(self, prompt: str) -> float:
        """For a model that gives no probabilities, or reasons first. Its word is taken at full weight."""
        reply = await self._judge.ask(Request(prompt, _TOKENS_FOR_A_WRITTEN_VERDICT, context=CONTEXT))
        verdict = _VERDICT.match(final_text(reply.text) or "")
        if verdict is None:
            raise RequestError("it said neither Yes nor No")
        return calibration.MOST_LOG_ODDS if verdict[1].lower() == "yes" else -calibration.MOST_LOG_ODDS


def _grade(by_rules: Grade, probability: float, judge: str) -> Grade:
    is_credited = probability >= calibration.CREDITED_FROM
    sure = max(probability, 1 - probability) >= _CERTAIN
    if by_rules.is_readable and is_credited == (by_rules.outcome == "correct"):
        # The rules' outcome and reason say more than the judge can.
        return replace(by_rules, sure=sure, graded_by=judge, probability=probability)
    if is_credited:
        return Grade("correct", sure, "says the answer in other words", judge, probability=probability)
    return Grade("incorrect", sure, "does not say the same as the answer", judge, probability=probability)


async def open_embedded(session: Session, how: GradingSettings) -> OnePassGrader:
    try:
        return OnePassGrader(session.shared(EMBEDDED, lambda: EmbeddedJudge(session)))
    except InputError as error:
        raise InputError(f"cannot open the embedded judge, which --judge none turns off: {error}") from None


async def open_one_pass(session: Session, how: GradingSettings) -> OnePassGrader:
    [spec] = how.judge_models
    return OnePassGrader(await session.model(spec).open())


def expect_one_pass(judge: ModelHandle, tasks: Iterable[Task]) -> None:
    """Add the judge's calls to the session's forecast, supposing short replies."""
    free_text = (task for task in tasks if task.is_free_text)
    judge.expect((_request(task, f"{task.answer} ...") for task in free_text), reply_tokens=1, share=_UNCERTAIN_SHARE)
