import json
import re
import shlex
import shutil

import pytest

import formatmix
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.runs import write_run
from formatmix.storage.folders import Run
from formatmix.storage.manifests import RunManifest
from formatmix.storage.stage import Stage
from tests.evaluation.runs import ALL, NONE
from tests.models.batch_server import BatchServer
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, completion, status


def answering(corpus, wrong_every=None, always_wrong=(), wrong_in="open"):
    """Right, but for one format of one item in `wrong_every`, and for the formats that are `always_wrong`."""

    def reply(variant):
        number = int(variant.item_id.rpartition("-")[2])
        sometimes = wrong_every and number % wrong_every == 0 and variant.format == wrong_in
        return "1" if sometimes or variant.format in always_wrong else variant.target

    replies = {variant.prompt: reply(variant) for variant in corpus.variants()}
    return lambda prompts: [replies[prompt] for prompt in prompts]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("gate") / "corpus", test=150)


@pytest.fixture(scope="module")
def base(corpus):
    return formatmix.evaluate(corpus, answering(corpus), corpus.path.parent / "base", judges=["none"])


@pytest.mark.slow
def test_a_large_regression_fails_on_under_a_third_of_the_prompts(corpus, base, cli, tmp_path):
    worse, out = answering(corpus, 3), tmp_path / "new"
    with ScriptedServer(lambda model, prompt: worse([prompt])[0]) as server:
        shown = cli("gate", base.path, "--model", server.spec(), "--max-drop", 0.02, "--out", out, "--json")
        result = json.loads(shown.out)
        assert (shown.code, result["outcome"], result["items"]) == (1, "fail", 150)
        assert len(server.requests) <= result["prompts_asked"] == 12 * result["items_asked"] < 150 * 12 / 3
        sent, replies = len(server.requests), (out / "responses.jsonl").read_bytes()
        assert cli(*shlex.split(Run(out).manifest.command)[1:], "--trust-cache").code == 1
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


@pytest.mark.slow
@pytest.mark.parametrize(("wrong_every", "outcome"), [(150, "incomplete"), (15, "fail")])
def test_where_nothing_is_settled_the_verdict_is_that_of_compare(corpus, base, tmp_path, wrong_every, outcome):
    result = formatmix.gate(base, answering(corpus, wrong_every), tmp_path / "new", max_drop=0.02)
    verdict = formatmix.compare([base, tmp_path / "new"], max_drop=0.02)["gate"]
    assert (result["items_asked"], result["outcome"]) == (150, outcome)
    assert (result["exit_code"], result["needed"]) == (verdict["exit_code"], verdict["needed"])
    assert result["reasons"][0] == verdict["reasons"][0]


@pytest.mark.slow
@pytest.mark.parametrize(("wrong_every", "outcome"), [(1, "fail"), (12, "fail"), (None, "pass")])
def test_a_significant_drop_in_one_format_fails_although_pass_all_cannot_fall(corpus, tmp_path, wrong_every, outcome):
    no_fib = formatmix.evaluate(corpus, answering(corpus, always_wrong=["fib"]), tmp_path / "base", judges=["none"])
    result = formatmix.gate(no_fib, answering(corpus, wrong_every, ["fib"]), tmp_path / "new", max_drop=0.05)
    assert (result["outcome"], result["change"]) == (outcome, 0)
    assert outcome == "pass" or "open" in result["reasons"][0]


def test_a_gain_in_pass_all_does_not_hide_a_drop_in_one_format(corpus, tmp_path):
    half = formatmix.evaluate(corpus, answering(corpus, 2, wrong_in="fib"), tmp_path / "base", judges=["none"])
    result = formatmix.gate(half, answering(corpus, 14), tmp_path / "new")
    assert result["outcome"] == "fail" and result["change"] > 0.3


def test_five_items_that_all_fall_do_not_pass(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=5)
    base = formatmix.evaluate(corpus, answering(corpus), tmp_path / "base", judges=["none"])
    assert formatmix.gate(base, answering(corpus, 1), tmp_path / "new")["exit_code"] == 3


def test_a_base_whose_replies_were_all_cut_off_gives_no_pass(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=20)
    with ScriptedServer(
        lambda model, prompt: completion("<think>Let me", "length") if model == "old" else "1"
    ) as server:
        formatmix.evaluate(corpus, server.spec("old"), tmp_path / "base", judges=["none"])
        shown = cli("gate", tmp_path / "base", "--model", server.spec(), "--out", tmp_path / "new", "--max-drop", 0.3)
    assert shown.code == 3 and "cut off" in shown.err


@pytest.mark.parametrize(("stored_grade", "wrong_every", "outcome"), [(NONE, 2, "fail"), (ALL, None, "pass")])
def test_a_base_that_was_graded_in_another_way_is_graded_again(
    corpus, base, tmp_path, stored_grade, wrong_every, outcome
):
    # The base's stored grades are the opposite of what its replies deserve.
    model = answering(corpus, None if stored_grade == NONE else 1)
    outcomes = {"outcome": "incorrect" if stored_grade == NONE else "correct"}
    replies = [
        response.model_copy(update={**outcomes, "response": model([variant.prompt])[0]})
        for response, variant in zip(base.responses(), base.variants(), strict=True)
    ]
    settings = base.manifest.settings.model_copy(update={"grader": {"rules": 0}})
    with Stage(tmp_path / "old", RunManifest) as stage:
        old = write_run(stage, Questions.of_corpus(corpus, "test"), replies, settings, base.manifest.summary)
    candidate = answering(corpus, wrong_every) if wrong_every else model
    assert formatmix.gate(old, candidate, tmp_path / "new", max_drop=0.2)["outcome"] == outcome


def test_other_weights_behind_the_same_name_get_no_verdict_from_the_cache(corpus, base, cli, tmp_path):
    sound, broken = answering(corpus), answering(corpus, 2)
    with ScriptedServer(lambda model, prompt: sound([prompt])[0]) as server:
        command = ["gate", base.path, "--model", server.spec(), "--max-drop", 0.2, "--out"]
        assert cli(*command, tmp_path / "first").code == 0
        # Only one reply in eight changes, which a few repeated prompts could well miss.
        server.reply = lambda model, prompt: broken([prompt])[0]
        assert cli(*command, tmp_path / "second").code == 1


@pytest.mark.slow
def test_in_batches_it_buys_one(corpus, base, cli, tmp_path):
    same = answering(corpus)
    with BatchServer(lambda model, prompt: same([prompt])[0]) as server:
        shown = cli(
            "gate", base.path, "--model", server.spec(), "--batch", "--max-drop", 0.05, "--out", tmp_path / "new"
        )
    assert (shown.code, len(server.batches)) == (0, 1)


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
        assert (
            cli(
                "eval", corpus, "--model", server.spec("old"), "--out", tmp_path / "base", "--judge", "none", *asking
            ).code
            == 0
        )
        command = ["gate", tmp_path / "base", "--model", server.spec("new"), "--out", tmp_path / "new"]
        assert re.search("--shots.*--corpus", cli(*command).err)
        assert "not the corpus" in cli(*command, "--corpus", sum_corpus(tmp_path / "other").path).err
        assert "72 calls" in cli(*command, "--corpus", corpus, "--dry-run").err
        assert cli(*command, "--corpus", corpus).code == 3
    old, new = (
        sorted(json.dumps(sent.body | {"model": ""}) for sent in server.requests if sent.model == name)
        for name in ("old", "new")
    )
    assert old == new and len(new) == 72
