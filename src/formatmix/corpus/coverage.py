"""How much of a bank a corpus holds: the `coverage` of its manifest's summary."""

from collections.abc import Mapping

from formatmix.core.records import Record


class Counts(Record):
    """What became of the items read. Each is counted in one of the fields from `full` to `left_out_by_limit`."""

    read: int = 0
    full: int = 0
    """Kept, and fit for every format of the corpus."""
    partial: int = 0
    """Kept in some formats only, which its `Item.formats` names."""
    duplicates: int = 0
    """Copies of another item, and training items related to the test bank."""
    rejected: int = 0
    pending: int = 0
    """Waiting on failed calls."""
    left_out_by_limit: int = 0
    """Never tried, because the sample was full."""
    framed: int = 0
    """Those of `full` that have a variant in the quoted frame."""

    @property
    def tried(self) -> int:
        """The items that were kept or found unfit. A share of these holds for the bank, whatever the limit."""
        return self.full + self.partial + self.rejected


class Coverage(Record):
    """The counts of a whole bank, and of each side of the split."""

    total: Counts
    subjects: dict[str, Counts]
    """By subject, in order of name. Items without one are under the empty name."""
    splits: dict[str, Counts]
    split_subjects: dict[str, dict[str, Counts]]
    """By split, then by subject."""

    @classmethod
    def of(cls, summary: Mapping[str, object]) -> "Coverage | None":
        """Read it from a corpus's summary. None for a corpus built before coverage was recorded."""
        return cls.model_validate(summary["coverage"]) if summary.get("coverage") else None
