"""One record's cells, sorted by what they hold. What they mean is then decided over the whole table."""

import re
from dataclasses import dataclass, field, replace
from typing import TypedDict, cast, get_args

from formatmix.banks.columns import Columns, is_media, lacks_answer
from formatmix.banks.options import (
    BankOptions,
    checked,
    field_of,
    marked_options,
    options_after,
    options_in,
    parsed,
    without_labels,
)
from formatmix.banks.table import BadRecordError, Entry, cell_text, quoted
from formatmix.banks.words import LANGUAGE_NAMES
from formatmix.core.records import LETTERS, Restriction, Split

# What stands in a column of pictures where a question has none.
_NO_MEDIA = ("", "none", "null", "nan", "n/a", "na", "-", "no", "false", "0", "[]", "{}")
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_]\w+)*")


class ItemDetails(TypedDict, total=False):
    """The fields of an item besides its question, options and answer."""

    id: str
    source: str
    subject: str
    lang: str
    split: Split | None
    group: str | None
    aliases: tuple[str, ...] | None
    restriction: Restriction | None
    formats: tuple[str, ...] | None


@dataclass(slots=True)
class RawItem:
    number: int
    place: str
    columns: Columns
    question: str
    passage: str
    details: ItemDetails
    unused: dict[str, object]
    """The cells that nothing reads, by their column's name."""
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The texts in each answer column, by its name. A cell may hold a list."""
    options: BankOptions = BankOptions(())
    distractors: tuple[str, ...] = ()
    """The wrong options, where the bank lists them apart from the answer."""
    uncut_question: str = ""
    """The question with its options, where they were taken from its end."""
    fault: str = ""

    @property
    def answer(self) -> tuple[str, ...]:
        """The texts of the first answer column that has any."""
        return next((texts for texts in self.answers.values() if texts), ())


def place_of(entry: Entry, columns: Columns) -> str:
    column = columns.others.get("id", len(entry.values))
    name = entry.values[column] if column < len(entry.values) else None
    return f"{entry.place} (id {quoted(str(name))})" if isinstance(name, str | int) and name != "" else entry.place


def read_record(number: int, entry: Entry, columns: Columns) -> RawItem:
    if max(columns.question, *columns.answers, *columns.options[:2]) >= len(entry.values):
        raise BadRecordError(f"{len(entry.values)} cells where {len(entry.names)} are expected")
    values = [*entry.values, *[None] * (len(entry.names) - len(entry.values))]
    others = {role: values[column] for role, column in columns.others.items()}
    question, passage = cell_text(values[columns.question]), "\n".join(texts_of(others.get("passage")))
    unused = {entry.names[column]: values[column] for column in columns.unused}
    if media := next((name for name, cell in unused.items() if is_media(name) and _holds_media(cell)), None):
        raise BadRecordError(f"the question needs what the column {quoted(media)} holds, and only text can be asked")
    if question and question in passage and columns.keys[columns.others["passage"]] == "text":
        # Beside a question, `text` may also be the whole example as a model was shown it, answer and all.
        unused["text"], passage = passage, ""
    if "instruction" in columns.keys and columns.others.get("passage") == columns.keys.index("instruction"):
        # Alpaca may put the options into either part, or leave the `input` empty.
        question, passage = f"{passage}\n{question}".strip(), ""
    record = RawItem(number, place_of(entry, columns), columns, question, passage, _details(others, columns), unused)
    beside = [values[column] for column in (*columns.options, *columns.distractors) if column not in columns.answers]
    marked = None if any(beside) else marked_options(values[columns.answers[0]])
    # `{"A": 1, "B": 0}` in the options' column is the options 1 and 0.
    if columns.answers == columns.options and (not marked or marked.texts[:2] == ("A", "B")):
        raise lacks_answer(entry.names)
    if marked:
        record.options = without_labels(checked(marked))
    else:
        record.answers = {columns.keys[column]: texts_of(values[column]) for column in columns.answers}
        _read_options(record, values)
    if columns.ours:
        record.answers["answer"] += texts_of(parsed(others.get("also_right")))
    if not record.question:
        raise BadRecordError("the question is empty")
    return record


def _holds_media(cell: object) -> bool:
    if isinstance(cell, list | dict):
        return any(map(_holds_media, cell.values() if isinstance(cell, dict) else cell))
    return bool(cell) if isinstance(cell, bytes) else str(cell).strip().lower() not in _NO_MEDIA


def _only_labels(options: BankOptions) -> bool:
    """Whether the options are A, B, C and so on, perhaps in brackets."""
    return "".join(text.strip("().").upper() for text in options.texts) == LETTERS[: len(options.texts)]


def _read_options(record: RawItem, values: list[object]) -> None:
    columns = record.columns
    cells = [values[column] for column in columns.distractors or columns.options]
    if columns.distractors:
        # TruthfulQA separates its wrong answers by semicolons, so a comma there is part of one.
        options = options_in(cells, commas_are_text="bestanswer" in columns.keys) if len(cells) == 1 else None
        record.distractors = tuple(filter(None, options.texts if options else map(cell_text, cells)))
    elif any(cell not in (None, "", []) for cell in cells):
        # MMLU-Pro pads its lists to ten.
        padding = "N/A" if "questionid" in columns.keys and "answerindex" in columns.keys else ""
        options = checked(options_in(cells), padding, fewest=1 if columns.ours else 2)
        record.options = options if columns.ours else without_labels(options)
        if not columns.ours:
            _drop_repeated_options(record)
    elif found := options_after(record.question):
        record.uncut_question, record.question, record.options = record.question, found[0], checked(found[1])


def _drop_repeated_options(record: RawItem) -> None:
    """Take the options out of a question that lists them too. The options' columns may hold only their letters."""
    found = options_after(record.question)
    if not found or not found[0] or len(found[1].texts) != len(record.options.texts):
        return
    if _only_labels(record.options) or found[1].texts == record.options.texts:
        record.question, record.options = found[0], replace(checked(found[1]), labels=record.options.labels)


