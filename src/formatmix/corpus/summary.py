"""What a corpus's manifest tells its reader: the counts, the reasons and the cautions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from formatmix.core.records import Item, Rejected, Split
from formatmix.corpus.job import BuildJob
from formatmix.corpus.pool import FULL_POOL
from formatmix.corpus.selection import Selection
from formatmix.formats import SOURCE_FORMAT
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusSummary, Counts, Coverage

_LONG_ANSWER = 80


def summarise(job: BuildJob, selection: Selection) -> CorpusSummary:
    kept, banks = selection.kept(), job.banks
    train = [item for item in kept if item.split == "train"]
    expanded = sum(item.id in selection.expanded for item in train)
    coverage = _coverage((item, fate, 1) for item, fates in selection.fates() for fate in fates)
    stages: defaultdict[str, list[str]] = defaultdict(list)
    for stage, reason in selection.rejected.values():
        stages[stage].append(reason)
    return CorpusSummary(
        made_by="pool" if job.pool else "rules",
        read=coverage.total.read,
        unreadable=sum(len(bank.faults) for bank in banks),
        kept=_sizes(kept),
        expanded=expanded,
        rejected={stage: _count_reasons(stages[stage]) for stage in sorted(stages)},
        partial=_count_reasons(selection.partial.values()),
        written_by_pool=sum(item.id in selection.written_by_pool for item in kept),
        pending=coverage.total.pending,
        left_out_by_limit=coverage.total.left_out_by_limit,
        coverage=coverage,
        trained_on=sorted({item.source for item in train}),
        training_files=sorted({banks[0].file_of[item.id] for item in train}),
        notes=[*_maker_notes(job), *_size_notes(kept, expanded), *_limit_notes(job, kept), *_item_notes(kept)],
    )


def without(corpus: Corpus, dropped: Sequence[Rejected]) -> CorpusSummary:
    """The summary of a copy of the corpus that rejects some of its kept items."""
    summary, gone = corpus.manifest.summary, {item.id for item in dropped}
    before = list(corpus.items())
    kept = [item for item in before if item.id not in gone]
    marks = {(each.item_id, each.format, each.origin.frame, each.origin.writer) for each in corpus.variants()}
    expanded = {name for name, format, _, _ in marks if format != SOURCE_FORMAT}
    framed = {name for name, _, frame, _ in marks if frame == "quoted"}
    by_pool = {name for name, _, _, writer in marks if writer != "rules"}
    train = [item for item in kept if item.split == "train"]
    in_full = sum(item.id in expanded and not item.formats for item in train)
    rejected = dict(summary.rejected)
    for item in dropped:
        rejected[item.stage] = dict(Counter(rejected.get(item.stage, {})) + Counter(_count_reasons([item.reason])))
    moves = [
        (item, fate, change)
        for item in dropped
        for fate, change in (
            ("partial" if item.formats else "full", -1),
            ("framed", -(item.id in framed)),
            ("rejected", 1),
        )
    ]
    outdated = _size_notes(before, summary.expanded)
    return summary.model_copy(
        update={
            "kept": _sizes(kept),
            "expanded": in_full,
            "rejected": rejected,
            "written_by_pool": len(by_pool - gone),
            "coverage": summary.coverage and _coverage(moves, summary.coverage),
            "trained_on": sorted({item.source for item in train}),
            "notes": [note for note in summary.notes if note not in outdated] + _size_notes(kept, in_full),
        }
    )


def _count_reasons(reasons: Iterable[str]) -> dict[str, int]:
    """How many items share each reason, the commonest first. An item's own detail is left off."""
    counts = Counter(reason.partition(":")[0] for reason in reasons)
    return dict(sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])))


def _sizes(kept: Sequence[Item]) -> dict[Split, int]:
    return {split: sum(item.split == split for item in kept) for split in get_args(Split)}


def _coverage(changes: Iterable[tuple[Item, str, int]], start: Coverage | None = None) -> Coverage:
    """Each change adds a number to one field of the `Counts` of an item's split and subject."""
    cells: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for split, subjects in start.split_subjects.items() if start else ():
        for subject, counts in subjects.items():
            cells[split, subject].update(counts.model_dump())
    for item, field, change in changes:
        cells[item.split or "", item.subject][field] += change
    by_subject: defaultdict[str, Counter[str]] = defaultdict(Counter)
    by_split: defaultdict[str, Counter[str]] = defaultdict(Counter)
    by_both: defaultdict[str, dict[str, Counts]] = defaultdict(dict)
    for (split, subject), cell in sorted(cells.items()):
        by_subject[subject].update(cell)
        by_split[split].update(cell)
        by_both[split][subject] = Counts(**cell)
    return Coverage(
        total=Counts(**sum(by_split.values(), Counter[str]())),
        subjects={name: Counts(**by_subject[name]) for name in sorted(by_subject)},
        splits={name: Counts(**cell) for name, cell in by_split.items()},
        split_subjects=by_both,
    )


def _maker_notes(job: BuildJob) -> list[str]:
    if job.pool is None:
        return [
            "The corpus is rule-made: paraphrases vary the framing, the option order and the claim, "
            "not the wording of the question."
        ]
    reuse: Mapping[int, str] = {
        1: "its one model reviewed its own writing",
        2: "each paraphrase had one reviewer",
        3: "writers arbitrated on their own paraphrases",
    }
    size = len(job.pool.specs)
    notes = [f"A pool of fewer than {FULL_POOL} reuses models: {reuse[size]}."] if size < FULL_POOL else []
    if not job.settings.pool_writes_all:
        notes.append(
            "The pool wrote only the items of which the rules make no sentence; each `origin` names its writer."
        )
    return notes


def _size_notes(kept: Sequence[Item], expanded: int) -> list[str]:
    sizes = _sizes(kept)
    notes = [f"The {split} split is empty." for split, size in sizes.items() if not size]
    if expanded < sizes["train"]:
        notes.insert(0, f"Only {expanded:,} of the {sizes['train']:,} training items are in every format.")
    return notes


def _limit_notes(job: BuildJob, kept: Sequence[Item]) -> list[str]:
    wanted = (job.settings.limit or 0) * (2 if job.settings.test else 1)
    return (
        [f"Only {len(kept):,} items were kept, of the {wanted:,} that the limit allows."] if len(kept) < wanted else []
    )


def _item_notes(kept: Sequence[Item]) -> list[str]:
    makers, restrictions = {item.distractors_by for item in kept} - {None}, {item.restriction for item in kept}
    notes = {
        "Some wrong options are near numbers or other items' answers. They may be easy to rule out, "
        "and one may happen to be right.": "rules" in makers,
        "Some wrong options were written by the pool, and nobody checked that they are wrong.": makers - {"rules"},
        "Some answers are whole sentences, which rules cannot grade: evaluate with --judge.": any(
            len(item.gold) > _LONG_ANSWER and not item.formats for item in kept
        ),
        "Some items carry a canary: their authors ask that no model be trained on them.": "no-training" in restrictions,
        "The authors of some items ask that they not be republished.": "no-republishing" in restrictions,
    }
    return [note for note, holds in notes.items() if holds]
