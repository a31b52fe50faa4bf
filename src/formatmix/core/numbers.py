"""How numbers are written, in the terminal and on the report's page alike."""

UNDEFINED = "n/a"


def percent(share: float | None, *, unit: str = "%") -> str:
    """A share from 0 to 1 as `12.3%`. A table that names the unit in its heading passes `unit=""`."""
    return UNDEFINED if share is None else f"{_in_hundredths(share):.1f}{unit}"


def points(change: float | None) -> str:
    """A difference of two shares in percentage points, with its sign: `+1.2`, `-0.4`, or `0.0` for no change."""
    if change is None:
        return UNDEFINED
    # A change that is too small to show keeps its sign. One that is only rounding error does not.
    return f"{100 * change:+.1f}" if round(change, 12) else "0.0"


def counted(count: int, noun: str) -> str:
    """`1 item` or `1,200 items`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _in_hundredths(share: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(100 * share, 1) + 0
