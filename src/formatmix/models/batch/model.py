"""A served model whose waiting requests go out together as a batch."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NamedTuple

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log
from formatmix.models.batch.queue_limit import QueueLimit
from formatmix.models.batch.receipts import Receipt, Receipts
from formatmix.models.batch.service import PASSING, BatchService, RemoteBatch, request_line
from formatmix.models.cache.database import request_key
from formatmix.models.client.failures import FailedAttempt, Trouble
from formatmix.models.client.fields import OptionalFields
from formatmix.models.client.served import explain, served_identity, without_secrets
from formatmix.models.client.traffic import pause
from formatmix.models.client.transport import Transport
from formatmix.models.config import Options
from formatmix.models.money import estimate_tokens
from formatmix.models.protocol import Reply, Request, RequestError
from formatmix.models.resources import Resources

# OpenAI's limits for one batch are 50,000 requests and 200 MB.
MOST_REQUESTS = 50_000
MOST_BYTES = 190 * 10**6
SECONDS_OF_QUIET = 1.0
FIRST_LOOK_SECONDS = 1.0

_LONGEST_WAIT_SECONDS = 60
_ATTEMPTS_TO_BUY = 4


class _Line(NamedTuple):
    """One request as a line of a batch's file."""

    content: bytes
    tokens: float


