"""Keep a corpus's test items out of whatever else is trained on, and count what that leaves out."""

from collections import Counter

from formatmix.core.records import Row
from formatmix.leakage.matcher import Matcher
from formatmix.storage.folders import Corpus


class LeakFilter:
    """Leaves out the rows and prompts that hold one of a corpus's test items."""

    def __init__(self, corpus: Corpus) -> None:
        # A test item that could not be rewritten counts too: the bank may also be scored as it stands.
        rejected = corpus.rejected() if (corpus.path / "rejected.jsonl").exists() else ()
        items = (*corpus.items(), *rejected)
        self._matcher = Matcher(item for item in items if item.split == "test")
        self.left_out: Counter[str] = Counter()
        """By kind of row."""

    def rows(self, rows: list[Row], kind: str) -> list[Row]:
        """The rows that are safe to train on. If one row of an item leaks, its other formats are left out too."""
        leaking = {row.item_id for row in rows if self._matcher.in_messages(row.messages)}
        kept = [row for row in rows if row.item_id not in leaking]
        self.left_out += Counter({kind: len(rows) - len(kept)})
        return kept

    def prompts(self, prompts: list[str], kind: str) -> list[str]:
        kept = [prompt for prompt in prompts if not self._matcher.in_prompt(prompt)]
        self.left_out += Counter({kind: len(prompts) - len(kept)})
        return kept
