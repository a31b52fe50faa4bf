"""Decides which of a served model's cached replies need the check in `recheck`."""

import asyncio
from collections.abc import Callable, Mapping

from pydantic import JsonValue

from formatmix.models.cache.database import Cache
from formatmix.models.cache.recheck import Recheck
from formatmix.models.protocol import Reply, Request


class SwapWatch:
    """Guards one served model's cached replies during one stage.

    After a change was found, or after --fresh, the cache can hold replies of two models under one name. The time of
    the last such event is kept. Replies from before it and from after it are checked apart, or else a sample of the
    newer ones would vouch for the older ones.

    Args:
        new_check: Makes a check, given the function that it calls when it finds a change.
        started_ns: When the stage began. Replies that were saved since then need no check.
    """

    def __init__(
        self,
        new_check: Callable[[Callable[[], None]], Recheck],
        cache: Cache,
        identity: Mapping[str, JsonValue],
        started_ns: int,
    ) -> None:
        self._cache, self._identity, self._started_ns = cache, identity, started_ns
        self._last_change_ns = cache.last_change_ns(identity)
        self._has_noted_change = False
        # If the older replies fail their check, the change that is already on record explains it.
        self._older = new_check(lambda: None)
        self._newer = new_check(self._note_change)

    async def before_using(self, request: Request, cached: Reply) -> None:
        if cached.saved_ns < self._started_ns:
            check = self._older if cached.saved_ns < self._last_change_ns else self._newer
            await check.before_using(request, cached)

    async def before_asking(self, *, afresh: bool) -> None:
        """Hold a new request back while a check is under way, so that no reply of a swapped model is paid for."""
        if afresh:
            self._note_change()
        # Requests that were looked up together with this one get the chance to start a check.
        await asyncio.sleep(0)
        await self._older.wait()
        await self._newer.wait()

    async def before_saving(self) -> None:
        await self._older.before_saving()
        await self._newer.before_saving()

    async def close(self) -> None:
        await self._older.close()
        await self._newer.close()

    def _note_change(self) -> None:
        if not self._has_noted_change:
            self._has_noted_change = True
            self._cache.note_change(self._identity, self._started_ns)
