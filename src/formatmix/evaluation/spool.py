"""Hold a run's replies until it is written, with the long ones on disk.

A reasoning model writes gigabytes in one run, which would otherwise all be in memory at its end.
"""

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator, MutableMapping
from functools import cached_property
from typing import IO, NamedTuple, TypeVar

T = TypeVar("T")

_LONGEST_IN_MEMORY = 500
"""In characters. A shorter text takes less memory than the record around it."""


class _OnDisk(NamedTuple):
    offset: int


class Spool(MutableMapping[int, T]):
    """A dictionary of records by their place in the run. It iterates in the order of the places."""

    def __init__(self, text_of: Callable[[T], str]) -> None:
        self._text_of = text_of
        self._entries: dict[int, T | _OnDisk] = {}

    @cached_property
    def _file(self) -> IO[bytes]:
        # The file has no name, so nothing else can change it, and it vanishes however the process ends.
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def __setitem__(self, place: int, record: T) -> None:
        if len(self._text_of(record)) <= _LONGEST_IN_MEMORY:
            self._entries[place] = record
        else:
            self._entries[place] = _OnDisk(self._file.seek(0, os.SEEK_END))
            pickle.dump(record, self._file)

    def __getitem__(self, place: int) -> T:
        entry = self._entries[place]
        if not isinstance(entry, _OnDisk):
            return entry
        self._file.seek(entry.offset)
        record: T = pickle.load(self._file)
        return record

    def __delitem__(self, place: int) -> None:
        del self._entries[place]

    def __contains__(self, place: object) -> bool:
        return place in self._entries

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._entries))

    def __len__(self) -> int:
        return len(self._entries)
