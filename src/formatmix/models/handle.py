"""One model with its options, as a stage receives it."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from functools import partial

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log
from formatmix.models.backends import ModelBackend, Resources
from formatmix.models.cache.database import request_key
from formatmix.models.config import Options
from formatmix.models.money import estimate_tokens
from formatmix.models.next_token import NoLogprobsError, ask_for_probabilities
from formatmix.models.protocol import Model, Reply, Request
from formatmix.models.secrets import hide_secret_fields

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
        """False where the identity does not settle the replies. Then nothing stored may stand in for asking."""
        self.served_as: set[str] = set()
        """The `model` field of the replies that came through this handle, cached ones included."""
        self._backend, self._resources, self._overridden = backend, resources, overridden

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
        """Add to the forecast `share` of the requests that the cache lacks. Sends nothing."""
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
        return self._resources.open_once(self, lambda: _OpenModel(self, self._backend.open(), self._resources))

    def _saved(self, key: bytes) -> Reply | None:
        reply = self._resources.cache.get(key)
        return None if reply and self.options.url and reply.may_be_filtered else reply


class _OpenModel:
    """A model with a handle's options applied, which is asked only what is neither saved nor already on its way."""

    def __init__(self, handle: ModelHandle, model: Model, resources: Resources) -> None:
        self.name, self.identity, self.window = handle.label, handle.identity, model.window
        self._handle, self._model, self._cache = handle, model, resources.cache_thread()
        self._account = resources.account(handle.label, handle.options)
        self._digest = digest(model.identity)
        self._is_served = handle.options.url is not None
        # Local replies cost nothing, and batches have their receipts.
        self._reserves = self._is_served and not handle.options.batch
        self._watches_for_reasoning = handle.options.thinking is False

    async def ask(self, request: Request) -> Reply:
        request = self._handle.options.apply(request)
        if request.candidates and self._handle.options.batch:
            raise NoLogprobsError(f"logprobs are not read from batches: give {self.name} batch = false")
        send = partial(ask_for_probabilities, self._model) if request.candidates else self._model.ask
        if self._handle.is_cached:
            key, ask = request_key(self._digest, request), partial(send, request)
            reply = await self._cache.get_or_ask(key, ask, is_served=self._is_served, among_commands=self._reserves)
        else:
            reply = await send(request)
        if reply.cached:
            self._account.count_cached(reply)
        self._watch(reply)
        return reply

    def _watch(self, reply: Reply) -> None:
        """Warn of replies that come from another model, or in another way, than the run will claim."""
        names = self._handle.served_as
        if reply.model and reply.model not in names:
            names.add(reply.model)
            if len(names) == 2:
                log.warning(
                    "%s has answered as both %s, so its replies may mix two models",
                    self.name,
                    " and ".join(sorted(names)),
                )
        if self._watches_for_reasoning and (reply.reasoning_tokens or _REASONING.match(reply.text)):
            self._watches_for_reasoning = False
            advice = "a cached reply does, and --fresh asks again" if reply.cached else "it may need more max_tokens"
            log.warning("%s reasons although thinking is off: %s", self.name, advice)

    async def close(self) -> None:
        """The model behind it may serve other handles, and is closed by the session."""
