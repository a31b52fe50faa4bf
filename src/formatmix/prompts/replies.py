"""Ask a model for one JSON object, and read it."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from formatmix.core.text import tidy
from formatmix.models.protocol import Model, Request, RequestError

ATTEMPTS = 3
_MAX_SAMPLES = 100
# A greedy model would only repeat its unreadable reply.
_RETRY_TEMPERATURE = 0.7
_MAX_REASON = 300
_MAX_FALSE_STARTS = 100
_OBJECT_START = re.compile(r'\{\s*"')
# Reasons quote formulas, and models seldom double the backslash of \sqrt or \(.
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])|(\\)')
_decode = json.JSONDecoder(strict=False).raw_decode

Shape = TypeVar("Shape", bound=BaseModel)


class Reasoned(BaseModel):
    """A reply that gives its reason, which is kept to one short line."""

    reason: Annotated[str, BeforeValidator(lambda reason: tidy(str(reason or ""))[:_MAX_REASON])] = ""


async def ask_json(
    model: Model, request: Request, shape: type[Shape], fits: Callable[[Shape], bool] = lambda _: True
) -> Shape:
    """Ask again while the reply is unreadable, then raise RequestError: no reading is ever guessed.

    Unreadable replies in the cache use up no attempt, so that repeating a command can get past them.
    """
    attempts = 0
    while attempts < ATTEMPTS and request.sample < _MAX_SAMPLES:
        reply = await model.ask(request)
        if (found := read_json(reply.text, shape)) is not None and fits(found):
            return found
        attempts += not reply.cached
        request = replace(request, sample=request.sample + 1, temperature=max(request.temperature, _RETRY_TEMPERATURE))
    fault = "were cut off: raise its max_tokens" if reply.finish_reason == "length" else "were not the JSON asked for"
    raise RequestError(f"the replies of {model.name} {fault}")


def read_json(text: str, shape: type[Shape]) -> Shape | None:
    """The object of this shape that follows the reasoning. Gives None unless there is exactly one such value."""
    if not text.lstrip().startswith("{"):
        text = text.split("</think>", 1)[-1]
        if text.lstrip().startswith("<think>"):
            return None
    found = []
    for value in _objects(_ESCAPE.sub(lambda match: r"\\" if match[1] else match[0], text)):
        # Validated as JSON, which refuses the lone surrogates that no file could hold.
        with suppress(ValidationError):
            found.append(shape.model_validate_json(json.dumps(value)))
    return found[0] if found and all(other == found[0] for other in found) else None


def _objects(text: str) -> Iterator[object]:
    position = false_starts = 0
    while false_starts < _MAX_FALSE_STARTS and (start := _OBJECT_START.search(text, position)):
        try:
            value, position = _decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
            false_starts += 1
        else:
            yield value
