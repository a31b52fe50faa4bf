"""What a model is to the rest of formatmix: one asynchronous call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from pydantic import JsonValue

from formatmix.core.records import Message


@dataclass(frozen=True, slots=True)
class Request:
    """One user message, with the sampling that its task asks for. A model's own options take precedence."""

    prompt: str
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    json: bool = False
    """The reply should be one JSON object. The caller still validates it."""
    sample: int = 0
    """Tells deliberate repeats of one request apart, in the cache and in a sampler's seed."""
    context: tuple[Message, ...] = ()
    """The turns before the prompt: a system message and few-shot examples."""
    schema: str | None = None
    """A JSON Schema, as JSON text, that the reply follows wherever the back end can enforce one."""
    candidates: tuple[str, ...] = ()
    """Words whose probabilities as the first token are wanted in place of a reply. See `models.next_token`."""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The whole conversation, in the form that chat templates and servers take."""
        turns = [{"role": message.role, "content": message.content} for message in self.context]
        return [*turns, {"role": "user", "content": self.prompt}]

    @property
    def all_text(self) -> str:
        """All that a server counts as the prompt's tokens."""
        return "".join([*(message.content for message in self.context), self.prompt, self.schema or ""])


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """Reasoning that the model or its template set apart stands first, between <think> tags."""
    finish_reason: str
    """`stop`, or `length` where the token limit cut the reply off."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: bool = field(default=False, compare=False)
    model: str | None = field(default=None, compare=False)
    """The `model` field of a server's reply, which may be empty. None for local replies and those of release 0.1."""
    reasoning_tokens: int = field(default=0, compare=False)
    """What a server says it spent on reasoning, shown or not. The cache does not keep it."""
    next_tokens: tuple[tuple[str, float], ...] = field(default=(), compare=False)
    """Tokens that could have begun the reply, with their probabilities. The cache does not keep them."""
    saved_ns: int = field(default=0, compare=False)
    """When a cached reply was saved, in nanoseconds since 1970."""
    may_be_filtered: bool = field(default=False, compare=False)
    """The reply is empty and was cached by release 0.1, which saved some replies that a filter had blocked as empty."""


class RequestError(Exception):
    """One request failed for good. It is never cached and never a wrong answer; other requests go on."""


class BudgetError(RequestError):
    """The request was not sent, because the command's budget is spent."""


@runtime_checkable
class Model(Protocol):
    @property
    def name(self) -> str:
        """What the user calls it. Holds no secret."""

    @property
    def identity(self) -> Mapping[str, JsonValue]:
        """All that decides a reply apart from the request: endpoint, weights, template, dtype, options.

        It is JSON, part of the cache key, recorded in manifests, and holds no secret.
        """

    @property
    def window(self) -> int:
        """How many calls a caller should keep waiting at once for the model to work at full speed."""

    async def ask(self, request: Request) -> Reply:
        """Raise RequestError where this request failed, and InputError where none can succeed."""

    async def close(self) -> None:
        """Let go of connections and memory."""
