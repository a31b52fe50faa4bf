"""Lets the commands that share a cache see which requests another is already paying for."""

import asyncio
import errno
import os
import sys
import time
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_SECONDS_BETWEEN_LOOKS = 0.1
# A command that is suspended keeps its reservations. After this long the request is sent anyway.
_LONGEST_WAIT = 600


class Reservations:
    """A reservation is a lock on one byte of an empty file, so the system drops it when a command is killed.

    Windows has no such locks. There two commands may both pay for a request.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: int | None = None
        self._held: set[bytes] = set()

    async def take(self, key: bytes) -> None:
        """Wait while another command holds the key."""
        deadline = time.monotonic() + _LONGEST_WAIT
        while self._is_held_elsewhere(key) and time.monotonic() < deadline:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    def release(self, key: bytes) -> None:
        if sys.platform != "win32" and self._file is not None and key in self._held:
            self._held.remove(key)
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _place(key))

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _is_held_elsewhere(self, key: bytes) -> bool:
        """If it is not, this command now holds it."""
        if sys.platform == "win32":
            return False
        try:
            if self._file is None:
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _place(key))
        except OSError as error:
            return self._file is not None and error.errno in (errno.EACCES, errno.EAGAIN)
        self._held.add(key)
        return False


def _place(key: bytes) -> int:
    return int.from_bytes(key[:7])
