"""Read and write a training file row by row, as JSON Lines, a JSON array or Parquet. No file is held in memory."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Literal, TextIO

from formatmix.chats.layouts import ChatRow
from formatmix.core.errors import InputError
from formatmix.core.jsonl import MAX_LINE_BYTES

FileKind = Literal["JSON Lines", "JSON", "Parquet"]

_CHUNK = 1 << 16
_ROWS_PER_BATCH = 2000
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True, slots=True)
class StoredRow:
    number: int
    """From 1. In JSON Lines it is the line's number."""
    fields: Any
    text: str | None = None
    """The row's JSON as the file has it, so that it is written back with its own numbers, order and escapes."""

    def as_json(self) -> str:
        return json.dumps(self.fields, ensure_ascii=False) if self.text is None else self.text


class ChatFile:
    """A training file. Its content tells its kind, since JSON Lines are often saved under the ending .json."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.path = path
        with path.open("rb") as file:
            head = file.read(_CHUNK)
        self._encoding = json.detect_encoding(head)
        is_array = head.decode(self._encoding, "ignore").lstrip().startswith("[")
        self.kind: FileKind = "Parquet" if head.startswith(b"PAR1") else "JSON" if is_array else "JSON Lines"

    def place(self, number: int) -> str:
        """How a message names a row."""
        return f"{self.path}, {'line' if self.kind == 'JSON Lines' else 'row'} {number}"

    def rows(self) -> Iterator[StoredRow]:
        if self.kind == "Parquet":
            yield from self._parquet_rows()
            return
        try:
            # Text mode reads every kind of line end as a newline.
            with self.path.open(encoding=self._encoding) as file:
                yield from self._array_rows(file) if self.kind == "JSON" else self._line_rows(file)
        except UnicodeError:
            raise InputError(f"{self.path} is not JSON Lines, JSON or Parquet, or is not saved in UTF-8") from None

    def write_like(self, out: BinaryIO, rows: Iterable[StoredRow], new_fields: ChatRow) -> None:
        """Write rows as a file of the same kind. `new_fields` shows the fields that only some of the rows have."""
        if self.kind == "Parquet":
            self._write_parquet(out, iter(rows), new_fields)
            return
        # Half of a surrogate pair cannot be encoded, and its backslash form is also its escape in JSON.
        lines = (row.as_json().encode("utf-8", "backslashreplace") for row in rows)
        if self.kind == "JSON Lines":
            out.writelines(line + b"\n" for line in lines)
            return
        out.write(b"[")
        out.writelines((b",\n" if position else b"\n") + line for position, line in enumerate(lines))
        out.write(b"\n]\n")

    def _line_rows(self, file: TextIO) -> Iterator[StoredRow]:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{self.place(number)}: the line is longer than {MAX_LINE_BYTES:,} characters")
            # Files that were joined with `cat` have a byte order mark before each part.
            if text := line.removeprefix("\ufeff").strip():
                try:
                    fields = json.loads(text)
                except (ValueError, RecursionError):
                    raise InputError(f"{self.place(number)}: not JSON; each line must hold one object") from None
                yield StoredRow(number, fields, text)

    def _array_rows(self, file: TextIO) -> Iterator[StoredRow]:
        """Decode one member of the array at a time, and read on whenever the text at hand ends inside one."""
        text = file.read(_CHUNK).lstrip().removeprefix("[")
        position, number = 0, 1
        while True:
            start = _after_space(text, position)
            if number == 1 and text.startswith("]", start):
                end = start
                break
            if member := _member_at(text, start):
                fields, stop, end = member
                yield StoredRow(number, fields, text[start:stop])
                if text[end] == "]":
                    break
                position, number = end + 1, number + 1
                continue
            # Reading as much again as is at hand keeps the time for a long row linear.
            more = file.read(max(_CHUNK, len(text) - start))
            if not more or len(text) - start > MAX_LINE_BYTES:
                cause = f"it is not valid JSON, is cut short, or is longer than {MAX_LINE_BYTES:,} characters"
                raise InputError(f"{self.place(number)}: {cause}")
            text, position = text[start:] + more, 0
        if (text[end + 1 :] + file.read(_CHUNK)).strip():
            raise InputError(f"{self.path}: more text follows the array; each row must be an object")

    def _parquet_rows(self) -> Iterator[StoredRow]:
        from pyarrow import ArrowException, parquet

        try:
            with parquet.ParquetFile(self.path, buffer_size=_CHUNK, pre_buffer=False) as file:
                batches = (batch.to_pylist() for batch in file.iter_batches(_ROWS_PER_BATCH))
                for number, fields in enumerate((fields for batch in batches for fields in batch), 1):
                    yield StoredRow(number, fields)
        except (ArrowException, OSError) as error:
            raise InputError(f"{self.path} is a damaged Parquet file: {error}") from None

    def _write_parquet(self, out: BinaryIO, rows: Iterator[StoredRow], new_fields: ChatRow) -> None:
        import pyarrow
        from pyarrow import parquet

        schema = parquet.read_schema(self.path)
        for field in pyarrow.Table.from_pylist([new_fields]).schema:
            if field.name not in schema.names:
                schema = schema.append(field)
        # pandas describes the old row count there, and would give the longer table a wrong index.
        metadata = {key: value for key, value in (schema.metadata or {}).items() if key != b"pandas"}
        schema = schema.with_metadata(metadata)
        with parquet.ParquetWriter(out, schema) as writer:
            while batch := [row.fields for row in islice(rows, _ROWS_PER_BATCH)]:
                writer.write_table(pyarrow.Table.from_pylist(batch, schema))


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _member_at(text: str, start: int) -> tuple[Any, int, int] | None:
    """An array's member, where it stops, and where the comma or bracket after it is. None if it is not all there."""
    try:
        member, stop = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    end = _after_space(text, stop)
    return (member, stop, end) if text.startswith((",", "]"), end) else None
