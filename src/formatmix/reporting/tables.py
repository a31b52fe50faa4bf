"""A table, and its text as CSV, Markdown and LaTeX. In all three, what users and models wrote stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from formatmix.evaluation.intervals import Figure
from formatmix.reporting.results import percent, span
from formatmix.text import tidy

# A spreadsheet may split at a semicolon too, depending on its language.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # A bracket or star that opens a row would be read as an argument of the line break before it.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "†": r"\dag{}",
    }
)


@dataclass(frozen=True)
class Stat:
    """A figure in a table: rounded for reading, exact in a CSV."""

    figure: Figure
    show: Callable[[float | None], str] = percent

    @classmethod
    def bare(cls, value: float | None, show: Callable[[float | None], str] = percent) -> "Stat":
        return cls({"value": value, "low": None, "high": None}, show)

    @property
    def value(self) -> str:
        return self.show(self.figure["value"]) + ("†" if self.figure.get("clear") else "")

    @property
    def interval(self) -> str:
        return span(self.figure, self.show)


Cell = str | int | Stat


def _text(cell: Cell) -> str:
    if isinstance(cell, Stat):
        return f"{cell.value} ({cell.interval})" if cell.interval else cell.value
    return f"{cell:,}" if isinstance(cell, int) else tidy(cell)


@dataclass(frozen=True)
class Table:
    name: str
    """Its anchor in the page and the stem of its files."""
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False

    @property
    def numeric(self) -> list[bool]:
        return [any(not isinstance(row[at], str) for row in self.rows) for at in range(len(self.columns))]

    def _parts(self, at: int) -> list[str]:
        """What a column's figures hold beside their value."""
        figures = [cell.figure for row in self.rows if isinstance(cell := row[at], Stat)]
        return [key for key in ("low", "high", "p_holm", "clear") if any(f.get(key) is not None for f in figures)]

    def csv(self) -> str:
        parts = [self._parts(at) for at in range(len(self.columns))]

        def fields(cell: Cell, keys: list[str]) -> list[object]:
            if isinstance(cell, Stat):
                return [cell.figure.get(key) for key in ("value", *keys)]
            return [cell if isinstance(cell, int) else _FORMULA.sub(r"\1'", tidy(cell)), *[None] * len(keys)]

        header = [
            name
            for column, keys in zip(self.columns, parts, strict=True)
            for name in (column, *(f"{column} {key}" for key in keys))
        ]
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(field for name in header for field in fields(name, []))
        for row in self.rows:
            writer.writerow(field for cell, keys in zip(row, parts, strict=True) for field in fields(cell, keys))
        # Without the mark, Excel reads Chinese in the system's code page.
        return "\ufeff" + text.getvalue()

    def markdown(self) -> str:
        header, *rows = ([_MARKDOWN.sub(r"\\\g<0>", _text(cell)) for cell in row] for row in (self.columns, *self.rows))
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        header, *rows = (
            " & ".join(_text(cell).translate(_LATEX) for cell in row) + r" \\" for row in (self.columns, *self.rows)
        )
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        opening = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        return "\n".join([*opening, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])

    def files(self) -> dict[str, str]:
        return {f"{self.name}.csv": self.csv(), f"{self.name}.md": self.markdown(), f"{self.name}.tex": self.latex()}
