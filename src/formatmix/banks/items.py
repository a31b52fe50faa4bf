"""From a table's records to items."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from formatmix.banks.answers import AmbiguousError, Answer, choose_readings, pick, read_answer, stands_apart
from formatmix.banks.columns import filled_names, find_columns
from formatmix.banks.conventions import remove_conventions
from formatmix.banks.inference import completed, flags_between, suggested_flags
from formatmix.banks.layout import Layout, Reading
from formatmix.banks.optionless import TRUE_FALSE, settle_optionless
from formatmix.banks.options import BankOptions, checked, options_after
from formatmix.banks.raw import ItemDetails, RawItem, place_of, read_record
from formatmix.banks.table import (
    MAX_RECORD_CHARACTERS,
    BadRecordError,
    BankTable,
    Entry,
    check_count,
    check_size,
    is_prose,
    measure,
    quoted,
)
from formatmix.core.errors import InputError, describe
from formatmix.core.hashing import digest, shuffled
from formatmix.core.progress import log
from formatmix.core.records import LETTERS, Item
from formatmix.core.text import language_of, languages_of

_HUB_MMLU = {"question", "subject", "choices", "answer"}
# BBH's canary stands beside its records, so a copy made record by record has lost it.
_BIG_BENCH = re.compile(r"(?<![a-z])(bbh|big.?bench)", re.IGNORECASE)
_NEARLY_ALL = 0.9

Answers = dict[str, Answer]


@dataclass(frozen=True, order=True)
class RecordFault:
    number: int
    place: str
    cause: str


@dataclass
class TableItems:
    items: list[Item] = field(default_factory=list)
    faults: list[RecordFault] = field(default_factory=list)
    unused_prose: list[str] = field(default_factory=list)
    """The columns that hold long text which no item took."""
    unused_beside_answers: list[str] = field(default_factory=list)
    """The columns that went unused in records without options."""
    suggested_flags: str = ""
    """Where no record could be read, the flags that would probably read them."""


def read_table(table: BankTable, layout: Layout, where: str, *, source: str, subject: str) -> TableItems:
    """The table's items in order, and what is wrong with the rest. Items with the same content share an id."""
    result = TableItems()
    entries = list(_within_limits(table, where))
    given, layout = layout, completed(entries, layout)
    records = _records(entries, layout, result.faults)
    remove_conventions(records)
    _find_right_options(records, layout, where)
    _tell_languages([record for record in records if not record.fault and "lang" not in record.details])

    defaults = ItemDetails(source=source, subject=table.subject or subject)
    if table.canary or _BIG_BENCH.search(source):
        defaults["restriction"] = "no-training"
    for record in records:
        try:
            if not record.fault:
                result.items.append(_item(record, defaults | record.details, layout))
        except ValidationError as error:
            record.fault = describe(error)
        if record.fault:
            result.faults.append(RecordFault(record.number, record.place, record.fault))
    result.faults.sort()
    if not result.items:
        result.suggested_flags = suggested_flags(entries, given)
    elif layout != given:
        log.info("%s: read as with %s", where, flags_between(given, layout))
    unused = [(record, *cell) for record in records if not record.fault for cell in record.unused.items()]
    telling = _tell_records_apart([record for record in records if not record.fault])
    result.unused_prose = list(dict.fromkeys(name for _, name, value in unused if is_prose(value) or name in telling))
    beside = (name for record, name, value in unused if value and len(record.options.texts) == 1)
    result.unused_beside_answers = list(dict.fromkeys(beside))
    return result


def _tell_records_apart(records: Sequence[RawItem]) -> set[str]:
    """Where a few questions are asked over and over, the unused columns of phrases that they must be about."""
    if 2 * len({_whole_question(record) for record in records}) > len(records):
        return set()
    cells = (cell for record in records for cell in record.unused.items())
    phrases = Counter(
        name for name, _ in {(name, text) for name, text in cells if isinstance(text, str) and " " in text}
    )
    return {name for name, distinct in phrases.items() if 2 * distinct > len(records)}


def _within_limits(table: BankTable, where: str) -> Iterator[Entry]:
    total = 0
    for number, entry in enumerate(table.entries, 1):
        place = f"{where}, {entry.place}"
        length = measure(entry.values, place)
        total += length
        if length > MAX_RECORD_CHARACTERS:
            raise InputError(f"{place}: the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters")
        check_size(total, where)
        check_count(number, where)
        yield entry


def _records(entries: list[Entry], layout: Layout, faults: list[RecordFault]) -> list[RawItem]:
    filled = filled_names(entries)
    records = []
    for number, entry in enumerate(entries, 1):
        columns = None
        try:
            if entry.fault:
                raise BadRecordError(entry.fault)
            columns = find_columns(entry.names, layout, filled)
            records.append(read_record(number, entry, columns))
        except BadRecordError as error:
            faults.append(RecordFault(number, place_of(entry, columns) if columns else entry.place, str(error)))
    return records


