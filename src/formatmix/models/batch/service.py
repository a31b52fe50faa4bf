"""The routes of the batch interface: upload a file of requests, buy a batch for it, and fetch the results."""

import asyncio
import io
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
from pydantic import BaseModel, JsonValue

from formatmix.core.address import Address
from formatmix.models.client.failures import FailedAttempt, Trouble, read_failure
from formatmix.models.client.health import LONGEST_OUTAGE, LONGEST_REPLY
from formatmix.models.client.traffic import pause
from formatmix.models.client.transport import Transport
from formatmix.models.client.wire import read_reply
from formatmix.models.protocol import Reply

M = TypeVar("M", bound=BaseModel)

_ENDPOINT = "/v1/chat/completions"
_LARGEST_RESULTS = 2**31
_ATTEMPTS_AT_FIRST_CONTACT = 4
PASSING = (Trouble.BUSY, Trouble.BROKEN, Trouble.TIMEOUT, Trouble.UNREACHABLE, Trouble.FOREIGN)


class _File(BaseModel):
    id: str


class _Error(BaseModel):
    code: JsonValue = None
    message: str | None = None


class _Errors(BaseModel):
    data: list[_Error] | None = None


class _Counts(BaseModel):
    total: int = 0
    completed: int = 0


class RemoteBatch(BaseModel):
    id: str
    status: str
    input_file_id: str | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    errors: _Errors | None = None
    request_counts: _Counts | None = None

    @property
    def has_ended(self) -> bool:
        return self.status in ("completed", "failed", "expired", "cancelled")

    @property
    def first_error(self) -> _Error | None:
        return self.errors.data[0] if self.errors and self.errors.data else None

    @property
    def exceeded_queue_limit(self) -> bool:
        error = self.first_error
        return self.status == "failed" and error is not None and error.code == "token_limit_exceeded"

    @property
    def why_unanswered(self) -> str:
        error = self.first_error
        said = f": {error.message or error.code}" if error else ""
        return f"the batch {self.id} ended as {self.status} without this reply{said}"


class _Page(BaseModel):
    data: list[RemoteBatch]
    has_more: bool = False


class _Response(BaseModel):
    status_code: int = 200
    body: JsonValue = None


class _Result(BaseModel):
    custom_id: str
    response: _Response | None = None
    error: _Error | None = None

    def outcome(self) -> Reply | FailedAttempt:
        if self.response is None or self.response.body is None:
            error = self.error or _Error()
            return FailedAttempt(Trouble.BROKEN, error.message or f"no reply ({error.code})", tokens=(0, 0))
        try:
            return read_reply(self.response.status_code, {}, json.dumps(self.response.body).encode())
        except FailedAttempt as fault:
            return fault


def request_line(custom_id: str, body: dict[str, Any]) -> bytes:
    return json.dumps({"custom_id": custom_id, "method": "POST", "url": _ENDPOINT, "body": body}).encode() + b"\n"


@dataclass
class BatchService:
    """Each method raises FailedAttempt. All but `create`, which costs money, retry what may pass."""

    address: Address
    transport: Transport
    _has_answered: bool = False

    async def upload(self, lines: bytes) -> str:
        def form() -> aiohttp.FormData:
            data = aiohttp.FormData({"purpose": "batch"})
            data.add_field("file", io.BytesIO(lines), filename="formatmix.jsonl", content_type="application/jsonl")
            return data

        return _parse(_File, await self._retried("POST", "/files", form)).id

    async def create(self, file_id: str) -> RemoteBatch:
        body = {"input_file_id": file_id, "endpoint": _ENDPOINT, "completion_window": "24h"}
        return _parse(RemoteBatch, await self._once("POST", self.address.route("/batches"), body))

    async def find(self, file_id: str) -> RemoteBatch | None:
        """The batch that was bought for the file, if one was."""
        query = {"limit": "100"}
        while True:
            page = _parse(_Page, await self._retried("GET", "/batches", query=query))
            found = next((batch for batch in page.data if batch.input_file_id == file_id), None)
            if found or not page.has_more or not page.data:
                return found
            query["after"] = page.data[-1].id

    async def get(self, batch_id: str) -> RemoteBatch:
        return _parse(RemoteBatch, await self._retried("GET", f"/batches/{quote(batch_id, safe='')}"))

    async def results(self, batch: RemoteBatch) -> dict[str, Reply | FailedAttempt]:
        """By `custom_id`. A batch that expired or was cancelled still has the replies that were paid for."""
        results = {}
        for file_id in filter(None, (batch.error_file_id, batch.output_file_id)):
            content = await self._retried("GET", f"/files/{quote(file_id, safe='')}/content")
            for line in filter(bytes.strip, content.splitlines()):
                result = _parse(_Result, line)
                results[result.custom_id] = result.outcome()
        return results

    async def _retried(
        self,
        method: str,
        route: str,
        form: Callable[[], aiohttp.FormData] | None = None,
        query: dict[str, str] | None = None,
    ) -> bytes:
        failures, deadline = 0, time.monotonic() + LONGEST_OUTAGE
        while True:
            try:
                return await self._once(method, self.address.route(route, query), form() if form else None)
            except FailedAttempt as fault:
                failures += 1
                wait = max(pause(failures), fault.retry_after or 0)
                is_hopeless = not self._has_answered and failures >= _ATTEMPTS_AT_FIRST_CONTACT
                if fault.trouble not in PASSING or is_hopeless or time.monotonic() + wait > deadline:
                    raise
            await asyncio.sleep(wait)

    async def _once(self, method: str, url: str, body: dict[str, Any] | aiohttp.FormData | None) -> bytes:
        answer = await self.transport.exchange(method, url, body, seconds=LONGEST_REPLY, limit=_LARGEST_RESULTS)
        if not 200 <= answer.status < 300:
            raise read_failure(*answer)
        self._has_answered = True
        return answer.content


def _parse(kind: type[M], content: bytes) -> M:
    try:
        # The standard library's reader takes half a surrogate pair, which a cut reply can hold.
        return kind.model_validate(json.loads(content.decode(errors="replace")))
    except ValueError:
        said = content.decode(errors="replace")
        raise FailedAttempt(Trouble.FOREIGN, f"the answer is not that of OpenAI's batch interface: {said}") from None
