"""Finding the header in the rows of a CSV file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from formatmix.banks.columns import find_columns, has_question, key
from formatmix.banks.layout import Layout
from formatmix.banks.table import BadRecordError, Entry
from formatmix.core.text import fold

ROWS_SEARCHED = 30

Cells = Sequence[object]
_MMLU = ("question", "A", "B", "C", "D", "answer")
_LETTER = re.compile(r"\(?[a-d]\)?")
_IDENTIFIER = re.compile(r"[A-Za-z_.-]*[0-9]+")


class Fit(IntEnum):
    """How much of a bank a row's names account for."""

    NONE = 0
    QUESTION = 1
    ANSWER = 2
    WHOLE = 3


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    start: int
    """How many rows stand before the first record."""
    fit: Fit = Fit.NONE

    def entry(self, place: str, cells: Cells) -> Entry | None:
        """None for a row that is empty or repeats the header, as in files that were joined."""
        width = len(self.names)
        if not any(map(_filled, cells)) or (_texts(cells[:1]) == self.names[:1] and _texts(cells) == self.names):
            return None
        if any(map(_filled, cells[width:])):
            return Entry(place, fault=f"{len(cells)} cells where {width} are expected: is a separator left unquoted?")
        # A template numbers its rows in advance, in a first column without a name.
        if not self.names[0] and not any(map(_filled, cells[1:])):
            return None
        return Entry(place, self.names, cells[:width])


def find_header(rows: Sequence[Cells], layout: Layout) -> Header:
    """The header among the first rows, below any title."""
    texts = [_texts(row) for row in rows]
    start = next((number for number, row in enumerate(texts) if _count(row) > 2), 0)
    records = [row for row in texts[start:] if any(row)]
    # The first of the best, because a record can look like a header: chemistry calls elements Q, X and Y.
    candidates = [
        _fitted(row, n, layout) for n, row in enumerate(texts, 1) if _count(row) > 1 and has_question(row, layout)
    ]
    named = max(candidates, key=lambda header: header.fit, default=None)
    if named and named.fit == Fit.WHOLE:
        return named
    if records and (layout.question_column or "").isdigit():
        numbers = tuple(str(number + 1) for number in range(max(map(len, records))))
        return _fitted(numbers, start, layout)
    if records and layout.question_column is None and _is_mmlu(records):
        return Header(_MMLU, start, Fit.WHOLE)
    return named or Header(records[0] if records else (), start + 1)


def _fitted(names: tuple[str, ...], start: int, layout: Layout) -> Header:
    try:
        columns = find_columns(names, layout)
    except BadRecordError:
        return Header(names, start, Fit.QUESTION if _count(names) > 2 else Fit.NONE)
    return Header(names, start, Fit.WHOLE if columns.options or columns.distractors else Fit.ANSWER)


def _is_mmlu(records: list[tuple[str, ...]]) -> bool:
    """Whether the rows are a question, four options and a letter, and not six columns of something else."""
    fitting = [row for row in records if len(row) >= 6 and not any(row[6:]) and _LETTER.fullmatch(fold(row[5]))]
    unknown_header = _count(records[0]) == 6 and len(records[0][5]) > 1 and records[0] not in fitting
    # In `id,question,A,B,C,D` the sixth name looks like an answer.
    lettered_header = [key(name) for name in records[0][4:6]] in (["a", "b"], ["b", "c"], ["c", "d"]) and (
        has_question(records[0], Layout()) or key(records[0][2]) == "a"
    )
    questions = [sum(row[column].endswith(("?", "？")) for row in fitting) for column in (0, 1)]
    numbered = all(_IDENTIFIER.fullmatch(row[0]) for row in fitting)
    return (
        2 * len(fitting) >= len(records)
        and not (unknown_header or lettered_header or numbered)
        and questions[0] >= questions[1]
    )


def _texts(cells: Cells) -> tuple[str, ...]:
    return tuple(cell.strip() if isinstance(cell, str) else "" for cell in cells)


def _count(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
