import asyncio
import gc
import os
import signal
import threading
import time

import pytest

from formatmix.core.errors import InputError
from formatmix.core.records import Message
from formatmix.models.cache.database import Cache
from formatmix.models.function import FunctionModel
from formatmix.models.protocol import Request
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo, numbered, outcomes
from tests.scripted_server import HANG, ScriptedServer, status


def in_a_notebook(function):
    async def cell():
        return function()

    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(cell())
    finally:
        loop.close()


def test_a_session_runs_under_a_running_loop_and_then_again():
    session = Session()
    with ScriptedServer(echo) as server:
        assert in_a_notebook(lambda: ask(server.spec(), ["a"], session)) == ["a"]
        assert ask(server.spec(), ["a", "b"], session) == ["a", "b"]
    assert session.accounts[server.spec()].sent.calls == 2


def ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize("where", [in_a_notebook, lambda function: function()], ids=["notebook", "script"])
def test_the_first_ctrl_c_lets_calls_land_so_that_none_is_paid_twice(where):
    async def interrupt_once(model, prompt):
        if prompt == "prompt 20":
            ctrl_c()
        await asyncio.sleep(0.1)
        return prompt

    session = Session()
    with ScriptedServer(interrupt_once) as server:
        with pytest.raises(KeyboardInterrupt):
            where(lambda: ask(server.spec(), numbered(200), session))
        assert len(server.requests) < 200
        server.reply = echo
        assert ask(server.spec(), numbered(200), session) == numbered(200)
    assert len(server.requests) == 200


def test_the_second_ctrl_c_does_not_wait(caplog):
    async def interrupt_twice(model, prompt):
        ctrl_c()
        while "Ctrl-C again" not in caplog.text:
            await asyncio.sleep(0.01)
        ctrl_c()
        return HANG

    caplog.set_level("INFO", "formatmix")
    with ScriptedServer(interrupt_twice, delay=0.05) as server, pytest.raises(KeyboardInterrupt):
        ask(server.spec(), ["a"])
    assert len(server.requests) == 1


def test_a_run_leaves_the_process_as_it_found_it():
    def state():
        threads = [thread.name for thread in threading.enumerate()]
        loop = asyncio.get_event_loop_policy().get_event_loop()
        return (
            gc.get_threshold(),
            signal.getsignal(signal.SIGINT),
            dict(os.environ),
            threads,
            loop,
        )

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    try:
        with ScriptedServer(echo) as server:
            before, frozen = state(), gc.get_freeze_count()
            ask(server.spec(), numbered(20))
            assert state() == before
            # A frozen object is still freed when its last reference goes, so the count may fall by a few.
            assert 0 <= frozen - gc.get_freeze_count() < 100
    finally:
        asyncio.set_event_loop(None)
        loop.close()


def test_overrides_leave_the_same_model_as_a_judge_alone(tmp_path):
    with ScriptedServer(echo) as server:
        session = Session(configure(tmp_path, m={"url": server.url, "max_tokens": 99}))
        judge, tested = session.model("m"), session.model("m", max_tokens=4, temperature=0.5, thinking=None)
        for handle in (tested, judge):
            ask(handle, ["a"], session)
        ask(session.model("m", thinking=True), ["a"], session)
    assert [(r.body["max_tokens"], r.body["temperature"]) for r in server.requests] == [(4, 0.5), (99, 0), (99, 0)]
    assert judge.identity == {**tested.identity, "max_tokens": 99}
    assert tested.as_sent(Request("", 16)) == {"max_tokens": 4, "temperature": 0.5, "top_p": 1.0}
    assert judge.is_same_model(session.model("m", thinking=True))


def test_an_override_has_the_cache_key_of_the_request_that_it_makes():
    session = Session()
    with ScriptedServer(echo) as server:
        ask(server.spec(), [Request("a", 4)], session)
        ask(session.model(server.spec(), max_tokens=4), ["a"], session)
    assert len(server.requests) == 1


def test_a_models_rate_limit_holds_for_its_roles_together(tmp_path):
    async def both():
        handles = session.model("m"), session.model("m", thinking=True)
        await asyncio.gather(*[outcomes(await handle.open(), numbered(3)) for handle in handles])

    with ScriptedServer(echo) as server:
        session, started = (
            Session(configure(tmp_path, m={"url": server.url, "requests_per_minute": 1200})),
            time.monotonic(),
        )
        session.run(both())
    assert server.requests[5].at - started >= 0.25


def test_a_temperature_that_was_refused_earlier_is_still_sent_when_the_user_sets_it():
    session = Session()
    with ScriptedServer(
        lambda *_: status(400, "no temperature") if "temperature" in server.requests[-1].body else ""
    ) as server:
        ask(server.spec(), ["a"])
        with pytest.raises(InputError, match="no temperature"):
            ask(session.model(server.spec(), temperature=0.7), ["a"], session)


def test_a_bad_override_is_named():
    with pytest.raises(InputError, match="temperature"):
        Session().model("m@http://127.0.0.1:8000/v1", temperature=-1)


def test_a_function_is_asked_in_lists_and_never_through_the_cache():
    calls, session = [], Session()

    def policy(prompts):
        calls.append(prompts)
        return [f"step {len(calls)}"] * len(prompts)

    assert [ask(session.adopt(policy), ["a", "b"], session) for _ in range(2)] == [["step 1"] * 2, ["step 2"] * 2]
    ask(session.adopt(policy), [Request("a", 4, context=(Message(role="system", content="s"),))], session)
    assert calls[1:] == [["a", "b"], [[{"role": "system", "content": "s"}, {"role": "user", "content": "a"}]]]
    assert not Cache().path.exists()


def test_a_ready_made_model_can_use_the_cache_outside_the_budget():
    calls = []
    for session in (Session(max_calls=0), Session(max_calls=0)):
        assert ask(session.cached(FunctionModel(lambda prompts: calls.append(1) or prompts)), ["a"], session) == ["a"]
    assert len(calls) == 1


@pytest.mark.parametrize("returned", ["ab", ["a"], [1, 2], None])
def test_a_function_that_returns_something_else_is_told_so(returned):
    session = Session()
    with pytest.raises(InputError, match="one string for each prompt"):
        ask(session.adopt(lambda prompts: returned), ["a", "b"], session)


def test_a_handle_opens_once_and_has_the_identity_that_was_promised(tmp_path):
    session = Session(configure(tmp_path, m={"url": "http://127.0.0.1:8000/v1", "top_p": 0.5}))

    handle = session.model("m")

    async def twice():
        return await handle.open(), await handle.open()

    one, two = session.run(twice())
    assert one is two
    assert (
        one.identity == session.model("m").identity == {"url": "http://127.0.0.1:8000/v1", "model": "m", "top_p": 0.5}
    )


def test_an_unknown_model_lists_the_configured_ones(tmp_path):
    session = Session(configure(tmp_path, qwen={"url": "http://127.0.0.1:8000/v1"}))
    with pytest.raises(InputError, match="configured models are qwen"):
        _ = session.model(str(tmp_path / "absent")).identity
