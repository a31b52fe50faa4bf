"""Hashes and seeded draws that are the same in every process, on every platform and Python version."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object) -> str:
    """SHA-256 of values that JSON can hold."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def draw(*key: object) -> float:
    """A number in [0, 1) that depends on the key alone, so that no draw moves when other items are added."""
    # Thirteen hexadecimal digits are 52 bits, which a float holds exactly.
    return int(digest(*key)[:13], 16) / 16**13


def shuffled(values: Iterable[T], *key: object) -> list[T]:
    """The values in an order fixed by the key."""
    prefix = digest(*key)
    listed = list(values)

    def rank(place: int) -> bytes:
        return hashlib.sha256(f"{prefix}{place}".encode()).digest()

    return [listed[place] for place in sorted(range(len(listed)), key=rank)]
