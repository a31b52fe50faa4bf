"""Runs a stage's requests on an event loop of their own, and decides what Ctrl-C does to them."""

import asyncio
import contextvars
import gc
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from formatmix.core.progress import log

T = TypeVar("T")

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class CallsInFlight:
    """Counts the calls that a server is working on. They are paid for, whether or not we wait for the reply."""

    def __init__(self) -> None:
        self._count = 0
        self._when_finished: Callable[[], object] | None = None

    async def __aenter__(self) -> None:
        if self._when_finished:
            await asyncio.Future()  # Waits to be cancelled.
        self._count += 1

    async def __aexit__(self, *_: object) -> None:
        self._count -= 1
        if self._when_finished and not self._count:
            asyncio.get_running_loop().call_soon(self._when_finished)

    def finish(self, then: Callable[[], object]) -> None:
        """Start no further call, and call `then` once those in flight have ended."""
        self._when_finished = then
        if self._count:
            log.info("waiting for the calls in flight (%d), to save their replies; Ctrl-C again stops now", self._count)
        else:
            then()


def run_to_end(work: Coroutine[Any, Any, T], in_flight: CallsInFlight, clean_up: Callable[[], Awaitable[None]]) -> T:
    """The first Ctrl-C lets the calls in flight finish, and the second cancels them. `clean_up` follows either way.

    The loop has a thread of its own. So a notebook's loop and the caller's signal handlers are left alone,
    and KeyboardInterrupt is never raised in the middle of saving a reply.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    result: Future[T] = Future()

    async def main() -> T:
        try:
            return await task
        finally:
            await clean_up()

    def run_loop() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                value = runner.run(main())
        except BaseException as error:
            result.set_exception(error)
        else:
            result.set_result(value)

    # What the first and the second Ctrl-C do. A third is raised at once.
    reactions: list[Callable[[], object]] = [lambda: in_flight.finish(task.cancel), task.cancel]
    thread = threading.Thread(target=contextvars.copy_context().run, args=(run_loop,), name="requests", daemon=True)
    presses = 0
    with _rare_collections():
        thread.start()
        while not result.done():
            try:
                # Without a time-out, Windows would not let Ctrl-C through.
                wait([result], timeout=0.25)
            except KeyboardInterrupt:
                if presses == len(reactions):
                    raise
                with suppress(RuntimeError):  # The loop has closed by itself.
                    loop.call_soon_threadsafe(reactions[presses])
                presses += 1
    thread.join()
    if presses:
        raise KeyboardInterrupt
    return result.result()


@contextmanager
def _rare_collections() -> Iterator[None]:
    """At its usual pace the garbage collector keeps going through the requests in flight, for a tenth of the time."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, _ALLOCATIONS_BETWEEN_COLLECTIONS), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
