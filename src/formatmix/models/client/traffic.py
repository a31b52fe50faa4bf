"""The load put on a server: the number of concurrent requests, the pause after a refusal, and rate limits."""

import asyncio
import random
import time
from collections import Counter, deque
from collections.abc import Hashable

from formatmix.models.config import Options
from formatmix.models.loop import CallsInFlight

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10.0

_FIRST_CONCURRENCY = 8
_SHRINK = 0.7


def pause(failures: int) -> float:
    """Seconds to wait after so many failures in a row. They double, with jitter."""
    doublings = min(failures - 1, 16)  # Bounded, or the power would overflow during a long outage.
    return min(FIRST_PAUSE * 2.0**doublings, LONGEST_PAUSE) * random.uniform(0.6, 1)


class Endpoint:
    """Limits the concurrent requests to one URL, for all its models together.

    The limit follows TCP's congestion control: it doubles with each round of replies until the first refusal,
    then shrinks by a share at a refusal and grows by one a round.
    """

    def __init__(self, calls: CallsInFlight) -> None:
        self.calls = calls
        self.limits: dict[str, Limits] = {}
        """By the model's name, so that they hold for all its roles together."""
        self.concurrency = float(_FIRST_CONCURRENCY)
        self._doubling = True
        self._backed_off_at = self._closed_until = 0.0
        self._refused_rounds = 0
        self._in_flight: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._reopening: asyncio.TimerHandle | None = None

    async def enter(self, model: Hashable) -> None:
        """Wait until the model may send a request. Call `leave` when that has ended."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(model, deque()).append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and not turn.exception():
                self.leave(model)
            raise

    def leave(self, model: Hashable) -> None:
        self._in_flight[model] -= 1
        self._admit()

    def answered(self, *, room_for_more: bool) -> None:
        """Raise the concurrency after a reply, but only if the present limit is holding requests back."""
        self._refused_rounds = 0
        if room_for_more and self._waiting and self._in_flight.total() >= int(self.concurrency):
            self.concurrency += 1 if self._doubling else 1 / self.concurrency

    def shrink(self, sent_at: float) -> bool:
        """Lower the concurrency, once for all the requests that were in flight together."""
        if sent_at < self._backed_off_at:
            return False
        self.concurrency = max(self.concurrency * _SHRINK, 1)
        self._doubling = False
        self._backed_off_at = time.monotonic()
        return True

    def back_off(self, sent_at: float, retry_after: float | None) -> None:
        """Lower the concurrency and send nothing for a while."""
        seconds = (retry_after or 0) * random.uniform(1, 1.1)
        if self.shrink(sent_at):
            self._refused_rounds += 1
            if not retry_after or self._refused_rounds > 2:
                seconds = max(seconds, pause(self._refused_rounds))
        self._closed_until = max(self._closed_until, time.monotonic() + seconds)

    def dismiss(self, model: Hashable, error: Exception) -> None:
        """Fail all of a model's waiting requests."""
        for turn in self._waiting.pop(model, ()):
            if not turn.cancelled():
                turn.set_exception(type(error)(*error.args))

    def _admit(self) -> None:
        if (closed_for := self._closed_until - time.monotonic()) > 0:
            self._reopening = self._reopening or asyncio.get_running_loop().call_later(closed_for, self._reopen)
            return
        while self._waiting:
            # The model with the fewest requests in flight goes first, and may always have one. A slow model then
            # cannot block the others.
            model = min(self._waiting, key=self._in_flight.__getitem__)
            if self._in_flight[model] and self._in_flight.total() >= int(self.concurrency):
                return
            turn = self._waiting[model].popleft()
            if not self._waiting[model]:
                del self._waiting[model]
            if not turn.cancelled():
                self._in_flight[model] += 1
                turn.set_result(None)

    def _reopen(self) -> None:
        self._reopening = None
        self._admit()


class Limits:
    """The limits that the user has set for one model."""

    def __init__(self, options: Options) -> None:
        self.places = asyncio.Semaphore(options.max_concurrency)
        self.pacing = asyncio.Lock()
        self.requests, self.tokens = Rate(options.requests_per_minute), Rate(options.tokens_per_minute)


class Rate:
    """Spreads requests or tokens evenly over time. With no limit it never asks for a wait."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0

    def wait(self) -> float:
        return self._free_at - time.monotonic()

    def use(self, amount: float) -> None:
        self._free_at = max(self._free_at, time.monotonic()) + amount * self._seconds_each
