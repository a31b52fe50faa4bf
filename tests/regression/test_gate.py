import json
import re
import shlex
import shutil

import pytest

import formatmix
from formatmix.storage.folders import Run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, status


def answering(corpus, wrong_every=None):
    """Right, but for the open questions of one item in `wrong_every`."""

    def reply(variant):
        number = int(variant.item_id.rpartition("-")[2])
        return "1" if wrong_every and number % wrong_every == 0 and variant.format == "open" else variant.target

    replies = {variant.prompt: reply(variant) for variant in corpus.variants()}
    return lambda prompts: [replies[prompt] for prompt in prompts]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("gate") / "corpus", test=150)


@pytest.fixture(scope="module")
def base(corpus):
    return formatmix.evaluate(corpus, answering(corpus), corpus.path.parent / "base")


def test_a_clear_regression_fails_on_under_a_third_of_the_prompts(corpus, base, cli, tmp_path):
    worse, out = answering(corpus, 3), tmp_path / "new"
    with ScriptedServer(lambda model, prompt: worse([prompt])[0]) as server:
        shown = cli("gate", base.path, "--model", server.spec(), "--max-drop", 0.02, "--out", out, "--json")
        result = json.loads(shown.out)
        assert (shown.code, result["outcome"], result["items"]) == (1, "fail", 150)
        assert len(server.requests) <= result["prompts_asked"] == 12 * result["items_asked"] < 150 * 12 / 3
        sent, replies = len(server.requests), (out / "responses.jsonl").read_bytes()
        assert cli(*shlex.split(Run(out).manifest.command)[1:]).code == 1
        assert (len(server.requests), (out / "responses.jsonl").read_bytes()) == (sent, replies)
    compared = formatmix.compare([base, out], max_drop=0.02)
    assert compared["pairs"][0]["pass_all"]["value"] == pytest.approx(result["change"])
    assert compared["gate"]["exit_code"] == 3 and "stopped once a gate was settled" in compared["warnings"][1]


def test_an_equal_model_passes_early_and_the_seed_picks_the_items(corpus, base, tmp_path):
    results = [
        formatmix.gate(base, answering(corpus), tmp_path / f"{seed}", max_drop=0.2, seed=seed) for seed in (0, 1)
    ]
    assert [(result["outcome"], result["items_asked"] < 50) for result in results] == [("pass", True)] * 2
    assert list(Run(tmp_path / "0").items()) != list(Run(tmp_path / "1").items())


@pytest.mark.parametrize(("wrong_every", "outcome"), [(150, "pass"), (15, "fail")])
def test_where_nothing_is_settled_the_verdict_is_that_of_compare(corpus, base, tmp_path, wrong_every, outcome):
    result = formatmix.gate(base, answering(corpus, wrong_every), tmp_path / "new", max_drop=0.02)
    verdict = formatmix.compare([base, tmp_path / "new"], max_drop=0.02)["gate"]
    assert (result["items_asked"], result["outcome"]) == (150, outcome)
    assert {key: result[key] for key in verdict} == verdict


def test_failed_requests_give_no_verdict(base, cli, tmp_path):
    with ScriptedServer(lambda model, prompt: status(400) if "____" in prompt else "True") as server:
        assert cli("gate", base.path, "--model", server.spec(), "--out", tmp_path / "new").code == 3
        assert cli("gate", tmp_path / "new", "--model", server.spec(), "--out", tmp_path / "other").code == 3


def test_no_finished_run_is_replaced(corpus, base, tmp_path):
    shutil.copytree(base.path, tmp_path / "whole")
    for out, words in ((base.path, "is the base run"), (tmp_path / "whole", "holds a finished run")):
        with pytest.raises(formatmix.InputError, match=words):
            formatmix.gate(base, answering(corpus), out)


def test_the_model_is_asked_as_the_base_was(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=4, test=3).path
    asking = ["--system", "Be brief.", "--shots", 2, "--reason", "--samples", 2, "--max-tokens", 9]
    with ScriptedServer() as server:
        assert cli("eval", corpus, "--model", server.spec("old"), "--out", tmp_path / "base", *asking).code == 0
        command = ["gate", tmp_path / "base", "--model", server.spec("new"), "--out", tmp_path / "new"]
        assert re.search("--shots.*--corpus", cli(*command).err)
        assert "not the corpus" in cli(*command, "--corpus", sum_corpus(tmp_path / "other").path).err
        assert "72 calls" in cli(*command, "--corpus", corpus, "--dry-run").err
        assert cli(*command, "--corpus", corpus).code == 0
    old, new = (
        sorted(json.dumps(sent.body | {"model": ""}) for sent in server.requests if sent.model == name)
        for name in ("old", "new")
    )
    assert old == new and len(new) == 72
