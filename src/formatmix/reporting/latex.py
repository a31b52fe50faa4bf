"""A table as LaTeX that fits a page. One that is too wide or too long becomes several, each with its header."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile

from formatmix.reporting.tables import Cell, Stat, Table, cell_text
from formatmix.reporting.wrapping import pieces, text_width, wrapped

# Lengths are in ems of \footnotesize. The text of the standard classes is at least 38.9 of them wide.
_PAGE_WIDTH = 38.0
_PAGE_LINES = 40
_GAP = 0.8
# The same width in ems of \scriptsize, which a table takes where that saves it from being split.
_SMALL_PAGE_WIDTH = 43.4
_SMALLER = 0.92
_LEAST_TEXT_WIDTH = 8.0
_ESCAPES = str.maketrans(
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
_OPENING = (
    r"% Needs \usepackage{booktabs}, and a CJK package for Chinese. Use it as it is, or inside a table environment.",
    r"\begin{center}\footnotesize",
    rf"\setlength{{\tabcolsep}}{{{_GAP / 2}em}}",
    r"\newcommand{\withinterval}[2]{\begin{tabular}[t]{@{}r@{}}#1\\[-0.3ex]{\scriptsize #2}\end{tabular}}",
)


def _breakable(text: str, width: float) -> str:
    *most, last = [piece.translate(_ESCAPES) for piece in pieces(text, width)] or [""]
    return "".join(piece if piece.endswith(" ") else piece + r"\allowbreak{}" for piece in most) + last


def _text(text: str, width: float, side: str = "raggedright", line: str = "t") -> str:
    if text_width(text) <= width:
        return text.translate(_ESCAPES)
    return rf"\parbox[{line}]{{{width:.1f}em}}{{\{side} {_breakable(text, width - 0.1)}\strut}}"


def _cell(cell: Cell, width: float) -> str:
    if isinstance(cell, Stat) and cell.interval:
        return rf"\withinterval{{{cell.value.translate(_ESCAPES)}}}{{{cell.interval.translate(_ESCAPES)}}}"
    return _text(cell_text(cell), width)


def _natural_width(cell: Cell) -> float:
    if isinstance(cell, Stat):
        return max(text_width(cell.value), _SMALLER * text_width(cell.interval))
    return text_width(cell_text(cell))


def _lines(cell: Cell, width: float) -> int:
    return 1 + bool(cell.interval) if isinstance(cell, Stat) else len(wrapped(cell_text(cell), width))


def _least_widths(table: Table) -> list[float]:
    """Numbers never wrap. Headers and texts do."""
    widths = []
    for at, (header, numeric) in enumerate(zip(table.columns, table.numeric, strict=True)):
        body = max((_natural_width(row[at]) for row in table.rows), default=0.0)
        word = max(map(text_width, pieces(header, _LEAST_TEXT_WIDTH)), default=0.0)
        widths.append(max(word, body if numeric else min(body, _LEAST_TEXT_WIDTH)))
    return widths


def _fits(widths: Iterable[float], page_width: float) -> bool:
    return sum(width + _GAP for width in widths) <= page_width


def _column_groups(table: Table, widths: Sequence[float]) -> list[list[int]]:
    """The fewest even groups that fit the page. Each repeats the leading columns, which say what a row is."""
    leading = len(list(takewhile(lambda numeric: not numeric, table.numeric[:3]))) if any(table.numeric) else 1
    keys, rest = list(range(leading)), list(range(leading, len(widths)))
    for parts in count(1):
        groups = [keys + rest[len(rest) * part // parts : len(rest) * (part + 1) // parts] for part in range(parts)]
        if parts >= len(rest) or all(_fits((widths[at] for at in group), _PAGE_WIDTH) for group in groups):
            break
    return groups


def _widened(table: Table, widths: Sequence[float], group: Sequence[int]) -> dict[int, float]:
    """The group's widths, with the page's spare room shared among the columns of text that need it."""
    found = {at: widths[at] for at in group}
    wanted = {at: max(_natural_width(row[at]) for row in (table.columns, *table.rows)) for at in group}
    texts = sorted((at for at in group if not table.numeric[at]), key=wanted.__getitem__)
    for done, at in enumerate(texts):
        spare = _PAGE_WIDTH - sum(width + _GAP for width in found.values())
        found[at] = min(wanted[at], found[at] + max(spare, 0) / (len(texts) - done))
    return found


def _pages(table: Table, widths: dict[int, float], headings: Sequence[str]) -> Iterator[list[str]]:
    """The rows as LaTeX, in runs that each fit a page. `headings` has one for each row, or is empty."""
    rows: list[str] = []
    used = 0
    for place, row in enumerate(table.rows):
        lines = max(_lines(row[at], width) for at, width in widths.items())
        if rows and used + lines > _PAGE_LINES:
            yield rows
            rows, used = [], 0
        if headings and (not rows or headings[place] != headings[place - 1]):
            heading = _text(headings[place], sum(widths.values()))
            space = r"\addlinespace" if rows else ""
            rows.append(rf"{space}\multicolumn{{{len(widths)}}}{{@{{}}l}}{{\itshape {heading}}} \\")
            used += 1
        rows.append(" & ".join(_cell(row[at], width) for at, width in widths.items()) + r" \\")
        used += lines
    yield rows


def _tabulars(table: Table, widths: dict[int, float], headings: Sequence[str]) -> Iterator[str]:
    sides = {at: "raggedleft" if table.numeric[at] else "raggedright" for at in widths}
    header = " & ".join(_text(table.columns[at], width, sides[at], "b") for at, width in widths.items()) + r" \\"
    alignment = "".join("r" if table.numeric[at] else "l" for at in widths)
    for rows in _pages(table, widths, headings):
        opening = [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", header, r"\midrule"]
        yield "\n".join([*opening, *rows, r"\bottomrule", r"\end{tabular}\par\medskip"])


def latex(table: Table, note: str) -> str:
    """The table between its title and `note`."""
    headings = [cell_text(row[0]) for row in table.rows] if table.grouped else []
    if table.grouped:
        table = replace(table, columns=table.columns[1:], rows=[row[1:] for row in table.rows])
    widths = _least_widths(table)
    # A table of models by benchmarks is meant to be read as one piece, so it shrinks before it splits.
    shrinks = table.grouped and not _fits(widths, _PAGE_WIDTH) and _fits(widths, _SMALL_PAGE_WIDTH)
    groups = [dict(enumerate(widths))]
    if not shrinks:
        groups = [_widened(table, widths, group) for group in _column_groups(table, widths)]
    body = [part for group in groups for part in _tabulars(table, group, headings)]
    if shrinks:
        body = [r"{\scriptsize", *body, "}"]
    title = rf"\textbf{{{_breakable(table.title, _PAGE_WIDTH / 2)}}}\par\nopagebreak\smallskip"
    closing = [rf"\nopagebreak\raggedright {_breakable(note, _PAGE_WIDTH / 2)}", r"\end{center}", ""]
    return "\n".join([*_OPENING, title, *body, *closing])
