"""Items with only some formats, framed items, coverage, unsure grades and several samples."""

import json
from dataclasses import replace

import pytest

from formatmix.cli.tables import comparison_text
from formatmix.comparison.compare import Comparison, compare
from formatmix.core.records import Origin
from formatmix.diagnosis.findings import Diagnosis
from formatmix.evaluation.questions import Questions
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.run_metrics import metrics
from formatmix.storage.manifests import CorpusManifest
from tests.evaluation.runs import ALL, MCQ_ONLY, NONE, responses, save_run, scores
from tests.samples import sum_item, sum_variants

BOTH, MCQ_OF_TWO, NEITHER = "111 111 ... ...", "111 000 ... ...", "000 000 ... ..."
FORMATS = ("mcq", "tf", "fib", "open")


def stored(folder, patterns, *, framed=0, summary=None, subjects=(), built=None):
    """A run on items that have the formats their patterns ask. The first `framed` are quoted in a frame."""
    items, variants = [], []
    for number, pattern in enumerate(patterns):
        has = tuple(name for name, word in zip(FORMATS, pattern.split(), strict=True) if word != "...")
        subject = subjects[number] if subjects else "sums"
        items.append(
            sum_item(number).model_copy(update={"formats": None if has == FORMATS else has, "subject": subject})
        )
        origin = Origin(writer="rules", frame="quoted" if number < framed else None)
        variants += [v.model_copy(update={"origin": origin}) for v in sum_variants(items[-1]) if v.format in has]
    questions = Questions(
        items, lambda: variants, "c", CorpusManifest(summary=summary or {}, settings=built or {}), "corpus"
    )
    return save_run(folder, questions, responses([item.id for item in items], patterns, folder.name), {})


def printed(run):
    return comparison_text(Comparison([run]).result())


def test_items_with_some_formats_stand_beside_the_others_and_are_not_left_out(tmp_path):
    patterns = [ALL, ALL, MCQ_ONLY, NONE, BOTH, NEITHER, NEITHER, "100 000 ... ...", "... ... 111 110"]
    run = stored(tmp_path / "run", patterns)
    figures = run.metrics
    assert (figures["items"], figures["left_out"], figures["pass_all"]["value"]) == (4, 0, 2 / 4)
    whole = figures["whole_bank"]
    assert (whole["items"], whole["pass_all"]["value"], whole["pass_any"]["value"]) == (8, 3 / 8, 4 / 8)
    assert whole["pass_all"]["floor"] == pytest.approx(10 / 64 / 2)
    assert {name: part["pass_all"]["value"] for name, part in figures["partial"].items()} == {
        "fib+open": 1,
        "mcq+tf": 1 / 4,
    }
    bias = figures["selection_bias"]
    assert (bias["kept"]["value"], bias["dropped"]["value"]) == (9 / 12, 4 / 12)
    assert bias["difference"]["low"] < bias["difference"]["value"] == pytest.approx(5 / 12)
    text = printed(run)
    assert "of 4 items" in text and "On all items asked (8 items)" in text and "pass^2, all items asked" in text


def test_a_run_may_have_no_item_in_every_format(tmp_path, cli):
    base, worse = stored(tmp_path / "base", [BOTH] * 20), stored(tmp_path / "worse", [MCQ_OF_TWO] * 20)
    assert (base.metrics["pass_all"]["value"], base.metrics["selection_bias"]) == (None, None)
    assert "pass^2" in printed(base) and "there is no pass^4" in printed(base)
    result = compare([base, worse])
    assert result["pairs"][0]["whole_bank"]["pass_all"]["value"] == -1
    assert [loss["measure"] for loss in result["losses"]] == ["tf on all items asked"]
    assert cli("compare", base.path, worse.path, "--max-drop", 0.02).code == 3
    assert cli("compare", base.path, worse.path, "--max-format-drop", 0.02).code == 1
    json.loads(cli("compare", base.path, worse.path, "--json").out, parse_constant=pytest.fail)


def test_framed_items_have_figures_of_their_own(tmp_path):
    base = stored(tmp_path / "base", [NONE] * 8 + [ALL] * 2, framed=8)
    tuned = stored(tmp_path / "tuned", [ALL] * 10, framed=8)
    assert (base.metrics["framed"]["items"], base.metrics["unframed"]["pass_all"]["value"]) == (8, 1)
    result = compare([base, tuned])
    (pair,) = result["pairs"]
    assert (pair["framed"]["pass_all"]["clear"], pair["unframed"]["pass_all"]["value"]) == (True, 0)


def coverage_summary():
    test = {
        "law": {"read": 10, "full": 2, "partial": 6, "rejected": 2},
        "medicine": {"read": 10, "partial": 9, "rejected": 1},
        "music": {"read": 5, "left_out_by_limit": 5},
    }
    train = {"law": {"read": 15, "full": 8, "rejected": 2, "duplicates": 5}}
    subjects = test | {"law": {"read": 25, "full": 10, "partial": 6, "rejected": 4, "duplicates": 5}}
    coverage = {"total": {}, "splits": {}, "subjects": subjects, "split_subjects": {"test": test, "train": train}}
    return {"read": 40, "coverage": coverage}


