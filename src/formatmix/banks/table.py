"""What every file reader hands on: tables of records, within stated limits."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from formatmix.core.errors import InputError
from formatmix.core.text import HAN

MAX_FILE_BYTES = 256 * 2**20
MAX_RECORDS = 1_000_000
MAX_RECORD_CHARACTERS = 100_000
MAX_NESTING = 20

_INVISIBLE = re.compile(r"[\u200b\ufeff]")
_BROKEN = re.compile(r"[\x00\ud800-\udfff]")


class BadRecordError(Exception):
    """A record cannot be read. Readers also store one in place of a value, to be raised if the value is needed."""


class UnreadableError(InputError):
    """A table gives no item. Among the files of a folder it is reported and the rest are read."""


class Entry(NamedTuple):
    """One record as its file has it."""

    place: str
    names: tuple[str, ...] = ()
    values: Sequence[object] = ()
    fault: str | None = None


@dataclass(frozen=True)
class BankTable:
    """A file, a sheet or a split: the records whose answers are written one way."""

    entries: Iterable[Entry]
    part: str = ""
    """Which sheet or split this is, where there are several."""
    subject: str = ""
    canary: bool = False


def check_size(size: int, where: object) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{where} holds more than the limit of {MAX_FILE_BYTES >> 20} MB: split it into smaller files")


def check_count(count: int, where: object, unit: str = "records") -> None:
    if count > MAX_RECORDS:
        raise InputError(f"{where} holds more than the limit of {MAX_RECORDS:,} {unit}: split it into smaller files")


def too_deep(where: object) -> InputError:
    return InputError(f"{where}: values are nested deeper than the limit of {MAX_NESTING} levels")


def measure(values: Iterable[object], where: str, depth: int = 1) -> int:
    """The characters in a record's values, which may not be nested past the limit."""
    if depth > MAX_NESTING:
        raise too_deep(where)
    length = 0
    for value in values:
        if isinstance(value, str):
            length += len(value)
        elif isinstance(value, list | dict):
            length += len(value) + measure(value.values() if isinstance(value, dict) else value, where, depth + 1)
    return length


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text, with every kind of line end as a newline."""
    from charset_normalizer import from_bytes

    if encoding:
        try:
            text = path.read_bytes().decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read with --encoding {encoding}: {error}") from None
    else:
        matches = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"], threshold=0.5)
        # Not `best()`, which takes some short UTF-8 files with a few symbols for another encoding.
        match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
        if match is None:
            raise UnreadableError(f"{path} is not text in a usual encoding: name its encoding with --encoding")
        text = str(match)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def has_canary(text: str) -> bool:
    """Whether the text holds the line by which benchmarks ask to be kept out of training data."""
    return "canary GUID" in text


def cell_text(value: object) -> str:
    """One value as text, without the differences that come only from where it was typed or saved."""
    if isinstance(value, str):
        return _clean(value)
    if isinstance(value, BadRecordError):
        raise value
    if isinstance(value, list | Mapping | bytes):
        raise BadRecordError(f"found {quoted(value)} where one text should be")
    if value is None or value != value:
        return ""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _clean(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", text).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")
        text = unicodedata.normalize("NFC", text)
        if broken := _BROKEN.search(text):
            kind = "a NUL character" if broken[0] == "\x00" else "half of a surrogate pair"
            raise BadRecordError(f"the text {quoted(text)} holds {kind}")
    return text.strip()


def is_prose(value: object) -> bool:
    """Whether a value holds at least a sentence, as a passage does and a label, an id or an address does not."""
    if isinstance(value, list | dict):
        return any(map(is_prose, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and (value.count(" ") >= 8 or len(HAN.findall(value[:100])) >= 16)


def quoted(value: object) -> str:
    """A user's value as a message shows it: short, and with no control characters."""
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
