"""The cache as the request loop uses it: a thread reads and writes, for all waiting requests at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace

from formatmix.models.cache.database import Cache
from formatmix.models.cache.reservations import Reservations
from formatmix.models.protocol import Reply


class CacheThread:
    """Lives for one `Session.run`. No reply reaches its caller before it is on disk."""

    def __init__(self, cache: Cache) -> None:
        cache.close()
        self._cache = copy(cache)
        self._reservations = Reservations(cache.path.with_suffix(".asking"))
        self._thread = ThreadPoolExecutor(1, "cache")
        self._on_the_way: dict[bytes, list[asyncio.Future[Exception | None]]] = {}
        self._waiting: dict[bytes, asyncio.Future[Reply | None]] = {}
        self._unsaved: dict[bytes, Reply] = {}
        self._working: asyncio.Task[None] | None = None

    async def get_or_ask(
        self, key: bytes, ask: Callable[[], Awaitable[Reply]], *, is_served: bool, among_commands: bool
    ) -> Reply:
        """Ask only if the reply is neither saved nor on its way: in this command or, if wanted, in another."""
        while (twins := self._on_the_way.get(key)) is not None:
            twins.append(asyncio.get_running_loop().create_future())
            if failure := await twins[-1]:
                raise failure
        self._on_the_way[key], failure = [], None
        try:
            if among_commands:
                await self._reservations.take(key)
            saved = await self._turn(key)
            if saved and not (is_served and saved.may_be_filtered):
                return saved
            reply = self._unsaved[key] = await ask()
            earlier = await self._turn(key)
            return replace(earlier, cached=False) if earlier else reply
        except Exception as error:
            failure = error
            raise
        finally:
            self._reservations.release(key)
            for twin in self._on_the_way.pop(key):
                if not twin.done():
                    twin.set_result(failure)

    async def close(self) -> None:
        """Also saves the replies whose callers were cancelled."""
        try:
            if self._working:
                await self._working
        finally:
            self._thread.shutdown()
            self._cache.close()
            self._reservations.close()

    def _turn(self, key: bytes) -> asyncio.Future[Reply | None]:
        """The reply that another request has saved under the key, once the thread has saved any new one."""
        turn = self._waiting[key] = asyncio.get_running_loop().create_future()
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return turn

    async def _work(self) -> None:
        while self._waiting:
            waiting, unsaved, self._waiting, self._unsaved = self._waiting, self._unsaved, {}, {}
            try:
                found = await asyncio.wrap_future(self._thread.submit(self._cache.exchange, list(waiting), unsaved))
            except Exception as error:
                for turn in waiting.values():
                    if not turn.done():
                        turn.set_exception(error)
            else:
                for key, turn in waiting.items():
                    if not turn.done():
                        turn.set_result(found.get(key))
