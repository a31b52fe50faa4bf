"""Finding the header in the rows of a CSV file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from formatmix.banks.columns import familiarity, has_question
from formatmix.banks.layout import Layout
from formatmix.banks.table import Entry
from formatmix.text import fold

ROWS_SEARCHED = 30

Cells = Sequence[object]
_MMLU = ("question", "A", "B", "C", "D", "answer")
_LETTER = re.compile(r"\(?[a-d]\)?")
_IDENTIFIER = re.compile(r"[A-Za-z_.-]*[0-9]+")


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    start: int
    """How many rows stand before the first record."""
    score: int
    """How well it fits a bank; 0 where it is only the likeliest row."""

    def entry(self, place: str, cells: Cells) -> Entry | None:
        """None for a row that is empty or repeats the header, as in files that were joined."""
        width = len(self.names)
        if not any(map(_filled, cells)) or (_texts(cells[:1]) == self.names[:1] and _texts(cells) == self.names):
            return None
        if any(map(_filled, cells[width:])):
            return Entry(place, fault=f"{len(cells)} cells where {width} are expected: is a separator left unquoted?")
        return Entry(place, self.names, cells[:width])


def find_header(rows: Sequence[Cells], layout: Layout) -> Header:
    """The header among the first rows, below any title."""
    texts = [_texts(row) for row in rows]
    candidates = []
    for number, row in enumerate(texts):
        candidates.append((row, number))
        if number and not has_question(row, layout) and has_question(texts[number - 1], layout):
            # A header of two rows, such as "Options" above A, B, C and D.
            pairs = zip_longest(row, texts[number - 1], fillvalue="")
            candidates.append((tuple(lower or upper for lower, upper in pairs), number))
    headers = [
        Header(names, number + 1, 1 + familiarity(names))
        for names, number in candidates
        if has_question(names, layout) and _count(names) > 1 and not _numbered(layout)
    ]
    if headers:
        return max(headers, key=lambda header: header.score)
    return _without_header(texts, layout)


def _without_header(rows: list[tuple[str, ...]], layout: Layout) -> Header:
    start = next((number for number, row in enumerate(rows) if _count(row) > 2), 0)
    records = [row for row in rows[start:] if any(row)]
    if records and _numbered(layout):
        width = max(map(len, records))
        return Header(tuple(str(number + 1) for number in range(width)), start, _count(records[0]))
    if records and layout.question_column is None and _is_mmlu(records):
        return Header(_MMLU, start, len(_MMLU))
    return Header(records[0] if records else (), start + 1, 0)


def _numbered(layout: Layout) -> bool:
    return (layout.question_column or "").isdigit()


def _is_mmlu(records: list[tuple[str, ...]]) -> bool:
    """Whether the rows are a question, four options and a letter, and not six columns of something else."""
    fitting = [row for row in records if len(row) >= 6 and not any(row[6:]) and _LETTER.fullmatch(fold(row[5]))]
    unknown_header = len(records[0]) >= 6 and len(records[0][5]) > 1 and records[0] not in fitting
    questions = [sum(row[column].endswith(("?", "？")) for row in fitting) for column in (0, 1)]
    numbered = all(_IDENTIFIER.fullmatch(row[0]) for row in fitting)
    return 2 * len(fitting) >= len(records) and not (unknown_header or numbered) and questions[0] >= questions[1]


def _texts(cells: Cells) -> tuple[str, ...]:
    return tuple(cell.strip() if isinstance(cell, str) else "" for cell in cells)


def _count(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
