"""The one reader of JSON Lines."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO, TypeVar

from pydantic import ValidationError

from formatmix.core.errors import InputError, describe

T = TypeVar("T")

MAX_LINE_BYTES = 10_000_000


def read_lines(source: Path | BinaryIO, parse: Callable[[bytes], T]) -> Iterator[T]:
    """Yield what `parse` makes of each line that is not blank.

    A ValueError of `parse` becomes an InputError that names the file and the line.
    """
    name = source if isinstance(source, Path) else "the input"
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        for number, line in numbered_lines(file, name):
            try:
                yield parse(line)
            except ValidationError as error:
                raise InputError(f"{name}, line {number}: {describe(error)}") from None
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
                raise InputError(f"{name}, line {number}: not JSON; each line holds one object, in UTF-8") from None
            except ValueError as error:
                raise InputError(f"{name}, line {number}: {error}") from None


def numbered_lines(file: BinaryIO, name: object) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, for a caller that reports a bad line and reads on."""
    # Reading stops just past the limit, so that a file without line ends is never read into memory.
    lines = iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_BYTES:
            raise InputError(f"{name}, line {number}: the line is longer than {MAX_LINE_BYTES:,} bytes")
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line
