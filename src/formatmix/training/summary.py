"""What a trained model's manifest says about its training. Loads no torch."""

from typing import TypedDict


class EpochCounts(TypedDict):
    """One pass over the mix."""

    rows: int
    rows_left_out: dict[str, int]
    """By format, the rows that are longer than `max_length`."""
    tokens: int
    target_tokens: int
    tokens_by_format: dict[str, int]
    target_tokens_by_format: dict[str, int]
