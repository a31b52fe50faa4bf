"""Scores corrected by the labels of people or of a strong judge."""

import json

import pytest

import formatmix
from formatmix.auditing.sample import Case
from formatmix.statistics.intervals import wilson
from formatmix.storage.store import read_records
from tests.evaluation.runs import ALL, MCQ_ONLY, stored_run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, status

ITEMS = 100


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("corrected") / "corpus", test=ITEMS)


@pytest.fixture
def run(corpus, tmp_path):
    def make(name, solved):
        return stored_run(tmp_path / name, corpus, [ALL] * solved + [MCQ_ONLY] * (ITEMS - solved))

    return make


def cases_of(checks):
    return list(read_records(checks.path / "sample.jsonl", Case))


def label(run, truly_solved, *, first=None, skip=(), **sample):
    """A checker finds that the first `truly_solved` items are right in every format, and the others only in `mcq`."""
    checks = formatmix.audit(run, **sample)
    solved = {item.id for item in list(run.items())[:truly_solved]}
    with (checks.path / "labels.jsonl").open("a") as file:
        for place, case in enumerate(cases_of(checks)[:first]):
            verdict = "correct" if case.item.id in solved or case.variant.format == "mcq" else "incorrect"
            if place not in skip:
                print(json.dumps({"variant_id": case.variant.id, "checker": "ann", "verdict": verdict}), file=file)
    return checks


def test_a_checker_who_labels_every_reply_and_finds_40_per_cent_gets_40_per_cent(run, cli):
    graded = run("base", 10)
    [corrected] = label(graded, 40, size=10_000).summary().corrected
    assert corrected["pass_all"] == corrected["formats"]["open"] == pytest.approx(wilson(40, ITEMS))
    assert "“base” scores 40.0% [30.9, 49.8] in pass^4" in cli("audit", graded.path, "--summary").out


@pytest.mark.slow
def test_half_of_the_items_correct_the_scores_and_their_difference_in_compare_and_the_report(run, cli, tmp_path):
    # The grader invents a gain of 30 points between two models that are equal.
    base, tuned = run("base", 10), run("tuned", 40)
    samples = [cases_of(label(each, 40, whole_items=50)) for each in (base, tuned)]
    assert [case.variant.id for case in samples[0]] == [case.variant.id for case in samples[1]]
    assert len(samples[0]) == 50 * 12

    of_base, of_tuned, difference = formatmix.compare([base, tuned])["corrected"]
    assert of_base["pass_all"]["low"] < 0.4 < of_base["pass_all"]["high"] and of_base["pass_all"]["low"] > 0.2
    assert (of_tuned["pass_all"]["value"], of_tuned["labelled_items"]) == (pytest.approx(0.4), 50)
    assert difference["baseline"] == "base" and difference["pass_all"]["low"] < 0 < difference["pass_all"]["high"] < 0.3
    assert "people on 50 of 100 items, “tuned” differs from “base” by" in cli("compare", base.path, tuned.path).out
    formatmix.report([base, tuned], tmp_path / "report.html")
    assert "tuned minus base" in (tmp_path / "report.html").read_text()


def test_only_the_items_before_the_first_unlabelled_reply_count(run, cli):
    [stopped] = label(run("stopped", 10), 40, whole_items=50, first=20 * 12 + 5).summary().corrected
    assert stopped["labelled_items"] == 20
    skipped = run("skipped", 10)
    assert label(skipped, 40, whole_items=50, skip=[30]).summary().corrected == []
    assert "--whole-items 50" in cli("audit", skipped.path, "--summary").out


def test_labels_of_replies_that_have_changed_correct_nothing(run, corpus, tmp_path):
    label(run("base", 10), 40, whole_items=20)
    repeated = stored_run(tmp_path / "base", corpus, [ALL] * ITEMS, text="another")
    assert formatmix.compare([repeated, run("other", 5)])["corrected"] == []


def test_more_whole_items_keep_the_labels_so_far(run):
    graded = run("base", 10)
    label(graded, 40, size=5)
    checks = formatmix.audit(graded, whole_items=10)
    assert checks.summary().labelled == {"ann": 5} and 120 <= len(cases_of(checks)) <= 125


def test_a_strong_judge_labels_items_apart_from_people(corpus, cli, tmp_path):
    targets = {variant.prompt: variant for variant in corpus.variants()}

    def model(prompts):
        return [targets[it].target if targets[it].format in ("mcq", "tf") else "a lot" for it in prompts]

    graded = formatmix.evaluate(corpus, model, tmp_path / "run", judges=["none"])
    with ScriptedServer(lambda name, prompt: status(400) if name == "down" else '{"verdict": "correct"}') as server:
        command = ["audit", graded.path, "--whole-items", 20, "--judge"]
        assert cli(*command, server.spec(), "--dry-run").code == 0
        assert not server.requests and not (graded.path / "audit").exists()
        assert cli(*command, server.spec("down")).code == 2
        summary = json.loads(cli(*command, server.spec(), "--json").out)
    [corrected] = summary["corrected"]
    assert (graded.metrics["pass_all"]["value"], corrected["pass_all"]["value"]) == (0, 1)
    assert (corrected["graded_by"], corrected["labelled_items"], summary["labelled"]) == (server.spec(), 20, {})


def test_a_corpus_has_no_replies_to_label(corpus, cli, tmp_path):
    for flag in (["--whole-items", 5], ["--judge", "any"]):
        shown = cli("audit", corpus.path, *flag, "--out", tmp_path / "audit")
        assert shown.code == 2 and "is a corpus" in shown.err
