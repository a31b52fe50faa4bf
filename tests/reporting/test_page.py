import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.evaluation.questions import Questions
from formatmix.reporting.charts import Axis
from formatmix.reporting.page import report
from formatmix.storage.manifests import CorpusManifest, StudyManifest
from formatmix.storage.store import write_manifest
from tests.reporting.made_up import embedded, made_up_guard, made_up_run, solving, training
from tests.samples import sum_corpus


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus")


@pytest.fixture
def base(corpus, tmp_path):
    return made_up_run(tmp_path / "study/runs/base", corpus, solving(8, 6, 4, 2))


def rows_of(page, table):
    return embedded(page, "files")[f"{table}.md"].splitlines()[2:-2]


def test_a_folder_of_runs_starts_with_base_and_counts_naturally(cli, corpus, base, tmp_path):
    for name in ("arm10", "arm2"):
        made_up_run(base.path.with_name(name), corpus, solving(9, 9, 9, 9))
    out = tmp_path / "new/page.html"
    result = cli("report", tmp_path / "study", "--out", out)
    assert (result.code, result.out) == (0, f"{out}\n")
    assert embedded(out, "index")["runs"] == ["base", "arm2", "arm10"]


def test_a_study_gives_its_own_runs_and_command(corpus, base, tmp_path):
    for name in ("full", "stale"):
        made_up_run(base.path.with_name(name), corpus, solving(9, 9, 9, 9))
    manifest = StudyManifest(command="formatmix run --out x", summary={"runs": ["base", "full"]})
    write_manifest(tmp_path / "study", manifest)
    page = report(tmp_path / "study", tmp_path / "page.html")
    assert embedded(page, "index")["runs"] == ["base", "full"]
    assert "<code>formatmix run --out x</code><code>formatmix eval corpus" in page.read_text()


def test_other_banks_stand_beside_the_result_unless_the_model_has_changed(corpus, base, tmp_path):
    made_up_run(base.path.with_name("full"), corpus, solving(9, 9, 9, 9), identity={"model": "new"})
    questions = Questions.as_they_stand("bank", corpus.items(), {})
    for bank, identity in (("logic", "new"), ("stale", "old")):
        folder = tmp_path / "study/transfer" / bank
        made_up_run(folder / "base", None, solving(2, 0, 0, 0), questions=questions)
        made_up_run(folder / "full", None, solving(5, 0, 0, 0), questions=questions, identity={"model": identity})
    rows = rows_of(report(tmp_path / "study", tmp_path / "page.html"), "other-banks")
    assert len(rows) == 2
    assert rows[1].startswith("| logic | full | 10 | mcq | 50.0% (23.7 to 76.3%) | 25.0% | +30.0 (")


def test_a_study_of_several_models_asks_which(cli, corpus, tmp_path):
    for model in ("small", "large"):
        made_up_run(tmp_path / "study" / model / "runs/base", corpus, solving(1, 1, 1, 1))
    write_manifest(tmp_path / "study", StudyManifest(summary={"runs": ["base"]}))
    result = cli("report", tmp_path / "study", "--out", tmp_path / "page.html")
    assert result.code == 2
    assert f"pick one of {tmp_path / 'study/large'}, {tmp_path / 'study/small'}" in result.err


def test_bad_input_names_its_cause_and_writes_nothing(cli, corpus, base, tmp_path):
    (tmp_path / "empty").mkdir()
    for folders, cause in (
        ([], "at least one run"),
        ([tmp_path / "missing"], "does not exist"),
        ([tmp_path / "empty"], "holds no runs"),
        ([corpus.path], "is a corpus folder"),
        ([base.path, "--label", "a", "--label", "b"], "once for each run"),
        ([base.path, base.path, "--label", "a", "--label", "a"], "different labels"),
    ):
        result = cli("report", *folders, "--out", tmp_path / "page.html")
        assert result.code == 2
        assert cause in result.err
    assert not (tmp_path / "page.html").exists()


