"""Plain-text tables, and the figures in their cells."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.cells import cell_len

from formatmix.statistics.result_types import Change, Figure, Statistics

F = TypeVar("F", bound=Figure)

UNDEFINED = "-"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Never wrapped or cut to a terminal's width, so that a log keeps every digit."""
    cells = [[*map(str, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(header))]
    lines = [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    return "\n".join([lines[0], "  ".join("-" * width for width in widths), *lines[1:]])


def percent(share: float | None, sign: str = "", width: int = 5) -> str:
    # Adding zero turns -0.0 into 0.0.
    return UNDEFINED if share is None else f"{round(100 * share, 1) + 0:{sign}.1f}".rjust(width)


def interval(figure: Figure | None, sign: str = "", width: int = 5) -> str:
    if figure is None:
        return UNDEFINED
    value = percent(figure["value"], sign, width)
    if figure["low"] is None:
        return value
    return f"{value} [{percent(figure['low'], sign, 0)}, {percent(figure['high'], sign, 0)}]"


def marked(change: Change, width: int = 5) -> str:
    """A difference, with a star where it is clear."""
    return interval(change, "+", width) + (" *" if change["clear"] else "")


def labelled(named: Statistics[F]) -> dict[str, F]:
    """The figures by the label that a reader sees."""
    formats = named["formats"]
    if len(formats) == 1:
        return formats
    return {
        f"pass@{len(formats)}": named["pass_any"],
        f"pass^{len(formats)}": named["pass_all"],
        "robustness": named["robustness"],
        **formats,
    }
