"""One model with its options, as a stage receives it."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from functools import partial

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.secrets import hide_secret_fields
from formatmix.models.backends import ModelBackend, ServedBackend
from formatmix.models.cache.database import request_key
from formatmix.models.cache.swap_watch import SwapWatch
from formatmix.models.config import Options
from formatmix.models.money import estimate_tokens
from formatmix.models.next_token import NoLogprobsError, ask_model
from formatmix.models.protocol import Model, Reply, Request
from formatmix.models.resources import Resources

# Some templates leave an empty pair of tags in a reply that has no reasoning.
_REASONING = re.compile(r"\s*<think>\s*(?!</think>)\S|(?!\s*</?think>).*?</think>", re.DOTALL)


class ModelHandle:
    """Describes a model without sending anything or loading weights, and opens it inside `Session.run`."""

    def __init__(
        self,
        label: str,
        options: Options,
        backend: ModelBackend,
        resources: Resources,
        *,
        overridden: Collection[str] = (),
        is_cached: bool = True,
    ) -> None:
        self.label = label
        """The spec as it may be shown or stored: a URL in it can hold a password."""
        self.options = options
        self.is_cached = is_cached
        """False if the identity does not determine the replies. Nothing stored is then used in place of asking."""
        self.served_as: set[str] = set()
        """The `model` field of the replies that came through this handle, cached ones included."""
        self._backend, self._resources, self._overridden = backend, resources, overridden
        self._usable_since_ns = 0

    @property
    def identity(self) -> Mapping[str, JsonValue]:
        """The model with its configured sampling, without secrets. One command's overrides show in `as_sent`."""
        sampling = {name: value for name, value in self.options.sampling.items() if name not in self._overridden}
        return {**hide_secret_fields(self._backend.identity()), **sampling}

    @property
    def weights(self) -> str:
        """The hub id or folder of a local model."""
        if self.options.url is not None or not self.is_cached:
            place = "behind a server" if self.options.url else "in memory"
            raise InputError(f"{self.label} is {place}, and this needs weights: give a hub id or a folder")
        return self.options.model

    def is_same_model(self, other: "ModelHandle") -> bool:
        """Whether the two differ at most in how they are asked."""
        asking = dict.fromkeys(("thinking", "extra"))
        return {**self._backend.identity(), **asking} == {**other._backend.identity(), **asking}

    def as_sent(self, request: Request) -> dict[str, JsonValue]:
        """The request's sampling, after the model's options and without what its server has refused so far."""
        sampling = hide_secret_fields(self._backend.sampling(self.options.apply(request)))
        return sampling if self.options.thinking is None else {"thinking": self.options.thinking, **sampling}

    def expect(self, requests: Iterable[Request], *, reply_tokens: int, share: float = 1.0) -> None:
        """Add the uncached requests to the forecast, each with the probability `share`. Sends nothing."""
        account = self._resources.account(self.label, self.options)
        model_digest = digest(self._backend.identity())
        seen: set[bytes] = set()
        with closing(self._resources.cache):
            for request in map(self.options.apply, requests):
                key = request_key(model_digest, request)
                if reply := self._saved(key):
                    account.count_cached(reply)
                elif key not in seen:
                    seen.add(key)
                    completion_tokens = min(reply_tokens, request.max_tokens)
                    account.expected.add(share, share * estimate_tokens(request.all_text), share * completion_tokens)

    def has_reply(self, request: Request) -> bool:
        """Whether asking would send nothing."""
        key = request_key(digest(self._backend.identity()), self.options.apply(request))
        return self._saved(key) is not None

    async def open(self) -> Model:
        return self._resources.open_once(self, lambda: _OpenModel(self, self._backend, self._resources))

    def ignore_earlier_replies(self) -> None:
        """From now on, ask again for what is cached, unless the model is local or has a `revision`.

        The check of cached replies notices only an evident change. Use this where a subtle one would matter too.
        """
        if self.may_have_changed:
            self._usable_since_ns = time.time_ns()

    @property
    def may_have_changed(self) -> bool:
        """Whether other weights can stand behind the same identity, and the user has not vouched for them."""
        is_vouched_for = self.options.revision is not None or self._resources.settings.trust_cache
        return self.options.url is not None and not is_vouched_for

    @property
    def asks_afresh(self) -> bool:
        return self._resources.settings.fresh or self._usable_since_ns > 0

    def can_use(self, saved: Reply) -> bool:
        """Whether a saved reply may be used in place of asking."""
        if self.options.url is not None and saved.may_be_filtered:
            return False
        return saved.saved_ns >= self._usable_since_ns

    def _saved(self, key: bytes) -> Reply | None:
        reply = self._resources.cache.get(key)
        return reply if reply and self.can_use(reply) else None


class _OpenModel:
    """A model with a handle's options applied. It is asked only for replies that are not in the cache."""

    def __init__(self, handle: ModelHandle, backend: ModelBackend, resources: Resources) -> None:
        self._model = backend.open()
        self.name, self.identity, self.window = handle.label, handle.identity, self._model.window
        self._handle, self._resources, self._cache = handle, resources, resources.cache_thread()
        self._account = resources.account(handle.label, handle.options)
        self._digest = digest(self._model.identity)
        # Local replies cost nothing, and batches have their receipts.
        self._reserves = handle.options.backend == "served"
        self._swap_watch: SwapWatch | None = None
        if handle.may_have_changed and isinstance(backend, ServedBackend):
            self._swap_watch = resources.open_once(("swap watch", self._digest), backend.swap_watch)

    async def ask(self, request: Request) -> Reply:
        request = self._handle.options.apply(request)
        if request.candidates and self._handle.options.batch:
            raise NoLogprobsError(f"logprobs are not read from batches: give {self.name} batch = false")
        if self._handle.is_cached:
            key, send = request_key(self._digest, request), partial(self._send, request)
            reply = await self._cache.get_or_ask(key, send, self._handle.can_use, reserve=self._reserves)
        else:
            reply = await self._send(request)
        if reply.cached:
            if self._swap_watch:
                await self._swap_watch.before_using(request, reply)
            self._account.count_cached(reply)
        self._warn_of_surprises(reply)
        return reply

    async def _send(self, request: Request) -> Reply:
        if self._swap_watch is None:
            return await ask_model(self._model, request)
        await self._swap_watch.before_asking(afresh=self._handle.asks_afresh)
        reply = await ask_model(self._model, request)
        await self._swap_watch.before_saving()
        return reply

    def _warn_of_surprises(self, reply: Reply) -> None:
        """Warn of replies that come from another model, or in another way, than the run will claim."""
        names = self._handle.served_as
        if reply.model and reply.model not in names:
            names.add(reply.model)
            if len(names) == 2:
                both = " and ".join(sorted(names))
                self._resources.warn_once(f"{self.name} has answered as both {both}, so its replies may mix two models")
        if self._handle.options.thinking is False and (reply.reasoning_tokens or _REASONING.match(reply.text)):
            advice = "a cached reply does, and --fresh asks again" if reply.cached else "it may need more max_tokens"
            self._resources.warn_once(f"{self.name} reasons although thinking is off: {advice}")

    async def close(self) -> None:
        """The model behind it may serve other handles, and is closed by the session."""
