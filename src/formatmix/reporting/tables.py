"""A table, and its text as CSV and Markdown. In both, what users and models wrote stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from formatmix.core.prose import percent
from formatmix.core.text import tidy
from formatmix.reporting.sentences import span
from formatmix.statistics.result_types import Figure

# A spreadsheet may split at a semicolon too, depending on its language.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]")


@dataclass(frozen=True)
class Stat:
    """A figure in a table: rounded for reading, exact in a CSV."""

    figure: Figure
    show: Callable[[float | None], str] = percent
    brief: bool = False
    """Only the CSV gives the confidence interval, so that a table of many figures fits a page."""

    @classmethod
    def bare(cls, value: float | None, show: Callable[[float | None], str] = percent) -> "Stat":
        return cls({"value": value, "low": None, "high": None}, show)

    @property
    def value(self) -> str:
        return self.show(self.figure["value"]) + ("†" if self.figure.get("clear") else "")

    @property
    def interval(self) -> str:
        return "" if self.brief else span(self.figure, self.show)


class Link(str):
    """Text that opens items in the explorer. In a saved table it is only the text."""

    address: str

    def __new__(cls, text: str, address: str) -> "Link":
        link = super().__new__(cls, text)
        link.address = address
        return link


Cell = str | int | Stat


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Stat):
        return f"{cell.value} ({cell.interval})" if cell.interval else cell.value
    return f"{cell:,}" if isinstance(cell, int) else tidy(cell)


def _as_markdown(cell: Cell) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", cell_text(cell))


@dataclass(frozen=True)
class Table:
    name: str
    """Its anchor in the page and the stem of its files."""
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False
    scope: str | None = None
    """Which items the table is about, where those are not the ones that the report scores."""
    quotes: bool = False
    """Its cells are what people and models wrote, to be shown with their line breaks."""
    grouped: bool = False
    """On the page and in LaTeX, its first column becomes headings above the rows, which leaves room for the others."""
    prose: bool = False
    """Its cells hold sentences, so a narrow page stacks them."""

    @property
    def stats(self) -> list[Stat]:
        return [cell for row in self.rows for cell in row if isinstance(cell, Stat)]

    @cached_property
    def numeric(self) -> list[bool]:
        return [any(not isinstance(row[at], str) for row in self.rows) for at in range(len(self.columns))]

    def _parts(self, at: int) -> list[str]:
        """What a column's figures hold beside their value."""
        figures = [cell.figure for row in self.rows if isinstance(cell := row[at], Stat)]
        return [key for key in ("low", "high", "p_holm", "clear") if any(f.get(key) is not None for f in figures)]

    def csv(self, note: str) -> str:
        """The note takes a last column, in the first row, so that the file stays one plain table."""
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
        writer.writerow(field for name in (*header, "Note") for field in fields(name, []))
        for number, row in enumerate(self.rows):
            cells = zip([*row, "" if number else f"{self.title}. {note}"], [*parts, []], strict=True)
            writer.writerow(field for cell, keys in cells for field in fields(cell, keys))
        # Without the mark, Excel reads Chinese in the system's code page.
        return "\ufeff" + text.getvalue()

    def markdown(self, note: str) -> str:
        header, *rows = ([_as_markdown(cell) for cell in row] for row in (self.columns, *self.rows))
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
        return f"{lines}\n**{_as_markdown(self.title)}.** {_as_markdown(note)}\n"
