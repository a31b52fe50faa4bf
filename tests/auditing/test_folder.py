import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix import build
from formatmix.auditing.folder import audit
from formatmix.auditing.labels import LABELS, Label, append_label
from formatmix.auditing.sample import Case, allocate
from formatmix.banks import BUNDLED
from formatmix.core.errors import InputError
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import write_folder
from formatmix.storage.store import read_records
from tests.reporting.made_up import made_up_run, solving
from tests.samples import sum_corpus, sum_item, sum_variants


@pytest.fixture
def corpus(tmp_path):
    """27 English items from one source and 3 Chinese ones from another."""
    items = [sum_item(n).model_copy(update={"source": "小", "lang": "zh"} if n < 3 else {}) for n in range(30)]
    variants = [variant for item in items for variant in sum_variants(item)]
    files = {"items.jsonl": items, "variants.jsonl": variants, "rejected.jsonl": []}
    write_folder(tmp_path / "corpus", CorpusManifest(), files)
    return Corpus(tmp_path / "corpus")


def cases(checks):
    return list(read_records(checks.path / "sample.jsonl", Case))


def label(checks, checker, verdict_of):
    for place, case in enumerate(cases(checks)):
        if verdict := verdict_of(place, case):
            append_label(checks.path / LABELS, Label(variant_id=case.variant.id, checker=checker, verdict=verdict))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(1, 100))
def test_places_reach_every_stratum_and_only_grow(sizes, size):
    populations = {(str(at), "mcq", "en"): count for at, count in enumerate(sizes)}
    places, more = allocate(populations, size, 0), allocate(populations, size + 1, 0)
    assert sum(places.values()) == min(size, sum(sizes))
    assert all(places[stratum] <= more[stratum] <= populations[stratum] for stratum in places)
    assert sum(map(bool, places.values())) == min(size, len(sizes))


def test_the_sample_is_stratified_seeded_and_leaves_the_corpus_alone(corpus, tmp_path):
    checks = audit(corpus, size=40)
    assert Counter(case.stratum for case in cases(checks)) == {
        (source, format, lang): places
        for source, lang, places in (("sums", "en", 9), ("小", "zh", 1))
        for format in ("mcq", "tf", "fib", "open")
    }
    assert cases(audit(corpus, tmp_path / "again", size=40)) == cases(checks) == cases(audit(corpus))
    assert cases(audit(corpus, tmp_path / "other", size=40, seed=1)) != cases(checks)
    assert Corpus(corpus).manifest.intact(corpus.path)


def test_a_labelled_sample_can_only_grow(corpus):
    label(audit(corpus, size=10), "ann", lambda *_: "good")
    for change in ({"size": 9}, {"seed": 1}):
        with pytest.raises(InputError, match="can only grow"):
            audit(corpus, **change)
    grown = audit(corpus, size=50).summary()
    assert (grown.sampled, grown.labelled) == (50, {"ann": 10})


def test_a_changed_corpus_is_refused_once_there_are_labels(corpus):
    audit(corpus)
    sum_corpus(corpus.path, test=2)
    checks = audit(corpus.path)
    assert checks.summary().population == 24
    label(checks, "ann", lambda *_: "good")
    sum_corpus(corpus.path, test=3)
    with pytest.raises(InputError, match="not as it was"):
        audit(corpus.path)


def test_the_share_is_weighted_by_stratum(corpus):
    checks = audit(corpus, size=8)
    label(checks, "ann", lambda _, case: "bad" if case.item.lang == "zh" else "good")
    preserved = checks.summary().preserved
    # Half the sample is bad, but it stands for a tenth of the corpus. Kish's size is 1 / (4 * .225² + 4 * .025²).
    assert (preserved.value, preserved.low, preserved.high) == pytest.approx((0.9, 0.457, 0.990), abs=0.001)
    assert (preserved.checked, preserved.covered) == (8, 1)


def test_strata_without_a_verdict_are_said_to_be_missing(corpus):
    checks = audit(corpus, size=8)
    label(checks, "ann", lambda _, case: "unsure" if case.item.lang == "zh" else "good")
    assert "4 checked, whose strata hold 90.0% of all variants" in checks.summary().sentences()[1]


def test_kappa_between_two_checkers(corpus):
    checks = audit(corpus, size=50)
    label(checks, "Ann", lambda *_: "good")
    label(checks, "bo", lambda *_: "good")
    assert checks.summary().agreements[0].kappa is None
    label(checks, " ANN ", lambda place, _: "bad" if place >= 25 else None)
    label(checks, "bo", lambda place, _: "bad" if 20 <= place < 25 or place >= 35 else None)
    [pair] = checks.summary().agreements
    assert (pair.first, pair.second, pair.both, pair.same, pair.kappa) == ("ann", "bo", 50, 35, pytest.approx(0.4))


