"""The replies that a mix trains on: what one is, the gold answers, and the base model's own right replies."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from formatmix.core.errors import IncompleteError
from formatmix.core.progress import progress
from formatmix.core.records import Variant
from formatmix.evaluation.asking import DEFAULT_MAX_TOKENS
from formatmix.formats import FORMATS, gold_target
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.mixing.answer_form import in_asked_form
from formatmix.models.handle import ModelHandle
from formatmix.models.protocol import Model, Request, RequestError
from formatmix.models.stream import for_each

REASONING_MAX_TOKENS = 4096
_SAMPLING_TEMPERATURE = 0.7
_PROBES = 4
# The forecast assumes replies of this length, and that this share of them is wrong.
_EXPECTED_REPLY_TOKENS = 30
_EXPECTED_WRONG = 0.5
_TAG = re.compile(r"<[^<>]*>")


@dataclass(frozen=True, slots=True)
class Target:
    """What to train on for one variant."""

    text: str | None
    """The reply to train on. None leaves the variant out of the mix."""
    origin: str
    """Where the text came from, or why there is none. A mix's manifest counts these."""


FAILED = Target(None, "failed")
"""A request failed, so the mix is incomplete."""
NEVER_RIGHT = Target(None, "never right")
"""Every finished reply was wrong."""
CUT_OFF = Target(None, "cut off")
"""Every reply reached the token limit."""


class TargetMaker(Protocol):
    async def targets(self, variants: Sequence[Variant]) -> Mapping[str, Target]:
        """A target for each variant, by its id."""


def gold(variant: Variant) -> Target:
    return Target(gold_target(variant), "gold")


class GoldTargets:
    """The bare gold answers, as in the paper."""

    async def targets(self, variants: Sequence[Variant]) -> Mapping[str, Target]:
        return {variant.id: gold(variant) for variant in variants}


@dataclass(frozen=True)
class OwnTargets:
    """Rejection sampling: the first finished reply that the rules grade as right, greedy or else sampled.

    A right letter or verdict is often a guess, so `mcq` and `tf` keep their gold targets. A model that reasons is
    asked those too, because a bare answer would teach it to stop reasoning. A reply that says more than its
    instruction allows is shortened.
    """

    model: Model
    samples: int
    reasons: bool

    async def targets(self, variants: Sequence[Variant]) -> Mapping[str, Target]:
        to_ask = [variant for variant in variants if self.reasons or FORMATS[variant.format].reply == "text"]
        replies = await self.right_replies(to_ask)
        return {each.id: shortened(each, replies[each.id]) if each.id in replies else gold(each) for each in variants}

    async def right_replies(self, variants: Sequence[Variant]) -> dict[str, Target]:
        """Each variant's first right reply, as the model wrote it."""
        found: dict[str, Target] = {}
        if not variants:
            return found
        with progress(f"collecting the right replies of {self.model.name}", len(variants)) as advance:

            async def find(variant: Variant) -> None:
                found[variant.id] = await self._first_right(variant)
                advance(1)

            await for_each(variants, find, window=self.model.window)
        return found

    async def _first_right(self, variant: Variant) -> Target:
        limit = REASONING_MAX_TOKENS if self.reasons else DEFAULT_MAX_TOKENS
        finished = False
        for sample in range(self.samples + 1):
            try:
                reply = await self.model.ask(_request(variant, limit, sample))
            except RequestError:
                return FAILED
            if reply.finish_reason != "length":
                finished = True
                if grade_by_rules(Task.of(variant), reply.text).outcome == "correct":
                    return Target(reply.text, "sampled" if sample else "greedy")
        return NEVER_RIGHT if finished else CUT_OFF


def shortened(variant: Variant, reply: Target) -> Target:
    """A right reply in the form that the variant's instruction asks for."""
    text = reply.text and in_asked_form(variant, reply.text)
    return reply if text == reply.text else Target(text, "shortened")


def _request(variant: Variant, max_tokens: int, sample: int) -> Request:
    return Request(variant.prompt, max_tokens, _SAMPLING_TEMPERATURE if sample else 0.0, sample=sample)


def expect_own_targets(model: ModelHandle, variants: Sequence[Variant], samples: int) -> None:
    """Add to the forecast the calls of a model that does not reason."""
    asked = [variant for variant in variants if FORMATS[variant.format].reply == "text"]
    for sample in range(samples + 1):
        requests = (_request(variant, DEFAULT_MAX_TOKENS, sample) for variant in asked)
        model.expect(requests, reply_tokens=_EXPECTED_REPLY_TOKENS, share=_EXPECTED_WRONG if sample else 1.0)


async def reasons_first(model: Model, variants: Sequence[Variant]) -> bool:
    """Whether the model writes a marked block of reasoning before its answer to any of the first few variants."""
    failures: list[RequestError] = []

    async def reasons(variant: Variant) -> bool:
        try:
            reply = (await model.ask(_request(variant, DEFAULT_MAX_TOKENS, 0))).text.strip()
        except RequestError as error:
            failures.append(error)
            return False
        answer = final_text(reply)
        if answer is None:
            return True
        # A model whose thinking is switched off may still write an empty pair of tags.
        before_answer = _TAG.sub("", reply.removesuffix(answer))
        return bool(before_answer.strip())

    found = await asyncio.gather(*map(reasons, variants[:_PROBES]))
    if len(failures) == len(found):
        raise IncompleteError(f"{model.name} did not answer: {failures[0]}. The same command tries again")
    return any(found)
