import asyncio
import time

import pytest

from formatmix.core.errors import InputError
from formatmix.core.records import Message
from formatmix.models.client import health
from formatmix.models.client.transport import MAX_REPLY_BYTES
from formatmix.models.protocol import Request, RequestError
from formatmix.models.session import Session
from tests.models.asking import ask, configure, echo, first_then_echo, numbered, outcomes
from tests.scripted_server import FAULTS, HANG, Answer, ScriptedServer, status

pytestmark = pytest.mark.usefixtures("short_pauses")


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_never_cached(tmp_path, fault):
    with ScriptedServer(first_then_echo(FAULTS[fault])) as server:
        config = configure(tmp_path, m={"url": server.url, "timeout": 0.3 if fault == "hang" else 60})
        assert ask("m", ["a"], Session(config)) == ["a"]
        server.reply = lambda model, prompt: FAULTS[fault]
        assert isinstance(ask("m", ["b"], Session(config))[0], RequestError)
        server.reply = echo
        assert ask("m", ["b"], Session(config)) == ["b"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(status(400, "maximum context length is 2048"), "context length"), ("x" * MAX_REPLY_BYTES, "limit of 4 MiB")],
    ids=["long prompt", "long reply"],
)
def test_a_hopeless_request_is_sent_once_and_others_go_on(answer, cause):
    with ScriptedServer(lambda model, prompt: answer if prompt == "bad" else prompt) as server:
        bad, good = ask(server.spec(), ["bad", "good"])
    assert (isinstance(bad, RequestError), good, len(server.requests)) == (True, "good", 2)
    assert cause in str(bad)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (status(401, "no such key"), "api_key_env.*no such key"),
        (status(404, "The model `m` does not exist"), "`m` does not exist"),
        (status(400, "max_tokens is too large"), "max_tokens is too large"),
        (Answer(body=b"<html>", headers={"Content-Type": "text/html"}), "web page"),
    ],
)
def test_a_wrong_setting_stops_everything_with_its_cause(answer, cause):
    with ScriptedServer(lambda model, prompt: answer) as server, pytest.raises(InputError, match=cause):
        ask(server.spec(), numbered(2000))
    assert len(server.requests) < 200


def test_a_wrong_url_stops_everything_with_its_cause():
    with ScriptedServer() as server, pytest.raises(InputError, match=r"HTTP 404.*ends in /v1"):
        ask(server.spec().removesuffix("/v1"), numbered(100))
    with pytest.raises(InputError, match="cannot connect"):
        ask(server.spec(), numbered(100))


def test_spent_credit_is_final():
    with ScriptedServer(lambda model, prompt: status(429, type="insufficient_quota")) as server:
        errors = ask(server.spec(), numbered(100))
    assert all("insufficient_quota" in str(error) for error in errors)
    assert len(server.requests) <= 16


def test_a_wait_of_hours_is_not_sat_out():
    with ScriptedServer(lambda model, prompt: status(429, headers={"Retry-After": "86400"})) as server:
        assert "86,400 s" in str(ask(server.spec(), ["a"])[0])


def test_a_server_that_restarts_loses_nothing():
    session, server = Session(), ScriptedServer(echo)

    async def work():
        with server:
            model = await session.model(server.spec()).open()
            await outcomes(model, ["first"])
        waiting = asyncio.create_task(outcomes(model, numbered(5)))
        await asyncio.sleep(0.6)
        with server:
            return await waiting

    assert session.run(work()) == numbered(5)


def test_a_spell_of_failing_everything_loses_nothing(tmp_path):
    def reply(model, prompt):
        return status(500) if 10 < len(server.requests) < 250 else prompt

    with ScriptedServer(reply) as server:
        session = Session(configure(tmp_path, m={"url": server.url, "max_concurrency": 20}))

        async def work():
            model = await session.model("m").open()
            return await outcomes(model, numbered(10)), await outcomes(model, numbered(30))

        assert session.run(work())[1] == numbered(30)


def test_after_a_long_outage_requests_fail_without_being_sent(monkeypatch):
    monkeypatch.setattr(health, "SHORTEST_OUTAGE", 0.2)
    session = Session()

    async def work():
        with ScriptedServer(echo) as server:
            model = await session.model(server.spec()).open()
            await outcomes(model, ["saved"])
        return await outcomes(model, [*numbered(3000), "saved"])

    *errors, saved = session.run(work())
    assert saved == "saved"
    assert all(isinstance(error, RequestError) and "cannot connect" in str(error) for error in errors)
    assert next(iter(session.accounts.values())).sent.calls < 200


def test_a_hang_is_noticed_by_the_models_own_pace(monkeypatch):
    monkeypatch.setattr(health, "SHORTEST_DEADLINE", 1)
    session, hangs_once = Session(), first_then_echo(HANG)

    async def work():
        model = await session.model(server.spec()).open()
        await outcomes(model, numbered(30))
        server.reply = hangs_once
        return await asyncio.wait_for(outcomes(model, ["late"]), 100)

    with ScriptedServer(echo) as server:
        assert session.run(work()) == ["late"]


