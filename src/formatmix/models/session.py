"""One command's models, with the cache and the budget that they share."""

import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import AbstractContextManager
from dataclasses import fields
from inspect import Parameter, Signature, signature
from os import fspath
from pathlib import Path
from typing import Any, TypeVar

from formatmix.core.address import public_name
from formatmix.models.backends import BatchBackend, InMemoryBackend, LocalBackend, ModelBackend, ServedBackend
from formatmix.models.config import Options, Override, read_config, resolve
from formatmix.models.function import FunctionModel, ReplyFunction
from formatmix.models.handle import ModelHandle
from formatmix.models.loop import run_to_end
from formatmix.models.protocol import Model
from formatmix.models.resources import Resources
from formatmix.models.settings import SessionSettings
from formatmix.models.started.backend import StartedBackend
from formatmix.models.started.engines import prefers_vllm
from formatmix.storage.store import StrPath

T = TypeVar("T")
M = TypeVar("M", bound=Model)

BACKENDS: dict[str, Callable[[str, Options, Resources], ModelBackend]] = {
    "served": ServedBackend,
    "batch": BatchBackend,
    "builtin": LocalBackend,
    "started": StartedBackend,
}
"""The back ends for a model that is given by a spec. `Options.backend` names the one that a model needs."""

# A setting of the session that shares its name with a model's option is that option's default.
_SHARED_OPTIONS = {declared.name for declared in fields(SessionSettings)} & Options.model_fields.keys()


class Session:
    """Gives out models by their specs. Pass one session to several stages to give them one budget.

    Args:
        config: A TOML file that defines models. By default `formatmix.toml` in the working folder, if it exists.
        **settings: The other fields of `SessionSettings`, such as `fresh`, `max_cost`, `device` and `dtype`.

    Example:
        >>> session = Session("formatmix.toml", max_cost=5)
        >>> evaluate("corpus", "qwen", "runs/qwen", judges=["judge"], session=session)
    """

    # `help` and notebooks show the settings by name, in place of `**settings`.
    __signature__ = Signature(
        [
            Parameter("config", Parameter.POSITIONAL_OR_KEYWORD, default=None),
            *(keyword for keyword in signature(SessionSettings).parameters.values() if keyword.name != "config"),
        ]
    )

    def __init__(self, config: StrPath | None = None, **settings: Any) -> None:
        self.settings = SessionSettings(config=None if config is None else Path(config), **settings)
        self.config, self.fresh = config, self.settings.fresh
        self._configured = read_config(config)
        self._resources = Resources(self.settings, list(self._configured))
        self.accounts = self._resources.accounts
        """What each model has spent, by its name."""
        self._tuned: dict[str, Options] = {}
        self._holds_a_model = False
        """The caller has a model in memory, perhaps in training, whose GPU a server must not take by default."""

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
        self._holds_a_model = True
        own = model if isinstance(model, Model) else FunctionModel(model)
        options = Options(model=own.name).overridden(overrides)
        backend = InMemoryBackend(own, options, self._resources)
        return ModelHandle(own.name, options, backend, self._resources, overridden=overrides, is_cached=False)

    def cached(self, model: Model) -> ModelHandle:
        """A handle on a free model whose identity determines its replies. It uses the cache, and none of the budget."""
        options = Options(model=model.name)
        self._resources.free_models.add(model.name)
        backend = InMemoryBackend(model, options, self._resources)
        return ModelHandle(model.name, options, backend, self._resources)

    def shared(self, name: str, make: Callable[[], M]) -> M:
        """The model that is open under this name, or else a new one. It is closed when `run` ends."""
        return self._resources.open_once(name, make)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Wait for the coroutine's result, then close the models that it opened."""
        self._resources.run_started_ns = time.time_ns()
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
        backends = [self._backend(fspath(spec), self.options(fspath(spec))) for spec in specs]
        plans = [backend.plan() for backend in backends if isinstance(backend, StartedBackend)]
        return self._resources.servers.kept(plans)

    def label(self, spec: str) -> str:
        """The spec as it may be shown or stored: a URL in it can hold a password."""
        return public_name(spec)

    def options(self, spec: str) -> Options:
        """The model's own options. Those that it does not set are taken from the session's settings."""
        options = self._own_options(spec)
        unset = [name for name in _SHARED_OPTIONS - options.keys_of_other_backends if getattr(options, name) is None]
        options = options.overridden({name: getattr(self.settings, name) for name in unset})
        is_engine_open = options.url is None and options.engine is None and self.settings.ray is None
        if is_engine_open and not self._holds_a_model and prefers_vllm(options):
            return options.overridden({"engine": "vllm"})
        return options

    def tuned(self, base: str, folder: StrPath) -> str:
        """The spec of a model tuned from `base`, which is asked with the same options."""
        self._tuned[fspath(folder)] = self._own_options(base).model_copy(
            update={"model": fspath(folder), "revision": None}
        )
        return fspath(folder)

    @property
    def out_of_budget(self) -> bool:
        return self._resources.budget.has_refused

    def check_future_adapters(self, base: str) -> None:
        """Refuse now, before any training, if adapters of this model could not be served afterwards."""
        backend = self._backend(base, self.options(base))
        if isinstance(backend, StartedBackend):
            backend.check_future_adapters()

    def _own_options(self, spec: str) -> Options:
        return self._tuned.get(spec) or resolve(spec, self._configured)

    def _backend(self, spec: str, options: Options) -> ModelBackend:
        return BACKENDS[options.backend](self.label(spec), options, self._resources)
