"""The templates, and a chart as an SVG file of its own."""

import re
from functools import cache
from itertools import accumulate
from xml.etree import ElementTree

from jinja2 import Environment, PackageLoader, StrictUndefined

from formatmix.core.prose import counted, listed, percent
from formatmix.reporting.charts import Chart
from formatmix.reporting.sentences import span
from formatmix.reporting.wrapping import wrapped

_MARGIN = 24
# XML allows none of these, not even escaped, and a bank's or a model's name may hold one.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("formatmix.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in (wrapped, percent, span, counted, listed)}
    return environment


def svg_file(chart: Chart, note: str) -> str:
    """One SVG on white: the chart's title, its panels in a grid, and the note. It has no links into the page."""
    macros = templates().get_template("charts.svg").make_module({"standalone": True})
    panels = [_NOT_IN_XML.sub("", getattr(macros, panel.kind)(panel, chart.panel_width)) for panel in chart.panels]
    heights = [float(ElementTree.fromstring(panel.strip()).attrib["height"]) for panel in panels]

    columns = min(len(panels), 4 if len(panels) % 3 == 1 else 3)
    across = chart.panel_width + _MARGIN
    row_heights = [_MARGIN + max(heights[start : start + columns]) for start in range(0, len(panels), columns)]
    row_tops = [0.0, *accumulate(row_heights)]
    placed = [(_MARGIN + across * (at % columns), row_tops[at // columns], panel) for at, panel in enumerate(panels)]
    sheet = templates().get_template("figure.svg")
    text = sheet.render(
        title=chart.title, note=note, panels=placed, width=_MARGIN + across * columns, body=row_tops[-1], margin=_MARGIN
    )
    return _NOT_IN_XML.sub("", text)
