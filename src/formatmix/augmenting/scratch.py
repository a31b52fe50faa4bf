"""What `augment` remembers between its two passes over a file. It is on disk, so memory does not grow with the file."""

import sqlite3
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

from formatmix.core.hashing import digest
from formatmix.core.records import Item
from formatmix.corpus.splits import duplicate_key

_TABLES = """
    CREATE TABLE questions (number INTEGER PRIMARY KEY, duplicate_key TEXT, rank REAL, item TEXT);
    CREATE TABLE added (number INTEGER, format TEXT, prompt TEXT, reply TEXT);
    CREATE INDEX added_by_number ON added (number);
    CREATE TABLE excluded (number INTEGER PRIMARY KEY, line TEXT);
"""


class Added(NamedTuple):
    """The exchange of a new row."""

    number: int
    """The number of its source row."""
    format: str
    prompt: str
    reply: str


class Scratch:
    def __init__(self) -> None:
        # With an empty name, SQLite makes a temporary file and deletes it at the end. In a notebook the models' event
        # loop runs in another thread, while this one waits.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    def add_question(self, number: int, item: Item, rank: float) -> None:
        values = (number, digest(duplicate_key(item)), rank, item.to_json())
        self._database.execute("INSERT INTO questions VALUES (?, ?, ?, ?)", values)

    def questions(self, batch_size: int) -> Iterator[list[Item]]:
        """Batches of questions in the order of their ranks. Repeats come only after every distinct question."""
        ordered = self._database.execute(
            "SELECT ROW_NUMBER() OVER (PARTITION BY duplicate_key ORDER BY number) AS occurrence, item"
            " FROM questions ORDER BY occurrence, rank, number"
        )
        for _, rows in groupby(ordered, key=itemgetter(0)):
            while batch := [Item.model_validate_json(item) for _, item in islice(rows, batch_size)]:
                yield batch

    def add_row(self, added: Added) -> None:
        self._database.execute("INSERT INTO added VALUES (?, ?, ?, ?)", added)

    def added_to(self, number: int) -> list[Added]:
        rows = self._database.execute("SELECT * FROM added WHERE number = ? ORDER BY rowid", (number,))
        return [Added(*row) for row in rows]

    def first_expanded(self) -> int | None:
        """The number of the first row that was expanded."""
        number: int | None = self._database.execute("SELECT MIN(number) FROM added").fetchone()[0]
        return number

    def exclude(self, number: int, line: str) -> None:
        """`line` is the row's entry in the list of excluded rows."""
        self._database.execute("INSERT INTO excluded VALUES (?, ?)", (number, line))

    def is_excluded(self, number: int) -> bool:
        return self._database.execute("SELECT 1 FROM excluded WHERE number = ?", (number,)).fetchone() is not None

    def excluded_lines(self) -> Iterator[str]:
        return (line for (line,) in self._database.execute("SELECT line FROM excluded ORDER BY number"))
