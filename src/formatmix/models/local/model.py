"""A local model as the rest of formatmix sees it. Calls wait in a queue, and a thread answers them in batches."""

import asyncio
import gc
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

from formatmix.core.errors import InputError, require_extra
from formatmix.core.hashing import digest
from formatmix.models.local.backend import LOADING, Backend, Setup, StoppedError
from formatmix.models.local.tree import obstacle, why_not_exact
from formatmix.models.protocol import Model, Reply, Request
from formatmix.pretrained.hardware import INT8, device_name, dtype_name
from formatmix.pretrained.templates import substitute_template
from formatmix.pretrained.weights import Weights, locate

_WRITE_CHANNELS = ("gpt_oss", "gemma4")
_WINDOW = 2048
# Ray Data starts its workers anew for each set of waiting calls, so those sets should be large.
_RAY_WINDOW = 32768
# Work stops at the next layer. Only a download or a load can outlast this, and it is left behind.
_SECONDS_TO_STOP = 3


def check_local(weights: str) -> None:
    """Raise InputError for an unknown model or a missing extra."""
    locate(weights)


def open_local(
    weights: str,
    *,
    name: str,
    revision: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    thinking: bool | None = None,
    ray: str | None = None,
) -> Model:
    """A hub model, a folder or an adapter. Its weights load on the first request.

    `ray` is the address of a Ray cluster to run it on, or `local` for one on this machine.
    """
    if ray:
        require_extra("ray", "--ray", "ray")
    located = locate(weights, revision)
    device = device_name(device, here=ray in (None, "local"))
    setup = Setup(name, located.source, located.commit, device, dtype_name(dtype, device), thinking)
    if setup.dtype == INT8 and (reason := obstacle(located.config)):
        raise InputError(f"{name} cannot run in int8, because it takes the plain path: {reason}")
    start = partial(_start, setup, ray)
    return _LocalModel(name, partial(_identity, located, setup), start, window=_RAY_WINDOW if ray else _WINDOW)


def open_loaded(model: Any, tokenizer: Any, *, name: str, thinking: bool | None = None) -> Model:
    """A transformers or peft model that is already in memory. It is used in place, and `close` leaves it as it was.

    Its weights may have changed since it was last opened, so no two calls give the same identity.
    """
    from formatmix.models.local.borrowed import borrow, language_model

    inner = language_model(model)
    identity = {
        "weights": f"in-memory-{uuid4().hex}",
        "dtype": str(inner.dtype).removeprefix("torch."),
        "thinking": thinking,
        "path": "generate" if why_not_exact(inner, length=1) else "engine",
    }
    return _LocalModel(name, identity.copy, partial(borrow, name, inner, tokenizer, thinking), seconds_to_stop=None)


def _identity(weights: Weights, setup: Setup) -> Mapping[str, Any]:
    identity = {
        "weights": weights.fingerprint(),
        "dtype": setup.dtype,
        "thinking": setup.thinking,
        "path": "generate" if obstacle(weights.config) else "engine",
    }
    # Each further field is there only for the models that it concerns, so that other models keep their cache keys.
    if template := substitute_template(weights):
        identity["template"] = digest(template)
    if setup.dtype == INT8:
        identity["rounding"] = "rotated"
    if weights.config["model_type"].startswith(_WRITE_CHANNELS):
        identity["channels"] = "think tags"
    return identity


@contextmanager
def _start(setup: Setup, ray: str | None) -> Iterator[Backend]:
    if ray:
        from formatmix.models.local.cluster import connect

        with connect(setup, ray) as cluster:
            yield cluster
    else:
        with LOADING:
            from formatmix.models.local.runner import Runner

            runner = Runner.load(setup)
        yield runner


class _LocalModel:
    def __init__(
        self,
        name: str,
        identify: Callable[[], Mapping[str, Any]],
        start: Callable[[], AbstractContextManager[Backend]],
        *,
        window: int = _WINDOW,
        seconds_to_stop: float | None = _SECONDS_TO_STOP,
    ) -> None:
        self.name, self.window = name, window
        self._identify, self._start, self._seconds_to_stop = identify, start, seconds_to_stop
        self._worker: _BackendThread | None = None

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        return self._identify()

    async def ask(self, request: Request) -> Reply:
        self._worker = self._worker or _BackendThread(self._start)
        return await self._worker.submit(request)

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            await worker.stop(self._seconds_to_stop)


class _BackendThread:
    """The thread that owns the backend. The futures are touched only on the event loop."""

    def __init__(self, start: Callable[[], AbstractContextManager[Backend]]) -> None:
        self._loop = asyncio.get_running_loop()
        self._keys = itertools.count()
        self._futures: dict[int, asyncio.Future[Reply]] = {}
        self._failure: Exception | None = None
        self._inbox: SimpleQueue[tuple[int, Request]] = SimpleQueue()
        self._wake = threading.Event()
        self._stopped = False
        self._backend: Backend | None = None
        self._thread = threading.Thread(target=self._run, args=(start,), name="formatmix-model", daemon=True)
        self._thread.start()

    def submit(self, request: Request) -> asyncio.Future[Reply]:
        if self._failure:
            raise self._failure
        key = next(self._keys)
        self._futures[key] = self._loop.create_future()
        self._inbox.put((key, request))
        self._wake.set()
        return self._futures[key]

    async def stop(self, seconds: float | None) -> None:
        self._stopped = True
        self._wake.set()
        if backend := self._backend:
            backend.stop()
        for future in self._futures.values():
            future.cancel()
        await asyncio.to_thread(self._thread.join, seconds)

    def _run(self, start: Callable[[], AbstractContextManager[Backend]]) -> None:
        try:
            with start() as self._backend:
                while self._wake.wait():
                    self._wake.clear()
                    for key, result in self._backend.answer(self._arrivals):
                        self._on_loop(self._resolve, key, result)
        except Exception as error:
            if not self._stopped:
                self._on_loop(self._fail, error)
        finally:
            self._backend = None
            # A model can be part of a reference cycle, and training may need its memory next.
            gc.collect()

    def _arrivals(self) -> list[tuple[int, Request]]:
        if self._stopped:
            raise StoppedError
        return [self._inbox.get() for _ in range(self._inbox.qsize())]

    def _on_loop(self, function: Callable[..., None], *arguments: object) -> None:
        # After Ctrl-C the loop may be closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(function, *arguments)

    def _resolve(self, key: int, result: Reply | Exception) -> None:
        future = self._futures.pop(key, None)
        if future is None or future.done():
            return
        if isinstance(result, Reply):
            future.set_result(result)
        else:
            future.set_exception(result)

    def _fail(self, error: Exception) -> None:
        self._failure = error
        for key in list(self._futures):
            self._resolve(key, error)
