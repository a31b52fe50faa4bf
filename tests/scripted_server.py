"""A loopback OpenAI-compatible server whose replies and faults a test decides.

    with ScriptedServer(reply=lambda model, prompt: "B") as server:
        cli("eval", corpus, "--model", server.spec("m"), "--out", run)
    assert len(server.requests) == 120

`reply` may be a coroutine function. It returns the text, a `completion(...)`, a `status(...)` or a value of `FAULTS`.
`status(400)` fails a request at once; the faults that a client retries take some seconds to fail for good.
Cached prompts that are asked again to check the model are listed in `rechecks`, and not in `requests`.
"""

import asyncio
import inspect
import math
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web


@dataclass(frozen=True)
class Answer:
    status: int = 200
    body: dict | bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Received:
    model: str
    prompt: str
    body: dict
    headers: dict
    path: str
    at: float


def completion(content, finish_reason="stop", usage=(10, 5), **message):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": content}}
    choice["message"].update(message)
    body = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Answer(body=body)


def next_tokens(probabilities):
    """A reply of one token, with the logprobs of these tokens."""
    listed = [{"token": token, "logprob": math.log(probability)} for token, probability in probabilities.items()]
    answer = completion(max(probabilities, key=probabilities.get), "length", usage=(10, 1))
    answer.body["choices"][0]["logprobs"] = {"content": [{**listed[0], "top_logprobs": listed}]}
    return answer


def status(code, /, message="scripted failure", headers=None, **error):
    return Answer(code, {"error": {"message": message, **error}}, headers or {})


CUT, HANG = object(), object()

FAULTS = {
    "429": status(429, "slow down", {"retry-after-ms": "10"}),
    "500": status(500),
    "error inside a 200": status(200, "the provider failed", code=502),
    "cut connection": CUT,
    "hang": HANG,
    "broken JSON": Answer(body=b'{"choices": [{"mess'),
    "null content": completion(None),
}


class ScriptedServer:
    def __init__(self, reply=lambda model, prompt: "text", *, delay=0.0, capacity=None, key=None, port=0):
        """Past `capacity` requests at once it answers 429. With a `key` it answers 401 to any other."""
        self.reply, self.delay, self.capacity, self.key, self.port = reply, delay, capacity, key, port
        self.requests, self.rechecks = [], []
        self.in_flight = self.most_in_flight = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def spec(self, model="m"):
        return f"{model}@{self.url}"

    def routes(self):
        return [web.post("/v1/chat/completions", self._handle)]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**26)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._runner.setup())
        self._call(web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start())
        self.port = self._runner.addresses[0][1]
        return self

    def __exit__(self, *_):
        self._call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _handle(self, request):
        body = await request.json()
        prompt = body["messages"][-1]["content"]
        received = Received(body["model"], prompt, body, dict(request.headers), request.path_qs, time.monotonic())
        is_recheck = request.headers.get("X-Formatmix-Purpose") == "recheck"
        (self.rechecks if is_recheck else self.requests).append(received)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = await self._answer(received)
        finally:
            self.in_flight -= 1
        if answer is CUT:
            request.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"choices"')
            request.transport.close()
            return web.Response()
        if isinstance(answer.body, bytes):
            headers = {"Content-Type": "application/json", **answer.headers}
            return web.Response(body=answer.body, status=answer.status, headers=headers)
        return web.json_response(answer.body, status=answer.status, headers=answer.headers)

    async def _answer(self, received):
        offered = received.headers.get("Authorization", "")
        if self.key and offered != f"Bearer {self.key}":
            return status(401, f"Incorrect API key provided: {offered}")
        if self.capacity and self.in_flight > self.capacity:
            return FAULTS["429"]
        if self.delay:
            await asyncio.sleep(self.delay)
        answer = self.reply(received.model, received.prompt)
        if inspect.isawaitable(answer):
            answer = await answer
        if answer is HANG:
            await asyncio.Event().wait()
        return completion(answer) if isinstance(answer, str) else answer
