"""Run many calls at once without holding them all in memory."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def for_each(inputs: Iterable[T], work: Callable[[T], Awaitable[None]], *, window: int) -> None:
    """Await `work` on every input, in order, at most `window` at a time. The first failure ends them all."""
    waiting = iter(inputs)

    async def worker(first: T) -> None:
        await work(first)
        for value in waiting:
            # Cached work never suspends, and would otherwise starve the other workers and Ctrl-C.
            await asyncio.sleep(0)
            await work(value)

    try:
        async with asyncio.TaskGroup() as group:
            for _, first in zip(range(window), waiting, strict=False):
                group.create_task(worker(first))
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None
