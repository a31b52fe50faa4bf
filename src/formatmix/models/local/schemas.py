"""Hold a reply to a JSON Schema, by ruling out at each step the tokens that would break it."""

from functools import cached_property

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from numpy.typing import NDArray

from formatmix.core.errors import InputError
from formatmix.models.protocol import RequestError
from formatmix.pretrained.chat import Chat

# Where white space is free, a small model can write it until its tokens run out.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Constraint:
    """One reply's progress through its schema. With `reasoning`, it is free until the reasoning ends."""

    def __init__(self, matcher: LLMatcher, chat: Chat, *, reasoning: bool) -> None:
        self._matcher, self._chat = matcher, chat
        self._reasoning = reasoning

    def restrict(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._reasoning:
            allowed = np.ones(len(logits), bool)
            allowed[list(self._chat.stop_ids)] = False
        else:
            allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)] > 0
        return np.where(allowed, logits, -np.inf)

    def advance(self, reply: list[int]) -> None:
        """Take note of the reply's newest token."""
        if self._reasoning:
            self._reasoning = not self._chat.ends_reasoning(reply)
        else:
            self._matcher.consume_token(reply[-1])

    @property
    def failure(self) -> RequestError | None:
        if not self._matcher.is_error():
            return None
        return RequestError(f"the reply could not be held to its schema: {self._matcher.get_error().splitlines()[0]}")


class Schemas:
    """Makes constraints for one model. `words` is the width of its logits."""

    def __init__(self, chat: Chat, words: int) -> None:
        self._chat, self._words = chat, words

    def constraint(self, schema: str, *, reasoning: bool) -> Constraint:
        try:
            grammar = LLMatcher.grammar_from_json_schema(schema, defaults=_LAYOUT)  # type: ignore[arg-type]
        except ValueError as error:
            raise RequestError(f"the request's schema is not a JSON object: {error}") from None
        constraint = Constraint(LLMatcher(self._vocabulary, grammar, log_level=0), self._chat, reasoning=reasoning)
        if failure := constraint.failure:
            raise failure
        return constraint

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        tokenizer = self._chat.tokenizer
        try:
            return from_tokenizer(tokenizer, max(self._words, len(tokenizer)), sorted(self._chat.stop_ids))
        except ValueError as error:
            raise InputError(f"replies of {tokenizer.name_or_path} cannot be held to a schema: {error}") from None
