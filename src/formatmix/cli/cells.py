"""Plain-text tables, and the figures in their cells."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from formatmix.core.prose import hundredths, points
from formatmix.statistics.result_types import Change, Figure

_FIGURE_WIDTH = len("100.0")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Never wrapped or cut to a terminal's width, so that a log keeps every digit."""
    cells = [[*map(str, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(header))]
    lines = [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    return "\n".join([lines[0], "  ".join("-" * width for width in widths), *lines[1:]])


def share_cell(figure: Figure, *, with_interval: bool) -> str:
    value, low, high = (hundredths(each) for each in (figure["value"], figure["low"], figure["high"]))
    interval = f" [{low}, {high}]" if with_interval and figure["low"] is not None else ""
    return value.rjust(_FIGURE_WIDTH) + interval


def change_cell(change: Change, *, with_interval: bool) -> str:
    """A difference in percentage points, with a star where it is significant."""
    value, low, high = (points(each) for each in (change["value"], change["low"], change["high"]))
    interval = f" [{low}, {high}]" if with_interval and change["low"] is not None else ""
    return value.rjust(_FIGURE_WIDTH) + interval + (" *" if change["clear"] else "")
