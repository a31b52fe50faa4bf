import asyncio
import json
import subprocess
import sys
import time

import pytest
from aiohttp import web

from formatmix.core.errors import InputError
from formatmix.corpus.build import build
from formatmix.models.batch import model as batch_model
from formatmix.models.protocol import BudgetError, RequestError
from formatmix.models.session import Session
from tests.corpus.sample_banks import capital, contents, write_bank
from tests.corpus.scripted_pool import ScriptedPool
from tests.models.asking import ask, configure, echo, numbered, outcomes
from tests.models.batch_server import BatchServer
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, completion, status

pytestmark = pytest.mark.usefixtures("short_pauses")

PRICES = {"input_price": 0, "output_price": 1e6}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(batch_model, "SECONDS_OF_QUIET", 0.05)
    monkeypatch.setattr(batch_model, "FIRST_LOOK_SECONDS", 0.01)


def leave_after_the_order(server, prompts):
    """Buy a batch and end the command without collecting it."""
    session, before, server.is_held = Session(batch=True), len(server.batches), True

    async def work():
        asking = asyncio.create_task(outcomes(await session.model(server.spec()).open(), prompts))
        while len(server.batches) == before:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        asking.cancel()

    session.run(work())
    server.is_held = False


def test_eval_and_its_judge_go_in_batches_at_half_price_and_share_the_cache_with_direct_calls(tmp_path, cli):
    corpus = sum_corpus(tmp_path / "corpus", test=2)
    with BatchServer(lambda model, prompt: '{"verdict": "correct"}' if model == "j" else "Hard to say") as server:
        config = configure(tmp_path, m={"url": server.url, **PRICES}, j={"url": server.url})
        command = ["eval", corpus.path, "--model", "m", "--judge", "j", "--judge-all", "--config", config]
        result = cli(*command, "--batch", "--out", tmp_path / "batch")
        assert result.code == 0, result.err
        assert cli(*command, "--max-calls", 0, "--out", tmp_path / "direct").code == 0
    assert "m: spent 24 calls, 240 tokens in and 120 out, cost 60.0000 in batches; the cache saved 0" in result.err
    assert {(request.model, request.path) for request in server.requests} == {("m", "batch"), ("j", "batch")}
    assert (tmp_path / "batch/responses.jsonl").read_text() == (tmp_path / "direct/responses.jsonl").read_text()
    assert "--batch" in json.loads((tmp_path / "batch/manifest.json").read_text())["command"]


@pytest.mark.slow
def test_a_pool_builds_the_same_corpus_in_batches(tmp_path):
    class BatchPool(ScriptedPool, BatchServer):
        pass

    bank = write_bank(tmp_path / "bank.jsonl", list(map(capital, range(6))))
    with BatchPool() as pool:
        build(bank, tmp_path / "batch", pool=pool.specs(), pool_writes_all=True, session=Session(batch=True))
        assert {request.path for request in pool.requests} == {"batch"}
        assert len(pool.batches) < len(pool.requests) / 2
        build(bank, tmp_path / "direct", pool=pool.specs(), pool_writes_all=True, session=Session(fresh=True))
    assert contents(tmp_path / "batch")["variants.jsonl"] == contents(tmp_path / "direct")["variants.jsonl"]


@pytest.mark.slow
def test_a_kill_before_the_order_is_confirmed_buys_nothing_twice(tmp_path, cli):
    corpus = sum_corpus(tmp_path / "corpus", test=1)
    with BatchServer() as server:
        server.after_order = asyncio.Event().wait
        command = ["eval", str(corpus.path), "--model", server.spec(), "--batch", "--out", str(tmp_path / "run")]
        with subprocess.Popen([sys.executable, "-m", "formatmix", *command]) as process:
            while not server.batches and process.poll() is None:
                time.sleep(0.01)
            process.kill()
        server.after_order = None
        assert ask(server.spec(), ["other"], Session(batch=True)) == ["text"]
        assert cli(*command).code == 0
    assert list(map(len, server.bought)) == [12, 1]


def test_a_batch_that_was_left_is_collected_whole_by_a_command_that_asks_other_things():
    with BatchServer(echo) as server:
        leave_after_the_order(server, ["a", "b"])
        assert ask(server.spec(), ["b", "c"], Session(batch=True)) == ["b", "c"]
        assert ask(server.spec(), ["a"], Session(max_calls=0)) == ["a"]
    assert server.bought == [["a", "b"], ["c"]]