def _find_right_options(records: list[RawItem], layout: Layout, where: str) -> None:
    """Give each record its options with the right ones marked, or a fault."""
    listed = [(record, _answers(record)) for record in records if record.options.texts and not record.options.right]
    if 2 * len(listed) < len(records):
        # Among questions without options, "Plan A. costs 5 and plan B. costs 6" lists none.
        for record, answers in listed:
            if record.uncut_question and all(
                stands_apart(answer, ()) and not answer.picks for answer in answers.values()
            ):
                record.question, record.options = record.uncut_question, BankOptions(())
        listed = [(record, answers) for record, answers in listed if record.options.texts]
    if not layout.answer_as and _lists_only_wrong_options(listed):
        log.warning("%s: the answers are not among the options, so those are read as the wrong ones", where)
        for record, _ in listed:
            record.distractors = tuple(text for text in record.options.texts if (text,) != record.answer)
        listed = []

    optionless = [record for record in records if not record.options.texts and not record.distractors]
    readings = _readings(listed, layout, where)
    chosen = {record.number: answers for record, answers in listed}
    for record in records:
        try:
            if record.distractors:
                record.options = _with_distractors(record)
            elif record.number in chosen:
                record.options = replace(record.options, right=_right(record, chosen[record.number], readings, layout))
        except BadRecordError as error:
            record.fault = str(error)
    indexed = next(iter(readings.values()), None) in ("index0", "index1")
    settle_optionless(
        optionless, others=len(records) - len(optionless), forced=layout.answer_as == "text", indexed=indexed
    )


def _answers(record: RawItem) -> Answers:
    return {name: read_answer(record.place, texts, record.options) for name, texts in record.answers.items()}


def _lists_only_wrong_options(listed: Sequence[tuple[RawItem, Answers]]) -> bool:
    # A letter or an option's text in an answer column settles it quickly, as in nearly every bank.
    open_cases = [
        (record, answers)
        for record, answers in listed
        if not any({"letter", "text"} & answer.picks.keys() for answer in answers.values())
    ]
    if not listed or len(open_cases) < _NEARLY_ALL * len(listed):
        return False
    numbered = sum(any(answer.picks for answer in answers.values()) for _, answers in open_cases)
    apart = sum(
        not record.uncut_question and all(stands_apart(answer, record.options.texts) for answer in answers.values())
        for record, answers in open_cases
    )
    withheld = len(listed) > 1 and len({record.answer for record, _ in listed}) == 1
    return 2 * numbered < len(listed) < 2 * apart and not withheld


def _with_distractors(record: RawItem) -> BankOptions:
    if len(record.answer) != 1:
        raise BadRecordError(
            "the answer is a list, where one text should be" if record.answer else "the answer is empty"
        )
    [right], wrong = record.answer, sorted(record.distractors)
    if {right, *wrong} == set(TRUE_FALSE):
        return BankOptions(TRUE_FALSE, right=(TRUE_FALSE.index(right),))
    # These options have no order. Left as they are, the gold one would always come first.
    places = shuffled(range(len(wrong) + 1), record.question, right)
    return checked(BankOptions(tuple([right, *wrong][place] for place in places), right=(places.index(0),)))


def _readings(listed: Sequence[tuple[RawItem, Answers]], layout: Layout, where: str) -> dict[str, Reading]:
    if not listed:
        return {}
    rows, columns = [answers for _, answers in listed], listed[0][0].columns
    try:
        return choose_readings(rows, layout.answer_as)
    except AmbiguousError as error:
        # Where the answers leave it open, a layout that we know does not.
        known: Reading = "letter" if columns.ours else "index0"
        familiar = columns.ours or set(columns.keys) == _HUB_MMLU
        if not familiar or not all("answer" in row and known in row["answer"].picks for row in rows):
            raise InputError(f"{where}, {error}") from None
    if not columns.ours:
        log.warning("%s has the columns of the hub's MMLU, so its answers count from 0; --answer-as overrides", where)
    return {"answer": known}


def _right(record: RawItem, answers: Answers, readings: dict[str, Reading], layout: Layout) -> tuple[int, ...]:
    options = record.options.texts
    given = [(answers[name], reading) for name, reading in readings.items() if name in answers]
    given = [(answer, reading) for answer, reading in given if answer.text] or given
    if not given:
        raise BadRecordError("the answer is under another name than in the other records, and cannot be read")
    picks = [pick(answer, reading, options, strict=layout.answer_as is not None) for answer, reading in given]
    if len({frozenset(options[place] for place in places) for places in picks}) > 1:
        claims = [
            f"{quoted(answer.text)} is {answer.shown(places)}" for (answer, _), places in zip(given, picks, strict=True)
        ]
        raise BadRecordError(f"the answer columns disagree: {' and '.join(claims)}")
    if len(picks[0]) > 1 and record.uncut_question and options_after(record.question):
        raise BadRecordError("it holds several questions, each with its own options: give each a record")
    return picks[0]


def _tell_languages(records: list[RawItem]) -> None:
    """Options are evidence too, except that the Chinese options of an English question are what it asks about."""
    questions = [_whole_question(record) for record in records]
    texts = [" ".join([question, *record.options.texts]) for question, record in zip(questions, records, strict=True)]
    for record, question, language in zip(records, questions, languages_of(texts), strict=True):
        if question.isascii():
            record.details["lang"] = "en" if language == "zh" else language
        else:
            record.details["lang"] = "zh" if language != "ja" and language_of(question) == "zh" else language


def _whole_question(record: RawItem) -> str:
    return f"{record.passage}\n{record.question}" if record.passage else record.question


def _item(record: RawItem, details: ItemDetails, layout: Layout) -> Item:
    question, options, right = _whole_question(record), record.options.texts, record.options.right
    details.setdefault("id", digest(question, options, *right)[:16])
    if layout.group_by and layout.group_by.lower() == "subject":
        details.setdefault("group", details["subject"] or None)
    answer, *also_right = (LETTERS[place] for place in right)
    return Item(**details, question=question, options=options, answer=answer, also_right=tuple(also_right) or None)
