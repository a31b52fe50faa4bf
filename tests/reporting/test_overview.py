"""The page on several benchmarks, and the files that a report writes."""

import csv
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from formatmix.core.errors import InputError
from formatmix.reporting.page import report
from tests.reporting.made_up import embedded, made_up_run, solving
from tests.samples import sum_corpus

SOLVED = {
    "MMLU": {"Qwen2.5-7B-Instruct": (36, 34, 30, 28), "Llama-3.1-8B-Instruct": (38, 30, 12, 8)},
    "C-Eval": {"Qwen2.5-7B-Instruct": (30, 20, 10, 10), "Llama-3.1-8B-Instruct": (20, 20, 9, 9)},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder of `benchmark/model`, on corpora of 40 and 30 items."""
    folder = tmp_path_factory.mktemp("overview")
    for (benchmark, models), size in zip(SOLVED.items(), (40, 30), strict=True):
        corpus = sum_corpus(folder / "corpora" / benchmark, test=size)
        for model, solved in models.items():
            made_up_run(folder / "runs" / benchmark / model, corpus, solving(*solved), model=f"org/{model}")
    return folder / "runs"


@pytest.fixture(scope="module")
def files(runs):
    report(runs, runs.with_name("page.html"), export=runs.with_name("files"))
    return runs.with_name("files")


def opening(page):
    return re.search(r'<header id="overview">.*?</header>', page.read_text(), re.DOTALL)[0]


@pytest.mark.slow
def test_the_opening_names_the_more_consistent_model_whatever_the_order(runs, files, tmp_path):
    shown = opening(runs.with_name("page.html"))
    assert (
        "<h1>“Qwen2.5-7B-Instruct” is significantly more consistent on MMLU. No model is significantly ahead on C-Eval."
    ) in shown
    for part in ("a difference of +50.0 points (95% CI", "cover 40 of the bank", "No uncertain grade could change"):
        assert part in shown
    assert not re.search("regression|training", shown)
    backwards = sorted(runs.glob("*/*/"), reverse=True)
    assert opening(report(backwards, tmp_path / "page.html")) == shown


def test_a_label_names_a_model_on_every_benchmark(cli, runs, tmp_path):
    page = tmp_path / "page.html"
    shown = cli("report", runs, "--out", page, "--label", "Llama", "--label", "Qwen")
    assert "Llama-3.1-8B-Instruct is labelled Llama; Qwen2.5-7B-Instruct is labelled Qwen" in shown.err
    assert "<h1>“Qwen” is significantly more consistent on MMLU." in page.read_text()
    assert embedded(page, "index")["runs"] == ["Llama", "Qwen"]
    assert "once for each model, in this order: Llama-3.1" in cli("report", runs, "--out", page, "--label", "x").err


def test_the_table_of_models_by_benchmarks_holds_the_runs_figures(files):
    rows = list(csv.DictReader((files / "benchmarks.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["Benchmark"], row["Model"][:4]) for row in rows] == [
        (benchmark, model) for benchmark in ("C-Eval", "MMLU") for model in ("Llam", "Qwen")
    ]
    wanted = {"pass^4": 0.7, "Robustness": 28 / 36, "pass@4": 0.9, "MCQ": 0.9, "TF": 0.85, "FIB": 0.75, "OPEN": 0.7}
    assert {label: float(rows[3][label]) for label in wanted} == pytest.approx(wanted)
    assert float(rows[3]["TF low"]) < 0.85 < float(rows[3]["TF high"])


def test_the_latex_table_is_one_piece_with_the_score_after_the_name(files):
    text = (files / "benchmarks.tex").read_text()
    assert text.count(r"\toprule") == 1 and r"Model & pass\textasciicircum{}4 & Robustness" in text
    assert "of the bank" not in text.partition(r"\bottomrule")[0]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
@pytest.mark.parametrize("size", ["10pt", "11pt", "12pt"])
def test_the_latex_table_fits_a_page(files, tmp_path, size):
    start = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "all.tex").write_text("\n".join([start, (files / "benchmarks.tex").read_text(), r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_both_parts_of_figure_1_are_written_without_a_browser(files):
    accuracy = list(ElementTree.parse(files / "benchmarks-accuracy.svg").getroot().itertext())
    assert "MMLU, FIB: 75.0% 59.8 to 85.8%" in accuracy and "C-Eval, MCQ: 66.7% 48.8 to 80.8%" in accuracy
    # Qwen solves 66 items as MCQ on the two benchmarks, and 38 of those as OPEN.
    assert {"n=66", "58%"} <= set(ElementTree.parse(files / "benchmarks-transfer.svg").getroot().itertext())
    assert (files / "MMLU/accuracy-by-format.svg").is_file() and (files / "C-Eval/causes.csv").is_file()
    for figure in files.rglob("*.svg"):
        assert ElementTree.parse(figure).getroot().get("width") and "href" not in figure.read_text()


def test_a_saved_note_gives_the_units_of_its_own_file(files):
    as_csv, as_markdown = ((files / f"MMLU/pairs.{kind}").read_text() for kind in ("csv", "md"))
    assert ",0.5," in as_csv and "fractions of 1" in as_csv and "points" not in as_csv
    assert "| +50.0†" in as_markdown and "in percentage points" in as_markdown
    for kind in ("csv", "md", "tex"):
        note = (files / f"MMLU/unsure.{kind}").read_text()
        assert "95" not in note and "not a confidence interval" in note


def test_an_export_replaces_its_own_files_and_nothing_else(runs, tmp_path):
    out, page = tmp_path / "files", tmp_path / "page.html"
    report(runs / "MMLU", page, export=out)
    (out / "notes.txt").write_text("mine")
    report(runs / "C-Eval/Qwen2.5-7B-Instruct", page, export=out)
    assert not (out / "pairs.csv").exists() and (out / "notes.txt").read_text() == "mine"
    (out / "scores.tex").write_text("edited for the paper")
    with pytest.raises(InputError, match=r"scores\.tex was edited"):
        report(runs / "MMLU", page, export=out)
    assert (out / "scores.tex").read_text() == "edited for the paper" and not (out / "pairs.csv").exists()
    with pytest.raises(InputError, match="is not a folder"):
        report(runs / "MMLU", page, export=out / "notes.txt")


def test_with_samples_the_charts_give_the_same_pass_any_as_the_scores(tmp_path):
    def one_sample_in_three(number, variant):
        return ["correct", "incorrect", "incorrect"] if number < 6 else ["correct"] * 3

    run = made_up_run(tmp_path / "run", sum_corpus(tmp_path / "corpus"), one_sample_in_three, samples=3)
    saved = embedded(report(run, tmp_path / "page.html"), "files")
    assert run.metrics["pass_any"]["value"] == pytest.approx(0.6)
    assert re.findall(r">([\d.]+)%<", saved["sets.svg"]) == ["60.0", "40.0"]
    assert "these counts do not reproduce them" in " ".join((tmp_path / "page.html").read_text().split())
