import csv
import io
import shutil
import subprocess

import pytest

from formatmix.core.prose import points
from formatmix.reporting.latex import latex
from formatmix.reporting.tables import Stat, Table
from tests.reporting.made_up import embedded

CHANGE = Stat({"value": -0.125, "low": -0.25, "high": -0.03125, "clear": True}, points)


def table(text):
    return Table("name", "Title", "Note", ["Subject", "Items", "pass^4"], [[text, 1200, CHANGE]])


def csv_rows(text, **dialect):
    return list(csv.reader(io.StringIO(table(text).csv("On 9 items.").removeprefix("\ufeff")), **dialect))


def test_a_csv_holds_exact_numbers_in_columns_of_their_own():
    assert csv_rows('物理, "上"') == [
        ["Subject", "Items", "pass^4", "pass^4 low", "pass^4 high", "pass^4 clear", "Note"],
        ['物理, "上"', "1200", "-0.125", "-0.25", "-0.03125", "True", "Title. On 9 items."],
    ]


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1+1", "\r\n =1+1", "＝1+1"])
def test_a_formula_stays_text_in_a_csv(formula):
    assert csv_rows(formula)[1][0] == "'" + formula.strip()


def test_a_formula_stays_text_where_semicolons_split_cells():
    assert csv_rows("a;=1+1", delimiter=";")[1][1].startswith("'=")


def test_markdown_escapes_markup_and_keeps_a_row_on_one_line():
    assert table("a|b\n<i>[x](y)").markdown("On 9 items.").splitlines() == [
        "| Subject | Items | pass^4 |",
        "| :-- | --: | --: |",
        r"| a\|b \<i\>\[x\](y) | 1,200 | −12.5† (−25.0 to −3.1) |",
        "",
        "**Title.** On 9 items.",
    ]


def test_latex_escapes_commands():
    text = latex(table(r"[a_b] & \input{x} 5%"), "")
    assert r"Subject & Items & pass\textasciicircum{}4 \\" in text
    assert r"{[}a\_b{]} \& \textbackslash{}input\{x\} 5\% & 1,200 & \withinterval{$-$12.5\dag{}}{$-$25.0 to" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
@pytest.mark.parametrize("size", ["10pt", "11pt", "12pt"])
def test_saved_latex_fits_a_page(wide_report, tmp_path, size):
    saved = {name: text for name, text in embedded(wide_report, "files").items() if name.endswith(".tex")}
    assert {"scores.tex", "pairs.tex", "by-subject.tex", "guard-replies.tex", "settings.tex"} <= saved.keys()
    floating = rf"\begin{{table}}{saved['scores.tex']}\caption{{Mine}}\end{{table}}"
    body = "\n".join([*saved.values(), latex(table("W" * 90 + "_" + "m" * 90), "@" * 200), floating])
    source = (
        rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
        + f"\n{body}\n"
        + r"\end{document}"
    )
    (tmp_path / "all.tex").write_text(source, "utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=batchmode", "all.tex"], cwd=tmp_path, capture_output=True
    )
    log = (tmp_path / "all.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    assert [line for line in log.splitlines() if "Overfull" in line or "too large" in line] == []