def test_refused_fields_are_dropped_and_remembered(caplog):
    def reasoning_model(model, prompt):
        body = server.requests[-1].body
        if "max_tokens" in body:
            return status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        for name in ("temperature", "top_p", "response_format"):
            if name in body:
                return status(400, "Unsupported value", param=name)
        return prompt

    requests = [Request(f"json {number}", 16, json=True) for number in range(20)]
    with ScriptedServer(reasoning_model) as server:
        assert ask(server.spec(), requests) == [request.prompt for request in requests]
    assert Session().model(server.spec()).as_sent(requests[0]) == {"max_completion_tokens": 16}
    assert caplog.text.count("refuses temperature") == 1


def test_a_system_message_and_shots_go_before_the_prompt():
    turns = [("system", "Be brief."), ("user", "1+1?"), ("assistant", "2")]
    with ScriptedServer(echo) as server:
        context = tuple(Message(role=role, content=content) for role, content in turns)
        ask(server.spec(), [Request("2+2?", 16, context=context)])
    assert [(turn["role"], turn["content"]) for turn in server.requests[0].body["messages"]] == [
        *turns,
        ("user", "2+2?"),
    ]


@pytest.mark.parametrize("takes", ["json_schema", "json_object", None])
def test_a_schema_falls_back_to_what_the_server_takes(takes):
    def mode(request):
        return request.body.get("response_format", {}).get("type")

    def reply(model, prompt):
        return (
            "{}" if mode(server.requests[-1]) in (takes, None) else status(400, "This response_format is unavailable")
        )

    with ScriptedServer(reply) as server:
        for prompt in ("JSON, please", "JSON again"):
            assert ask(server.spec(), [Request(prompt, 16, json=True, schema='{"type": "object"}')]) == ["{}"]
    assert server.requests[0].body["response_format"]["json_schema"]["schema"] == {"type": "object"}
    modes = ["json_schema", "json_object", None]
    assert list(map(mode, server.requests)) == [*modes[: modes.index(takes) + 1], takes]


def test_an_error_that_quotes_the_prompt_changes_no_sampling():
    with ScriptedServer(lambda model, prompt: status(400, f"Bad: {prompt}") if "?" in prompt else prompt) as server:
        assert ask(server.spec(), ["At what temperature?", "fine"])[1] == "fine"
    assert "temperature" in Session().model(server.spec()).as_sent(Request("", 16))


def test_a_temperature_that_the_user_set_is_never_dropped(tmp_path):
    with (
        ScriptedServer(lambda model, prompt: status(400, "invalid temperature: only 1 is allowed")) as server,
        pytest.raises(InputError, match="only 1 is allowed"),
    ):
        ask("m", ["a"], Session(configure(tmp_path, m={"url": server.url, "temperature": 0.5})))


def test_half_a_surrogate_pair_is_stored():
    with ScriptedServer(lambda model, prompt: "a\ud83d") as server:
        assert ask(server.spec(), ["x"]) == ["a?"]


@pytest.mark.slow
def test_concurrency_rises_to_the_configured_most(tmp_path):
    with ScriptedServer(echo, delay=0.2) as server:
        ask("m", numbered(200), Session(configure(tmp_path, m={"url": server.url, "max_concurrency": 40})))
    assert server.most_in_flight == 40


def test_concurrency_settles_near_what_the_server_takes():
    with ScriptedServer(echo, delay=0.02, capacity=12) as server:
        assert ask(server.spec(), numbered(500)) == numbered(500)
    assert len(server.requests) < 1.15 * 500


def test_retry_after_holds_back_every_model_of_the_endpoint():
    session = Session()

    async def work():
        refused = asyncio.create_task(outcomes(await session.model(server.spec("a")).open(), ["a"]))
        while not session.accounts[server.spec("a")].failed_calls:
            await asyncio.sleep(0.005)
        server.reply = echo
        return await outcomes(await session.model(server.spec("b")).open(), ["b"]) + await refused

    with ScriptedServer(lambda model, prompt: status(429, headers={"Retry-After": "0.5"})) as server:
        assert session.run(work()) == ["b", "a"]
    first, *later = server.requests
    assert min(request.at for request in later) - first.at >= 0.5


def test_a_stuck_model_does_not_stall_another_on_its_endpoint():
    session = Session()

    async def work():
        stuck = asyncio.create_task(outcomes(await session.model(server.spec("stuck")).open(), numbered(300)))
        await asyncio.sleep(0.05)
        answered = await asyncio.wait_for(outcomes(await session.model(server.spec("quick")).open(), numbered(50)), 60)
        stuck.cancel()
        return answered

    with ScriptedServer(lambda model, prompt: HANG if model == "stuck" else prompt) as server:
        assert session.run(work()) == numbered(50)


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1200 * 22}])
def test_a_rate_limit_spaces_the_requests(tmp_path, limit):
    with ScriptedServer(echo) as server:
        session = Session(configure(tmp_path, m={"url": server.url, **limit}))
        started = time.monotonic()
        ask("m", numbered(8), session)
    assert all(request.at - started >= 0.05 * place for place, request in enumerate(server.requests))
