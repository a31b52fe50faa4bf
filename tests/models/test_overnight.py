"""Whole commands, as processes, against what goes wrong in a night."""

import json
import resource
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import pytest

from formatmix.core.hashing import draw
from formatmix.models.cache.database import Cache
from tests.models.asking import configure
from tests.samples import sum_corpus
from tests.scripted_server import FAULTS, ScriptedServer, status

pytestmark = pytest.mark.slow

ITEMS = 60
VARIANTS = 12 * ITEMS


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("corpus"), test=ITEMS)


@pytest.fixture(scope="module")
def answers(corpus):
    """Right seven times in ten. Trailing spaces tell the cached replies apart."""
    return {
        variant.prompt: f"{variant.target if draw(variant.id) < 0.7 else 'I do not know.'}\n" + " " * number
        for number, variant in enumerate(corpus.variants())
    }


def start(*arguments, **options):
    command = [sys.executable, "-m", "formatmix", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def saved_replies():
    with closing(sqlite3.connect(Cache().path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {text for (text,) in connection.execute("SELECT text FROM replies")}


def results(run):
    return [(run / name).read_bytes() for name in ("responses.jsonl", "metrics.json")]


def test_faults_and_a_kill_change_no_figure_and_repeat_no_saved_call(tmp_path, cli, corpus, answers):
    asked, served = Counter(), Counter()
    place = {prompt: number for number, prompt in enumerate(answers)}

    def flaky(model, prompt):
        asked[prompt] += 1
        if model == "flaky" and place[prompt] % 20 == 0 and asked[prompt] == 1:
            name = list(FAULTS)[place[prompt] // 20 % len(FAULTS)]
            served[name] += 1
            return FAULTS[name]
        return answers[prompt]

    with ScriptedServer(flaky, delay=0.02) as server:
        config = configure(tmp_path, flaky={"url": server.url, "timeout": 2})
        command = ["eval", corpus.path, "--model", "flaky", "--out", tmp_path / "run", "--config", config]
        with start(*command) as process:
            while len(server.requests) < VARIANTS / 2 and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -9
        time.sleep(0.1)
        saved, before = saved_replies(), len(server.requests)
        assert VARIANTS / 5 < len(saved) < VARIANTS

        assert cli(*command).code == 0
        assert not saved & {answers[request.prompt] for request in server.requests[before:]}
        assert cli("eval", corpus.path, "--model", server.spec("clean"), "--out", tmp_path / "clean").code == 0
    assert served.keys() == FAULTS.keys()
    assert served.total() == VARIANTS * 0.05
    assert results(tmp_path / "run") == results(tmp_path / "clean")


@pytest.mark.usefixtures("short_pauses")
def test_a_request_that_keeps_failing_is_an_error_and_only_it_is_asked_again(tmp_path, cli, corpus, answers):
    doomed = next(iter(answers))
    with ScriptedServer(lambda model, prompt: status(500) if prompt == doomed else answers[prompt]) as server:
        command = ["eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run"]
        assert [cli(*command).code, cli(*command).code] == [3, 3]
        lines = (tmp_path / "run/responses.jsonl").read_text().splitlines()
        assert [json.loads(line)["outcome"] == "error" for line in lines] == [True] + [False] * (VARIANTS - 1)

        server.reply, server.requests = lambda model, prompt: answers[prompt], []
        assert cli(*command).code == 0
        assert [request.prompt for request in server.requests] == [doomed]
    repeat = cli(*command[:-1], tmp_path / "again")
    assert (repeat.code, results(tmp_path / "again")) == (0, results(tmp_path / "run"))
    assert f"spent 0 calls; the cache saved {VARIANTS} calls" in repeat.err


def test_two_commands_at_once_pay_for_each_prompt_once(tmp_path, corpus):
    with ScriptedServer(lambda model, prompt: f"reply {len(server.requests)}", delay=0.02) as server:
        processes = [start("eval", corpus.path, "--model", server.spec(), "--out", tmp_path / out) for out in "ab"]
        errors = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], errors
    assert len(server.requests) == len({request.prompt for request in server.requests})
    assert results(tmp_path / "a") == results(tmp_path / "b")


def test_a_full_disk_is_named_and_what_was_saved_is_kept(tmp_path, cli, corpus, answers):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    with ScriptedServer(lambda model, prompt: answers[prompt]) as server:
        command = ["eval", corpus.path, "--model", server.spec(), "--out", tmp_path / "run"]
        process = start(*command, preexec_fn=limit_file_size)
        error = process.communicate()[1]
        assert (process.returncode, "the disk is full" in error, "Traceback" in error) == (3, True, False)
        saved, before = saved_replies(), len(server.requests)
        assert cli(*command).code == 0
    assert saved
    assert len(server.requests) - before == VARIANTS - len(saved)
