"""A plain function from prompts to replies, as a model."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.models.protocol import Reply, Request

ReplyFunction: TypeAlias = Callable[[list[Any]], Iterable[str]]
"""Takes prompts and returns a text for each.

With a system message or few-shot examples, a prompt is a list of chat messages.
"""

_PROMPTS_AT_ONCE = 64


class FunctionModel:
    """Calls the function in a thread, one list at a time, so that judges' requests go on meanwhile."""

    window = _PROMPTS_AT_ONCE

    def __init__(self, function: ReplyFunction) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.identity: dict[str, JsonValue] = {"function": self.name}
        self._function = function
        self._waiting: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._answering: asyncio.Task[None] | None = None

    async def ask(self, request: Request) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, reply))
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer_all())
        return await reply

    async def close(self) -> None:
        self._waiting.clear()

    async def _answer_all(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting[:_PROMPTS_AT_ONCE], self._waiting[_PROMPTS_AT_ONCE:]
            try:
                texts = await asyncio.to_thread(self._call, [request for request, _ in taken])
            except Exception as error:
                for _, reply in taken + self._waiting:
                    if not reply.done():
                        reply.set_exception(error)
                self._waiting.clear()
                return
            for (_, reply), text in zip(taken, texts, strict=True):
                if not reply.done():
                    reply.set_result(Reply(text, "stop"))

    def _call(self, requests: list[Request]) -> list[str]:
        returned = self._function([request.messages if request.context else request.prompt for request in requests])
        is_a_list = isinstance(returned, Iterable) and not isinstance(returned, str)
        texts = list(returned) if is_a_list else []
        if len(texts) != len(requests) or not all(isinstance(text, str) for text in texts):
            raise InputError(
                f"{self.name} must return a list with one string for each prompt, "
                f"and for {len(requests)} prompts it returned {returned!r:.100}"
            )
        return texts
