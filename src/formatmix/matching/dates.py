"""Dates, whole or in part, in the usual orders."""

import re
from typing import NamedTuple

from formatmix.matching.lexicon import one_of, words
from formatmix.matching.numerals import ORDINALS, from_han


class Date(NamedTuple):
    year: int | None = None
    month: int | None = None
    day: int | None = None


_MONTHS = {name: number % 12 + 1 for number, name in enumerate(words("months"))}
SHORT_MONTHS = {name[:3]: number for name, number in _MONTHS.items()} | {"sept": 9}
_NAME = rf"(?P<month>{one_of(list(_MONTHS))}|(?:{one_of(list(SHORT_MONTHS))})\b\.?)(?![a-z])"
_DAY = rf"(?P<day>[0-3]?\d(?!\d)|{one_of(list(ORDINALS))})(?:st|nd|rd|th)?(?![a-z])"
_YEAR = r"(?P<year>\d{4}|(?<=,\ )\d{3})(?!\d)"
_HAN = "[一二三四五六七八九十〇零]"
_FORMS = [
    re.compile(form, re.VERBOSE | re.IGNORECASE | re.ASCII)
    for form in (
        rf"{_DAY}(?:\ of)?[\ -]{_NAME}(?:\ ?,?[\ -]{_YEAR})?",
        rf"{_NAME}(?:\ (?:the\ )?{_DAY})?(?:(?:\ ?,\ ?|\ of\ |\ ){_YEAR})?",
        r"(?P<year>\d{4})[-/.](?P<month>[01]?\d)[-/.](?P<day>[0-3]?\d)(?!\d)",
        r"(?P<month>0?[1-9]|1[0-2])/(?P<day>[0-3]?\d)/(?P<year>\d{4})(?!\d)",
        r"(?P<day>[0-3]?\d)[/.](?P<month>[01]?\d)[/.](?P<year>\d{4})(?!\d)",
        rf"""(?:(?P<year>\d{{3,4}}|{_HAN}{{4}})\ ?年\ ?)?(?P<month>[01]?\d|{_HAN}{{1,2}})\ ?月份?
             (?:\ ?(?P<day>[0-3]?\d|{_HAN}{{1,3}})\ ?[日号])?""",
    )
]
_MAY_BEGIN_DATE = re.compile(
    rf"(?ai:(?:\w{{1,11}}(?: of)?[ -])?(?:{one_of(list(SHORT_MONTHS))}))|\d{{1,4}}[-/.]\d\d?[-/.]\d|\w{{1,4}} ?[年月]"
)


def read_date(text: str, start: int) -> tuple[Date, int] | None:
    """The date that begins at `start`, and where it ends. A year alone is a number."""
    if not _MAY_BEGIN_DATE.match(text, start):
        return None
    for form in _FORMS:
        if match := form.match(text, start):
            date = Date(*(_field(match[name]) for name in Date._fields))
            is_other_word = date.year is None and date.day is None and _is_other_word(match["month"])
            return None if is_other_word else (date, match.end())
    return None


def _is_other_word(month: str) -> bool:
    return month in ("may", "march") or (month[0].isalpha() and month.isascii() and month.lower() not in _MONTHS)


def _field(text: str | None) -> int | None:
    if text is None:
        return None
    word = text.lower().rstrip(".")
    if word.isdecimal():
        return int(word)
    return (
        _MONTHS.get(word) or SHORT_MONTHS.get(word) or (ORDINALS[word] if word.isascii() else int(from_han(word).value))
    )


def includes(whole: Date, part: Date) -> bool:
    """Whether `whole` says all that `part` says."""
    return all(field is None or field == other for field, other in zip(part, whole, strict=True))
