"""Ask a model how likely each of a few words is to begin its reply. This takes one pass and generates nothing."""

import json
from collections.abc import Sequence
from dataclasses import replace

from formatmix.core.errors import InputError
from formatmix.core.records import Message
from formatmix.models.protocol import Model, Reply, Request


class NoLogprobsError(InputError):
    """The model writes replies, but does not tell the probabilities of its tokens."""


def next_token_request(prompt: str, candidates: Sequence[str], context: Sequence[Message] = ()) -> Request:
    # Some servers report probabilities after the temperature is applied, and a temperature of 1 changes nothing.
    return Request(prompt, max_tokens=1, temperature=1.0, context=tuple(context), candidates=tuple(candidates))


async def next_token_probabilities(
    model: Model, prompt: str, candidates: Sequence[str], context: Sequence[Message] = ()
) -> list[float]:
    """Return the probability that the reply begins with each candidate, with or without a space before it.

    `model` is one that a session has opened, and each candidate is a single token, such as a letter or "Yes". The
    probabilities are shares of the whole vocabulary, so they need not add up to 1. A server lists only its 20
    likeliest tokens, and a candidate that is not among them gets 0.

    Raises:
        NoLogprobsError: The server or function gives no probabilities.
        RequestError: This one request failed.
    """
    reply = await model.ask(next_token_request(prompt, candidates, context))
    probabilities: list[float] = json.loads(reply.text)
    return probabilities


async def ask_model(model: Model, request: Request) -> Reply:
    """Ask a back end. The probabilities of any candidates become the reply's text, which is what the cache keeps."""
    reply = await model.ask(request)
    if not request.candidates:
        return reply
    if not reply.next_tokens:
        raise NoLogprobsError(
            f"{model.name} returned no logprobs, so the probabilities of its next token are unknown. "
            "Use a local model, or a server that returns logprobs, such as vLLM, SGLang or llama.cpp"
        )
    probabilities = [
        sum(probability for token, probability in reply.next_tokens if token.strip() == candidate)
        for candidate in request.candidates
    ]
    return replace(reply, text=json.dumps(probabilities), finish_reason="stop")