def test_coverage_gives_the_share_of_the_bank_and_the_subjects_that_vanished(tmp_path):
    runs = [
        stored(tmp_path / name, [ALL, NONE, BOTH], subjects=["law", "law", "medicine"], summary=coverage_summary())
        for name in "ab"
    ]
    expected = {"bank": 40, "scored": 2, "scored_share": 2 / 40, "full_share": 10 / 30, "kept_share": 25 / 30}
    expected |= {"subjects": 3, "vanished": ["medicine"], "not_sampled": ["music"]}
    assert runs[0].metrics["coverage"] == compare(runs)["coverage"] == expected
    for text in (printed(runs[0]), comparison_text(compare(runs))):
        assert "2 of the bank's 40 items (5.0%)" in text and "Of 3 subjects, 1 had no such item: medicine" in text


def test_a_training_bank_is_no_part_of_a_separate_test_bank(tmp_path):
    run = stored(tmp_path / "run", [ALL], subjects=["law"], summary=coverage_summary(), built={"test": ["exam.csv"]})
    assert (run.metrics["coverage"]["bank"], run.metrics["coverage"]["full_share"]) == (25, 2 / 20)


def test_an_older_corpus_gives_the_coverage_that_it_can(tmp_path):
    rejected = {"duplicate": {"a copy": 2}, "screen": {"leans on its options": 6}}
    run = stored(tmp_path / "run", [ALL], summary={"read": 10, "kept": {"train": 1, "test": 1}, "rejected": rejected})
    coverage = run.metrics["coverage"]
    assert (coverage["scored_share"], coverage["full_share"], coverage["vanished"]) == (1 / 10, 2 / 8, None)


def test_the_range_of_pass_all_were_the_unsure_grades_to_turn():
    graded = scores(ALL, "111 111 111 110", "111 111 111 100", "111 111 000 100", ALL)
    graded.unsure_ifp[:4, 3, 1] = True
    figures = metrics(graded)
    assert (figures["pass_all"]["value"], figures["pass_all_if_unsure"]) == (3 / 5, {"low": 2 / 5, "high": 4 / 5})


def sampled(*samples):
    ids = [sum_item(number).id for number in range(len(samples[0]))]
    return [
        reply.model_copy(update={"sample": number})
        for number, patterns in enumerate(samples)
        for reply in responses(ids, patterns)
    ]


def test_each_sample_is_scored_as_a_run_and_is_not_more_items():
    items = [sum_item(0), sum_item(1)]
    figures = metrics(Scores.tally(items, sampled([ALL, ALL], [ALL, MCQ_ONLY]), samples=2))
    assert (figures["items"], figures["pass_all"]["value"], figures["formats"]["tf"]["value"]) == (2, 3 / 4, 3 / 4)
    disagreement = {name: figure["value"] for name, figure in figures["disagreement"].items()}
    # The second item has 15 right replies and 9 wrong. An item has 12, 48 and 216 pairs of each kind.
    assert disagreement == pytest.approx({"samples": 9 / 24, "within": 18 / 96, "between": (15 * 9 - 27) / 432})
    twice, once = metrics(Scores.tally(items, sampled([ALL, NONE], [ALL, NONE]), samples=2)), metrics(scores(ALL, NONE))
    assert all(twice[key] == once[key] for key in ("pass_all", "robustness", "transfer", "accuracy"))
    assert "samples" not in once["disagreement"]


def test_a_run_of_several_samples_pairs_with_a_run_of_one(tmp_path):
    plain = stored(tmp_path / "plain", [NONE] * 20)
    questions = Questions(list(plain.items()), plain.variants, "c", CorpusManifest(), "corpus")
    several = save_run(tmp_path / "several", questions, sampled([ALL] * 20, [ALL, NONE] * 10), {"samples": 2})
    result = compare([plain, several])
    change = result["pairs"][0]["pass_all"]
    assert (change["value"], change["clear"]) == (0.75, True)
    assert result["asked_differently"] == ["several was asked differently from plain: samples is 2, not 1."]


def test_a_format_that_is_not_installed_has_figures_and_no_floor():
    riddled = replace(scores(ALL, NONE), formats=("mcq", "tf", "fib", "riddle"))
    figures = metrics(riddled)
    assert (figures["formats"]["riddle"]["value"], figures["formats"]["riddle"]["floor"]) == (0.5, None)
    assert json.dumps(figures, allow_nan=False) and Diagnosis.of(riddled).findings == []


def test_a_subject_that_a_limit_left_partly_untried_is_not_said_to_have_no_convertible_item(tmp_path):
    summary = coverage_summary()
    summary["coverage"]["subjects"]["medicine"] = {"read": 10, "rejected": 2, "left_out_by_limit": 8}
    coverage = stored(tmp_path / "run", [ALL], subjects=["law"], summary=summary).metrics["coverage"]
    assert (coverage["vanished"], coverage["not_sampled"]) == ([], ["medicine", "music"])
