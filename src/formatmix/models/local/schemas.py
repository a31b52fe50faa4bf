"""Hold a reply to a JSON Schema, by ruling out at each step the tokens that would break it."""

from collections.abc import Mapping
from functools import cache, cached_property

import numpy as np
import torch
from llguidance import LLExecutor, LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from llguidance.numpy import allocate_token_bitmask, fill_next_token_bitmask_par
from torch import Tensor

from formatmix.core.errors import InputError
from formatmix.models.protocol import RequestError
from formatmix.pretrained.chat import Chat

# Where white space is free, a small model can write it until its tokens run out.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Constraint:
    """One reply's progress through its schema. With `reasoning`, it is free until the reasoning ends."""

    def __init__(self, vocabulary: LLTokenizer, grammar: str, chat: Chat, *, reasoning: bool) -> None:
        self.matcher = LLMatcher(vocabulary, grammar, log_level=0)
        self.words = vocabulary.vocab_size
        self.is_reasoning = reasoning
        self.chat = chat

    def advance(self, reply: list[int]) -> None:
        """Take note of the reply's newest token."""
        if self.is_reasoning:
            self.is_reasoning = not self.chat.ends_reasoning(reply)
        else:
            self.matcher.consume_token(reply[-1])

    @property
    def failure(self) -> RequestError | None:
        if not self.matcher.is_error():
            return None
        return RequestError(f"the reply could not be held to its schema: {self.matcher.get_error().splitlines()[0]}")


def forbidden_tokens(constraints: Mapping[int, Constraint], logits: Tensor) -> Tensor:
    """For each of the logits, whether its row's constraint rules that token out. A row may have no constraint.

    The masks are found in several threads, while a GPU is still computing the logits. They travel to the device as one
    bit for each token.
    """
    some = next(iter(constraints.values()))
    allowed = allocate_token_bitmask(len(logits), some.words)
    if matchers := [(one.matcher, row) for row, one in constraints.items() if not one.is_reasoning]:
        fill_next_token_bitmask_par(_threads(), matchers, allowed)
    packed = torch.as_tensor(allowed.view(np.uint8), device=logits.device)
    bits = 1 << torch.arange(8, dtype=torch.uint8, device=logits.device)
    forbidden = ((packed[..., None] & bits) == 0).flatten(1)[:, : logits.shape[1]]
    # Reasoning is free, but the reply may not end before its JSON.
    if reasoning := [[row] for row, one in constraints.items() if one.is_reasoning]:
        forbidden[torch.tensor(reasoning), torch.tensor(sorted(some.chat.stop_ids))] = True
    return forbidden


@cache
def _threads() -> LLExecutor:
    return LLExecutor()


class Schemas:
    """Makes constraints for one model. `words` is the width of its logits."""

    def __init__(self, chat: Chat, words: int) -> None:
        self._chat, self._words = chat, words

    def constraint(self, schema: str, *, reasoning: bool) -> Constraint:
        try:
            grammar = LLMatcher.grammar_from_json_schema(schema, defaults=_LAYOUT)  # type: ignore[arg-type]
        except ValueError as error:
            raise RequestError(f"the request's schema is not a JSON object: {error}") from None
        constraint = Constraint(self._vocabulary, grammar, self._chat, reasoning=reasoning)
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
