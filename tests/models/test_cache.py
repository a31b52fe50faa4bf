import asyncio
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from formatmix.core.errors import InputError
from formatmix.models.cache.database import Cache
from formatmix.models.protocol import Reply, Request
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo, outcomes
from tests.scripted_server import HANG, ScriptedServer, status


def test_every_part_of_a_request_is_in_the_key():
    base = Request("a", 16)
    changes = {"prompt": "b", "max_tokens": 17, "temperature": 1.0, "top_p": 0.5, "json": True, "sample": 1}
    requests = [base, replace(base, temperature=0), *(replace(base, **{k: v}) for k, v in changes.items())]
    with ScriptedServer() as server:
        ask(server.spec(), requests)
        ask(server.spec(), requests)
    assert len(server.requests) == 1 + len(changes)


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"model": "other"}, 2),
        ({"revision": "2"}, 2),
        ({"thinking": True}, 2),
        ({"temperature": 0.5}, 2),
        ({"extra": {"seed": 1}}, 2),
        ({"timeout": 50, "max_concurrency": 2, "input_price": 1, "output_price": 1}, 1),
    ],
)
def test_only_options_that_decide_a_reply_are_in_the_key(tmp_path, change, calls):
    with ScriptedServer() as server:
        ask(server.spec("m"), ["a"])
        ask("m", ["a"], Session(configure(tmp_path, m={"url": server.url, **change})))
    assert len(server.requests) == calls


def test_the_endpoint_is_in_the_key_and_its_password_is_not():
    with ScriptedServer() as one, ScriptedServer() as two:
        for spec in (one.spec(), one.spec() + "?key=first-key", one.spec() + "?deployment=b", two.spec()):
            ask(spec, ["a"])
    assert (len(one.requests), len(two.requests)) == (2, 1)


def test_identical_requests_in_flight_share_one_call_and_its_failure():
    with ScriptedServer(lambda model, prompt: status(400) if prompt == "bad" else prompt, delay=0.02) as server:
        results = ask(server.spec(), ["a"] * 20 + ["bad"] * 20)
    assert results[:20] == ["a"] * 20
    assert all("HTTP 400" in str(error) for error in results[20:])
    assert len(server.requests) == 2


def test_a_twin_takes_over_from_a_cancelled_request():
    session = Session()

    async def work():
        model = await session.model(server.spec()).open()
        first, twin = (asyncio.create_task(outcomes(model, ["a"])) for _ in range(2))
        while not server.in_flight:
            await asyncio.sleep(0.005)
        first.cancel()
        return await twin

    with ScriptedServer(lambda model, prompt: HANG if len(server.requests) == 1 else prompt) as server:
        assert session.run(work()) == ["a"]


def test_fresh_asks_once_more_and_its_reply_stays():
    with ScriptedServer(lambda model, prompt: str(len(server.requests))) as server:
        old, fresh = ask(server.spec(), ["a"]), Session(fresh=True)
        later = [ask(server.spec(), ["a"], session) for session in (fresh, fresh, Session())]
    assert (old, later) == (["1"], [["2"]] * 3)


def test_two_commands_go_on_with_the_reply_that_was_saved_first():
    with closing(Cache()) as one, closing(Cache()) as two:
        assert one.exchange([b"key"], {b"key": Reply("one\0", "stop")}) == {}
        assert two.exchange([b"key"], {b"key": Reply("two", "stop")}) == {b"key": Reply("one\0", "stop")}


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_cache_is_named_and_left_alone(start):
    with ScriptedServer(echo) as server:
        ask(server.spec(), ["a"])
        path = Cache().path
        damaged = path.read_bytes()[:start].ljust(path.stat().st_size, b"x")
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"replies\.sqlite is damaged"):
            ask(server.spec(), ["a"])
    assert path.read_bytes() == damaged


def test_a_cache_of_a_later_release_is_refused():
    path = Cache().path
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        Cache().get(b"key")


def test_a_file_in_the_folders_place_is_named():
    Cache().path.parent.touch()
    with pytest.raises(InputError, match="set FORMATMIX_CACHE to a folder"):
        Cache().get(b"key")
