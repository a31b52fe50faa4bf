"""What a chart shows and on which scales. `templates/charts.svg` draws each kind of panel.

A chart is a row of small panels, each its own SVG, so that a narrow screen stacks them instead of shrinking their text.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, floor, log10
from typing import ClassVar, Self

from formatmix.evaluation.intervals import Figure
from formatmix.reporting.tables import Stat

_MOST_STEPS = 5


def fitted(text: str, width: float) -> str:
    """The text cut to about `width` pixels at the charts' type size, since SVG does not wrap."""
    reached = accumulate(12.5 if unicodedata.east_asian_width(character) in "WF" else 7 for character in text)
    fits = sum(edge <= width for edge in reached)
    return text if fits == len(text) else text[: fits - 1] + "…"


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]

    @classmethod
    def covering(cls, values: Iterable[float | None]) -> Self:
        """Round ticks that span zero and the values."""
        known = [0.0, *(value for value in values if value is not None)]
        low, high = min(known), max(known)
        if high - low < 0.01:
            high = low + 0.01
        unit = 10 ** floor(log10((high - low) / _MOST_STEPS))
        step = next(unit * size for size in (1, 2, 5, 10) if (high - low) / (unit * size) <= _MOST_STEPS + 1e-9)
        first, last = floor(low / step + 1e-9), ceil(high / step - 1e-9)
        return cls([round(step * tick, 12) for tick in range(first, last + 1)])

    @classmethod
    def of_figures(cls, figures: Iterable[Figure]) -> Self:
        return cls.covering(figure.get(key) for figure in figures for key in ("value", "low", "high", "floor"))

    def place(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)


@dataclass(frozen=True)
class Intervals:
    """A line for each name, with its value, its interval and any guessing floor."""

    kind: ClassVar = "intervals"
    title: str
    subtitle: str
    axis: Axis
    rows: Sequence[tuple[str, Stat]]
    unit: str = "%"


@dataclass(frozen=True)
class HeatMap:
    kind: ClassVar = "heat_map"
    title: str
    formats: Sequence[str]
    cells: Sequence[Sequence[Figure]]
    solved: Sequence[int]
    """How many items each row's shares are of."""


@dataclass(frozen=True)
class Sets:
    """A bar for each set of formats, which a row of dots spells out."""

    kind: ClassVar = "sets"
    title: str
    formats: Sequence[str]
    axis: Axis
    rows: Sequence[tuple[Sequence[bool], float]]


@dataclass(frozen=True)
class Scatter:
    """Named gains, each with its interval, against a cost."""

    kind: ClassVar = "scatter"
    title: str
    x_label: str
    x_axis: Axis
    x_ticks: Sequence[str]
    y_axis: Axis
    points: Sequence[tuple[str, float, Figure]]

    def nudges(self, width: float, gap: float) -> list[float]:
        """Sideways shifts, in pixels, that part the points that would hide one another's intervals."""
        columns = [round(self.x_axis.place(x, 0, width) / gap) for _, x, _ in self.points]
        return [
            gap * (columns[:at].count(column) - (columns.count(column) - 1) / 2) for at, column in enumerate(columns)
        ]


@dataclass(frozen=True)
class Bars:
    kind: ClassVar = "bars"
    title: str
    rows: Sequence[tuple[str, int]]


@dataclass(frozen=True)
class Chart:
    name: str
    """Its anchor in the page and the stem of its file."""
    title: str
    note: str
    panels: Sequence[Intervals | HeatMap | Sets | Scatter | Bars]

    @property
    def panel_width(self) -> int:
        """Three wide panels fill a row of the page, or four narrow ones where that leaves none alone in a row."""
        return 264 if len(self.panels) % 3 == 1 and len(self.panels) > 1 else 348
