"""`formatmix eval` beside lm-eval and Inspect against a loopback server that answers at once, then at the paper's size.

    python -m benchmarks.serving [--items 300] [--peers lm-eval Inspect] [--large 11842] [--rounds 1]

An item is twelve requests. Each peer runs at the concurrency that served it best in a shorter trial. Whole-process
times include start-up; the sustained rate is the server's count, from the first request to the last.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from benchmarks.harness import FORMATMIX, Command, compare, measure
from formatmix.core.hashing import draw
from formatmix.integrations.export import export
from formatmix.storage.folders import Corpus
from tests.samples import sum_corpus

TRIAL_ITEMS = 30
CONCURRENCIES = (8, 32, 128)


class Server:
    """Right seven times in ten. It is a bare protocol, so that it takes little CPU from the client being timed."""

    def __init__(self) -> None:
        self.replies: dict[str, str] = {}
        self._runs: list[list[float]] = [[]]
        loop = asyncio.new_event_loop()
        listener = loop.run_until_complete(loop.create_server(lambda: _Connection(self), "127.0.0.1", 0, backlog=2048))
        self.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def learn(self, corpus: Corpus) -> Corpus:
        for variant in corpus.variants():
            right = variant.target
            self.replies[variant.prompt] = right if draw(variant.id) < 0.7 else f"The answer is {len(variant.prompt)}."
        return corpus

    def count_into(self, runs: list[list[float]]) -> None:
        """Add a run, and note in it when each request arrives from now on."""
        runs.append([])
        self._runs = runs

    def answer(self, request: bytes) -> bytes:
        self._runs[-1].append(time.perf_counter())
        message = {"role": "assistant", "content": self.replies[json.loads(request)["messages"][-1]["content"]]}
        completion = {
            "id": "0",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 55},
        }
        body = json.dumps(completion).encode()
        return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


class _Connection(asyncio.Protocol):
    def __init__(self, server: Server) -> None:
        self._server, self._received = server, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, ended, body = self._received.partition(b"\r\n\r\n")
        if ended and len(body) >= int(head.lower().partition(b"content-length:")[2].split()[0]):
            self._received = b""
            self._transport.write(self._server.answer(body))


def formatmix(server: Server, corpus: Corpus, out: Path) -> Sequence[object]:
    return [*FORMATMIX, "eval", corpus.path, "--model", f"m@{server.url}", "--out", out / "run"]


def lm_eval(server: Server, corpus: Corpus, concurrency: int, out: Path) -> Sequence[object]:
    task = export(corpus, "lm-eval", corpus.path.with_suffix(".lm-eval"))
    model = f"model=m,base_url={server.url}/chat/completions,num_concurrent={concurrency}"
    return [
        *(sys.executable, "-m", "lm_eval", "--model", "local-chat-completions", "--model_args", model),
        *("--tasks", task / "formatmix.yaml", "--apply_chat_template", "--log_samples", "--output_path", out),
    ]


def inspect(server: Server, corpus: Corpus, concurrency: int, out: Path) -> Sequence[object]:
    task = export(corpus, "inspect", corpus.path.with_suffix(".inspect"))
    return [
        *(sys.executable, "-m", "inspect_ai", "eval", os.path.relpath(task / "task.py")),
        *("--model", "openai-api/loopback/m", "--model-base-url", server.url, "--max-connections", concurrency),
        *("--display", "none", "--no-log-realtime", "--log-dir", out),
    ]


Peer = Callable[[Server, Corpus, int, Path], Sequence[object]]
PEERS: dict[str, Peer] = {"lm-eval": lm_eval, "Inspect": inspect}


def rate(arrivals: list[float], corpus: Corpus) -> float:
    if len(arrivals) != (expected := sum(1 for _ in corpus.variants())):
        sys.exit(f"a run sent {len(arrivals)} requests, and its corpus has {expected}")
    return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])


def best_concurrency(name: str, server: Server, corpus: Corpus, concurrencies: Sequence[int], work: Path) -> int:
    if len(concurrencies) == 1:
        return concurrencies[0]
    rates = {}
    for concurrency in concurrencies:
        runs: list[list[float]] = []
        server.count_into(runs)
        measure(PEERS[name](server, corpus, concurrency, work / f"{name}-{concurrency}"))
        rates[concurrency] = rate(runs[0], corpus)
        print(f"trial: {name}, {concurrency} at once: {rates[concurrency]:,.0f} requests a second", flush=True)
    return max(rates, key=rates.__getitem__)


def race(
    server: Server, entries: dict[str, tuple[Corpus, Command]], *, rounds: int, work: Path, packages: Sequence[str] = ()
) -> None:
    runs: dict[str, list[list[float]]] = {name: [] for name in entries}

    def counted(name: str, out: Path) -> Sequence[object]:
        server.count_into(runs[name])
        return entries[name][1](out)

    timings = compare({name: partial(counted, name) for name in entries}, rounds=rounds, work=work, packages=packages)
    print("\n| | requests | a second, sustained | range | a second, whole process |\n|---|---|---|---|---|")
    for name, (corpus, _) in entries.items():
        count = len(runs[name][0])
        rates = sorted(rate(arrivals, corpus) for arrivals in runs[name])
        sustained = f"{statistics.median(rates):,.0f} | {rates[0]:,.0f} to {rates[-1]:,.0f}"
        print(f"| {name} | {count:,} | {sustained} | {count / timings[name].median:,.0f} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, default=300, help="items in the comparison with the peers")
    parser.add_argument(
        "--large", type=int, default=11_842, help="items in the large run, which a tenth precedes; 0 for none"
    )
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--concurrency", type=int, nargs="+", default=CONCURRENCIES, help="what the peers try")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    server = Server()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ.update(LOOPBACK_API_KEY="unused", OPENAI_API_KEY="unused", HF_HUB_OFFLINE="1")
        os.environ["HF_DATASETS_CACHE"] = str(work / "datasets")

        def corpus_of(items: int) -> Corpus:
            return server.learn(sum_corpus(work / f"corpus-{items}", test=items))

        trial, corpus = corpus_of(min(TRIAL_ITEMS, arguments.items)), corpus_of(arguments.items)
        entries: dict[str, tuple[Corpus, Command]] = {"formatmix": (corpus, partial(formatmix, server, corpus))}
        for name in arguments.peers:
            best = best_concurrency(name, server, trial, arguments.concurrency, work)
            entries[f"{name} at {best}"] = (corpus, partial(PEERS[name], server, corpus, best))
        race(server, entries, rounds=arguments.rounds, work=work, packages=("aiohttp", "lm-eval", "inspect-ai"))

        if not arguments.large:
            return
        sizes = {f"{items} items": corpus_of(items) for items in (max(arguments.large // 10, 1), arguments.large)}
        entries = {name: (corpus, partial(formatmix, server, corpus)) for name, corpus in sizes.items()}
        race(server, entries, rounds=arguments.rounds, work=work)


if __name__ == "__main__":
    main()
