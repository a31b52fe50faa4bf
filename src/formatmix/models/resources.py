"""What the models of one session share."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from contextlib import AsyncExitStack
from typing import Protocol, TypeVar, cast

from formatmix.core.progress import log
from formatmix.models.cache.database import Cache
from formatmix.models.cache.thread import CacheThread
from formatmix.models.client.traffic import Endpoint
from formatmix.models.config import Options
from formatmix.models.loop import CallsInFlight
from formatmix.models.money import Account, Budget
from formatmix.models.settings import SessionSettings
from formatmix.models.started.servers import StartedServers


class _Closable(Protocol):
    async def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)


class Resources:
    """The cache and the budget of a session, and the models and connections that are open during `Session.run`."""

    def __init__(self, settings: SessionSettings, configured_names: Collection[str]) -> None:
        self.settings = settings
        self.configured_names = configured_names
        self.cache = Cache(fresh=settings.fresh)
        self.budget = Budget(settings.max_calls, settings.max_cost)
        self.accounts: dict[str, Account] = {}
        self.free_models: set[str] = set()
        """The labels of models that are left out of the accounts and the budget, such as the embedded judge."""
        self.in_flight = CallsInFlight()
        self.endpoints: defaultdict[str, Endpoint] = defaultdict(lambda: Endpoint(self.in_flight))
        self.servers = StartedServers(self.cache.path.with_name("servers"))
        self.run_started_ns = time.time_ns()
        """When the present `Session.run` began."""
        self._warnings: set[str] = set()
        self._opened: dict[Hashable, _Closable] = {}
        self._cache_thread: CacheThread | None = None

    def cache_thread(self) -> CacheThread:
        self._cache_thread = self._cache_thread or CacheThread(self.cache)
        return self._cache_thread

    def account(self, label: str, options: Options) -> Account:
        account = Account(options, self.budget)
        return account if label in self.free_models else self.accounts.setdefault(label, account)

    def open_once(self, key: Hashable, make: Callable[[], C]) -> C:
        """Return what is open under the key, or make it. It is closed when `Session.run` ends."""
        if key not in self._opened:
            self._opened[key] = make()
        return cast(C, self._opened[key])

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning("%s", message)

    async def close(self) -> None:
        """Close everything, in the reverse of the order below, even if one step fails."""
        async with AsyncExitStack() as opened:
            opened.callback(self.budget.report_overrun)
            opened.callback(self.servers.end_run)
            opened.callback(self.cache.close)
            if self._cache_thread:
                opened.push_async_callback(self._cache_thread.close)
                self._cache_thread = None
            for closable in self._opened.values():
                opened.push_async_callback(closable.close)
            self._opened.clear()
            self.endpoints.clear()
            self.in_flight = CallsInFlight()
