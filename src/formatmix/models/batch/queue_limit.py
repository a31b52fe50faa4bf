"""Keeps batches within an account's limit on enqueued tokens, which shows only when a batch fails for it."""

import math
import re
from collections.abc import Mapping

_STATED_LIMIT = re.compile(r"limit:? (\d[\d,]*)", re.IGNORECASE)
# Tokens are only estimated, so a batch leaves some of the limit unused.
_USED_SHARE = 0.8
_MOST_REFUSALS_IN_A_ROW = 8


class QueueLimit:
    def __init__(self) -> None:
        self.tokens = math.inf
        """How many prompt tokens, as formatmix estimates them, one batch may hold."""
        self.refusals_in_a_row = 0

    @property
    def is_known(self) -> bool:
        return self.tokens < math.inf

    @property
    def is_hopeless(self) -> bool:
        """Smaller batches have not helped, so other work of the same account must be filling the queue."""
        return self.refusals_in_a_row >= _MOST_REFUSALS_IN_A_ROW

    def note_refusal(self, batch_tokens: float, message: str) -> None:
        """Take the limit that the message states. If the batch seemed to fit it, or none is stated, halve the size."""
        self.refusals_in_a_row += 1
        stated = _STATED_LIMIT.search(message)
        usable = _USED_SHARE * int(stated[1].replace(",", "")) if stated else math.inf
        self.tokens = min(self.tokens, usable if usable < batch_tokens else batch_tokens / 2)

    def first_that_fit(self, tokens_by_key: Mapping[str, float]) -> list[str]:
        """The first keys whose requests fit one batch together, and at least one."""
        keys: list[str] = []
        total = 0.0
        for key, tokens in tokens_by_key.items():
            total += tokens
            if keys and total > self.tokens:
                break
            keys.append(key)
        return keys
