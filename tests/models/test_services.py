"""What particular services do, as their documentation and their users' reports have it."""

import json
import sqlite3
from contextlib import closing

import pytest

from formatmix.core.errors import InputError
from formatmix.models.cache.database import Cache
from formatmix.models.client import served
from formatmix.models.protocol import RequestError
from formatmix.models.session import Session
from tests.models.asking import ask, configure, numbered
from tests.samples import sum_corpus
from tests.scripted_server import Answer, ScriptedServer, completion, status

pytestmark = pytest.mark.usefixtures("short_pauses")

QUOTA = "You exceeded your current quota, please check your plan and billing details."
DASHSCOPE = " For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit"


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["content_filter", "content_filter: PROHIBITED_CONTENT", "SAFETY"])
@pytest.mark.parametrize("content", [None, "", "The answer"])
def test_a_filtered_reply_is_an_error_and_is_asked_again(tmp_path, cli, content, ending):
    corpus = sum_corpus(tmp_path / "corpus", test=2)
    blocked = next(corpus.variants()).prompt
    with ScriptedServer(lambda _, prompt: completion(content, ending) if prompt == blocked else "A") as server:
        command = ["eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run"]
        result = cli(*command)
        assert (result.code, "content filter" in result.err) == (3, True)
        assert json.loads((tmp_path / "run/responses.jsonl").read_text().splitlines()[0])["outcome"] == "error"
        server.reply, server.requests = lambda *_: "A", []
        assert cli(*command).code == 0
    assert [request.prompt for request in server.requests] == [blocked]


@pytest.mark.parametrize("older", ["", "DROP TABLE reply_models;"])
def test_an_empty_reply_that_an_earlier_release_saved_is_asked_again_once(older):
    """Those releases saved a reply that Gemini had blocked as an empty one."""
    with ScriptedServer(lambda _, prompt: "kept" if prompt == "a" else "") as server:
        ask(server.spec(), ["a", "filtered", "empty"])
        with closing(sqlite3.connect(Cache().path)) as connection:
            connection.executescript("DROP TABLE unfiltered_empty_replies;" + older)
        server.reply, server.requests = lambda _, prompt: "new" if prompt == "filtered" else "", []
        assert [ask(server.spec(), ["a", "filtered", "empty"]) for _ in range(2)] == [["kept", "new", ""]] * 2
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("limit", "first"),
    [
        (status(429, QUOTA + DASHSCOPE, code="insufficient_quota"), 1),
        (status(429, "Allocated quota exceeded, please increase your quota limit.", code="insufficient_quota"), 1),
        (status(429, QUOTA, code="insufficient_quota"), 30),
        (status(402, "Add credits", {"Retry-After": "0.01"}, metadata={"reason": "in_flight_budget_exhausted"}), 1),
    ],
)
def test_a_passing_limit_that_sounds_like_spent_credit_is_waited_out(limit, first):
    with ScriptedServer(lambda _, prompt: limit if first <= len(server.requests) < first + 10 else prompt) as server:
        assert ask(server.spec(), numbered(120)) == numbered(120)


@pytest.mark.parametrize(
    "spent",
    [
        status(429, QUOTA + " Read https://platform.openai.com/docs/guides/error-codes", code="insufficient_quota"),
        status(429, QUOTA, code="insufficient_quota"),
        status(400, "Access denied", code="Arrearage"),
        status(402, "Add credits"),
    ],
)
def test_credit_that_runs_out_midway_is_final(monkeypatch, spent):
    monkeypatch.setattr(served, "SHORTEST_OUTAGE", 0.05)
    with ScriptedServer(lambda _, prompt: spent if len(server.requests) > 20 else prompt) as server:
        results = ask(server.spec(), numbered(500))
    assert sum(isinstance(result, RequestError) for result in results) == 480
    assert len(server.requests) < 200


