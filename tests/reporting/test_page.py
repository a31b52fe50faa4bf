import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.evaluation.questions import Questions
from formatmix.reporting.charts import Axis
from formatmix.reporting.page import report
from formatmix.store import Manifest, write_manifest
from tests.reporting.made_up import made_up_run, solving, training
from tests.samples import sum_corpus


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus")


@pytest.fixture
def base(corpus, tmp_path):
    return made_up_run(tmp_path / "study/runs/base", corpus, solving(8, 6, 4, 2))


def embedded(page, name):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page.read_text(), re.DOTALL)[1])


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
    manifest = Manifest(kind="study", settings={"command": "formatmix run --out x"}, summary={"runs": ["base", "full"]})
    write_manifest(tmp_path / "study", manifest)
    page = report(tmp_path / "study", tmp_path / "page.html")
    assert embedded(page, "index")["runs"] == ["base", "full"]
    assert "<code>formatmix run --out x</code><code>formatmix eval corpus" in page.read_text()


def test_other_banks_stand_beside_the_result_unless_the_model_has_changed(corpus, base, tmp_path):
    made_up_run(base.path.with_name("full"), corpus, solving(9, 9, 9, 9), identity="new")
    questions = Questions.as_they_stand("bank", corpus.items(), {})
    for bank, identity in (("logic", "new"), ("stale", "old")):
        folder = tmp_path / "study/transfer" / bank
        made_up_run(folder / "base", None, solving(2, 0, 0, 0), questions=questions)
        made_up_run(folder / "full", None, solving(5, 0, 0, 0), questions=questions, identity=identity)
    rows = embedded(report(tmp_path / "study", tmp_path / "page.html"), "files")["other-banks.md"].splitlines()[2:]
    assert len(rows) == 2
    assert rows[1].startswith("| logic | full | 10 | 50.0% (23.7 to 76.3%) | 25.0% | +30.0 (")


def test_a_study_of_several_models_asks_which(cli, corpus, tmp_path):
    for model in ("small", "large"):
        made_up_run(tmp_path / "study" / model / "runs/base", corpus, solving(1, 1, 1, 1))
    write_manifest(tmp_path / "study", Manifest(kind="study", summary={"runs": ["base"]}))
    result = cli("report", tmp_path / "study", "--out", tmp_path / "page.html")
    assert result.code == 2
    assert f"pick one of {tmp_path / 'study/large'}, {tmp_path / 'study/small'}" in result.err


def test_bad_input_names_its_cause_and_writes_nothing(cli, corpus, base, tmp_path):
    other = made_up_run(tmp_path / "other", sum_corpus(tmp_path / "corpus2", test=3), solving(1, 1, 1, 1))
    (tmp_path / "empty").mkdir()
    for folders, cause in (
        ([], "at least one run"),
        ([tmp_path / "missing"], "does not exist"),
        ([tmp_path / "empty"], "holds no runs"),
        ([corpus.path], "is a corpus folder"),
        ([base.path, other.path], "different corpora"),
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
        corpus={**questions.corpus, "summary": summary},
    )
    base = made_up_run(tmp_path / "base", None, solving(8, 6, 4, 2), questions=questions, grader="one")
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
    some = base.metrics["pass_any"]
    assert files["scores.csv"].splitlines()[1].startswith(f"base,0.8,{some['low']},{some['high']},0.2,")
    assert "| base | TF | OPEN | 33.3% (" in files["transfer-values.md"]
    assert "| full | full | 1 | 100.0% | 4,000 | +80.0† (" in files["cost.md"]
    assert "| arithmetic | base | 10 | 80.0% (" in files["by-subject.md"]
    assert "| base | FIB | 30 | 100.0% | 0 | 0 | 0 | 0 |" in files["replies.md"]


def test_very_many_subjects_share_a_last_row(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("formatmix.reporting.sections.MOST_GROUPS", 3)
    questions = Questions.of_corpus(corpus, "test")
    questions = replace(questions, items=[item.model_copy(update={"subject": item.id}) for item in questions.items])
    run = made_up_run(tmp_path / "base", None, solving(1, 1, 1, 1), questions=questions)
    rows = embedded(report(run, tmp_path / "page.html"), "files")["by-subject.md"].splitlines()[2:]
    assert [row.split(" | ")[2] for row in rows] == ["7", "1", "1", "1"]


@given(st.lists(st.floats(-1, 1) | st.integers(0, 10**10), max_size=4))
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    axis = Axis.covering(values)
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= axis.place(value, 0, 300) <= 300 for value in [0, *values])
