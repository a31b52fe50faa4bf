"""What a served model's recent attempts say about it: how long to wait for a reply, and when to give up."""

import re
import time

LONGEST_REPLY = 600.0
SHORTEST_DEADLINE = 30.0
# Longer than a minute, because that is how long a rate limit lasts.
SHORTEST_OUTAGE = 65.0
LONGEST_OUTAGE = 600.0

_REPLIES_TO_KNOW_THE_PACE = 20
_FAILURES_IN_AN_OUTAGE = 8
_NUMBER_OR_ID = re.compile(r"[\w-]*\d[\w-]*")


class Health:
    """The replies and failures of one model so far."""

    def __init__(self) -> None:
        self.replies = 0
        self.failures_in_a_row = 0
        self._first_reply_at = self._last_reply_at = self._failing_since = 0.0
        self._slowest = self._seconds = 0.0
        self._tokens = 0

    def answered(self, seconds: float, completion_tokens: int) -> None:
        self.replies += 1
        self.failures_in_a_row = 0
        self._last_reply_at = time.monotonic()
        self._first_reply_at = self._first_reply_at or self._last_reply_at
        self._slowest = max(self._slowest, seconds)
        self._seconds += seconds
        self._tokens += max(completion_tokens, 1)

    def failed(self, sent_at: float) -> None:
        if not self.failures_in_a_row:
            self._failing_since = max(sent_at, self._last_reply_at)
        self.failures_in_a_row += 1

    @property
    def failing_for(self) -> float:
        return time.monotonic() - self._failing_since if self.failures_in_a_row else 0.0

    @property
    def is_down(self) -> bool:
        """Whether the failures have lasted too long. A server that has worked for long gets long to restart."""
        worked_for = self._last_reply_at - self._first_reply_at
        patience = min(max(worked_for, SHORTEST_OUTAGE), LONGEST_OUTAGE)
        return self.failures_in_a_row >= _FAILURES_IN_AN_OUTAGE and self.failing_for > patience

    def deadline(self, max_tokens: int, timeouts: int) -> float:
        """Seconds after which an attempt counts as hung, far beyond what this model's pace would need."""
        if self.replies < _REPLIES_TO_KNOW_THE_PACE:
            return LONGEST_REPLY
        seconds_at_full_length = max_tokens * self._seconds / self._tokens
        first_deadline = max(SHORTEST_DEADLINE, 10 * self._slowest, 2 * seconds_at_full_length)
        # A request that has timed out may simply be a slow one, so each further attempt gets four times as long.
        return round(min(first_deadline * 4.0**timeouts, LONGEST_REPLY))


class RefusalStreak:
    """The prompts that were refused in the same words, with no reply between them."""

    def __init__(self) -> None:
        self._kind: tuple[str, float] | None = None
        self._prompts: set[str] = set()

    def extend(self, prompt: str, message: str, replies_so_far: float) -> int:
        """Add a refusal, and return the streak's length. Messages that differ only in numbers count as the same."""
        kind = (_NUMBER_OR_ID.sub("", message), replies_so_far)
        if kind != self._kind:
            self._kind, self._prompts = kind, set()
        self._prompts.add(prompt)
        return len(self._prompts)
