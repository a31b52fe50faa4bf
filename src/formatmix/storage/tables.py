"""A corpus or a run as one joined table, for pandas and polars. `docs/python.md` lists the columns."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from formatmix.core.errors import InputError
from formatmix.core.records import Item, Variant
from formatmix.scoring.item_scores import GradedRun, Scores, framed_ids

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


class Questions(Protocol):
    """What a corpus and a run both hold."""

    def items(self) -> Iterable[Item]: ...

    def variants(self) -> Iterable[Variant]: ...


def corpus_table(corpus: Questions, by: str) -> pa.Table:
    if by == "variant":
        return _table(_variant_rows(corpus), _VARIANT)
    if by == "item":
        return _table(_item_rows(corpus), _ITEM)
    raise InputError(f"the table of a corpus is by 'variant' or by 'item', not by {by!r}")


def run_table(run: GradedRun, by: str) -> pa.Table:
    if by == "reply":
        return _table(_reply_rows(run), _REPLY)
    if by == "item":
        solved = {f"solved_{name}": _FLAG for name in run.shape.formats}
        return _table(_scored_rows(run), _ITEM | solved | {"solved": _TEXTS, "pass_any": _FLAG, "pass_all": _FLAG})
    raise InputError(f"the table of a run is by 'reply' or by 'item', not by {by!r}")


def to_pandas(table: pa.Table) -> "pandas.DataFrame":
    # pandas' plain booleans cannot be missing, and it would hold them as objects.
    return table.to_pandas(types_mapper={_FLAG: import_module("pandas").BooleanDtype()}.get)


def to_polars(table: pa.Table) -> "polars.DataFrame":
    if find_spec("polars") is None:
        raise InputError("to_polars needs polars: pip install polars")
    import polars

    return polars.DataFrame(table)


def _table(rows: Iterable[TableRow], columns: dict[str, pa.DataType]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), pa.schema(columns))


def _about(item: Item) -> TableRow:
    return {"item_id": item.id, "gold": item.gold, **item.model_dump(include={"source", "subject", "lang", "split"})}


def _item_rows(folder: Questions) -> Iterator[TableRow]:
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


def _variant_rows(folder: Questions) -> Iterator[TableRow]:
    items = {item.id: item for item in folder.items()}
    return (_variant_row(variant, items[variant.item_id]) for variant in folder.variants())


def _reply_rows(run: GradedRun) -> Iterator[TableRow]:
    variants = {row["variant_id"]: row for row in _variant_rows(run)}
    for response in run.responses():
        correct = None if response.outcome == "error" else response.outcome == "correct"
        yield (
            variants[response.variant_id] | response.model_dump() | {"sample": response.sample or 0, "correct": correct}
        )


def _scored_rows(run: GradedRun) -> Iterator[TableRow]:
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
