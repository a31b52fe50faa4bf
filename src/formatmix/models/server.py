"""A model behind an OpenAI-compatible server, and the one retry policy."""

import asyncio
import math
import time
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from formatmix.errors import InputError
from formatmix.models.address import Address
from formatmix.models.cache import Cache
from formatmix.models.config import Options
from formatmix.models.health import LONGEST_OUTAGE, LONGEST_REPLY, Health
from formatmix.models.money import Account, estimate_tokens
from formatmix.models.protocol import Reply, Request, RequestError
from formatmix.models.traffic import Endpoint, Rate, pause
from formatmix.models.wire import Fault, Trouble, can_do_without, refused_field, request_fields
from formatmix.progress import log
from formatmix.text import tidy

if TYPE_CHECKING:
    from formatmix.models.transport import Transport

# A server that cannot be reached says nothing about a request, so only the outage's length ends those attempts.
_ATTEMPTS = {Trouble.BUSY: 12, Trouble.UNREACHABLE: math.inf, Trouble.TIMEOUT: 3, Trouble.REFUSED: 1}
_OTHER_ATTEMPTS = 6
_SECONDS_TO_FIND_THE_SERVER = 1.5
_SECONDS_LEFT_ALONE = 60
_LONGEST_MESSAGE = 400


def served_identity(options: Options, address: Address) -> dict[str, Any]:
    identity = {
        "url": address.public,
        "query": address.query_digest,
        "model": options.model,
        "revision": options.revision,
        "thinking": options.thinking,
        "extra": options.extra or None,
    }
    return {name: value for name, value in identity.items() if value is not None}


