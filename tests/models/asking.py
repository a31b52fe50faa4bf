"""What the tests of the model layer share."""

import asyncio
import json
from collections import Counter

from formatmix.models.protocol import Request, RequestError
from formatmix.models.session import Session


def configure(folder, **models):
    """Write formatmix.toml with a table for each model."""

    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(inner)}" for key, inner in value.items()) + "}"
        return json.dumps(value)

    path = folder / "formatmix.toml"
    path.write_text("[models]\n" + "".join(f"{name} = {toml(table)}\n" for name, table in models.items()))
    return path


def numbered(count):
    return [f"prompt {number}" for number in range(count)]


async def outcomes(model, requests):
    """Ask all at once. Gives each reply's text, or its RequestError."""

    async def one(request):
        try:
            return (await model.ask(Request(request, 16) if isinstance(request, str) else request)).text
        except RequestError as error:
            return error

    return await asyncio.gather(*map(one, requests))


def ask(spec, requests, session=None):
    """`spec` may be a handle of the session."""
    session = session or Session()

    async def work():
        return await outcomes(await (session.model(spec).open() if isinstance(spec, str) else spec.open()), requests)

    return session.run(work())


def echo(model, prompt):
    return prompt


def first_then_echo(*answers):
    """A script that gives each prompt these answers in turn, and then the prompt itself."""
    asked = Counter()

    def reply(model, prompt):
        asked[prompt] += 1
        return answers[asked[prompt] - 1] if asked[prompt] <= len(answers) else prompt

    return reply
