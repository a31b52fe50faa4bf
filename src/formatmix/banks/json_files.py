"""JSON and JSON Lines, whichever of them a file turns out to hold."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from formatmix.banks.columns import has_question, is_answer, is_passage, key
from formatmix.banks.layout import Layout
from formatmix.banks.table import (
    BadRecordError,
    BankTable,
    Entry,
    UnreadableError,
    check_count,
    has_canary,
    is_prose,
    measure,
    quoted,
    read_text,
    too_deep,
)
from formatmix.core.jsonl import numbered_lines


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] != value:
                fields[name] = BadRecordError(f"the field {quoted(name)} is given twice, with different values")
    return fields


# Numbers stay as they are written: the option 1.50 is not 1.5.
parse_json = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
).decode


def read_json(path: Path, layout: Layout) -> Iterator[BankTable]:
    text = read_text(path, layout.encoding)
    try:
        document = parse_json(text)
    except RecursionError:
        raise too_deep(path) from None
    except json.JSONDecodeError as error:
        # `datasets` and pandas write JSON Lines to files named .json.
        if path.suffix.lower() not in (".jsonl", ".ndjson") and error.msg != "Extra data":
            raise UnreadableError(f"{path}, line {error.lineno}: {_describe(error)}") from None
        yield BankTable(_lines(path, text, layout), canary=has_canary(text))
        return
    measure([document], str(path), depth=0)
    records = _from_columns(document, layout) or _records(document, layout, is_root=True) or _first_list(document)
    check_count(len(records), path)
    canary = has_canary(text) or (isinstance(document, dict) and any(key(name) == "canary" for name in document))
    yield BankTable((entry_of(f"record {number}", record) for number, record in enumerate(records, 1)), canary=canary)


def entry_of(place: str, record: object) -> Entry:
    if not isinstance(record, dict):
        return Entry(place, fault=f"found {quoted(record)} where an object with a question should be")
    if isinstance(record.get("question"), dict):
        # ARC keeps the stem and the choices inside the question.
        record = {name: value for name, value in record.items() if name != "question"} | record["question"]
    fields: dict[str, Any] = {name: _user_text(value) for name, value in record.items()}
    if not any(map(is_answer, fields)):
        # The answer may stand in an object of its own, as in verl's `reward_model.ground_truth`.
        holders = [name for name, value in fields.items() if isinstance(value, dict) and _answers_in(value)]
        if len(holders) == 1:
            fields.update(_answers_in(fields.pop(holders[0])))
    return Entry(place, tuple(fields), list(fields.values()))


def _answers_in(nested: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in nested.items() if is_answer(name, nested=True)}


def _user_text(value: object) -> object:
    """The text of a chat prompt of one user's turn, perhaps after a system message. Anything else stays as it is."""
    if not isinstance(value, list) or not all(isinstance(turn, dict) and "role" in turn for turn in value):
        return value
    turns = [turn for turn in value if turn["role"] != "system"]
    return turns[0].get("content") if [turn["role"] for turn in turns] == ["user"] else value


def _lines(path: Path, text: str, layout: Layout) -> Iterator[Entry]:
    check_count(text.count("\n"), path, "lines")
    for number, line in numbered_lines(io.BytesIO(text.encode()), path):
        place = f"line {number}"
        try:
            yield from (entry_of(place, record) for record in _unpacked(parse_json(line.decode()), layout))
        except RecursionError:
            raise too_deep(f"{path}, {place}") from None
        except json.JSONDecodeError as error:
            yield Entry(place, fault=_describe(error))


def _describe(error: json.JSONDecodeError) -> str:
    return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"


def _from_columns(document: object, layout: Layout) -> list[object]:
    """The records of a table stored column by column, as pandas does unless told otherwise."""
    if not isinstance(document, dict) or not has_question(list(document), layout) or len(document) < 2:
        return []
    columns = [dict(enumerate(column)) if isinstance(column, list) else column for column in document.values()]
    if not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return []
    return [{name: column[row] for name, column in zip(document, columns, strict=True)} for row in columns[0]]


def _is_record(value: object, layout: Layout) -> bool:
    """A list under the name `questions` is a wrapper's, not a question."""
    return isinstance(value, dict) and has_question(
        [name for name, field in value.items() if not isinstance(_user_text(field), list)], layout
    )


def _records(value: object, layout: Layout, *, is_root: bool = False) -> list[object]:
    """The records in a document, whether they stand in a list, under names, or in a wrapper with other fields."""
    if isinstance(value, list):
        if any(_is_record(member, layout) for member in value):
            return [record for member in value for record in _unpacked(member, layout)]
        records = [record for member in value for record in _records(member, layout)]
        # C3 has `[passage, questions, id]`, with the passage as a list of lines.
        has_passage = bool(records) and not is_root and _is_text(value[0])
        return _inheriting(
            records, {"passage": value[0]} if has_passage and (isinstance(value[0], list) or is_prose(value[0])) else {}
        )
    if not isinstance(value, dict):
        return []
    if _is_record(value, layout) and not _wraps_records(value, layout):
        return [value]
    # Among records under their ids, one that has lost its question is to be reported, not passed over.
    by_id = all(isinstance(field, dict) for field in value.values())
    if by_id and 2 * sum(_is_record(field, layout) for field in value.values()) > len(value):
        return [record for field in value.values() for record in _unpacked(field, layout)]
    records = [record for field in value.values() for record in _records(field, layout)]
    # What stands beside a few questions may be their passage. What stands beside them all describes the file.
    shared = {
        name: field
        for name, field in value.items()
        if _is_text(field)
        and (is_passage(name, layout) or (is_prose(field) and not is_root and not has_question([name], layout)))
    }
    return _inheriting(records, shared)


def _unpacked(record: object, layout: Layout) -> list[object]:
    """The record itself, or the questions that it holds on one passage."""
    return _records(record, layout) if _wraps_records(record, layout) else [record]


def _wraps_records(value: object, layout: Layout) -> bool:
    """Whether an object holds a list of questions, itself or in an object within it."""
    if not isinstance(value, dict):
        return False
    return any(
        _holds_whole_records(field, layout) if isinstance(field, list) else _wraps_records(field, layout)
        for field in value.values()
    )


def _is_text(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(line, str) for line in value))


def _inheriting(records: list[object], shared: dict[str, object]) -> list[object]:
    return [shared | record if shared and isinstance(record, dict) else record for record in records]


def _holds_whole_records(values: list[object], layout: Layout) -> bool:
    """Tells a wrapper that has a `prompt` from a question whose options each have a `text` and a label."""
    return any(
        isinstance(value, dict) and len(value) > 1 and "text" not in value and _is_record(value, layout)
        for value in values
    )


def _first_list(document: object) -> list[object]:
    """What to report on where no record has a question."""
    if isinstance(document, list):
        return document
    fields = document.values() if isinstance(document, dict) else ()
    return next(
        (field for field in fields if isinstance(field, list) and field and isinstance(field[0], dict)), [document]
    )
