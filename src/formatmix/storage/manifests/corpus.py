"""The manifest of a corpus."""

from collections import Counter
from typing import Literal

from formatmix.core.records import PARAPHRASES, Record, Split
from formatmix.storage.manifests.base import Manifest, Section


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
    """Those of `full` that have a variant that only quotes the question in a template."""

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


class CorpusSettings(Section):
    """The settings of `build`. Banks stand here by name and not by path, so moving them rebuilds nothing."""

    sources: list[str] = []
    test: list[str] = []
    """The banks that make up the test split, where it was not drawn from the sources."""
    formats: list[str] = ["mcq", "tf", "fib", "open"]
    paraphrases: int = PARAPHRASES
    limit: int | None = None
    expand: float | None = None
    """The share of the training items that were written in every format, where that is not all of them."""
    pool: list[str] = []
    rewriter: str | None = None
    """A short hash of the rules' version and of the items as they were read."""


class CorpusSummary(Section):
    """What became of the banks' items."""

    made_by: Literal["rules", "pool", "source"] = "rules"
    """`source` means that a run asked a bank as it stands."""
    read: int = 0
    unreadable: int = 0
    kept: dict[Split, int] = {}
    expanded: int = 0
    """The training items that are in every format."""
    rejected: dict[str, dict[str, int]] = {}
    """By stage, how many items share each reason, the commonest first."""
    partial: dict[str, int] = {}
    """The same for the items that were kept in some formats only."""
    written_by_pool: int = 0
    """The kept items that have a variant in a model's words."""
    pending: int = 0
    left_out_by_limit: int = 0
    coverage: Coverage | None = None
    """None where the counts by subject are unknown."""
    trained_on: list[str] = []
    """The sources that fed the training split."""
    training_files: list[str] = []
    notes: list[str] = []
    dropped_by: dict[str, dict[str, str]] | None = None
    """In a corpus that `audit --drop` wrote: by audit and by item, the variants marked bad, with their notes."""

    def main_reasons(self, most: int) -> list[tuple[str, int]]:
        """The commonest reasons for rejection over all stages, with their counts."""
        counts = Counter[str]()
        for reasons in self.rejected.values():
            counts.update(reasons)
        return counts.most_common(most)


class CorpusManifest(Manifest):
    kind: Literal["corpus"] = "corpus"
    settings: CorpusSettings = CorpusSettings()
    inputs: dict[str, str] = {}
    """The SHA-256 of each bank file, by its name."""
    summary: CorpusSummary = CorpusSummary()

    @property
    def audited_corpus(self) -> str | None:
        """In a corpus that `audit --drop` wrote: the fingerprint of the corpus that it was copied from."""
        return self.inputs.get("audited_corpus")
