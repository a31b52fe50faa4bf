"""What a chart shows and on which scales. `templates/charts.svg` draws each kind of panel.

A chart is a row of small panels, each its own SVG, so that a narrow screen stacks them instead of shrinking their text.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import ClassVar, NamedTuple, Self

from formatmix.reporting.results import floor_of
from formatmix.reporting.tables import Stat, Table
from formatmix.reporting.wrapping import text_width, wrapped
from formatmix.statistics.result_types import Figure

_MOST_STEPS = 5
# The type is 12 pixels, and some systems' faces are wide.
_PIXELS_IN_AN_EM = 13


def compact(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"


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
        return cls.covering(value for it in figures for value in (it["value"], it["low"], it["high"], floor_of(it)))

    def place(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)


class IntervalRow(NamedTuple):
    name: str
    stat: Stat
    link: str = ""
    """The explorer's address for the items that the figure counts."""


@dataclass(frozen=True)
class Intervals:
    """A line for each name, with its value, its interval and any guessing floor."""

    kind: ClassVar = "intervals"
    title: str
    subtitle: str
    axis: Axis
    rows: Sequence[IntervalRow]
    unit: str = "%"

    def names(self, width: int) -> list[list[str]]:
        """Each row's name in lines. Where the last leaves no room for the figures, they get a line of their own."""
        found = []
        for name, stat, _ in self.rows:
            lines = wrapped(name, width / _PIXELS_IN_AN_EM)
            beside = _PIXELS_IN_AN_EM * (text_width(lines[-1] + stat.value) + 0.9 * text_width(stat.interval) + 1)
            found.append([*lines, ""] if beside > width else lines)
        return found


@dataclass(frozen=True)
class Columns:
    """For each benchmark, a group of columns: one for each format, with its confidence interval."""

    kind: ClassVar = "columns"
    title: str
    formats: Sequence[str]
    y_axis: Axis
    groups: Mapping[str, Mapping[str, Figure]]


@dataclass(frozen=True)
class HeatMap:
    kind: ClassVar = "heat_map"
    title: str
    formats: Sequence[str]
    cells: Sequence[Sequence[Figure]]
    solved: Sequence[int]
    """How many items each row's shares are of."""
    links: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Sets:
    """A bar for each set of formats, which a row of dots spells out, with the link to its items."""

    kind: ClassVar = "sets"
    title: str
    formats: Sequence[str]
    axis: Axis
    rows: Sequence[tuple[Sequence[bool], float, str]]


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
class Curve:
    """A figure and its interval at each training step."""

    kind: ClassVar = "curve"
    title: str
    x_axis: Axis
    x_ticks: Sequence[str]
    y_axis: Axis
    points: Sequence[tuple[int, Figure]]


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
    panels: Sequence[Intervals | Columns | HeatMap | Sets | Scatter | Curve | Bars]
    scope: str | None = None
    """Which items the chart is about, where those are not the ones that the report scores."""
    width: int | None = None
    """Of each panel, in pixels. By default it follows from the number of panels."""

    @property
    def stats(self) -> list[Stat]:
        return [row.stat for panel in self.panels if isinstance(panel, Intervals) for row in panel.rows]

    @property
    def panel_width(self) -> int:
        """Three wide panels fill a row of the page, or four narrow ones where that leaves none alone in a row."""
        return self.width or (264 if len(self.panels) % 3 == 1 and len(self.panels) > 1 else 348)


Exhibits = Iterator[Chart | Table]