def test_on_a_run_the_grader_is_measured_and_failures_are_not_drawn(cli, tmp_path):
    outcomes = ["correct", "correct", "no_answer", "incorrect", "error"]
    run = made_up_run(tmp_path / "run", sum_corpus(tmp_path / "corpus", test=5), lambda number, _: outcomes[number])
    verdicts = {"sums-0": "correct", "sums-1": "incorrect", "sums-2": "incorrect", "sums-3": "bad"}
    label(audit(run), "ann", lambda _, case: verdicts[case.item.id])
    summary = json.loads(cli("audit", run.path, "--json").out)
    grader = summary["grader"]
    assert (summary["population"], summary["preserved"]["value"]) == (48, 0.75)
    assert (grader["right"]["value"], grader["agreements"][0]["kappa"]) == pytest.approx((2 / 3, 0.4))
    assert {id.partition("/")[0] for id in grader["wrongly_credited"]} == {"sums-1"}
    assert grader["wrongly_refused"] == []


def test_bad_items_are_dropped_into_a_new_corpus(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=2, test=3)
    assert "no labels yet" in cli("audit", corpus.path, "--drop", tmp_path / "clean").err
    label(audit(corpus), "ann", lambda *_: "good")
    label(audit(corpus), "bo", lambda _, case: "bad" if case.variant.id == "sums-3/tf/1" else None)
    assert cli("audit", corpus.path, "--drop", tmp_path / "clean").code == 0
    clean = Corpus(tmp_path / "clean")
    assert [item.id for item in clean.items()] == ["sums-0", "sums-1", "sums-2", "sums-4"]
    assert list(clean.variants()) == [variant for variant in corpus.variants() if variant.item_id != "sums-3"]
    [dropped] = clean.rejected()
    assert (dropped.id, dropped.stage) == ("sums-3", "audit")
    assert dropped.reason.endswith(": sums-3/tf/1")
    assert clean.manifest.summary["kept"] == {"train": 2, "test": 2}
    assert list(clean.manifest.summary["rejected"]["audit"].values()) == [1]
    for out, cause in ((corpus.path, "itself"), (sum_corpus(tmp_path / "mine").path, "another corpus")):
        assert cause in cli("audit", corpus.path, "--drop", out).err


def test_dropping_after_a_run_needs_its_corpus(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=2, test=3)
    run = made_up_run(tmp_path / "run", corpus, solving(1, 1, 1, 1))
    label(audit(run), "ann", lambda _, case: "bad" if case.item.id == "sums-4" else None)
    drop = ("audit", run.path, "--drop", tmp_path / "clean")
    assert "with --corpus" in cli(*drop).err
    other = build(BUNDLED, tmp_path / "other", limit=5)
    assert "is not the corpus" in cli(*drop, "--corpus", other.path).err
    assert cli(*drop, "--corpus", corpus.path).code == 0
    assert len(list(Corpus(tmp_path / "clean").items())) == 4


def test_a_torn_line_costs_no_other_label(cli, corpus):
    checks = audit(corpus, size=4)
    label(checks, "ann", lambda place, _: place < 2 and "good")
    with (checks.path / LABELS).open("ab") as file:
        file.write('{"variant_id":"x","checker":"安'.encode()[:-1])
    label(checks, "ann", lambda place, _: place >= 2 and "good")
    result = cli("audit", corpus.path, "--summary")
    assert "Labels: ann 4." in result.out
    assert "line 3 is not a whole label" in result.err


def test_bad_usage_names_its_cause(cli, corpus, tmp_path):
    for arguments, cause in (
        ([tmp_path / "missing"], "does not exist"),
        ([audit(corpus).path], "checks a corpus or a run"),
        ([corpus.path, "--size", 0], "at least 1"),
        ([corpus.path, "--out", corpus.path], "holds a corpus"),
        ([corpus.path, "--port", 70000], "another --port"),
    ):
        result = cli("audit", *arguments)
        assert result.code == 2
        assert cause in result.err


def test_the_summary_gives_the_graders_error_by_format_and_what_to_look_at(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=2)
    checks = audit(made_up_run(tmp_path / "run", corpus, solving(2, 2, 2, 0), text=lambda v, _: f"\x1b[2J{v.id}"))
    label(checks, "ann", lambda _, case: "correct" if case.variant.id != "sums-0/tf/0" else "incorrect")
    label(checks, "bo", lambda _, case: {"sums-1/fib/2": "incorrect", "sums-1/mcq/0": "bad"}.get(case.variant.id))
    append_label(checks.path / LABELS, Label(variant_id="sums-0/mcq/1", checker="bo", verdict="unsure", note="odd"))
    summary = checks.summary()
    errors = {format: share.value for format, share in summary.grader.error_by_format.items()}
    assert errors == pytest.approx({"mcq": 0, "tf": 1 / 6, "fib": 1 / 12, "open": 1})
    assert (summary.grader.ties, summary.disagreements) == (["sums-1/fib/2"], ["sums-1/fib/2", "sums-1/mcq/0"])
    printed = cli("audit", tmp_path / "run", "--summary").out
    for part in (
        "The grader's error in tf: 16.7% (95% confidence interval 3.0% to 56.4%; 6 checked).",
        "Replies wrongly credited (1):\nsums-0/tf/0\n  asked: ",
        "  reply: \\x1b[2Jsums-0/tf/0\n  grader: correct\n  ann: incorrect\n",
        "Right replies given no credit (6):",
        "Ties between checkers (1):\nsums-1/fib/2",
        "Other disagreements between checkers (1):\nsums-1/mcq/0",
        "bo: unsure, noting “odd”",
    ):
        assert part in printed


