"""What `augment` found, expanded and skipped."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from formatmix.core.text import tidy

_EXAMPLES_KEPT = 2
_EXAMPLE_LENGTH = 100


@dataclass
class Rows:
    """A number of rows, with a few examples."""

    count: int = 0
    examples: dict[int, str] = field(default_factory=dict)
    """The beginning of each example's text, by its row's number in the file that was read."""

    def add(self, number: int, text: str) -> None:
        self.count += 1
        if len(self.examples) < _EXAMPLES_KEPT:
            # A file's control characters must not reach a terminal.
            shown = "".join(filter(str.isprintable, tidy(text)))
            self.examples[number] = shown if len(shown) <= _EXAMPLE_LENGTH else f"{shown[:_EXAMPLE_LENGTH]}…"


@dataclass
class Augmented:
    """What `augment` did."""

    path: Path
    rows_read: int = 0
    found: Rows = field(default_factory=Rows)
    """The rows that are multiple-choice questions with a certain answer."""
    wanted: int = 0
    """How many of them the fraction asks for."""
    expanded: Rows = field(default_factory=Rows)
    added: Counter[str] = field(default_factory=Counter)
    """The new rows, by format."""
    targets: Counter[str] = field(default_factory=Counter)
    """How many targets came from each origin, or were left out for each reason."""
    unread: dict[str, Rows] = field(default_factory=dict)
    """By reason, the rows that could not be read with certainty. They stay untouched."""
    skipped: dict[str, Rows] = field(default_factory=dict)
    """By reason, the questions that were found and could not be expanded. Others took their place."""
    excluded: Rows = field(default_factory=Rows)
    """The rows that were left out because they hold an item of a benchmark."""
    excluded_list: Path | None = None
    """The file that lists all of those."""

    def note_unread(self, reason: str, number: int, text: str) -> None:
        self.unread.setdefault(reason, Rows()).add(number, text)

    def note_skipped(self, reason: str, number: int, text: str) -> None:
        self.skipped.setdefault(reason, Rows()).add(number, text)
