import csv
import io

import pytest

from formatmix.reporting.results import points
from formatmix.reporting.tables import Stat, Table

CHANGE = Stat({"value": -0.125, "low": -0.25, "high": -0.03125, "clear": True}, points)


def table(text):
    return Table("name", "Title", "Note", ["Subject", "Items", "pass^4"], [[text, 1200, CHANGE]])


def csv_rows(text, **dialect):
    return list(csv.reader(io.StringIO(table(text).csv().removeprefix("\ufeff")), **dialect))


def test_a_csv_holds_exact_numbers_in_columns_of_their_own():
    assert csv_rows('物理, "上"') == [
        ["Subject", "Items", "pass^4", "pass^4 low", "pass^4 high", "pass^4 clear"],
        ['物理, "上"', "1200", "-0.125", "-0.25", "-0.03125", "True"],
    ]


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1+1", "\r\n =1+1", "＝1+1"])
def test_a_formula_stays_text_in_a_csv(formula):
    assert csv_rows(formula)[1][0] == "'" + formula.strip()


def test_a_formula_stays_text_where_semicolons_split_cells():
    assert csv_rows("a;=1+1", delimiter=";")[1][1].startswith("'=")


def test_markdown_escapes_markup_and_keeps_a_row_on_one_line():
    assert table("a|b\n<i>[x](y)").markdown().splitlines() == [
        "| Subject | Items | pass^4 |",
        "| :-- | --: | --: |",
        r"| a\|b \<i\>\[x\](y) | 1,200 | −12.5† (−25.0 to −3.1) |",
    ]


def test_latex_escapes_commands():
    lines = table(r"[a_b] & \input{x} 5%").latex().splitlines()
    assert r"Subject & Items & pass\textasciicircum{}4 \\" in lines
    assert r"{[}a\_b{]} \& \textbackslash{}input\{x\} 5\% & 1,200 & $-$12.5\dag{} ($-$25.0 to $-$3.1) \\" in lines
