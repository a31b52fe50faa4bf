"""One command's models, with the cache and the budget that they share."""

from collections.abc import Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager
from inspect import Parameter, Signature, signature
from os import fspath
from pathlib import Path
from typing import Any, TypeVar

from pydantic import JsonValue

from formatmix.models.backends import InMemoryBackend, LocalBackend, ModelBackend, Resources, ServedBackend
from formatmix.models.config import Options, Override, public_name, read_config, resolve
from formatmix.models.function import FunctionModel, ReplyFunction
from formatmix.models.handle import ModelHandle
from formatmix.models.loop import run_to_end
from formatmix.models.protocol import Model, Request
from formatmix.models.settings import SessionSettings
from formatmix.models.started.backend import StartedBackend
from formatmix.storage.store import StrPath

T = TypeVar("T")

_FOR_LOCAL_MODELS = ("device", "dtype", "engine", "engine_args", "tensor_parallel", "data_parallel", "reasoning_parser")
_FOR_SERVED_MODELS = ("batch",)


class Session:
    """Gives out models by their specs. Pass one session to several stages to give them one budget.

    Args:
        config: A TOML file that defines models. By default `formatmix.toml` in the working folder, if it exists.
        **settings: The other fields of `SessionSettings`, such as `fresh`, `max_cost`, `device` and `dtype`.

    Example:
        >>> session = Session("formatmix.toml", max_cost=5)
        >>> evaluate("corpus", "qwen", "runs/qwen", judges=["judge"], session=session)
    """

    __signature__ = Signature(
        [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None) if name == "config" else parameter
            for name, parameter in signature(SessionSettings).parameters.items()
        ]
    )

    def __init__(self, config: StrPath | None = None, **settings: Any) -> None:
        self.settings = SessionSettings(config=None if config is None else Path(config), **settings)
        self.config, self.fresh = config, self.settings.fresh
        self._configured = read_config(config)
        self._resources = Resources(self.settings)
        self.accounts = self._resources.accounts
        """What each model has spent, by its name."""
        self._tuned: dict[str, Options] = {}
        self._opened_by_spec: dict[str, ModelHandle] = {}

    def model(self, spec: StrPath, **overrides: Override) -> ModelHandle:
        """A handle on one model. Overrides, such as `max_tokens`, replace its options for this handle alone.

        An override of None leaves the option as it is.
        """
        spec = fspath(spec)
        options = self.options(spec).overridden(overrides)
        given = [name for name, value in overrides.items() if value is not None]
        return ModelHandle(self.label(spec), options, self._backend(spec, options), self._resources, overridden=given)

    def adopt(self, model: Model | ReplyFunction, **overrides: Override) -> ModelHandle:
        """A handle on the caller's own model or function. Its replies are never read from the cache or saved in it."""
        own = model if isinstance(model, Model) else FunctionModel(model)
        options = Options(model=own.name).overridden(overrides)
        backend = InMemoryBackend(own, options, self._resources)
        return ModelHandle(own.name, options, backend, self._resources, overridden=overrides, is_cached=False)

    def cached(self, model: Model) -> ModelHandle:
        """A handle on a free model whose identity settles its replies. It uses the cache, and none of the budget."""
        options = Options(model=model.name)
        backend = InMemoryBackend(model, options, self._resources, is_metered=False)
        return ModelHandle(model.name, options, backend, self._resources)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Wait for the coroutine's result, then close the models that it opened."""
        return run_to_end(coroutine, self._resources.in_flight, self._resources.close)

    def serving(self, specs: Iterable[StrPath] = ()) -> AbstractContextManager[None]:
        """Keep the servers that formatmix starts until the block ends, rather than until each stage does.

        Args:
            specs: Adapters that will be asked inside. Those of one base model are served from one copy of it.

        Example:
            >>> with session.serving(adapters):
            ...     for adapter in adapters:
            ...         evaluate("corpus", adapter, f"runs/{adapter.name}", session=session)
        """
        backends = (self._backend(name, self.options(name)) for name in [fspath(spec) for spec in specs])
        return self._resources.servers.kept([one.plan() for one in backends if isinstance(one, StartedBackend)])

    def label(self, spec: str) -> str:
        """The spec as it may be shown or stored: a URL in it can hold a password."""
        return public_name(spec)

    def options(self, spec: str) -> Options:
        """The model's own options. Where they are silent, it takes the session's settings for its kind of model."""
        options = self._tuned.get(spec) or resolve(spec, self._configured)
        names = _FOR_LOCAL_MODELS if options.url is None else _FOR_SERVED_MODELS
        return options.overridden(
            {name: getattr(self.settings, name) for name in names if getattr(options, name) is None}
        )

    def tuned(self, base: str, folder: StrPath) -> str:
        """The spec of a model tuned from `base`, which is asked with the same options."""
        self._tuned[fspath(folder)] = self.options(base).model_copy(update={"model": fspath(folder), "revision": None})
        self._opened_by_spec.pop(fspath(folder), None)
        return fspath(folder)

    @property
    def out_of_budget(self) -> bool:
        return self._resources.budget.has_refused

    def _backend(self, spec: str, options: Options) -> ModelBackend:
        if options.batch:
            from formatmix.models.batch.backend import BatchBackend

            return BatchBackend(self.label(spec), options, self._resources)
        if options.url is not None:
            return ServedBackend(self.label(spec), options, self._resources)
        is_unknown = self._configured and spec not in self._configured
        advice = f". The configured models are {', '.join(self._configured)}" if is_unknown else ""
        kind = StartedBackend if options.starts_server else LocalBackend
        return kind(self.label(spec), options, self._resources, advice)

    # The rest is short for the same call on `self.model(spec)`.

    async def open(self, spec: str) -> Model:
        if spec not in self._opened_by_spec:
            self._opened_by_spec[spec] = self.model(spec)
        return await self._opened_by_spec[spec].open()

    def identity(self, spec: str) -> Mapping[str, JsonValue]:
        return self.model(spec).identity

    def as_sent(self, spec: str, request: Request) -> dict[str, JsonValue]:
        return self.model(spec).as_sent(request)

    def weights(self, spec: str) -> str:
        return self.model(spec).weights

    def expect(self, spec: str, requests: Iterable[Request], *, reply_tokens: int, share: float = 1.0) -> None:
        self.model(spec).expect(requests, reply_tokens=reply_tokens, share=share)

    def has_reply(self, spec: str, request: Request) -> bool:
        return self.model(spec).has_reply(request)
