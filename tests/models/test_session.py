import asyncio
import signal
import threading

import pytest

from formatmix.errors import InputError
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo
from tests.scripted_server import HANG, ScriptedServer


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


@pytest.mark.parametrize("where", [in_a_notebook, lambda function: function()], ids=["notebook", "script"])
def test_ctrl_c_ends_a_run_and_leaves_the_session_usable(where):
    def interrupt(model, prompt):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return HANG

    session = Session()
    # A process that a shell started in the background ignores this signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ScriptedServer(interrupt, delay=0.05) as server:
            with pytest.raises(KeyboardInterrupt):
                where(lambda: ask(server.spec(), ["a"], session))
            server.reply = echo
            assert ask(server.spec(), ["a"], session) == ["a"]
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_spec_opens_once_and_has_the_identity_that_was_promised(tmp_path):
    session = Session(configure(tmp_path, m={"url": "http://127.0.0.1:8000/v1", "top_p": 0.5}))

    async def twice():
        return await session.open("m"), await session.open("m")

    one, two = session.run(twice())
    assert one is two
    assert one.identity == session.identity("m") == {"url": "http://127.0.0.1:8000/v1", "model": "m", "top_p": 0.5}


def test_an_unknown_model_lists_the_configured_ones(tmp_path):
    session = Session(configure(tmp_path, qwen={"url": "http://127.0.0.1:8000/v1"}))
    with pytest.raises(InputError, match="configured models are qwen"):
        session.identity(str(tmp_path / "absent"))
