"""Stored work is checked before it is used, and is not replaced by accident."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import formatmix
from tests.corpus.sample_banks import write_bank
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, status


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=2, test=3).path


@pytest.fixture
def server():
    with ScriptedServer(lambda model, prompt: "True") as scripted:
        yield scripted


def keep_lines(path, keep):
    path.write_text("".join(keep(path.read_text().splitlines(keepends=True))))


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_corpus_cut_short_is_refused_by_name_and_cannot_be_adopted(corpus, server, cli, tmp_path):
    keep_lines(corpus / "variants.jsonl", lambda lines: lines[:-8])
    for command in (("eval", "--model", server.spec()), ("mix", "--strategy", "full"), ("export", "--to", "lm-eval")):
        shown = cli(command[0], corpus, *command[1:], "--out", tmp_path / "out")
        assert shown.code == 2
        assert "variants.jsonl" in shown.err
        assert f"formatmix adopt {corpus}" in shown.err
    assert not server.requests
    refused = cli("adopt", corpus)
    assert (refused.code, "sums-4" in refused.err) == (2, True)


def test_a_deliberate_edit_is_adopted_used_and_protected(server, cli, tmp_path):
    corpus = tmp_path / "corpus"
    build = ("build", write_bank(tmp_path / "bank.jsonl", 12), "--out", corpus, "--test-fraction", 1)
    cli(*build)
    first, *rest = formatmix.Corpus(corpus).items()
    keep_lines(corpus / "items.jsonl", lambda lines: lines[1:])
    assert "remove it from both" in cli("adopt", corpus).err
    keep_lines(
        corpus / "variants.jsonl", lambda lines: [one for one in lines if json.loads(one)["item_id"] != first.id]
    )
    edited = snapshot(corpus)
    assert (cli(*build).code, snapshot(corpus)) == (2, edited)

    assert formatmix.adopt(corpus) == ["items.jsonl", "variants.jsonl"]
    assert formatmix.evaluate(corpus, server.spec(), tmp_path / "run").metrics["items"] == len(rest)
    assert (cli(*build).code, cli(*build, "--seed", 1).code) == (0, 2)
    assert list(formatmix.Corpus(corpus).items()) == rest
    assert cli(*build, "--overwrite").code == 0
    assert list(formatmix.Corpus(corpus).items()) == [first, *rest]


def test_an_edit_that_would_not_reach_the_model_is_not_adopted(corpus, cli):
    keep_lines(corpus / "variants.jsonl", lambda lines: [lines[0].replace("What is", "Name", 1), *lines[1:]])
    assert "edit them alike" in cli("adopt", corpus).err


def test_corrected_grades_give_new_figures_and_a_repeat_spares_them(corpus, server, cli, tmp_path):
    command = ("eval", corpus, "--model", server.spec(), "--out", tmp_path / "run")
    cli(*command)
    responses = tmp_path / "run" / "responses.jsonl"
    keep_lines(responses, lambda lines: [json.dumps(json.loads(one) | {"outcome": "correct"}) + "\n" for one in lines])
    assert (cli(*command).code, cli("adopt", tmp_path / "run").code, cli(*command).code) == (2, 0, 2)
    assert formatmix.Run(tmp_path / "run").metrics["pass_all"]["value"] == 1
    assert cli(*command, "--overwrite").code == 0
    assert formatmix.Run(tmp_path / "run").metrics["pass_all"]["value"] == 0


def test_an_unfinished_corpus_is_warned_of_and_the_run_remembers(corpus, server, cli, tmp_path):
    manifest = corpus / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"complete": False}))
    assert "is unfinished" in cli("eval", corpus, "--model", server.spec(), "--out", tmp_path / "run").err
    assert "is unfinished" in cli("mix", corpus, "--strategy", "mcq", "--out", tmp_path / "mix").err
    assert "unfinished" in formatmix.report(tmp_path / "run", tmp_path / "report.html").read_text()


def test_a_second_eval_into_a_folder_that_is_being_written_is_refused(corpus, server, cli, tmp_path):
    asked, may_answer = threading.Event(), threading.Event()
    server.reply = lambda model, prompt: (asked.set(), may_answer.wait(), model)[-1]
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(formatmix.evaluate, corpus, server.spec("first"), tmp_path / "run")
        asked.wait()
        shown = cli("eval", corpus, "--model", server.spec("second"), "--out", tmp_path / "run")
        may_answer.set()
    assert (shown.code, "another command is writing" in shown.err) == (2, True)
    assert {response.response for response in first.result().responses()} == {"first"}


def test_a_finished_run_stays_while_the_server_refuses(corpus, server, cli, tmp_path):
    cli("eval", corpus, "--model", server.spec(), "--out", tmp_path / "run")
    finished = snapshot(tmp_path / "run")
    for code in (400, 404):
        server.reply = lambda model, prompt, code=code: status(code)
        assert cli("eval", corpus, "--model", server.spec(), "--out", tmp_path / "run", "--fresh").code in (2, 3)
    server.reply = lambda model, prompt: "False"
    shown = cli("eval", corpus, "--model", server.spec("new"), "--out", tmp_path / "run", "--max-calls", 30)
    assert (shown.code, "keeps its earlier, finished run" in shown.err) == (3, True)
    assert snapshot(tmp_path / "run") == finished


def test_a_corpus_is_not_built_over_its_own_source(corpus, cli):
    before = snapshot(corpus)
    shown = cli("build", corpus, "--out", corpus, "--limit", 2)
    assert (shown.code, "--overwrite" in shown.err, snapshot(corpus)) == (2, True, before)
    assert cli("build", corpus, "--out", corpus, "--limit", 2, "--overwrite").code == 0


@pytest.mark.parametrize(("name", "keep"), [("items.jsonl", lambda lines: lines[1:]), ("metrics.json", lambda _: [])])
def test_a_damaged_run_is_one_message(corpus, server, cli, tmp_path, name, keep):
    runs = [formatmix.evaluate(corpus, server.spec(model), tmp_path / model).path for model in "ab"]
    keep_lines(runs[1] / name, keep)
    for command in (
        ("compare", *runs),
        ("report", *runs, "--out", tmp_path / "r.html"),
        ("audit", runs[1], "--summary"),
    ):
        shown = cli(*command)
        assert (shown.code, name in shown.err) == (2, True)


def test_a_stray_argument_with_a_password_is_not_echoed(corpus, cli, tmp_path):
    for stray in ("j@http://me:PASSWORD@127.0.0.1:1/v1", "j@http://me:PASS WORD@127.0.0.1:1/v1"):
        shown = cli("eval", corpus, "--model", "m@http://127.0.0.1:1/v1", "--out", tmp_path / "run", stray)
        assert shown.code == 2
        assert "PASS" not in shown.err + shown.out


@pytest.mark.slow
def test_a_closed_pipe_leaves_the_exit_code_alone(corpus, server, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = ["eval", corpus, "--model", server.spec(), "--out", tmp_path / "run", "--max-calls", "30"]
    assert subprocess.run([sys.executable, "-m", "formatmix", *command], stdout=writing, stderr=writing).returncode == 3
    os.close(writing)