@pytest.mark.parametrize("others", ["ignored", "named", "unnamed"])
@pytest.mark.parametrize(
    "switch",
    [
        {"thinking": {"type": "disabled"}},
        {"enable_thinking": False},
        {"reasoning": {"enabled": False}},
        {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}},
    ],
)
def test_each_service_gets_its_switch_for_thinking(caplog, switch, others):
    def service(model, prompt):
        body = server.requests[-1].body
        unknown = body.keys() - {"model", "messages", "max_tokens", "temperature", "top_p", *switch}
        if unknown and others == "named":
            return Answer(422, {"detail": f"Unexpected fields in the request: {unknown}"})
        if unknown and others == "unnamed" and "chat_template_kwargs" in switch:
            return status(400, "Bad request")
        return prompt if switch.items() <= body.items() else completion(prompt, reasoning_content="hm")

    session = Session()
    with ScriptedServer(service) as server:
        assert ask(session.model(server.spec(), thinking=False), ["a"], session) == ["a"]
        server.requests = []
        assert ask(session.model(server.spec(), thinking=False), ["b"], session) == ["b"]
    assert (len(server.requests), caplog.text) == (1, "")


def hidden_reasoning():
    answer = completion("B")
    answer.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 3}
    return answer


@pytest.mark.parametrize(
    ("answer", "warnings"),
    [(completion("B", reasoning="hm"), 1), ("hm</think>B", 1), (hidden_reasoning(), 1), ("<think>\n\n</think>B", 0)],
)
def test_a_model_that_reasons_anyway_is_reported_once(caplog, answer, warnings):
    session = Session()
    with ScriptedServer(lambda *_: answer) as server:
        ask(session.model(server.spec(), thinking=False), numbered(3), session)
        ask(server.spec(), numbered(3), session)
    assert caplog.text.count("reasons although thinking is off") == warnings


def test_the_same_400_for_every_request_stops_early_with_the_providers_words():
    def refuse(model, prompt):
        raw = f'{{"error": "System role not supported", "id": "req-{len(server.requests)}"}}'
        return status(400, "Provider returned error", metadata={"raw": raw, "provider_name": "Some Cloud"})

    with ScriptedServer(refuse) as server, pytest.raises(InputError, match=r"Some Cloud.*System role not supported"):
        ask(server.spec(), numbered(1000))
    assert len(server.requests) < 50


def test_prompts_that_always_fail_do_not_keep_a_resumed_command_from_the_rest():
    with ScriptedServer(lambda _, prompt: status(400) if prompt.startswith("prompt") else prompt) as server:
        ask(server.spec(), ["saved"])
        assert ask(server.spec(), ["saved", *numbered(100), "new"])[-1] == "new"


@pytest.mark.parametrize(("tokens", "calls", "is_over"), [(30, 3, False), (150, 1, True)])
def test_reasoning_that_is_billed_beyond_max_tokens_is_reserved_for(tmp_path, caplog, tokens, calls, is_over):
    with ScriptedServer(lambda *_: completion("B", usage=(10, tokens)), delay=0.01) as server:
        config = configure(tmp_path, m={"url": server.url, "input_price": 0, "output_price": 1e6})
        ask("m", numbered(50), Session(config, max_cost=100))
    assert len(server.requests) == calls
    assert ("the cost is 150.0000, over --max-cost 100" in caplog.text) == is_over


def test_a_change_of_the_replies_model_is_recorded_also_across_a_resume(caplog):
    def answer_as(name):
        return lambda *_: Answer(body=completion("B").body | {"model": name})

    session = Session()
    with ScriptedServer(answer_as("m-2025")) as server:
        ask(server.spec(), numbered(3))
        assert not caplog.text
        server.reply, handle = answer_as("m-2026"), session.model(server.spec())
        ask(handle, numbered(6), session)
    assert handle.served_as == {"m-2025", "m-2026"}
    assert caplog.text.count("both m-2025 and m-2026") == 1
