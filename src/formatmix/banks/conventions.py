"""What a publisher adds to every record and is no part of the question: instructions, HTML escapes, numbering.

In one record each of these could be content, so each is removed only where the table as a whole shows it.
"""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from formatmix.banks.options import LOOSE_LABEL, without_labels
from formatmix.banks.raw import RawItem
from formatmix.banks.table import quoted
from formatmix.banks.words import pattern

_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,8}|#[0-9]{2,6}|#x[0-9A-Fa-f]{2,5});")
# Escaped text holds none of these characters, and a question about escaping names its subject.
_NOT_ESCAPED = re.compile(r"""["'<>&]|HTML|XML|entit|escap""")
_OPEN_TRIVIA_DB = {"difficulty", "correctanswer", "incorrectanswers"}
# "1. ", "12、", "3) ", but not "1.5".
_NUMBER = re.compile(r"([0-9]{1,4}) ?(?:[．、)）]|\.(?![0-9]))\s*")
# "(2 marks)", "[1 point]".
_MARKS = re.compile(rf"[(（\[]\s*[0-9.]+\s*{pattern('marks')}\s*[)）\]]\s*")
_NEARLY_ALL = 0.8


def remove_conventions(records: Sequence[RawItem]) -> None:
    records = [record for record in records if not record.columns.ours]
    _settle_last_lines([record for record in records if record.options.after])
    _unescape(records)
    _drop_numbers(records)
    _drop_bare_letters([record for record in records if record.options.texts])


def _settle_last_lines(records: Sequence[RawItem]) -> None:
    """Decide what the lines below the last option are. Where records share them, they are an instruction."""
    counts = Counter(record.options.after for record in records)
    for record in records:
        lines = record.options.after
        if lines.endswith(("?", "？")) and not record.question.endswith(("?", "？")):
            record.question = f"{record.question}\n{lines}".strip()
        elif counts[lines] == 1:
            record.fault = (
                f"{quoted(lines)} follows the last option, and may be part of it or an instruction:"
                " join it to the option's line, or remove it"
            )


def _unescape(records: Sequence[RawItem]) -> None:
    text = "\n".join(
        "\n".join([record.question, record.passage, *record.options.texts, *record.distractors, *record.answer])
        for record in records
    )
    if not _ENTITY.search(text):
        return
    if _NOT_ESCAPED.search(_ENTITY.sub("", text)) and not _OPEN_TRIVIA_DB.issubset(records[0].columns.keys):
        return
    for record in records:
        record.question, record.passage = _unescaped(record.question, record.passage)
        record.options = replace(record.options, texts=_unescaped(*record.options.texts))
        record.distractors = _unescaped(*record.distractors)
        record.answers = {name: _unescaped(*texts) for name, texts in record.answers.items()}
        if "subject" in record.details:
            record.details["subject"] = html.unescape(record.details["subject"])


def _unescaped(*texts: str) -> tuple[str, ...]:
    return tuple(html.unescape(text).replace("\xa0", " ").strip() for text in texts)


def _drop_numbers(records: Sequence[RawItem]) -> None:
    numbers = [_NUMBER.match(record.question) for record in records]
    found = [match[1] for match in numbers if match]
    # Questions that each open with a list of statements all begin with the same number.
    numbered = len(found) >= _NEARLY_ALL * len(records) and len(set(found)) > 1
    for record, number in zip(records, numbers, strict=True):
        marks = _MARKS.match(record.question, number.end() if number else 0)
        if prefix := marks or (number if numbered else None):
            record.question = record.question[prefix.end() :] or record.question


def _drop_bare_letters(records: Sequence[RawItem]) -> None:
    bare = [without_labels(record.options, LOOSE_LABEL) for record in records]
    # In "A is true", "B is true" the letters are all that tells the options apart.
    changed = [
        (record, options)
        for record, options in zip(records, bare, strict=True)
        if not record.options.had_labels and options.had_labels and len(set(options.texts)) == len(options.texts)
    ]
    if 2 * (len(changed) + sum(record.options.had_labels for record in records)) > len(records):
        for record, options in changed:
            record.options = options