class ServedModel:
    def __init__(self, name: str, address: Address, endpoint: Endpoint, account: Account, cache: Cache) -> None:
        self._options = options = account.options
        self.name = name
        self.identity = served_identity(options, address)
        self.window = options.max_concurrency
        self._address, self._endpoint, self._account, self._cache = address, endpoint, account, cache
        self._headers = address.headers()
        self._transport: Transport | None = None
        self._refused = cache.refused_fields(self.identity)
        self._places = asyncio.Semaphore(options.max_concurrency)
        self._pacing = asyncio.Lock()
        self._requests, self._tokens = Rate(options.requests_per_minute), Rate(options.tokens_per_minute)
        self._health = Health()
        self._stopped: tuple[float, InputError | RequestError] | None = None

    async def ask(self, request: Request) -> Reply:
        troubles: Counter[Trouble] = Counter()
        while True:
            fields = request_fields(request, self._options, self._refused)
            try:
                return await self._attempt(request, fields, troubles[Trouble.TIMEOUT])
            except Fault as error:
                fault = error
            if self._adapt(fault, fields):
                continue
            troubles[fault.trouble] += 1
            if troubles[fault.trouble] >= _ATTEMPTS.get(fault.trouble, _OTHER_ATTEMPTS) or self._health.is_out:
                self._check_stopped()
                raise RequestError(self._explain(fault))
            if fault.trouble not in (Trouble.BUSY, Trouble.UNREACHABLE) and not self._is_stopped:
                await asyncio.sleep(max(pause(troubles.total()), fault.retry_after or 0))

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
            self._transport = None

    async def _attempt(self, request: Request, fields: dict[str, Any], timeouts: int) -> Reply:
        async with self._places:
            await self._take_turn(request)
            try:
                return await self._send(request, fields, timeouts)
            finally:
                self._endpoint.leave(self)

    async def _take_turn(self, request: Request) -> None:
        self._check_stopped()
        self._account.check(request)
        if not (self._options.requests_per_minute or self._options.tokens_per_minute):
            await self._endpoint.enter(self)
            return
        # One at a time, or requests that were spaced out would bunch up again behind a cool-down.
        async with self._pacing:
            self._check_stopped()
            self._account.check(request)
            while (seconds := max(self._requests.wait(), self._tokens.wait())) > 0:
                await asyncio.sleep(seconds)
            await self._endpoint.enter(self)
            self._requests.use(1)
            self._tokens.use(estimate_tokens(request.prompt))

    async def _send(self, request: Request, fields: dict[str, Any], timeouts: int) -> Reply:
        if self._transport is None:
            from formatmix.models.transport import Transport

            self._transport = Transport(self._address.target, self._headers)
        body = {"model": self._options.model, "messages": [{"role": "user", "content": request.prompt}], **fields}
        async with self._account.call(request) as bill:
            deadline = self._options.timeout or self._health.deadline(request.max_tokens, timeouts)
            sent_at = time.monotonic()
            try:
                reply = await self._transport.post(body, deadline)
            except Fault as fault:
                bill.tokens = fault.tokens
                self._note_fault(fault, sent_at)
                raise
            if reply.prompt_tokens or reply.completion_tokens:
                bill.tokens = (reply.prompt_tokens, reply.completion_tokens)
        self._note_reply(reply, sent_at)
        return replace(reply, text=self._address.clean_reply(reply.text))

    def _note_reply(self, reply: Reply, sent_at: float) -> None:
        seconds = time.monotonic() - sent_at
        self._health.answered(seconds, reply.completion_tokens)
        self._tokens.use(reply.completion_tokens)
        # Many servers queue without ever refusing. Their replies must still come well before the deadline.
        self._endpoint.answered(room_for_more=seconds < (self._options.timeout or LONGEST_REPLY) / 4)

    def _note_fault(self, fault: Fault, sent_at: float) -> None:
        if fault.trouble is Trouble.REFUSED:
            return
        self._health.failed(sent_at)
        if fault.trouble is Trouble.NO_CREDIT or (fault.retry_after or 0) > LONGEST_OUTAGE:
            wait = f", and it asks for a wait of {fault.retry_after:,.0f} s" if fault.retry_after else ""
            self._stop(RequestError(self._explain(fault) + wait))
        elif self._was_never_right(fault):
            self._stop(InputError(self._explain(fault)))
        elif self._health.is_out and fault.trouble is not Trouble.BROKEN:
            self._stop(RequestError(self._explain(fault)), _SECONDS_LEFT_ALONE)
        elif fault.trouble in (Trouble.BUSY, Trouble.UNREACHABLE):
            self._endpoint.back_off(sent_at, fault.retry_after)
        elif fault.trouble is Trouble.TIMEOUT:
            self._endpoint.shrink(sent_at)
        if self._health.failures_in_a_row == 20 and not self._is_stopped:
            log.warning("%s. Still trying", self._explain(fault))

    def _was_never_right(self, fault: Fault) -> bool:
        """Once a model has answered, the same faults mean that its server is restarting."""
        if self._health.replies:
            return False
        if fault.trouble in (Trouble.UNREACHABLE, Trouble.FOREIGN):
            return self._health.failures_in_a_row >= 3 and self._health.failing_for > _SECONDS_TO_FIND_THE_SERVER
        return fault.trouble is Trouble.MISCONFIGURED

    def _adapt(self, fault: Fault, fields: dict[str, Any]) -> bool:
        """Whether the server refused a field that later requests now do without."""
        field = refused_field(fault, fields)
        if field is None:
            return False
        if not can_do_without(field, fault, self._options):
            if not self._health.replies:
                self._stop(InputError(self._explain(fault)))
            return False
        if field not in self._refused:
            self._refused.add(field)
            self._cache.note_refused(self.identity, field)
            if field in ("temperature", "top_p"):
                log.warning("%s refuses %s, so its server's default is used", self.name, field)
        return True

    def _stop(self, error: InputError | RequestError, seconds: float = math.inf) -> None:
        """Fail the waiting requests, and new ones for that long."""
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

    def _explain(self, fault: Fault) -> str:
        place = self.name if self._address.public in self.name else f"{self.name} at {self._address.public}"
        # Hidden before it is shortened, or half a key could be left.
        said = tidy(self._address.clean_error(fault.message))[:_LONGEST_MESSAGE]
        return f"{place}: {''.join(filter(str.isprintable, said))}"
