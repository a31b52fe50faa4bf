import json

import pytest

from formatmix.comparison.compare import compare
from formatmix.core.errors import InputError
from formatmix.evaluation.evaluate import evaluate
from formatmix.storage.manifests import CorpusManifest, RunSummary, StudyManifest
from formatmix.storage.store import write_manifest
from tests.evaluation.runs import ALL, NONE, stored_run, training
from tests.samples import sum_corpus


def test_a_gain_worked_out_by_hand(run):
    result = compare([run("base", 4), run("tuned", [NONE] + [ALL] * 13)])
    (pair,) = result["pairs"]
    change = pair["pass_all"]
    assert (pair["before"], pair["after"], result["items"]) == ("base", "tuned", 40)
    assert (change["gained"], change["lost"], change["clear"]) == (10, 1, True)
    assert change["value"] == pytest.approx(9 / 40)
    assert change["p"] == pytest.approx(2 * 12 / 2**11)
    assert 0 < change["low"] < change["value"] < change["high"] < 0.45
    assert pair["robustness"]["value"] == pytest.approx(13 / 39 - 4 / 40)
    assert not pair["pass_any"]["clear"]


def test_five_gains_are_not_clear_although_every_resample_is_positive_or_zero(run):
    change = compare([run("base", 0), run("tuned", 5)])["pairs"][0]["pass_all"]
    assert change["low"] > 0
    assert (change["p"], change["clear"]) == (0.0625, False)


def test_many_pairs_are_corrected(run):
    runs = [run("base", 0), run("a", 6), run("b", 1)]
    assert compare(runs[:2])["pairs"][0]["pass_all"]["clear"]
    assert compare(runs)["pairs"][0]["pass_all"]["p_holm"] == 2 / 32
    pairs = compare(runs, all_pairs=True)["pairs"]
    assert [(pair["before"], pair["after"]) for pair in pairs] == [("base", "a"), ("base", "b"), ("a", "b")]
    assert not any(pair["pass_all"]["clear"] for pair in pairs)


def test_only_items_that_every_run_scored_count(run):
    result = compare([run("base", 10), run("a", 10), run("b", ["ee1 111 111 111"] * 4)])
    assert result["items"] == 36
    assert result["arms"][0]["pass_all"]["value"] == 6 / 36
    assert "36 of 40" in result["warnings"][0]


def test_a_gain_in_manners_vanishes_on_the_readable_items(run):
    pair = compare([run("base", ["nnt 111 111 111"] * 10), run("tuned", 10)])["pairs"][0]
    assert pair["pass_all"]["value"] == 0.25
    assert (pair["readable"]["items"], pair["readable"]["pass_all"]["value"]) == (30, 0)


def test_seeds_are_one_arm_and_not_more_items(run):
    base = run("base", 0)
    alike = [run(f"full-seed{seed}", 10, trained=training("full", seed)) for seed in range(3)]
    apart = [run(f"mcq-seed{seed}", n, trained=training("mcq", seed)) for seed, n in enumerate((0, 10, 20))]
    result = compare([base, *alike, *apart])
    assert [(arm["name"], len(arm["runs"])) for arm in result["arms"]] == [("base", 1), ("full", 3), ("mcq", 3)]
    steady, shaky = (pair["pass_all"] for pair in result["pairs"])
    single = compare([base, alike[0]])["pairs"][0]["pass_all"]
    assert steady["value"] == shaky["value"] == 0.25
    assert (steady["low"], steady["high"]) == pytest.approx((single["low"], single["high"]), abs=0.026)
    assert shaky["high"] - shaky["low"] > 1.5 * (steady["high"] - steady["low"])


def test_seeds_alone_are_compared_with_each_other(run):
    runs = [run(f"full-seed{seed}", seed, trained=training("full", seed)) for seed in range(2)]
    assert compare(runs)["pairs"][0]["after"] == "full-seed1"


def test_gain_recovered_needs_a_clear_gain_of_the_full_mix(run):
    base, part = run("base", 4), run("random", 16, trained=training("random"))
    recovered = compare([base, part, run("full", 20, trained=training("full"))])["gain_recovered"]["random"]
    assert recovered["low"] < recovered["value"] == pytest.approx(12 / 16)
    assert compare([base, part, run("weak", 5, trained=training("full"))])["gain_recovered"] == {}


def test_warns_of_a_model_that_gives_one_verdict_whatever_the_statement(tmp_path):
    corpus = sum_corpus(tmp_path / "sums", test=20)
    runs = [evaluate(corpus, lambda prompts, say=say: [say] * len(prompts), tmp_path / say) for say in ("False", "7")]
    assert compare(runs)["warnings"] == ["False says false in 100% of its tf answers, so that score shows only a habit"]


def test_warns_of_graders_sampling_and_identical_replies(run, cli):
    other = run("b", 4, text="same", grader={"rules": "new"}, sampling={"temperature": 1})
    shown = cli("compare", run("a", 4, text="same").path, other.path, "--json")
    assert len(json.loads(shown.out)["warnings"]) == 3
    assert all(words in shown.err for words in ("different graders", "sampled differently", "identical replies"))


