"""A model behind an OpenAI-compatible server, and the one retry policy."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from formatmix.core.address import Address
from formatmix.core.errors import FormatmixError, InputError
from formatmix.core.progress import log
from formatmix.core.text import tidy
from formatmix.models.client.failures import FailedAttempt, Trouble
from formatmix.models.client.fields import OptionalFields
from formatmix.models.client.health import LONGEST_OUTAGE, LONGEST_REPLY, SHORTEST_OUTAGE, Health, RefusalStreak
from formatmix.models.client.traffic import Endpoint, Limits, pause
from formatmix.models.client.wire import refused_field
from formatmix.models.config import Options
from formatmix.models.money import Account, estimate_tokens
from formatmix.models.next_token import NoLogprobsError
from formatmix.models.protocol import Reply, Request, RequestError

if TYPE_CHECKING:
    from formatmix.models.client.transport import Transport

# A server that cannot be reached says nothing about a request, so only the outage's length ends those attempts.
_ATTEMPTS = {
    Trouble.BUSY: 12,
    Trouble.QUOTA: math.inf,
    Trouble.UNREACHABLE: math.inf,
    Trouble.TIMEOUT: 3,
    Trouble.REFUSED: 1,
}
_OTHER_ATTEMPTS = 6
_PAUSES_THE_ENDPOINT = (Trouble.BUSY, Trouble.QUOTA, Trouble.UNREACHABLE)
_FAILURES_BEFORE_A_WARNING = 20
# This is more than the prompts of two items, since a server may refuse an item in every format.
_REFUSALS_BEFORE_STOPPING = 30
SECONDS_TO_FIND_THE_SERVER = 1.5
_SECONDS_BETWEEN_TRIES_WHEN_DOWN = 60
_LONGEST_MESSAGE = 400


def served_identity(options: Options) -> dict[str, JsonValue]:
    address = options.address()
    identity: dict[str, JsonValue] = {
        "url": address.public,
        "url_digest": address.unseen_digest,
        "model": options.model,
        "revision": options.revision,
        "thinking": options.thinking,
        "extra": options.extra or None,
    }
    return {name: value for name, value in identity.items() if value is not None}


def without_secrets(reply: Reply, address: Address) -> Reply:
    text, model = address.clean_reply(reply.text), address.clean_reply(reply.model or "")
    return reply if (text, model) == (reply.text, reply.model) else replace(reply, text=text, model=model)


def explain(name: str, address: Address, message: str) -> str:
    """A server's message as it may be shown: shortened, printable and without secrets."""
    place = name if address.public in name else f"{name} at {address.public}"
    # Hidden before it is shortened, or half a key could be left.
    said = tidy(address.clean_error(message))[:_LONGEST_MESSAGE]
    return f"{place}: {''.join(filter(str.isprintable, said))}"


@dataclass(slots=True)
class _Attempts:
    """One request through all its attempts."""

    request: Request
    fields: dict[str, Any] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    failures: int = 0
    troubles: Counter[Trouble] = field(default_factory=Counter)
    """The failures that count against its attempts."""


