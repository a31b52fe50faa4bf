"""Reads JSON whose shape cannot be trusted. A value of the wrong type reads as an empty one."""

import json
from typing import Any


def parse_json(content: bytes) -> Any:
    try:
        return json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def first_of(value: object) -> object:
    return value[0] if isinstance(value, list) and value else value


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_string(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else 0