class BatchModel:
    """Gathers the requests that are waiting, buys a batch for them, and follows it until it ends."""

    def __init__(self, name: str, options: Options, resources: Resources) -> None:
        self.name, self.identity = name, served_identity(options)
        self.window = options.max_concurrency if "max_concurrency" in options.model_fields_set else MOST_REQUESTS
        self._options, self._address, self._digest = options, options.address(), digest(self.identity)
        self._cache, self._account = resources.cache, resources.account(name, options)
        self._fields = OptionalFields(name, options, self.identity, self._cache)
        self._receipts = Receipts(self._cache.batch_folder(self.identity))
        self._service = BatchService(self._address, Transport(self._address.target, self._address.headers()))
        self._places = asyncio.Semaphore(self.window)
        self._queue_limit = QueueLimit()
        self._lines: dict[str, _Line] = {}
        """The requests that have no outcome yet, by their keys."""
        self._unsent: dict[str, _Line] = {}
        self._waiting: dict[str, asyncio.Future[Reply | FailedAttempt]] = {}
        self._followed: set[str] = set()
        self._sending: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def ask(self, request: Request) -> Reply:
        """A failure is not retried, since each try may take a day. Only a refused optional field is."""
        key = request_key(self._digest, request).hex()
        dropped: set[str] = set()
        while True:
            fields = self._fields.of(request, dropped)
            try:
                reply = await self._attempt(key, request, fields)
            except FailedAttempt as fault:
                if not (optional := self._fields.to_drop(fault, fields)):
                    raise RequestError(self._explain(fault.message)) from None
                dropped |= optional
            else:
                self._fields.answered(fields, dropped)
                return reply

    async def close(self) -> None:
        if self._followed:
            log.info("the batches of %s go on at the server, and the same command collects them", self.name)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._service.transport.close()

    async def _attempt(self, key: str, request: Request, fields: dict[str, Any]) -> Reply:
        async with self._places, self._account.call(request) as bill:
            body = {"model": self._options.model, "messages": request.messages, **fields}
            self._lines[key] = _Line(request_line(key, body), estimate_tokens(request.all_text))
            self._waiting[key] = asyncio.get_running_loop().create_future()
            self._send_soon([key])
            outcome = await self._waiting[key]
            if isinstance(outcome, FailedAttempt):
                bill.tokens = outcome.tokens
                raise outcome
            if outcome.prompt_tokens or outcome.completion_tokens:
                bill.tokens = (outcome.prompt_tokens, outcome.completion_tokens)
            return outcome

    def _send_soon(self, keys: list[str]) -> None:
        self._unsent.update((key, self._lines[key]) for key in keys)
        if self._sending is None or self._sending.done():
            self._sending = self._spawn(self._send_all())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work in the background. If it fails, every waiting request gets the error."""

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                for waiting in self._waiting.values():
                    if not waiting.done():
                        waiting.set_exception(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    async def _send_all(self) -> None:
        while self._unsent:
            await self._wait_for_quiet()
            # Once the queue's limit is known, a batch may fill it, so the next waits until that has ended.
            while self._queue_limit.is_known and self._followed:
                await asyncio.sleep(SECONDS_OF_QUIET)
            keys = self._queue_limit.first_that_fit({key: line.tokens for key, line in self._unsent.items()})
            lines = {key: self._unsent.pop(key).content for key in keys}
            async with self._receipts.lock():
                await self._send({key: line for key, line in lines.items() if self._is_awaited(key)})

    async def _wait_for_quiet(self) -> None:
        """Longer with each batch that is out, so that a trickle of requests does not become thousands of batches."""
        count = 0
        while count != len(self._unsent) and count < MOST_REQUESTS:
            count = len(self._unsent)
            doublings = len(self._followed) + self._queue_limit.refusals_in_a_row
            await asyncio.sleep(min(SECONDS_OF_QUIET * 2**doublings, _LONGEST_WAIT_SECONDS))

    async def _send(self, lines: dict[str, bytes]) -> None:
        """Follow the batches that already hold some of the requests, and buy the rest."""
        for receipt in self._receipts.read():
            if wanted := [key for key in receipt.keys if key in lines]:
                try:
                    if not await self._resume(receipt):
                        continue
                except FailedAttempt as fault:
                    self._give_up(receipt, fault)
                for key in wanted:
                    del lines[key]
        # Another command may have collected a batch meanwhile. It saves the replies before it removes the receipt.
        for found, reply in self._cache.exchange([bytes.fromhex(key) for key in lines], {}).items():
            del lines[found.hex()]
            self._resolve(found.hex(), reply)
        for keys in _parts(lines):
            try:
                await self._buy(Receipt(file_id=await self._service.upload(b"".join(map(lines.pop, keys))), keys=keys))
            except FailedAttempt as fault:
                if fault.trouble in (Trouble.MISCONFIGURED, Trouble.UNREACHABLE, Trouble.FOREIGN):
                    advice = "Does it have OpenAI's batch interface? If not, give it batch = false in formatmix.toml"
                    raise InputError(f"{self._explain(fault.message)}. {advice}") from None
                for key in keys:
                    self._resolve(key, _unbilled(fault.message))

    async def _resume(self, receipt: Receipt) -> bool:
        """Whether the receipt's batch was bought. If so, it is followed."""
        if receipt.batch_id is None and (found := await self._service.find(receipt.file_id)):
            receipt.batch_id = found.id
            self._receipts.write(receipt)
        if receipt.batch_id is None:
            self._receipts.remove(receipt)
        elif receipt.batch_id not in self._followed:
            log.info("%s: collecting the batch %s, which an earlier command bought", self.name, receipt.batch_id)
            self._follow(receipt, receipt.batch_id)
        return receipt.batch_id is not None

    async def _buy(self, receipt: Receipt) -> None:
        self._receipts.write(receipt)
        receipt.batch_id = (await self._create(receipt)).id
        self._receipts.write(receipt)
        log.info(
            "%s: bought the batch %s of %d requests; it may take a day", self.name, receipt.batch_id, len(receipt.keys)
        )
        self._follow(receipt, receipt.batch_id)

    async def _create(self, receipt: Receipt) -> RemoteBatch:
        """An order whose answer was lost may still have been taken, so the server's list is read before the next."""
        failures = 0
        while True:
            try:
                return await self._service.create(receipt.file_id)
            except FailedAttempt as fault:
                failures += 1
                if fault.trouble not in PASSING:
                    self._receipts.remove(receipt)
                if fault.trouble not in PASSING or failures == _ATTEMPTS_TO_BUY:
                    raise
                await asyncio.sleep(max(pause(failures + 4), min(fault.retry_after or 0, _LONGEST_WAIT_SECONDS)))
            if found := await self._service.find(receipt.file_id):
                return found

    def _follow(self, receipt: Receipt, batch_id: str) -> None:
        self._followed.add(batch_id)
        self._spawn(self._collect(receipt, batch_id))

    async def _collect(self, receipt: Receipt, batch_id: str) -> None:
        try:
            batch = await self._wait_for_end(batch_id)
            results = await self._service.results(batch)
        except FailedAttempt as fault:
            self._give_up(receipt, fault)
        else:
            if batch.exceeded_queue_limit:
                self._send_again_in_parts(receipt, batch)
            else:
                self._queue_limit.refusals_in_a_row = 0
                self._deliver(receipt, results, batch.why_unanswered)
        self._followed.remove(batch_id)

    def _deliver(self, receipt: Receipt, results: dict[str, Reply | FailedAttempt], why_unanswered: str) -> None:
        outcomes = {key: results.get(key) or _unbilled(why_unanswered) for key in receipt.keys}
        replies = {key: without_secrets(one, self._address) for key, one in outcomes.items() if isinstance(one, Reply)}
        # All are saved, also those that this command has not asked for.
        by_key = {bytes.fromhex(key): reply for key, reply in replies.items()}
        self._cache.exchange(list(by_key), by_key)
        self._receipts.remove(receipt)
        for key, outcome in (outcomes | replies).items():
            self._resolve(key, outcome)

    def _send_again_in_parts(self, receipt: Receipt, batch: RemoteBatch) -> None:
        """The batch was refused whole, at no cost, because the account's queue has no room for so many tokens."""
        self._receipts.remove(receipt)
        keys = [key for key in receipt.keys if self._is_awaited(key)]
        self._queue_limit.note_refusal(sum(self._lines[key].tokens for key in keys), batch.why_unanswered)
        if self._queue_limit.is_hopeless:
            for key in (*keys, *self._unsent):
                self._resolve(key, _unbilled(batch.why_unanswered))
            self._unsent.clear()
        else:
            log.info(
                "%s: the batch %s is over the limit on enqueued tokens, so it is sent in parts", self.name, batch.id
            )
            self._send_soon(keys)

    async def _wait_for_end(self, batch_id: str) -> RemoteBatch:
        seconds, shown = FIRST_LOOK_SECONDS, 0
        while not (batch := await self._service.get(batch_id)).has_ended:
            if (counts := batch.request_counts) and counts.completed > shown + counts.total / 10:
                shown = counts.completed
                log.info("%s: the batch %s has %d of %d replies", self.name, batch_id, shown, counts.total)
            await asyncio.sleep(seconds)
            seconds = min(1.5 * seconds, _LONGEST_WAIT_SECONDS)
        return batch

    def _give_up(self, receipt: Receipt, fault: FailedAttempt) -> None:
        """The receipt stays, because the batch may be paid for."""
        path = self._receipts.path(receipt)
        log.warning(
            "%s. A repeat tries to collect the batch; to buy it again, delete %s", self._explain(fault.message), path
        )
        for key in receipt.keys:
            self._resolve(key, FailedAttempt(Trouble.BROKEN, fault.message))

    def _is_awaited(self, key: str) -> bool:
        return key in self._waiting and not self._waiting[key].done()

    def _resolve(self, key: str, outcome: Reply | FailedAttempt) -> None:
        self._lines.pop(key, None)
        if (waiting := self._waiting.pop(key, None)) and not waiting.done():
            waiting.set_result(outcome)

    def _explain(self, message: str) -> str:
        return explain(self.name, self._address, message)


def _unbilled(message: str) -> FailedAttempt:
    """The failure of a request that was not worked on, and so not billed."""
    return FailedAttempt(Trouble.BROKEN, message, tokens=(0, 0))


def _parts(lines: dict[str, bytes]) -> list[list[str]]:
    """The keys, in groups that each fit one batch."""
    parts: list[list[str]] = []
    size = 0
    for key, line in lines.items():
        if not parts or len(parts[-1]) == MOST_REQUESTS or size + len(line) > MOST_BYTES:
            parts.append([])
            size = 0
        parts[-1].append(key)
        size += len(line)
    return parts
