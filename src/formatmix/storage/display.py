"""A corpus or a run as HTML for a notebook: a summary and the first few rows, with every text escaped."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jinja2 import Environment

from formatmix.core.prose import percent
from formatmix.core.records import Split, Variant
from formatmix.formats import gold_target
from formatmix.scoring.item_scores import GradedRun

_ROWS_SHOWN = 8
# The classes keep Jupyter from setting the text between two dollar signs as a formula.
_DISPLAY = Environment(autoescape=True).from_string(
    """<div class="tex2jax_ignore mathjax_ignore"><p><b>{{ title }}</b></p>
{%- for table in tables %}<table><tr>{% for name in table.header %}<th>{{ name }}</th>{% endfor %}</tr>
{%- for row in table.rows %}<tr>{% for cell in row %}
<td style="text-align: left; white-space: pre-wrap">{{ cell | truncate(200, true) }}</td>
{%- endfor %}</tr>{% endfor %}</table>{% endfor %}<p>{{ note }}</p></div>"""
)


@dataclass(frozen=True)
class _ShownTable:
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def _html(title: str, *tables: _ShownTable) -> str:
    return _DISPLAY.render(title=title, tables=tables, note="All rows: .to_pandas() or .to_polars()")


def run_html(title: str, run: GradedRun, metrics: Mapping[str, Any]) -> str:
    count = len(metrics["formats"])
    named = {
        f"pass^{count}": metrics["pass_all"],
        f"pass@{count}": metrics["pass_any"],
        "robustness": metrics["robustness"],
    }
    figures = []
    for name, figure in (named | metrics["formats"]).items():
        if figure and figure["value"] is not None:
            interval = "" if figure["low"] is None else f"{percent(figure['low'])} to {percent(figure['high'])}"
            figures.append((name, percent(figure["value"]), interval))
    responses = list(islice(run.responses(), _ROWS_SHOWN))
    wanted = {response.variant_id for response in responses}
    variants = {one.id: one for one in islice((one for one in run.variants() if one.id in wanted), len(wanted))}
    replies = [
        (one.format, variants[one.variant_id].prompt, gold_target(variants[one.variant_id]), one.response, one.outcome)
        for one in responses
    ]
    return _html(
        title,
        _ShownTable(("figure", "value", "95% confidence interval"), figures),
        _ShownTable(("format", "prompt", "target", "response", "outcome"), replies),
    )


def corpus_html(title: str, kept: Mapping[Split, int], variants: Iterable[Variant]) -> str:
    firsts = islice((variant for variant in variants if variant.paraphrase == 0), _ROWS_SHOWN)
    return _html(
        title,
        _ShownTable(("split", "items"), [(split, f"{count:,}") for split, count in kept.items()]),
        _ShownTable(("format", "prompt", "target"), [(one.format, one.prompt, gold_target(one)) for one in firsts]),
    )
