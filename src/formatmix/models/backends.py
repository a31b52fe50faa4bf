"""The back ends: the ways in which a model's replies are obtained. `session.BACKENDS` lists them by name."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.models.cache.recheck import Recheck
from formatmix.models.cache.swap_watch import SwapWatch
from formatmix.models.client.fields import OptionalFields
from formatmix.models.client.served import ServedModel, served_identity
from formatmix.models.client.wire import request_fields
from formatmix.models.config import Options
from formatmix.models.money import Account, MeteredModel
from formatmix.models.protocol import Model, Request
from formatmix.models.resources import Resources
from formatmix.models.started.settings import SERVER_OPTIONS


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

    def swap_watch(self) -> SwapWatch:
        shared = self.resources
        new_check = partial(Recheck, self.label, self._connect_for_recheck, shared.budget.max_calls)
        return SwapWatch(new_check, shared.cache, self.identity(), shared.run_started_ns)

    def _connect_for_recheck(self) -> Model:
        """A direct connection, even for a model that uses batches. Its calls are listed apart from the stage's."""
        options = self.options.model_copy(update={"batch": False})
        account = self.resources.account(f"{self.label} (check of cached replies)", options)
        # The header lets a server's operator see why these prompts come twice.
        return self._served_model(options, account, {"X-Formatmix-Purpose": "recheck"})

    def _connect(self) -> Model:
        if any(self.resources.cache.batch_folder(self.identity()).glob("*.json")):
            log.warning("%s has a batch that is not collected: without --batch its requests are paid again", self.label)
        return self._served_model(self.options, self.resources.account(self.label, self.options), {})

    def _served_model(self, options: Options, account: Account, headers: Mapping[str, str]) -> Model:
        endpoint = self.resources.endpoints[options.address().public]
        fields = OptionalFields(self.label, options, self.identity(), self.resources.cache)
        return ServedModel(self.label, options, fields, endpoint, account, headers)


@dataclass(frozen=True)
class BatchBackend(ServedBackend):
    """The same server through its batch interface. The identity is the same, so the two share cached replies."""

    def _connect(self) -> Model:
        from formatmix.models.batch.model import BatchModel

        return BatchModel(self.label, self.options, self.resources)


@dataclass(frozen=True)
class LocalBackend:
    """Weights that formatmix's own engine runs, in this process or on Ray."""

    label: str
    options: Options
    resources: Resources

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
            # The spec may be a misspelt name from formatmix.toml.
            names = self.resources.configured_names
            advice = f". The configured models are {', '.join(names)}" if names and self.label not in names else ""
            raise InputError(f"{error}{advice}") from None

    def _model(self) -> Model:
        from formatmix.models.local import open_local

        for_a_server = self.options.model_dump(include={*SERVER_OPTIONS, "gpus"}, exclude_none=True)
        if self.options.engine is None and for_a_server:
            raise InputError(f"{min(for_a_server)} is for a server that formatmix starts: give --engine too")
        self._check_weights()
        chosen = self.options.model_dump(include={"revision", "device", "dtype", "thinking"})
        return open_local(self.options.model, name=self.label, ray=self.resources.settings.ray, **chosen)


@dataclass(frozen=True)
class InMemoryBackend:
    """A model that the caller holds."""

    model: Model
    options: Options
    resources: Resources

    def identity(self) -> Mapping[str, JsonValue]:
        return self.model.identity

    def sampling(self, request: Request) -> dict[str, JsonValue]:
        return plain_sampling(request)

    def open(self) -> Model:
        account = self.resources.account(self.model.name, self.options)
        is_free = self.model.name in self.resources.free_models
        return self.resources.open_once(
            id(self.model), lambda: self.model if is_free else MeteredModel(self.model, account)
        )
