"""Tells whether two folders hold the same questions, and so whether their runs can be compared item by item.

A corpus's fingerprint is a hash of its files, and those name the folder or file that each item came from. The same bank
built from two places therefore has two fingerprints. Where they differ, the questions themselves decide.
"""

from collections.abc import Sequence
from functools import lru_cache

from formatmix.core.hashing import digest
from formatmix.storage.folders import Corpus, Run

# These settings of a run replace the instruction in the prompts that it stores.
_REWORDING = {"reason", "instructions"}


def same_questions(first: Corpus | Run, second: Corpus | Run) -> bool:
    """Whether both are of one corpus, or have the same items and variants in every split that they share."""
    if _corpus_fingerprint(first) == _corpus_fingerprint(second):
        return True
    with_prompts = not _is_reworded(first) and not _is_reworded(second)
    ours, theirs = _by_split(first, with_prompts), _by_split(second, with_prompts)
    shared = ours.keys() & theirs.keys()
    return bool(shared) and all(ours[split] == theirs[split] for split in shared)


def paired_groups(runs: Sequence[Run]) -> list[list[int]]:
    """The places of the runs, grouped by their questions, in the order in which each group first appears."""
    groups: list[list[int]] = []
    for place, run in enumerate(runs):
        # A gate that stopped early has only some of the items, so it may pair with one member of its group alone.
        fitting = [group for group in groups if any(same_questions(runs[member], run) for member in group)]
        merged = sorted([place, *(member for group in fitting for member in group)])
        groups = sorted([merged, *(group for group in groups if group not in fitting)])
    return groups


def _corpus_fingerprint(folder: Corpus | Run) -> str:
    return folder.manifest.inputs.corpus if isinstance(folder, Run) else folder.fingerprint


def _is_reworded(folder: Corpus | Run) -> bool:
    return isinstance(folder, Run) and not _REWORDING.isdisjoint(folder.manifest.settings.asking)


@lru_cache(maxsize=32)
def _by_split(folder: Corpus | Run, with_prompts: bool) -> dict[str | None, str]:
    """For each split, a hash of what is asked and of what counts as right. It has no source, subject or target."""
    content: dict[str | None, list[str]] = {}
    for item in folder.items():
        content.setdefault(item.split, []).append(digest(item.id, item.question, item.options, item.answer))
    for variant in folder.variants():
        shown = [variant.question, variant.options, variant.prompt if with_prompts else None]
        key = [variant.answer, variant.aliases, variant.distractors]
        content.setdefault(variant.split, []).append(digest(variant.id, shown, key))
    return {split: digest(hashes) for split, hashes in content.items()}
