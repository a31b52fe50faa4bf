"""Where a model's replies come from, and what the models of one session share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.models.cache.database import Cache
from formatmix.models.cache.thread import CacheThread
from formatmix.models.client.fields import OptionalFields
from formatmix.models.client.served import ServedModel, served_identity
from formatmix.models.client.traffic import Endpoint
from formatmix.models.client.wire import request_fields
from formatmix.models.config import ENGINE_KEYS, Options
from formatmix.models.loop import CallsInFlight
from formatmix.models.money import Account, Budget, MeteredModel
from formatmix.models.protocol import Model, Request
from formatmix.models.settings import SessionSettings
from formatmix.models.started.servers import StartedServers


class Resources:
    """The cache and the budget of a session, and the models and connections that are open during `Session.run`."""

    def __init__(self, settings: SessionSettings) -> None:
        self.settings = settings
        self.cache = Cache(fresh=settings.fresh)
        self.budget = Budget(settings.max_calls, settings.max_cost)
        self.accounts: dict[str, Account] = {}
        self.in_flight = CallsInFlight()
        self.endpoints: defaultdict[str, Endpoint] = defaultdict(lambda: Endpoint(self.in_flight))
        self.servers = StartedServers(self.cache.path.with_name("servers"))
        self._opened: dict[Hashable, Model] = {}
        self._cache_thread: CacheThread | None = None

    def cache_thread(self) -> CacheThread:
        self._cache_thread = self._cache_thread or CacheThread(self.cache)
        return self._cache_thread

    def account(self, label: str, options: Options) -> Account:
        return self.accounts.setdefault(label, Account(options, self.budget))

    def open_once(self, key: Hashable, make: Callable[[], Model]) -> Model:
        if key not in self._opened:
            self._opened[key] = make()
        return self._opened[key]

    async def close(self) -> None:
        async with AsyncExitStack() as opened:
            opened.callback(self.budget.report_overrun)
            opened.callback(self.servers.end_run)
            opened.callback(self.cache.close)
            if self._cache_thread:
                opened.push_async_callback(self._cache_thread.close)
                self._cache_thread = None
            for model in self._opened.values():
                opened.push_async_callback(model.close)
            self._opened.clear()
            self.endpoints.clear()
            self.in_flight = CallsInFlight()


class ModelBackend(Protocol):
    """One way to get replies. The cache and the model's sampling options are applied in front of it."""

    def identity(self) -> Mapping[str, JsonValue]:
        """All that decides a reply apart from the request. Finding it sends nothing and loads no weights."""

    def sampling(self, request: Request) -> dict[str, JsonValue]:
        """How the request would be sampled."""

    def open(self) -> Model:
        """A model that puts each of its calls on its account. The session closes it."""


def plain_sampling(request: Request) -> dict[str, JsonValue]:
    return {"max_tokens": request.max_tokens, "temperature": request.temperature, "top_p": request.top_p}


@dataclass(frozen=True)
class ServedBackend:
    """An OpenAI-compatible server that somebody else runs."""

    label: str
    options: Options
    resources: Resources

    def identity(self) -> Mapping[str, JsonValue]:
        return served_identity(self.options)

    def sampling(self, request: Request) -> dict[str, JsonValue]:
        with closing(self.resources.cache) as cache:
            return request_fields(request, self.options, cache.refused_fields(self.identity()))

    def open(self) -> Model:
        if self.resources.budget.max_cost is not None and self.options.input_price is None:
            raise InputError(
                f"--max-cost needs the prices of {self.label}: define it in formatmix.toml, "
                "with input_price and output_price (0 for a free server)"
            )
        return self.resources.open_once((self.label, self.options.model_dump_json()), self._connect)

    def _connect(self) -> Model:
        if any(self.resources.cache.batch_folder(self.identity()).glob("*.json")):
            log.warning("%s has a batch that is not collected: without --batch its requests are paid again", self.label)
        endpoint = self.resources.endpoints[self.options.address().public]
        account = self.resources.account(self.label, self.options)
        fields = OptionalFields(self.label, self.options, self.identity(), self.resources.cache)
        return ServedModel(self.label, self.options, fields, endpoint, account)


@dataclass(frozen=True)
class LocalBackend:
    """Weights that formatmix's own engine runs, in this process or on Ray."""

    label: str
    options: Options
    resources: Resources
    advice: str = ""
    """What to add to the error if there are no such weights."""

    def identity(self) -> Mapping[str, JsonValue]:
        return self._model().identity

    def sampling(self, request: Request) -> dict[str, JsonValue]:
        return plain_sampling(request)

    def open(self) -> Model:
        account = self.resources.account(self.label, self.options)
        # Sampling travels with each request, so one copy of the weights serves the model under test and a judge.
        key = (self.label, self.options.model_dump_json(exclude=set(self.options.sampling), exclude_none=True))
        return self.resources.open_once(key, lambda: MeteredModel(self._model(), account))

    def _check_weights(self) -> None:
        from formatmix.models.local import check_local

        try:
            check_local(self.options.model)
        except InputError as error:
            raise InputError(f"{error}{self.advice}") from None

    def _model(self) -> Model:
        from formatmix.models.local import open_local

        if self.options.engine is None and (
            needs := self.options.model_dump(include=set(ENGINE_KEYS), exclude_none=True)
        ):
            raise InputError(f"{min(needs)} is for a server that formatmix starts: give --engine too")
        self._check_weights()
        chosen = self.options.model_dump(include={"revision", "device", "dtype", "thinking"})
        return open_local(self.options.model, name=self.label, ray=self.resources.settings.ray, **chosen)


@dataclass(frozen=True)
class InMemoryBackend:
    """A model that the caller holds."""

    model: Model
    options: Options
    resources: Resources
    is_metered: bool = True

    def identity(self) -> Mapping[str, JsonValue]:
        return self.model.identity

    def sampling(self, request: Request) -> dict[str, JsonValue]:
        return plain_sampling(request)

    def open(self) -> Model:
        account = self.resources.account(self.model.name, self.options)
        return self.resources.open_once(
            id(self.model), lambda: MeteredModel(self.model, account) if self.is_metered else self.model
        )