def test_only_a_report_is_overwritten_and_with_the_same_bytes(cli, base, tmp_path):
    mine = tmp_path / "mine.html"
    mine.write_text("<p>my work</p>")
    for out, cause in ((mine, "not a formatmix report"), (tmp_path, "is a folder"), (mine / "x", "cannot write")):
        assert cause in cli("report", base.path, "--out", out).err
    assert mine.read_text() == "<p>my work</p>"
    first = report(base, tmp_path / "page.html").read_bytes()
    assert report(str(base.path), str(tmp_path / "page.html")).read_bytes() == first


def test_warnings_and_notes_reach_the_page(cli, corpus, tmp_path):
    questions = Questions.of_corpus(corpus, "test")
    summary = {**questions.corpus["summary"], "notes": ["A note."], "rejected": {"screen": {"leans on options": 7}}}
    questions = replace(
        questions,
        items=[item.model_copy(update={"restriction": "no-republishing"}) for item in questions.items],
        corpus=CorpusManifest(summary=summary),
    )
    base = made_up_run(tmp_path / "base", None, solving(8, 6, 4, 2), questions=questions, grader={"rules": "one"})
    full = made_up_run(tmp_path / "full", None, lambda n, _: "correct" if n else "error", questions=questions)
    assert "do not publish" in cli("report", base.path, full.path, "--out", tmp_path / "page.html").err
    page = (tmp_path / "page.html").read_text()
    for text in ("not be republished", "9 of 10 items", "different graders", "12 failed requests", "A note."):
        assert text in page
    assert "Made by rules" in page
    assert "| screen | leans on options | 7 |" in embedded(tmp_path / "page.html", "files")["rejections.md"]


def test_tables_hold_the_figures_of_the_runs(corpus, base, tmp_path):
    full = made_up_run(tmp_path / "full", corpus, solving(10, 10, 10, 10), trained=training("full", 0, 1.0, 4000))
    files = embedded(report([base, full], tmp_path / "page.html"), "files")
    every = base.metrics["pass_all"]
    assert files["scores.csv"].splitlines()[1].startswith(f"base,0.2,{every['low']},{every['high']},0.25,")
    assert "| base | TF | OPEN | 33.3% (" in files["transfer-values.md"]
    assert "| full | full | 1 | 100.0% | 4,000 | +80.0† (" in files["cost.md"]
    assert "| arithmetic | base | 10 | 20.0% (" in files["by-subject.md"]
    assert "| base | FIB | 30 | 100.0% | 0 | 0 | 0 | 0 |" in files["replies.md"]


