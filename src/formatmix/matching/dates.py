"""Dates and clock times, whole or in part. Each language's patterns find them in a text."""

import re
from datetime import datetime
from typing import NamedTuple

from dateutil.parser import parse

from formatmix.matching.lexicon import Pattern, cached_by_language, each_compiled
from formatmix.matching.numerals import from_numeral, in_digits


class Date(NamedTuple):
    """A field that the text does not give is None."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    minutes: int | None = None
    """Since midnight or noon."""
    is_pm: bool | None = None


# The forms that dateutil reads.
_DATE_OR_TIME = Pattern(
    r"""(?ai: <<date>>                                                                    # 4th of July, 1776
      | \d{4}[-/.]\d\d?[-/.]\d\d?(?!\d) | \d\d?[/.]\d\d?[/.]\d{4}(?!\d) )                 # 1776-07-04, 7/4/1776
    | (?P<clock>(?ai:[01]?\d(?:[:.]\d\d)?\ ?[ap]\.?m\b\.? | [0-2]?\d:[0-5]\d(?![\d:])))   # 8:15 pm, 20:15"""
)
_ORDINARY_WORD = Pattern(r"<<not_a_date>>\.?")
_FILLER = Pattern("<<date_filler>>")
_DOT_IN_TIME = re.compile(r"(?<=\d)\.(?=\d)")
# Dateutil takes a field that the text lacks from a default. Parsing with two defaults shows which fields those are.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def read_date(text: str, start: int) -> tuple[Date, int] | None:
    """The date or time that begins at `start`, and where it ends. A year alone is a number, not a date."""
    if match := _DATE_OR_TIME.match(text, start):
        date = _parsed_time(match[0]) if match["clock"] else _parsed_date(match[0])
        return (date, match.end()) if date != Date() else None
    for pattern in each_compiled("date_in_fields"):
        match = pattern.match(text, start)
        if match and (date := _from_fields(match.groupdict())) != Date():
            return date, match.end()
    return None


def _from_fields(fields: dict[str, str | None]) -> Date:
    """Read a date whose parts a language's pattern has named."""

    def number(name: str) -> int | None:
        written = fields.get(name)
        quantity = from_numeral(written) if written else None
        return int(quantity.value) if quantity else None

    if not fields.get("hour"):
        return Date(number("year"), number("month"), number("day"))
    minute = 30 if fields.get("half") else number("minute") or 0
    if fields.get("quarters"):
        minute *= 15
    is_pm = True if fields.get("pm") else False if fields.get("am") else None
    return _time(number("hour") or 0, minute, is_pm)


def _time(hour: int, minute: int, is_pm: bool | None) -> Date:
    return Date(minutes=hour % 12 * 60 + minute, is_pm=True if hour > 12 else is_pm)


@cached_by_language
def _parsed_time(text: str) -> Date:
    text = _DOT_IN_TIME.sub(":", text.lower()).replace(".", "")
    try:
        time = parse(text, default=_DEFAULTS[0])
    except (ValueError, OverflowError):
        return Date()
    # `8:15` could be in either half of the day, but `8:15 pm` and `08:15` could not.
    says_which_half = text.endswith("m") or text.startswith("0")
    return _time(time.hour, time.minute, time.hour >= 12 if says_which_half else None)


@cached_by_language
def _parsed_date(text: str) -> Date:
    if _ORDINARY_WORD.fullmatch(text):
        return Date()
    # Dateutil knows only English, which is the last language with number words.
    text = in_digits(_FILLER.sub("", text))[-1]
    try:
        first, second = (parse(text, default=default) for default in _DEFAULTS)
    except (ValueError, OverflowError):
        return Date()
    fields = zip(first.timetuple()[:3], second.timetuple()[:3], strict=True)
    year, month, day = (ours if ours == theirs else None for ours, theirs in fields)
    return Date(year, month, day)


def includes(whole: Date, part: Date) -> bool:
    """Whether `whole` says all that `part` says."""
    return all(field is None or field == other for field, other in zip(part, whole, strict=True))