def test_runs_that_cannot_be_paired_are_refused(run, tmp_path):
    base = run("base", 4)
    with pytest.raises(InputError, match="different corpora"):
        compare([base, stored_run(tmp_path / "other", sum_corpus(tmp_path / "small", test=1), [ALL])])
    with pytest.raises(InputError, match="no scored item in common"):
        compare([base, run("failed", 0, rest="eee eee eee eee")])
    with pytest.raises(InputError, match="at least two"):
        compare([base])
    with pytest.raises(InputError, match="is a corpus folder"):
        compare([base, tmp_path / "corpus"])


def test_compare_prints_the_finding_one_table_and_the_causes(run, cli):
    opening, table, causes = cli("compare", run("base", 4).path, run("tuned", 14).path).out.split("\n\n")
    assert opening.startswith("“tuned” solves significantly more items in all 4 formats than “base”: +25.0 points")
    header, _, base, tuned, _, change, _ = (" ".join(line.split()) for line in table.splitlines())
    assert header == "pass^4 Robustness pass@4 MCQ TF FIB OPEN"
    assert (base, tuned[:23]) == ("base 10.0 [4.0, 23.1] 10.0 100.0 100.0 10.0 10.0 10.0", "tuned 35.0 [22.1, 50.5]")
    assert change.startswith("tuned - base +25.0 [+") and change.endswith("+25.0 *")
    assert causes.startswith("In “tuned”, tuning reduced failures of recall (-16.7 points).")


def test_a_regression_in_one_format_opens_the_output_although_pass_all_rose(run, cli):
    base, tuned = run("base", 0, rest="000 111 111 111"), run("tuned", 15, rest="111 111 111 000")
    shown = cli("compare", base.path, tuned.path).out
    assert shown.startswith("“tuned” is significantly worse than “base” in OPEN (-62.5 points). “tuned” solves")


def test_reply_length_counts_words_and_chinese_characters(run):
    arms = compare([run("base", 0, text="It is Lima —"), run("tuned", 0, text="答案是Lima。")])["arms"]
    assert [arm["reply_words"]["open"] for arm in arms] == [4, 5]


def test_how_much_of_a_gain_goes_beyond_manners(run, cli):
    runs = [run("base", 4), run("full", 24, trained=training("full")), run("polite", 9, trained=training("manners"))]
    result = compare(runs)
    beyond = result["beyond_manners"]["full"]
    assert (beyond["control"], beyond["pass_all"]["value"], beyond["pass_all"]["clear"]) == ("polite", 15 / 40, True)
    assert beyond["share"]["low"] < beyond["share"]["value"] == pytest.approx(15 / 20)
    assert (list(result["beyond_manners"]), result["gain_recovered"]) == (["full"], {})
    assert "goes beyond the format-only control, by +37.5 points" in cli("compare", *(each.path for each in runs)).out
    assert compare(runs[:2])["beyond_manners"] == {}


def test_runs_asked_differently_say_how_and_are_not_seeds_of_one_arm(run):
    plain = run("plain", 4, trained=training("full", 0))
    shots = run("shots", 9, trained=training("full", 1), asking={"shots": 5, "system": "请简短回答"})
    result = compare([plain, shots, run("base", 0)])
    assert [arm["name"] for arm in result["arms"]] == ["plain", "shots", "base"]
    assert result["asked_differently"] == [
        'shots was asked differently from plain: shots is 5, not the default; system is "请简短回答", not the default.'
    ]


def test_a_folder_of_checkpoints_gives_one_table_in_the_order_of_steps(run, cli, tmp_path):
    run("job/checkpoint-1000", 30, trained=training("full", 0))
    run("job/step_200", 10, trained=training("full", 1))
    run("job/checkpoint-400/eval", 15)
    run("job/later", 20, step=600)
    run("job/base", 4)
    result = compare(tmp_path / "job")
    assert [arm["step"] for arm in result["arms"]] == [None, 200, 400, 600, 1000]
    assert result["curve"] == ["step_200", "eval", "later", "checkpoint-1000"]
    lines = cli("compare", tmp_path / "job").out.split("\n\n")[1].splitlines()[2:7]
    assert [" ".join(line.partition("[")[0].split()) for line in lines] == [
        "base 10.0",
        "step_200 25.0",
        "eval (step 400) 37.5",
        "later (step 600) 50.0",
        "checkpoint-1000 75.0",
    ]


@pytest.mark.parametrize("what", ["corpus", "study"])
def test_an_unfinished_corpus_or_study_is_warned_of(run, cli, tmp_path, what):
    runs = [run("trial/runs/base", 4), run("trial/runs/full", 9)]
    write_manifest(tmp_path / "trial", StudyManifest(complete=what != "study"))
    if what == "corpus":
        summary = RunSummary(corpus=CorpusManifest(complete=False))
        write_manifest(runs[0].path, runs[0].manifest.model_copy(update={"summary": summary}))
    shown = cli("compare", tmp_path / "trial", "--json")
    (warning,) = json.loads(shown.out)["warnings"]
    assert what in warning and "unfinished" in warning and warning in shown.err


def test_a_key_that_an_older_run_recorded_is_not_shown(run):
    (line,) = compare([run("a", 4), run("b", 4, sampling={"extra": {"api_key": "sk-secret-1234"}})])[
        "asked_differently"
    ]
    assert "extra" in line and "secret-1234" not in line
