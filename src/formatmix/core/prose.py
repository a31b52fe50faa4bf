"""Counts, lists, shares and names as they are written in sentences, tables and paths."""

import re
from collections.abc import Sequence

UNDEFINED = "n/a"


def counted(count: int, noun: str) -> str:
    """`1 item`, or `1,200 items`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Sequence[str], most: int | None = None, joint: str = "and") -> str:
    """`a, b and c`. The words past the first `most` are counted and not named."""
    if most and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last


def quoted(*names: str) -> str:
    """`“a” and “b”`."""
    return listed([f"“{name}”" for name in names])


def capitalised(clause: str) -> str:
    """A clause as a sentence. Unlike `str.capitalize`, it keeps the capitals after the first letter."""
    return clause[:1].upper() + clause[1:]


def folder_name(name: str) -> str:
    """A name from a bank or a model, made safe as one part of a path."""
    return re.sub(r"[^\w.+-]+", "-", name).strip("-.")[:100] or "unnamed"


def hundredths(share: float | None) -> str:
    """A share as a percentage without the per cent sign, such as `12.5`."""
    if share is None:
        return UNDEFINED
    # Adding zero turns -0.0 into 0.0.
    return f"{round(100 * share, 1) + 0:.1f}".replace("-", "−")


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{hundredths(share)}%"


def points(change: float | None) -> str:
    """A difference of shares in percentage points, with its sign."""
    if change is None:
        return UNDEFINED
    return f"{100 * change:+.1f}".replace("-", "−") if round(change, 12) else "0.0"