def texts_of(value: object) -> tuple[str, ...]:
    """The texts in a cell that holds one, a list, or a value with its aliases as in TriviaQA and SQuAD."""
    if isinstance(value, list):
        return tuple(text for member in value for text in texts_of(member))
    if isinstance(value, dict) and (main := field_of(value, ("value", "text"))) is not None:
        return texts_of([main, field_of(value, ("aliases",))])
    text = cell_text(value)
    return (text,) if text else ()


def _details(others: dict[str, object], columns: Columns) -> ItemDetails:
    details = ItemDetails()
    if columns.ours:
        details = ItemDetails(
            source=cell_text(others["source"]),
            subject=cell_text(others["subject"]),
            split=cast(Split, others["split"]) if others.get("split") in get_args(Split) else None,
            group=cell_text(others.get("group")) or None,
            restriction=cast(Restriction, cell_text(others.get("restriction"))) or None,
            formats=texts_of(parsed(others.get("formats"))) or None,
        )
        if name := cell_text(others["id"]):
            details["id"] = name
    elif subject := others.get("subject"):
        details["subject"] = ", ".join(texts_of(subject))
    if restriction := _restriction(cell_text(others.get("canary")), columns):
        details["restriction"] = restriction
    if "group_by" in others:
        details["group"] = cell_text(others["group_by"]) or None
    if aliases := parsed(others.get("aliases")):
        separator = ";" if columns.keys[columns.others["aliases"]] == "correctanswers" else "|"
        details["aliases"] = texts_of(aliases.split(separator) if isinstance(aliases, str) else aliases) or None
    language = cell_text(others.get("lang")).lower()
    if tag := _LANGUAGE_TAG.fullmatch(LANGUAGE_NAMES.get(language, language)):
        details["lang"] = LANGUAGE_NAMES.get(tag[1], tag[1])
    return details


def _restriction(canary: str, columns: Columns) -> Restriction | None:
    # GPQA's canary is there to keep it out of web crawls. The method trains on GPQA.
    if canary.startswith("gpqa") or ("recordid" in columns.keys and "incorrectanswer1" in columns.keys):
        return "no-republishing"
    return "no-training" if canary else None
