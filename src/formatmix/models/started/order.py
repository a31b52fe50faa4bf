"""Sends waiting requests in the order of their text, so that a server's prefix cache still holds what they share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from formatmix.models.protocol import Request


class PrefixOrder:
    """Lets requests through in sorted rounds. One that comes during a round waits for the next, so none starves."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._round: list[tuple[Request, asyncio.Future[None]]] = []
        self._next_round: list[tuple[Request, asyncio.Future[None]]] = []

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        self._next_round.append((request, turn))
        # Not at once, so that requests which arrive together are sorted together.
        loop.call_soon(self._admit)
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                self._admit()

    def _admit(self) -> None:
        while self._free and (self._round or self._next_round):
            if not self._round:
                self._round = sorted(self._next_round, key=lambda waiting: waiting[0].all_text, reverse=True)
                self._next_round = []
            _, turn = self._round.pop()
            if not turn.cancelled():
                self._free -= 1
                turn.set_result(None)
