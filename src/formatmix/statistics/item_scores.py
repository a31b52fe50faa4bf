"""Moved. This file goes with its last importer."""

from formatmix.scoring.item_scores import (
    CORRECT,
    ERROR,
    INCORRECT,
    NO_PICK,
    NOT_ASKED,
    OUTCOMES,
    PICKS,
    Flags,
    Floats,
    GradedRun,
    Integers,
    Scores,
    framed_ids,
    majority,
)

__all__ = [
    "CORRECT",
    "ERROR",
    "INCORRECT",
    "NOT_ASKED",
    "NO_PICK",
    "OUTCOMES",
    "PICKS",
    "Flags",
    "Floats",
    "GradedRun",
    "Integers",
    "Scores",
    "framed_ids",
    "majority",
]
