"""What a command may spend, what it has spent, and what a dry run expects it to."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.text import HAN
from formatmix.models.config import Options
from formatmix.models.protocol import BudgetError, Model, Reply, Request

_USUAL_TEMPLATE_TOKENS = 20
_MOST_TEMPLATE_TOKENS = 200


def estimate_tokens(prompt: str) -> float:
    """A guess that needs no tokenizer: a token for a Chinese character, or for four others."""
    chinese_characters = 0 if prompt.isascii() else len(HAN.findall(prompt))
    other_characters = len(prompt) - chinese_characters
    return _USUAL_TEMPLATE_TOKENS + chinese_characters + other_characters / 4


@dataclass
class Usage:
    """Calls and tokens. They are floats, because a forecast counts shares of requests."""

    calls: float = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0

    def add(self, calls: float, prompt_tokens: float, completion_tokens: float) -> None:
        self.calls += calls
        self.prompt_tokens += prompt_tokens
        self.completion_tokens += completion_tokens


@dataclass(slots=True)
class Bill:
    """One call's prompt and completion tokens. While they are unknown, it counts as the most that it could cost."""

    tokens: tuple[int, int] | None = None


class Budget:
    """The caps on all models together. A call's worst case is set aside before it is sent."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        for flag, cap in (("--max-calls", max_calls), ("--max-cost", max_cost)):
            if cap is not None and not cap >= 0:
                raise InputError(f"{flag} must be 0 or more")
        self.max_calls, self.max_cost = max_calls, max_cost
        self.has_refused = False
        self._calls = self._in_flight = 0
        self._spent = self._reserved = self._reported = 0.0
        self._settled: asyncio.Event | None = None

    def check(self, worst: float) -> None:
        """Raise BudgetError unless there is room for a call that costs at most `worst`."""
        if self.max_calls is not None and self._calls >= self.max_calls:
            cap = f"--max-calls {self.max_calls}"
        elif self.max_cost is not None and worst and self._spent + worst > self.max_cost:
            cap = f"--max-cost {self.max_cost:g}"
        else:
            return
        self.has_refused = True
        raise BudgetError(f"the budget is spent ({cap})")

    def report_overrun(self) -> None:
        """Warn if more than `max_cost` has been spent, unless that amount has been reported."""
        if self.max_cost is not None and self._spent > max(self.max_cost, self._reported):
            self._reported = self._spent
            log.warning(
                "the cost is %.4f, over --max-cost %g: a server billed more for a reply than max_tokens allows",
                self._spent,
                self.max_cost,
            )

    async def reserve(self, worst_case: Callable[[], float], is_too_early: Callable[[], bool]) -> float:
        """Wait until a call's worst-case cost fits beside the calls in flight, set it aside, and return it.

        Both functions are called again after each wait, because every reply can change their answers.
        """
        while True:
            worst = worst_case()
            self.check(worst)
            if not self._must_wait(worst, is_too_early):
                self._calls += 1
                self._in_flight += 1
                self._reserved += worst
                return worst
            self._settled = self._settled or asyncio.Event()
            await self._settled.wait()

    def settle(self, worst: float, cost: float) -> None:
        """Replace a reservation by the real cost, and wake the calls that wait for room."""
        self._in_flight -= 1
        self._reserved -= worst
        self._spent += cost
        if self._settled:
            self._settled.set()
            self._settled = None

    def _must_wait(self, worst: float, is_too_early: Callable[[], bool]) -> bool:
        if self.max_cost is None or not worst or not self._in_flight:
            return False
        return self._spent + self._reserved + worst > self.max_cost or is_too_early()


class Account:
    """One model's part of a command's spending."""

    def __init__(self, options: Options, budget: Budget) -> None:
        self.options, self._budget = options, budget
        self.sent, self.cached, self.expected = Usage(), Usage(), Usage()
        self.failed_calls = 0
        self.unconfirmed_cost = 0.0
        """The most that the calls which came back without a token count can have cost."""
        self._in_flight = self._replies = 0
        self._largest_excess = 0.0
        """The most by which a call has cost more than its request allowed. Some servers bill reasoning on top."""

    def count_cached(self, reply: Reply) -> None:
        self.cached.add(1, reply.prompt_tokens, reply.completion_tokens)

    def check(self, request: Request) -> None:
        """Raise BudgetError if the request can never be sent."""
        self._budget.check(self._worst_cost(request))

    @asynccontextmanager
    async def call(self, request: Request) -> AsyncIterator[Bill]:
        """Reserve budget for one call, and charge it when the block ends. The caller fills in the bill."""
        worst = await self._budget.reserve(lambda: self._worst_cost(request), self._has_too_few_replies)
        self._in_flight += 1
        bill = Bill()
        try:
            yield bill
            self._replies += 1
        except Exception:
            self.failed_calls += 1
            raise
        finally:
            self._in_flight -= 1
            self.sent.add(1, *(bill.tokens or (0, 0)))
            self.unconfirmed_cost += 0 if bill.tokens else worst
            cost = self.options.cost(*bill.tokens) if bill.tokens else worst
            if cost > worst:
                self._largest_excess = max(self._largest_excess, cost - self._cost_at_token_limit(request))
            self._budget.settle(worst, cost)

    def _has_too_few_replies(self) -> bool:
        """Until replies show what a call really costs, few are risked at once. A batch cannot wait days for that."""
        return self._in_flight > self._replies and not self.options.batch

    def _worst_cost(self, request: Request) -> float:
        return 0 if self.options.input_price is None else self._cost_at_token_limit(request) + self._largest_excess

    def _cost_at_token_limit(self, request: Request) -> float:
        # No tokenizer makes more than a token of a byte.
        return self.options.cost(len(request.all_text.encode()) + _MOST_TEMPLATE_TOKENS, request.max_tokens)


class MeteredModel:
    """Wraps a model that makes one call for each request, and charges those calls to an account."""

    def __init__(self, model: Model, account: Account) -> None:
        self.name, self.identity, self.window = model.name, model.identity, model.window
        self._model, self._account = model, account

    async def ask(self, request: Request) -> Reply:
        async with self._account.call(request) as bill:
            try:
                reply = await self._model.ask(request)
            except asyncio.CancelledError:
                # It was only waiting in this process's queue, so it cost nothing.
                self._account.sent.add(-1, 0, 0)
                raise
            bill.tokens = (reply.prompt_tokens, reply.completion_tokens)
        return reply

    async def close(self) -> None:
        await self._model.close()
