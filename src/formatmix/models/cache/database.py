"""Replies kept in SQLite, so that no request is paid for twice."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from formatmix.core.errors import FormatmixError, IncompleteError, InputError
from formatmix.core.hashing import digest
from formatmix.models.protocol import Reply, Request

FORMAT_VERSION = 1

_LOCK_SECONDS = 60
# Older versions of SQLite take at most 999 values in a statement.
_ROWS_PER_STATEMENT = 160
# Later additions have tables of their own, so that releases can share one cache.
_TABLES = {
    "replies": """(
        key BLOB PRIMARY KEY, saved_ns INTEGER, text TEXT, finish_reason TEXT,
        prompt_tokens INTEGER, completion_tokens INTEGER
    )""",
    "refused_fields": "(model TEXT, field TEXT, saved_ns INTEGER, PRIMARY KEY (model, field))",
    "reply_models": "(key BLOB PRIMARY KEY, model TEXT) WITHOUT ROWID",
    "unfiltered_empty_replies": "(key BLOB PRIMARY KEY) WITHOUT ROWID",
    "model_changes": "(model TEXT PRIMARY KEY, since_ns INTEGER)",
}
_FIND = """
SELECT key, saved_ns, text, finish_reason, prompt_tokens, completion_tokens, model, unfiltered.key IS NOT NULL
FROM replies LEFT JOIN reply_models USING (key) LEFT JOIN unfiltered_empty_replies AS unfiltered USING (key)
WHERE saved_ns >= ? AND key IN ({})
"""


class Cache:
    """The file is opened on first use. Whatever a method has written survives if the process is killed."""

    def __init__(self, *, fresh: bool = False) -> None:
        folder = os.environ.get("FORMATMIX_CACHE") or user_cache_path("formatmix")
        self.path = Path(folder).expanduser().absolute() / "replies.sqlite"
        self._since_ns = time.time_ns() if fresh else 0
        self._ignored: set[tuple[bytes, int]] = set()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: bytes) -> Reply | None:
        return self.exchange([key], {}).get(key)

    def exchange(self, keys: Sequence[bytes], new: Mapping[bytes, Reply]) -> dict[bytes, Reply]:
        """Return the saved replies for `keys`, and save each reply in `new` whose key has none.

        The keys of `new` must be among `keys`. If another command saved a reply first, both go on with that one.
        """
        with self._open() as connection:
            if new:
                connection.execute("BEGIN IMMEDIATE")
            found = self._find(connection, keys)
            self._save(connection, {key: reply for key, reply in new.items() if key not in found})
        return found

    def ignore(self, key: bytes, reply: Reply) -> None:
        """Treat a saved reply as missing. It stays on disk until a new reply replaces it."""
        self._ignored.add((key, reply.saved_ns))

    def last_change_ns(self, identity: Mapping[str, Any]) -> int:
        """Replies saved before this time may come from other weights than those saved after it. 0 if none do."""
        rows = self._execute("SELECT since_ns FROM model_changes WHERE model = ?", (digest(identity),))
        return int(rows[0][0]) if rows else 0

    def note_change(self, identity: Mapping[str, Any], since_ns: int) -> None:
        self._execute("REPLACE INTO model_changes VALUES (?, ?)", (digest(identity), since_ns))

    def batch_folder(self, identity: Mapping[str, Any]) -> Path:
        """Where the receipts of a model's uncollected batches lie."""
        return self.path.with_name("batches") / digest(identity)[:16]

    def refused_fields(self, identity: Mapping[str, Any]) -> set[str]:
        """The request fields that a server would not take, so that a cached command still knows what was sent."""
        rows = self._execute(
            "SELECT field FROM refused_fields WHERE model = ? AND saved_ns >= ?", (digest(identity), self._since_ns)
        )
        return {field for (field,) in rows}

    def note_refused(self, identity: Mapping[str, Any], field: str) -> None:
        self._execute("REPLACE INTO refused_fields VALUES (?, ?, ?)", (digest(identity), field, time.time_ns()))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _find(self, connection: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        for start in range(0, len(keys), _ROWS_PER_STATEMENT):
            part = keys[start : start + _ROWS_PER_STATEMENT]
            rows = connection.execute(_FIND.format(",".join("?" * len(part))), (self._since_ns, *part))
            for key, saved_ns, text, finish_reason, prompt_tokens, completion_tokens, model, is_unfiltered in rows:
                if (key, saved_ns) in self._ignored:
                    continue
                found[key] = Reply(
                    text,
                    finish_reason,
                    prompt_tokens,
                    completion_tokens,
                    cached=True,
                    model=model,
                    saved_ns=saved_ns,
                    may_be_filtered=_is_empty(text, finish_reason) and not is_unfiltered,
                )
        return found

    def _save(self, connection: sqlite3.Connection, replies: Mapping[bytes, Reply]) -> None:
        # If the clock is set back, a command with --fresh must still see its own replies.
        now = max(time.time_ns(), self._since_ns)
        rows, models, empty = [], [], []
        for key, reply in replies.items():
            rows.append((key, now, reply.text, reply.finish_reason, reply.prompt_tokens, reply.completion_tokens))
            if reply.model is not None:
                models.append((key, reply.model))
            if _is_empty(reply.text, reply.finish_reason):
                empty.append((key,))
        _replace(connection, "replies", rows)
        _replace(connection, "reply_models", models)
        _replace(connection, "unfiltered_empty_replies", empty)

    def _execute(self, statement: str, values: tuple[object, ...]) -> list[Any]:
        with self._open() as connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A transaction that begins inside is committed at the end."""
        try:
            self._connection = self._connection or self._connect()
            with self._connection:
                yield self._connection
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from None

    def _connect(self) -> sqlite3.Connection:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise self._unusable(error.strerror) from None
        connection = sqlite3.connect(self.path, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"the cache {self.path} has format version {version}: upgrade formatmix to use it")
            # Saving a reply writes two whole pages, and most replies are short.
            connection.execute("PRAGMA page_size = 1024")
            _switch_to_wal(connection)
            connection.execute("PRAGMA synchronous = NORMAL")
            # Each checkpoint waits for the disk, and the replies that arrive meanwhile wait with it.
            connection.execute("PRAGMA wal_autocheckpoint = 20000")
            if _TABLES.keys() - {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}:
                tables = "".join(f"CREATE TABLE IF NOT EXISTS {name} {columns};" for name, columns in _TABLES.items())
                connection.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        except BaseException:
            connection.close()
            raise
        return connection

    def _explain(self, error: sqlite3.DatabaseError) -> FormatmixError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return IncompleteError(
                f"cannot write to the cache {self.path}: the disk is full or failing ({error}). "
                "The replies saved so far are safe: free some space and repeat"
            )
        if code == sqlite3.SQLITE_BUSY:
            return IncompleteError(f"another program keeps the cache {self.path} locked: close it and repeat")
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            return self._unusable(error)
        return InputError(f"the cache {self.path} is damaged ({error}): move it away to start an empty one")

    def _unusable(self, cause: object) -> InputError:
        return InputError(f"cannot keep the cache in {self.path.parent} ({cause}): set FORMATMIX_CACHE to a folder")


def _is_empty(text: str, finish_reason: str) -> bool:
    """Whether a reply ended by itself with no answer, perhaps after some reasoning."""
    return finish_reason == "stop" and not text.rpartition("</think>")[2].strip()


def _replace(connection: sqlite3.Connection, table: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Many rows in one statement, because a thread has to wait for the interpreter's lock after each statement."""
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        part = rows[start : start + _ROWS_PER_STATEMENT]
        places = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
        connection.execute(f"REPLACE INTO {table} VALUES {places}", list(chain.from_iterable(part)))


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for this lock, which two commands that start on an empty cache both want.
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def request_key(model_digest: str, request: Request) -> bytes:
    sampling = (request.max_tokens, float(request.temperature), float(request.top_p), request.json, request.sample)
    # A request with neither keeps the key that it had before they existed.
    turns = [(message.role, message.content) for message in request.context]
    further: list[object] = [turns, request.schema] if turns or request.schema else []
    if request.candidates:
        further.append(request.candidates)
    return bytes.fromhex(digest(model_digest, request.prompt, sampling, *further)[:32])
