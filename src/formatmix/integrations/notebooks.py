"""Runs and corpora as joined tables, for pandas and polars, and as HTML for a notebook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING

import pyarrow as pa
from jinja2 import Environment

from formatmix.core.errors import InputError
from formatmix.core.records import Item, Variant
from formatmix.formats import gold_target
from formatmix.statistics.item_scores import Scores, framed_ids
from formatmix.storage.folders import Corpus, Run

if TYPE_CHECKING:
    import pandas
    import polars

TableRow = dict[str, object]

_TEXT, _TEXTS, _NUMBER, _FLAG = pa.string(), pa.list_(pa.string()), pa.int64(), pa.bool_()
# The types are stated, so that a column has one even where all its values are missing.
_ABOUT_ITEM = dict.fromkeys(("item_id", "source", "subject", "lang", "split", "gold"), _TEXT)
_ITEM = _ABOUT_ITEM | {"question": _TEXT, "options": _TEXTS, "answer": _TEXT, "formats": _TEXTS, "framed": _FLAG}
_VARIANT = (
    {"variant_id": _TEXT}
    | _ABOUT_ITEM
    | {"format": _TEXT, "paraphrase": _NUMBER, "question": _TEXT, "options": _TEXTS}
    | dict.fromkeys(("answer", "prompt", "target", "writer", "frame"), _TEXT)
)
_REPLY = (
    _VARIANT
    | {"sample": _NUMBER, "response": _TEXT, "outcome": _TEXT, "correct": _FLAG, "sure": _FLAG}
    | dict.fromkeys(("graded_by", "reason", "finish_reason"), _TEXT)
    | dict.fromkeys(("prompt_tokens", "completion_tokens"), _NUMBER)
)
_ROWS_SHOWN = 8
# The classes keep Jupyter from setting the text between two dollar signs as a formula.
_DISPLAY = Environment(autoescape=True).from_string(
    """<div class="tex2jax_ignore mathjax_ignore"><p><b>{{ title }}</b></p>
{%- for table in tables %}<table><tr>{% for name in table.header %}<th>{{ name }}</th>{% endfor %}</tr>
{%- for row in table.rows %}<tr>{% for cell in row %}
<td style="text-align: left; white-space: pre-wrap">{{ cell | truncate(200, true) }}</td>
{%- endfor %}</tr>{% endfor %}</table>{% endfor %}<p>{{ note }}</p></div>"""
)


def table_of(folder: Corpus | Run, by: str) -> pa.Table:
    finest = "reply" if isinstance(folder, Run) else "variant"
    if by not in (finest, "item"):
        raise InputError(f"the table of a {folder.manifest.kind} is by {finest!r} or by 'item', not by {by!r}")
    if isinstance(folder, Corpus):
        rows, columns = (_item_rows(folder), _ITEM) if by == "item" else (_variant_rows(folder), _VARIANT)
    elif by == "item":
        solved = {f"solved_{name}": _FLAG for name in folder.manifest.settings.formats}
        rows, columns = _scored_rows(folder), _ITEM | solved | {"solved": _TEXTS, "pass_any": _FLAG, "pass_all": _FLAG}
    else:
        rows, columns = _reply_rows(folder), _REPLY
    return pa.Table.from_pylist(list(rows), pa.schema(columns))


def to_pandas(folder: Corpus | Run, by: str) -> "pandas.DataFrame":
    # pandas' plain booleans cannot be missing, and it would hold them as objects.
    return table_of(folder, by).to_pandas(types_mapper={_FLAG: import_module("pandas").BooleanDtype()}.get)


def to_polars(folder: Corpus | Run, by: str) -> "polars.DataFrame":
    if find_spec("polars") is None:
        raise InputError("to_polars needs polars: pip install polars")
    import polars

    return polars.DataFrame(table_of(folder, by))


def _about(item: Item) -> TableRow:
    return {"item_id": item.id, "gold": item.gold, **item.model_dump(include={"source", "subject", "lang", "split"})}


def _item_rows(folder: Corpus | Run) -> Iterator[TableRow]:
    formats: dict[str, dict[str, None]] = {}
    for variant in folder.variants():
        formats.setdefault(variant.item_id, {})[variant.format] = None
    framed = framed_ids(folder.variants())
    for item in folder.items():
        asked = {"formats": list(formats.get(item.id, ())), "framed": item.id in framed}
        yield _about(item) | item.model_dump(include={"question", "options", "answer"}) | asked


def _variant_row(variant: Variant, item: Item) -> TableRow:
    origin = {"variant_id": variant.id, "writer": variant.origin.writer, "frame": variant.origin.frame}
    return _about(item) | variant.model_dump(include=set(_VARIANT)) | origin


def _variant_rows(folder: Corpus | Run) -> Iterator[TableRow]:
    items = {item.id: item for item in folder.items()}
    return (_variant_row(variant, items[variant.item_id]) for variant in folder.variants())


def _reply_rows(run: Run) -> Iterator[TableRow]:
    variants = {row["variant_id"]: row for row in _variant_rows(run)}
    for response in run.responses():
        correct = None if response.outcome == "error" else response.outcome == "correct"
        yield (
            variants[response.variant_id] | response.model_dump() | {"sample": response.sample or 0, "correct": correct}
        )


def _scored_rows(run: Run) -> Iterator[TableRow]:
    scores = Scores.of(run, frozenset())
    known_if = scores.asked_if & scores.settled_if
    for row, solved_f, known_f, scored in zip(
        _item_rows(run), scores.solved_if, known_if, scores.scored_i, strict=True
    ):
        solved = {name: bool(solved_f[place]) if known_f[place] else None for place, name in enumerate(scores.formats)}
        yield row | {
            **{f"solved_{name}": flag for name, flag in solved.items()},
            "solved": [name for name, flag in solved.items() if flag],
            "pass_any": any(solved.values()) if scored else None,
            "pass_all": all(solved.values()) if scored else None,
        }


@dataclass(frozen=True)
class _ShownTable:
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def html_of(folder: Corpus | Run) -> str:
    """A summary and the first few rows, with every text escaped."""
    tables = _shown_run(folder) if isinstance(folder, Run) else _shown_corpus(folder)
    title = f"{folder.manifest.kind.capitalize()} {folder.path}{'' if folder.manifest.complete else ' (unfinished)'}"
    if isinstance(folder, Run):
        title += f": {folder.manifest.settings.model or 'a model'} on {folder.metrics['items']:,} items"
    return _DISPLAY.render(title=title, tables=tables, note="All rows: .to_pandas() or .to_polars()")


def _shown_run(run: Run) -> list[_ShownTable]:
    metrics = run.metrics
    count = len(metrics["formats"])
    named = {
        f"pass^{count}": metrics["pass_all"],
        f"pass@{count}": metrics["pass_any"],
        "robustness": metrics["robustness"],
    }
    figures = [
        (
            name,
            f"{figure['value']:.1%}",
            "" if figure["low"] is None else f"{figure['low']:.1%} to {figure['high']:.1%}",
        )
        for name, figure in (named | metrics["formats"]).items()
        if figure and figure["value"] is not None
    ]
    responses = list(islice(run.responses(), _ROWS_SHOWN))
    wanted = {response.variant_id for response in responses}
    variants = {one.id: one for one in islice((one for one in run.variants() if one.id in wanted), len(wanted))}
    replies = [
        (one.format, variants[one.variant_id].prompt, gold_target(variants[one.variant_id]), one.response, one.outcome)
        for one in responses
    ]
    return [
        _ShownTable(("figure", "value", "95% interval"), figures),
        _ShownTable(("format", "prompt", "target", "response", "outcome"), replies),
    ]


def _shown_corpus(corpus: Corpus) -> list[_ShownTable]:
    kept = corpus.manifest.summary.kept
    firsts = islice((variant for variant in corpus.variants() if variant.paraphrase == 0), _ROWS_SHOWN)
    return [
        _ShownTable(("split", "items"), [(split, f"{count:,}") for split, count in kept.items()]),
        _ShownTable(("format", "prompt", "target"), [(one.format, one.prompt, gold_target(one)) for one in firsts]),
    ]