def test_asking_directly_warns_of_a_batch_that_was_left(caplog):
    with BatchServer(echo) as server:
        leave_after_the_order(server, ["a"])
        ask(server.spec(), ["b"])
    assert "has a batch that is not collected" in caplog.text


def test_an_order_whose_answer_is_lost_is_not_placed_again():
    async def lose():
        return web.Response(status=504)

    with BatchServer(echo) as server:
        server.after_order = lose
        assert ask(server.spec(), ["a"], Session(batch=True)) == ["a"]
    assert server.bought == [["a"]]


def test_a_batch_that_cannot_be_found_is_not_bought_again_unasked(caplog):
    with BatchServer(echo) as server:
        leave_after_the_order(server, ["a"])
        server.batches.clear()
        assert "No batch found" in str(ask(server.spec(), ["a"], Session(batch=True))[0])
    assert not server.batches
    assert "to buy it again, delete" in caplog.text


def test_failed_and_expired_requests_are_errors_and_only_they_are_bought_again():
    faults = {"prompt 0": status(500), "prompt 1": completion("", "content_filter")}
    with BatchServer(lambda _, prompt: faults.get(prompt, prompt)) as server:
        server.ending, server.answers_at_most = "expired", 3
        results = ask(server.spec(), numbered(4), Session(batch=True))
        assert [isinstance(result, RequestError) for result in results] == [True, True, False, True]
        assert "ended as expired" in str(results[3])
        server.reply, server.answers_at_most = echo, None
        assert ask(server.spec(), numbered(4), Session(batch=True)) == numbered(4)
    assert server.bought[1] == ["prompt 0", "prompt 1", "prompt 3"]


def test_a_refused_field_is_dropped_in_the_next_batch():
    def reply(model, prompt):
        return status(400, "Unsupported", param="temperature") if "temperature" in server.requests[-1].body else prompt

    with BatchServer(reply) as server:
        assert [ask(server.spec(), [prompt], Session(batch=True)) for prompt in "ab"] == [["a"], ["b"]]
    assert server.bought == [["a"], ["a"], ["b"]]


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 4), ("MOST_BYTES", 1000)])
def test_batches_keep_within_the_limits(monkeypatch, limit, value):
    monkeypatch.setattr(batch_model, limit, value)
    with BatchServer(echo) as server:
        assert ask(server.spec(), numbered(10), Session(batch=True)) == numbered(10)
    assert list(map(len, server.bought)) == [4, 4, 2]


def test_max_cost_holds_for_batches(tmp_path):
    with BatchServer(echo) as server:
        config = configure(tmp_path, m={"url": server.url, "batch": True, **PRICES})
        results = ask("m", numbered(30), Session(config, max_cost=40))
    # A reply costs 2.5 and could cost 8.
    assert len(server.bought[0]) == 5
    assert (len(server.requests), sum(isinstance(result, BudgetError) for result in results)) == (13, 17)


def test_a_server_without_batches_is_named_and_can_be_exempted(tmp_path):
    with ScriptedServer(echo) as server:
        with pytest.raises(InputError, match="batch = false"):
            ask(server.spec(), ["a"], Session(batch=True))
        assert ask("m", ["a"], Session(configure(tmp_path, m={"url": server.url, "batch": False}), batch=True)) == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("refusal", "most_refusals"),
    [("Enqueued token limit reached for m in organization org-1. Limit: 1,000 enqueued tokens.", 1), ("Too many.", 2)],
)
def test_a_batch_over_the_limit_on_enqueued_tokens_goes_out_in_parts(refusal, most_refusals):
    with BatchServer(echo) as server:
        server.queue_limit, server.refusal = 1000, refusal
        session = Session(batch=True)
        assert ask(server.spec(), numbered(120), session) == numbered(120)
    assert 1 <= [batch["status"] for batch in server.batches.values()].count("failed") <= most_refusals
    assert len(server.batches) <= 5 + most_refusals
    assert len(server.requests) == session.accounts[server.spec()].sent.calls == 120


def test_a_queue_that_stays_full_fails_the_requests_and_leaves_no_receipt(monkeypatch):
    monkeypatch.setattr(batch_model, "SECONDS_OF_QUIET", 0.001)
    with BatchServer(echo) as server:
        server.queue_limit, server.refusal = 0, "Enqueued token limit reached."
        assert all(
            "Enqueued token limit" in str(error) for error in ask(server.spec(), numbered(30), Session(batch=True))
        )
        assert len(server.batches) == 8
        server.queue_limit = None
        assert ask(server.spec(), numbered(30), Session(batch=True)) == numbered(30)
