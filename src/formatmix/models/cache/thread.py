"""The cache as the event loop uses it. A thread does the reading and writing, for many requests at a time."""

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
        # The thread needs a connection of its own.
        self._cache = copy(cache)
        self._reservations = Reservations(cache.path.with_suffix(".asking"))
        self._thread = ThreadPoolExecutor(1, "cache")
        self._being_asked: dict[bytes, list[asyncio.Future[Exception | None]]] = {}
        self._waiting: dict[bytes, asyncio.Future[Reply | None]] = {}
        self._unsaved: dict[bytes, Reply] = {}
        self._working: asyncio.Task[None] | None = None

    async def get_or_ask(
        self, key: bytes, ask: Callable[[], Awaitable[Reply]], can_use: Callable[[Reply], bool], *, reserve: bool
    ) -> Reply:
        """Call `ask` only if no usable reply is saved, and no equal request of this command is being asked.

        With `reserve`, also wait while another command is asking for the same reply.
        """
        while (duplicates := self._being_asked.get(key)) is not None:
            duplicates.append(asyncio.get_running_loop().create_future())
            if failure := await duplicates[-1]:
                raise failure
        self._being_asked[key] = []
        failure = None
        try:
            if reserve:
                await self._reservations.take(key)
            if saved := await self._look_up(key):
                if can_use(saved):
                    return saved
                self._cache.ignore(key, saved)
            reply = self._unsaved[key] = await ask()
            saved_meanwhile = await self._look_up(key)
            return replace(saved_meanwhile, cached=False) if saved_meanwhile else reply
        except Exception as error:
            failure = error
            raise
        finally:
            self._reservations.release(key)
            for duplicate in self._being_asked.pop(key):
                if not duplicate.done():
                    duplicate.set_result(failure)

    async def close(self) -> None:
        """Also saves the replies whose callers were cancelled."""
        try:
            if self._working:
                await self._working
        finally:
            self._thread.shutdown()
            self._cache.close()
            self._reservations.close()

    def _look_up(self, key: bytes) -> asyncio.Future[Reply | None]:
        """Queue the key for the thread, which saves any new reply for it and returns the one that was there."""
        lookup = self._waiting[key] = asyncio.get_running_loop().create_future()
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return lookup

    async def _work(self) -> None:
        while self._waiting:
            waiting, unsaved, self._waiting, self._unsaved = self._waiting, self._unsaved, {}, {}
            try:
                found = await asyncio.wrap_future(self._thread.submit(self._cache.exchange, list(waiting), unsaved))
            except Exception as error:
                for lookup in waiting.values():
                    if not lookup.done():
                        lookup.set_exception(error)
            else:
                for key, lookup in waiting.items():
                    if not lookup.done():
                        lookup.set_result(found.get(key))
