"""The parts of a run that have figures of their own, and how much of its bank a run covers."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from formatmix.core.records import Item
from formatmix.scoring.item_scores import Flags, Scores
from formatmix.statistics.result_types import BankCoverage, Parts
from formatmix.storage.manifests import CorpusManifest, CorpusSummary, Counts

P = TypeVar("P")

WHOLE_BANK_FORMATS = ("mcq", "tf")
"""These can show an item's options, so nearly every item has them."""


def by_part(runs: Sequence[Scores], figures: Callable[[list[Scores]], P]) -> Parts[P]:
    """Apply `figures` to each part of these runs, which hold the same settled items."""
    first = runs[0]
    framed_i = first.full_i & np.array([item.id in first.framed for item in first.items], np.bool_)
    unframed_i = first.full_i & ~framed_i

    def of(keep_i: Flags | list[bool], formats: Sequence[str] = first.formats) -> P:
        return figures([scores.where(keep_i).in_formats(formats) for scores in runs])

    formats_i = [tuple(name for name in first.formats if name in (item.formats or ())) for item in first.items]
    groups = sorted({formats for formats, full in zip(formats_i, first.full_i, strict=True) if not full})
    wider = any(set(WHOLE_BANK_FORMATS) <= set(group) for group in groups)
    return {
        "whole_bank": figures([scores.in_formats(WHOLE_BANK_FORMATS) for scores in runs]) if wider else None,
        "partial": {"+".join(group): of([formats == group for formats in formats_i], group) for group in groups},
        "framed": of(framed_i) if framed_i.any() else None,
        "unframed": of(unframed_i) if framed_i.any() and unframed_i.any() else None,
    }


def each_part(parts: Parts[P]) -> Iterator[tuple[str, P]]:
    """The parts that a run has, each with the words that name it."""
    titled = {
        "all items asked": parts.get("whole_bank"),
        **{f"the items asked only as {name}": part for name, part in parts.get("partial", {}).items()},
        "the items quoted in a template": parts.get("framed"),
        "the rewritten items": parts.get("unframed"),
    }
    return ((title, part) for title, part in titled.items() if part is not None)


def each_partial(parts: Parts[P]) -> Iterator[tuple[str, P]]:
    """The fewest parts that hold all the items which lack a format, each with the words that name it."""
    if parts["whole_bank"] is not None:
        yield "all items asked", parts["whole_bank"]
    for name, part in parts["partial"].items():
        if name != "+".join(WHOLE_BANK_FORMATS):
            yield f"the items asked only as {name}", part


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _added(counts: Sequence[Counts]) -> Counts:
    return Counts(**{name: sum(getattr(each, name) for each in counts) for name in Counts.model_fields})


def _counts_without_subjects(summary: CorpusSummary) -> Counts:
    """What the summary tells where it has no counts by subject, as for a bank that was asked as it stands."""
    unfit = [reasons for stage, reasons in summary.rejected.items() if stage != "duplicate"]
    rejected = sum(sum(reasons.values()) for reasons in unfit)
    return Counts(read=summary.read, full=sum(summary.kept.values()), rejected=rejected)


def bank_coverage(corpus: CorpusManifest | None, scores: Scores) -> BankCoverage | None:
    """How much of its bank a run's scored items are. `corpus` is what the run keeps of its corpus's manifest."""
    if not corpus or not corpus.summary.read:
        return None
    scored = scores.where(scores.scored_i).items
    recorded = corpus.summary.coverage
    if recorded is None:
        return _coverage(_counts_without_subjects(corpus.summary), scored)

    splits = {item.split for item in scores.items}
    sides = [subjects for split, subjects in recorded.split_subjects.items() if split in splits]
    asked = {name: _added([side[name] for side in sides if name in side]) for name in recorded.subjects}
    # With a test bank of its own, the other split is another bank, and no part of this one.
    separate = corpus.settings.test
    bank = {name: counts for name, counts in (asked if separate else recorded.subjects).items() if counts.read}
    absent = sorted(bank.keys() - {"", *(item.subject for item in scored)})
    vanished = [name for name in absent if _none_converts(bank[name])]
    return {
        **_coverage(_added(list(bank.values())), scored),
        "subjects": len(bank.keys() - {""}),
        "vanished": vanished,
        "not_sampled": [name for name in absent if name not in vanished],
    }


def _none_converts(subject: Counts) -> bool:
    """Whether no item of a subject fits every format. That is known only where none was left untried."""
    return subject.tried > 0 and not (subject.full or subject.left_out_by_limit or subject.pending)


def _coverage(counts: Counts, scored: Sequence[Item]) -> BankCoverage:
    return {
        "bank": counts.read,
        "scored": len(scored),
        "scored_share": _share(len(scored), counts.read),
        "full_share": _share(counts.full, counts.tried),
        "kept_share": _share(counts.full + counts.partial, counts.tried),
        "subjects": None,
        "vanished": None,
        "not_sampled": None,
    }
