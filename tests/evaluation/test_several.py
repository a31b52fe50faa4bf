import json
import tracemalloc

import pytest

from formatmix.evaluation.evaluate import evaluate
from formatmix.models.session import Session
from formatmix.storage.folders import Run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, status


@pytest.fixture
def corpora(tmp_path):
    return [sum_corpus(tmp_path / name, test=size) for name, size in (("exam", 16), ("quiz", 12))]


@pytest.fixture
def server(corpora):
    """`org/good` knows everything, `org/leaning` always picks A, and `broken` fails on one item."""
    variants = {variant.prompt: variant for variant in corpora[0].variants()}

    def reply(model, prompt):
        if model == "broken" and "1003 plus" in prompt:
            return status(400)
        return "A" if model == "org/leaning" and variants[prompt].format == "mcq" else variants[prompt].answer

    with ScriptedServer(reply) as server:
        yield server


def flags(server, *models):
    return [word for model in models for word in ("--model", server.spec(model))] + ["--judge", "none"]


def test_one_model_gets_its_finding_one_table_and_the_cause(cli, corpora, server, tmp_path):
    command = ["eval", corpora[0].path, *flags(server, "org/leaning"), "--out", tmp_path / "run"]
    opening, table, causes = cli(*command).out.split("\n\n")
    assert opening.splitlines()[0].endswith("The largest cause of its inconsistency is position bias.")
    assert table.splitlines()[2].split()[:2] == ["org/leaning", "0.0"]
    assert "Position bias, 100.0 points" in causes and "picks A in 100%" in causes
    [finding] = Run(tmp_path / "run").metrics["diagnosis"]
    assert (finding["cause"], finding["items"], finding["points"]["value"]) == ("option_position", 16, 100)
    assert json.loads(cli(*command, "--json").out) == Run(tmp_path / "run").metrics


def test_several_models_on_one_corpus_are_compared(cli, corpora, server, tmp_path):
    shown = cli("eval", corpora[0].path, *flags(server, "org/leaning", "org/good"), "--out", tmp_path / "runs")
    assert shown.out.startswith("“good” is significantly more consistent than “leaning”.")
    assert sorted(path.name for path in (tmp_path / "runs").glob("*/")) == ["good", "leaning"]


@pytest.mark.slow
def test_models_by_benchmarks_give_one_table_that_report_finds(cli, corpora, server, tmp_path):
    command = ["eval", *(each.path for each in corpora), *flags(server, "org/good", "org/leaning")]
    shown = cli(*command, "--out", tmp_path / "runs")
    header, _, *rows, _ = (line.split() for line in shown.out.split("\n\n")[1].splitlines())
    assert header == ["Benchmark", "Model", "pass^4", "Robustness", "pass@4", "MCQ", "TF", "FIB", "OPEN", "Items"]
    assert [(*row[:3], row[-1]) for row in rows] == [
        ("exam", "good", "100.0", "16"),
        ("exam", "leaning", "0.0", "16"),
        ("quiz", "good", "100.0", "12"),
        ("quiz", "leaning", "0.0", "12"),
    ]
    assert list(json.loads(cli(*command, "--out", tmp_path / "runs", "--json").out)) == ["exam", "quiz"]
    assert cli("report", tmp_path / "runs", "--out", tmp_path / "page.html").code == 0
    assert "<h1>“good” is significantly more consistent on exam and quiz." in (tmp_path / "page.html").read_text()


def test_a_failing_model_does_not_hold_up_the_others(cli, corpora, server, tmp_path):
    shown = cli("eval", corpora[1].path, *flags(server, "broken", "org/good"), "--out", tmp_path / "runs")
    assert shown.code == 3 and "scripted failure" in shown.err
    assert Run(tmp_path / "runs/good").metrics["pass_all"]["value"] == 1 and "of 11 items" in shown.out


def test_mistakes_are_refused_before_anything_is_asked(cli, corpora, server, tmp_path):
    exam, out = corpora[0].path, tmp_path / "runs"
    cli("eval", exam, *flags(server, "other/good"), "--out", out / "good")
    before = len(server.requests)
    for words, cause in (
        ([exam, *flags(server, "a", "a"), "--out", out], "model is given twice"),
        ([exam, exam, *flags(server, "a"), "--out", out], "corpus is given twice"),
        ([exam, *flags(server, "a", "org/good"), "--out", out], "holds a run of other/good"),
        ([exam, *flags(server, "a", "b"), "--out", out / "good"], "is a run folder"),
        ([exam, tmp_path / "missing", *flags(server, "a"), "--out", out], "does not exist"),
        ([*flags(server, "a"), "--out", out], "name the corpus"),
    ):
        shown = cli("eval", *words)
        assert (shown.code, cause in shown.err) == (2, True), shown.err
    assert len(server.requests) == before


@pytest.mark.slow
def test_long_replies_are_stored_whole_and_are_not_held_in_memory(tmp_path):
    corpus, length = sum_corpus(tmp_path / "corpus", test=25), 100_000
    with ScriptedServer(lambda model, prompt: f"<think>{prompt}{'x' * length}</think>A") as server:
        (tmp_path / "models.toml").write_text(f'[models.m]\nurl = "{server.url}"\nmax_concurrency = 4\n')
        session = Session(tmp_path / "models.toml")
        evaluate(sum_corpus(tmp_path / "small", test=1), "m", tmp_path / "imports", judges=["none"], session=session)
        tracemalloc.start()
        run = evaluate(corpus, "m", tmp_path / "run", judges=["none"], session=session)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 300 * length / 3
    for variant, response in zip(run.variants(), run.responses(), strict=True):
        assert response.response == f"<think>{variant.prompt}{'x' * length}</think>A"