class ServedModel:
    """Sends each request when the server has room for it, and retries it according to the kind of failure."""

    def __init__(
        self,
        name: str,
        options: Options,
        fields: OptionalFields,
        endpoint: Endpoint,
        account: Account,
        headers: Mapping[str, str] = {},
    ) -> None:
        self._options, address = options, options.address()
        self.name = name
        self.identity = fields.identity
        self.window = options.max_concurrency
        self._address, self._endpoint, self._account, self._fields = address, endpoint, account, fields
        self._headers = {**address.headers(), **headers}
        self._transport: Transport | None = None
        self._limits = endpoint.limits.setdefault(name, Limits(options))
        self._health, self._refusals = Health(), RefusalStreak()
        self._stopped: tuple[float, FormatmixError | RequestError] | None = None

    async def ask(self, request: Request) -> Reply:
        job = _Attempts(request)
        while True:
            try:
                return await self._attempt(job)
            except FailedAttempt as error:
                fault = error
            if optional := self._fields.to_drop(fault, job.fields):
                job.dropped |= optional
                continue
            if fault.trouble is Trouble.REFUSED and request.candidates and "logprobs" in fault.message:
                # The model is not stopped, since the caller may be able to do with a written reply.
                raise NoLogprobsError(self._explain(fault))
            if fault.trouble is Trouble.REFUSED:
                self._note_refusal(job, fault)
            job.failures += 1
            if fault.trouble is Trouble.REFUSED or not self._fails_everything:
                job.troubles[fault.trouble] += 1
            self._check_stopped()
            is_out_of_attempts = job.troubles[fault.trouble] >= _ATTEMPTS.get(fault.trouble, _OTHER_ATTEMPTS)
            if is_out_of_attempts or self._health.is_down:
                raise RequestError(self._explain(fault))
            if fault.trouble not in _PAUSES_THE_ENDPOINT:
                await asyncio.sleep(max(pause(job.failures), fault.retry_after or 0))

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    async def _attempt(self, job: _Attempts) -> Reply:
        async with self._limits.places:
            await self._take_turn(job.request)
            try:
                return await self._send(job)
            finally:
                self._endpoint.leave(self)

    async def _take_turn(self, request: Request) -> None:
        self._check_stopped()
        self._account.check(request)
        if not (self._options.requests_per_minute or self._options.tokens_per_minute):
            await self._endpoint.enter(self)
            return
        # One at a time, or requests that were spaced out would bunch up again behind a cool-down.
        async with self._limits.pacing:
            self._check_stopped()
            self._account.check(request)
            while (seconds := max(self._limits.requests.wait(), self._limits.tokens.wait())) > 0:
                await asyncio.sleep(seconds)
            await self._endpoint.enter(self)
            self._limits.requests.use(1)
            self._limits.tokens.use(estimate_tokens(request.all_text))

    async def _send(self, job: _Attempts) -> Reply:
        if self._transport is None:
            from formatmix.models.client.transport import Transport

            self._transport = Transport(self._address.target, self._headers)
        request = job.request
        job.fields = self._fields.of(request, job.dropped)
        body = {"model": self._options.model, "messages": request.messages, **job.fields}
        async with self._endpoint.calls, self._account.call(request) as bill:
            deadline = self._options.timeout or self._health.deadline(request.max_tokens, job.troubles[Trouble.TIMEOUT])
            sent_at, cpu_at = time.monotonic(), time.thread_time()
            try:
                reply = await self._transport.post(body, deadline)
            except FailedAttempt as fault:
                bill.tokens = fault.tokens
                self._note_fault(fault, sent_at)
                raise
            if reply.prompt_tokens or reply.completion_tokens:
                bill.tokens = (reply.prompt_tokens, reply.completion_tokens)
        self._note_reply(reply, time.monotonic() - sent_at, time.thread_time() - cpu_at)
        self._fields.answered(job.fields, job.dropped)
        return without_secrets(reply, self._address)

    def _note_reply(self, reply: Reply, seconds: float, own_cpu_seconds: float) -> None:
        self._health.answered(seconds, reply.completion_tokens)
        self._limits.tokens.use(reply.completion_tokens)
        # Many servers queue without ever refusing. Their replies must still come well before the deadline.
        in_good_time = seconds < (self._options.timeout or LONGEST_REPLY) / 4
        # If this process was busy the whole time, it is the bottleneck, and more requests would only slow it down.
        self._endpoint.answered(room_for_more=in_good_time and own_cpu_seconds < 0.9 * seconds)

    def _note_fault(self, fault: FailedAttempt, sent_at: float) -> None:
        """Stop the model if no request can succeed, and slow the endpoint down if it is overloaded."""
        if fault.trouble is Trouble.REFUSED:
            return
        self._health.failed(sent_at)
        is_final = self._has_no_credit(fault) or (fault.retry_after or 0) > LONGEST_OUTAGE
        if is_final:
            wait = f", and it asks for a wait of {fault.retry_after:,.0f} s" if fault.retry_after else ""
            self.stop(RequestError(self._explain(fault) + wait))
        elif self._is_misconfigured(fault):
            self.stop(InputError(self._explain(fault)))
        elif self._health.is_down and fault.trouble is not Trouble.BROKEN:
            self.stop(RequestError(self._explain(fault)), _SECONDS_BETWEEN_TRIES_WHEN_DOWN)
        elif self._health.failures_in_a_row == _FAILURES_BEFORE_A_WARNING:
            log.warning("%s. Still trying", self._explain(fault))

        if fault.trouble in _PAUSES_THE_ENDPOINT:
            self._endpoint.back_off(sent_at, None if is_final else fault.retry_after)
        elif fault.trouble is Trouble.TIMEOUT:
            self._endpoint.shrink(sent_at)

    def _note_refusal(self, job: _Attempts, fault: FailedAttempt) -> None:
        """Stop where a field that must be sent is refused, or where every request is refused alike."""
        if refused_field(fault, job.fields) and not self._has_worked:
            self.stop(InputError(self._explain(fault)))
        replies_so_far = self._health.replies + self._account.cached.calls
        streak = self._refusals.extend(job.request.prompt, fault.message, replies_so_far)
        # A resumed command begins with all the prompts that always fail, and those can fill a window.
        may_be_the_prompts = self._has_worked or fault.is_about_the_prompt
        if streak >= _REFUSALS_BEFORE_STOPPING + (self.window if may_be_the_prompts else 0):
            kind = RequestError if self._has_worked else InputError
            self.stop(kind(f"{self._explain(fault)} (the same for {streak} prompts in a row)"))

    def _has_no_credit(self, fault: FailedAttempt) -> bool:
        if fault.trouble is Trouble.QUOTA:
            return not self._health.replies or self._health.failing_for > SHORTEST_OUTAGE
        return fault.trouble is Trouble.NO_CREDIT

    def _is_misconfigured(self, fault: FailedAttempt) -> bool:
        """Once a model has answered, the same faults mean that its server is restarting."""
        if self._health.replies:
            return False
        if fault.trouble is Trouble.UNREACHABLE or (fault.trouble is Trouble.FOREIGN and not self._has_worked):
            return self._health.failures_in_a_row >= 3 and self._health.failing_for > SECONDS_TO_FIND_THE_SERVER
        return fault.trouble is Trouble.MISCONFIGURED

    @property
    def _has_worked(self) -> bool:
        """Cached replies count, because a resumed command may have only requests left that always fail."""
        return bool(self._health.replies or self._account.cached.calls)

    @property
    def _fails_everything(self) -> bool:
        """So many requests fail that the fault is the server's, and should not use up their attempts."""
        two_full_rounds = 2 * max(self.window, _FAILURES_BEFORE_A_WARNING)
        return self._health.replies > 0 and self._health.failures_in_a_row > two_full_rounds

    def stop(self, error: FormatmixError | RequestError, seconds: float = math.inf) -> None:
        """Fail the waiting requests with the error, and also any that come in the next `seconds`."""
        if not self._is_stopped:
            if isinstance(error, RequestError):
                log.warning("%s. Its requests now fail without being sent", error)
            self._stopped = (time.monotonic() + seconds, error)
            self._endpoint.dismiss(self, error)

    @property
    def _is_stopped(self) -> bool:
        return self._stopped is not None and time.monotonic() < self._stopped[0]

    def _check_stopped(self) -> None:
        if self._stopped and self._is_stopped:
            error = self._stopped[1]
            raise type(error)(*error.args)

    def _explain(self, fault: FailedAttempt) -> str:
        return explain(self.name, self._address, fault.message)