def test_drops_add_up_and_each_audit_can_take_its_own_back(cli, tmp_path):
    corpus, clean = sum_corpus(tmp_path / "corpus", train=2, test=3), tmp_path / "clean"
    run = made_up_run(tmp_path / "run", corpus, solving(1, 1, 1, 1))
    label(audit(corpus), "ann", lambda _, case: case.item.id in ("sums-0", "sums-2") and "bad")
    label(audit(run), "ann", lambda _, case: case.item.id == "sums-4" and "bad")
    cli("audit", corpus.path, "--drop", clean)
    cli("audit", run.path, "--drop", clean, "--corpus", corpus.path)
    assert [item.id for item in Corpus(clean).items()] == ["sums-1", "sums-3"]
    summary = Corpus(clean).manifest.summary
    assert (summary["kept"], summary["expanded"]) == ({"train": 1, "test": 1}, 1)
    assert list(summary["rejected"]["audit"].values()) == [3]
    label(audit(corpus), "ann", lambda _, case: case.item.id == "sums-0" and "good")
    assert [item.id for item in audit(corpus).drop(corpus, clean).items()] == ["sums-0", "sums-1", "sums-3"]
    assert len(list(audit(run).drop(clean, tmp_path / "cleaner").items())) == 3


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_labels_of_unchanged_replies_count_after_a_run_is_repeated(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=3)
    run = made_up_run(tmp_path / "run", corpus, solving(3, 3, 3, 3), text=lambda *_: "first")
    label(audit(run), "ann", lambda _, case: "bad" if case.variant.id == "sums-0/tf/0" else "correct")
    made_up_run(run.path, corpus, solving(3, 3, 3, 0), text=lambda v, _: "other" if v.format == "tf" else "first")
    before = contents(tmp_path)
    summary = json.loads(cli("audit", run.path, "--json").out)
    assert contents(tmp_path) == before
    assert (summary["labelled"], summary["set_aside"], summary["bad_items"]) == ({"ann": 28}, 8, ["sums-0"])
    assert summary["grader"]["error_by_format"]["open"]["value"] == 1
    assert audit(run.path).summary().model_dump() == summary
    made_up_run(run.path, corpus, solving(3, 3, 3, 3), text=lambda *_: "first")
    assert audit(run.path).summary().labelled == {"ann": 36}
    with pytest.raises(InputError, match="not as it was"):
        audit(made_up_run(tmp_path / "other", corpus, solving(1, 1, 1, 1)), run.path / "audit")


def test_labelled_replies_stay_in_the_sample_when_failed_requests_are_mended(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=6)
    run = made_up_run(tmp_path / "run", corpus, lambda number, _: "error" if number else "correct")
    label(audit(run, size=4), "ann", lambda *_: "correct")
    summary = audit(made_up_run(run.path, corpus, lambda *_: "correct")).summary()
    assert (summary.labelled, summary.population) == ({"ann": 4}, 72)


def test_a_summary_only_reads(cli, corpus, tmp_path):
    assert "holds no audit" in cli("audit", corpus.path, "--summary").err
    audit(corpus, size=10)
    before = contents(tmp_path)
    for flags in (["--size", 20], ["--seed", 1], ["--out", tmp_path / "adit"]):
        assert cli("audit", corpus.path, "--summary", *flags).code == 2
    assert "Sample: 10 of" in cli("audit", corpus.path, "--summary", "--size", 10).out
    assert contents(tmp_path) == before
    assert not (tmp_path / "adit").exists()


def test_checkers_are_renamed_and_removed_by_command(cli, corpus):
    checks = audit(corpus, size=4)
    label(checks, "alicebob", lambda place, _: place < 2 and "bad")
    label(checks, "bob", lambda place, _: place in (1, 2) and "good")
    assert "has labels of alicebob, bob" in cli("audit", corpus.path, "--remove", "alice").err
    assert "cannot rename" in cli("audit", corpus.path, "--rename", "bob", " ").err
    assert "Labels: bob 3." in cli("audit", corpus.path, "--rename", "AliceBob", "Bob").out
    assert len(checks.summary().bad_items) == 1
    assert "Labels: none yet." in cli("audit", corpus.path, "--remove", "bob").out
    assert len((checks.path / "removed.jsonl").read_text().splitlines()) == 4
