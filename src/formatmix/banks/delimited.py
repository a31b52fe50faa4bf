"""CSV and TSV, with whichever separator gives a bank."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from formatmix.banks.grid import ROWS_SEARCHED, Header, find_header
from formatmix.banks.layout import Layout
from formatmix.banks.table import (
    MAX_RECORD_CHARACTERS,
    Entry,
    Table,
    UnreadableError,
    check_length,
    has_canary,
    lines_of,
    read_text,
)

_SEPARATORS = ",\t;|，"
_SHORT_ANSWER = re.compile(r"[A-Ja-j0-9]")
_WRAPPED = re.compile(r'^\s*"([^"]*)"\s*$')
# After an unclosed quote the lines that it swallowed are read again, which must not take quadratic time.
_MAX_UNCLOSED = 200


def read_delimited(path: Path, layout: Layout) -> Iterator[Table]:
    text = read_text(path, layout.encoding)
    lines = lines_of(text, path)
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            check_length(len(line), f"{path}, line {number}")
    headers = {
        separator: find_header([cells or [] for _, cells in islice(_rows(lines, separator), ROWS_SEARCHED)], layout)
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda separator: (headers[separator].fit, len(headers[separator].names)))
    yield Table(_entries(path, lines, separator, headers[separator]), canary=has_canary(text))


def _entries(path: Path, lines: list[str], separator: str, header: Header) -> Iterator[Entry]:
    unclosed = 0
    for number, cells in islice(_rows(lines, separator, header), header.start, None):
        place = f"line {number}"
        if cells is None:
            unclosed += 1
            if unclosed > _MAX_UNCLOSED:
                raise UnreadableError(f"{path}: over {_MAX_UNCLOSED} lines have an unclosed quote, such as {place}")
            yield Entry(place, fault=f"a quote is not closed within {MAX_RECORD_CHARACTERS:,} characters")
        elif cells != ["```"] and (entry := header.entry(place, cells)):
            yield entry


def _rows(lines: list[str], separator: str, header: Header | None = None) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line and its cells. A row with an unclosed quote has none, and costs that one line."""
    start = 0
    while start < len(lines):
        line = lines[start]
        cells: list[str] | None = line.split(separator)
        used = 1
        if '"' in line:
            reader = csv.reader(_window(lines, start), delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, used = next(reader), reader.line_num
            except csv.Error:
                cells = _as_typed(line, separator, header)
            # Two stray quotes in different records look like one cell that spans them.
            ends = (line, lines[start + used - 1])
            if used > 1 and header and all(_is_whole_row(end.split(separator), header) for end in ends):
                cells, used = None, 1
        yield start + 1, cells
        start += used


def _window(lines: list[str], start: int) -> Iterator[str]:
    """The lines that one record may span."""
    length = 0
    while start < len(lines) and (length := length + len(lines[start]) + 1) <= MAX_RECORD_CHARACTERS + 1:
        yield lines[start] + "\n"
        start += 1


def _as_typed(line: str, separator: str, header: Header | None) -> list[str] | None:
    """A line whose quotes are part of its text, as in `"Hamlet" is by,...`."""
    cells = line.split(separator)
    if any(cell.count('"') % 2 for cell in cells) or (header and len(header.names) != len(cells)):
        return None
    return [_WRAPPED.sub(r"\1", cell) for cell in cells]


def _is_whole_row(cells: list[str], header: Header) -> bool:
    if len(cells) != len(header.names) or header.answer is None:
        return False
    answer = cells[header.answer].strip(' "')
    return bool(_SHORT_ANSWER.fullmatch(answer)) or (answer != "" and [c.strip(' "') for c in cells].count(answer) > 1)