def test_very_many_subjects_share_a_last_row(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("formatmix.reporting.sections.breakdown.MOST_GROUPS", 3)
    questions = Questions.of_corpus(corpus, "test")
    questions = replace(questions, items=[item.model_copy(update={"subject": item.id}) for item in questions.items])
    run = made_up_run(tmp_path / "base", None, solving(1, 1, 1, 1), questions=questions)
    rows = rows_of(report(run, tmp_path / "page.html"), "by-subject")
    assert [row.split(" | ")[2] for row in rows] == ["7", "1", "1", "1"]


def test_labels_name_the_runs_and_are_in_the_command(cli, corpus, base, tmp_path):
    made_up_run(base.path.with_name("full"), corpus, solving(9, 9, 9, 9))
    page = tmp_path / "page.html"
    assert cli("report", tmp_path / "study", "--out", page, "--label", "Base", "--label", "LoRA, all").code == 0
    assert embedded(page, "index")["runs"] == ["Base", "LoRA, all"]
    assert rows_of(page, "pairs")[0].startswith("| LoRA, all − Base |")
    assert "--label Base --label &#39;LoRA, all&#39;" in page.read_text()


@pytest.mark.slow
def test_a_saved_table_stands_alone(wide_report):
    files = embedded(wide_report, "files")
    for name in ("pairs.md", "pairs.csv", "pairs.tex"):
        text = files[name].replace(r"\allowbreak{}", "").replace("\\%", "%").replace(r"\dag{}", "†")
        for part in (
            "Paired differences",
            "On 120 items",
            "95% confidence interval",
            "marks a significant",
            "The baseline is Qwen2.5-7B-Instruct-base",
        ):
            assert part in text


def test_a_guards_loss_opens_the_page_and_its_replies_are_shown(corpus, tmp_path):
    for name, model in (("base", "tiny"), ("full", "tuned")):
        made_up_run(tmp_path / "runs" / name, corpus, solving(5, 5, 5, 5), identity={"model": model})
    made_up_guard(tmp_path / "guards/full", "tuned", words=4)
    page = report(tmp_path, tmp_path / "page.html")
    assert (
        "<h1>“full” is significantly worse than its base model on ordinary prompts (reply length)." in page.read_text()
    )
    assert "<li>full: Replies fell from 80 to 4 words.</li>" in page.read_text()
    assert rows_of(page, "guard-measures")[0].startswith("| full | worse | 80 | 4 | −95.0% (−99.0 to −91.0%) |")
    assert [row.split(" | ")[2] for row in rows_of(page, "guard-replies")] == ["short short short short |"] * 4
    assert rows_of(page, "length")[0] == "| base | 4 | 4 | 4 | 4 |"


def test_the_gain_beyond_manners_and_the_range_of_unsure_grades(tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=40)
    runs = [made_up_run(tmp_path / "base", corpus, lambda number, _: "no_answer" if number < 2 else "incorrect")] + [
        made_up_run(tmp_path / name, corpus, solving(n, n, n, n), trained=training(name))
        for name, n in (("manners", 8), ("full", 32))
    ]
    page = report(runs, tmp_path / "page.html")
    assert "The gain of “full” goes beyond the format-only control, by +60.0 points" in page.read_text()
    assert re.match(r"\| full \| \+80.0† .* \| \+60.0† .* \| 75.0% ", rows_of(page, "manners")[0])
    assert "pass^4 could be 0.0 to 5.0% for “base”." in page.read_text()


def test_checkpoints_give_one_table_and_a_curve(corpus, tmp_path):
    for step, solved in ((1000, 8), (50, 1), (200, 9)):
        made_up_run(tmp_path / f"runs/checkpoint-{step}", corpus, solving(*[solved] * 4))
    page = report(tmp_path / "runs", tmp_path / "page.html")
    assert [row.split(" | ")[1] for row in rows_of(page, "scores")] == ["50", "200", "1,000", ""]
    assert re.findall(r"<title>Step (\d+): ([\d.]+)%", page.read_text())[:3] == [
        ("50", "10.0"),
        ("200", "90.0"),
        ("1000", "80.0"),
    ]
    assert "that of step 200 is highest" in page.read_text()


def test_unfinished_work_is_flagged_and_the_commands_start_with_build_and_hold_no_secret(corpus, tmp_path):
    asked = Questions.of_corpus(corpus, "test")
    old = CorpusManifest(complete=False, command="formatmix build bank.csv --out CORPUS --seed 3")
    model = "m@http://me:hunter2@127.0.0.1/v1?key=hunter3"
    common = {"model": model, "command": f"formatmix eval c --model {model}", "questions": replace(asked, corpus=old)}
    for name, extra in (("base", {}), ("full", {"api_key": "hunter4", "note": "sk-hunter5"})):
        made_up_run(
            tmp_path / "s/runs" / name,
            None,
            lambda n, _: "correct" if n else "error",
            sampling={"extra": extra},
            **common,
        )
    write_manifest(tmp_path / "s", StudyManifest(complete=False))
    text = report(tmp_path / "s", tmp_path / "page.html").read_text()
    for warning in ("base is unfinished", "the corpus was unfinished", "the study s is unfinished"):
        assert f"<b>Warning:</b> {warning}" in text
    assert '"commands"><code>formatmix build bank.csv --out CORPUS --seed 3</code>' in text
    assert "hunter" not in text
    recorded = replace(asked, corpus=CorpusManifest(command="formatmix build mine"))
    run = made_up_run(tmp_path / "new", None, solving(1, 1, 1, 1), questions=recorded)
    assert '"commands"><code>formatmix build mine</code>' in report(run, tmp_path / "page.html").read_text()


@given(st.lists(st.floats(-1, 1) | st.integers(0, 10**10), max_size=4))
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    axis = Axis.covering(values)
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= axis.place(value, 0, 300) <= 300 for value in [0, *values])
