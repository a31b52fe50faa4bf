"""What a corpus's manifest tells its reader: the counts, the reasons and the cautions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    summary = corpus.manifest.summary
    dropped_ids = {item.id for item in dropped}
    before = list(corpus.items())
    kept = [item for item in before if item.id not in dropped_ids]

    expanded, in_template, by_pool = set[str](), set[str](), set[str]()
    for variant in corpus.variants():
        if variant.format != SOURCE_FORMAT:
            expanded.add(variant.item_id)
        if variant.origin.frame == "quoted":
            in_template.add(variant.item_id)
        if variant.origin.writer != "rules":
            by_pool.add(variant.item_id)
    train = [item for item in kept if item.split == "train"]
    in_full = sum(item.id in expanded and not item.formats for item in train)

    # Each dropped item moves from the counts of kept items to the count of rejected ones.
    rejected = dict(summary.rejected)
    moves: list[tuple[Item, str, int]] = []
    for item in dropped:
        rejected[item.stage] = dict(Counter(rejected.get(item.stage, {})) + Counter(_count_reasons([item.reason])))
        moves += [(item, "partial" if item.formats else "full", -1), (item, "rejected", 1)]
        if item.id in in_template:
            moves.append((item, "framed", -1))
    outdated = _size_notes(before, summary.expanded)
    return summary.model_copy(
        update={
            "kept": _sizes(kept),
            "expanded": in_full,
            "rejected": rejected,
            "written_by_pool": len(by_pool - dropped_ids),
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
    earlier = start.split_subjects if start else {}
    for split, subjects in earlier.items():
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
            "The corpus is rule-made: paraphrases vary the instruction, the option order and the claim, "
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
        notes.append("The pool wrote only the items that the rules could not rephrase. Each `origin` names its writer.")
    return notes


def _size_notes(kept: Sequence[Item], expanded: int) -> list[str]:
    sizes = _sizes(kept)
    notes = [f"The {split} split is empty." for split, size in sizes.items() if not size]
    if expanded < sizes["train"]:
        notes.insert(0, f"Only {expanded:,} of the {sizes['train']:,} training items are in every format.")
    return notes


def _limit_notes(job: BuildJob, kept: Sequence[Item]) -> list[str]:
    # With a test bank, the limit holds for each side.
    wanted = (job.settings.limit or 0) * (2 if job.settings.test else 1)
    if len(kept) >= wanted:
        return []
    return [f"Only {len(kept):,} items were kept, of the {wanted:,} that the limit allows."]


def _item_notes(kept: Sequence[Item]) -> Iterator[str]:
    option_makers = {item.distractors_by for item in kept if item.distractors_by}
    if "rules" in option_makers:
        yield (
            "Some wrong options are near numbers or other items' answers. They may be easy to rule out, "
            "and one may happen to be right."
        )
    if option_makers - {"rules"}:
        yield "Some wrong options were written by the pool, and nobody checked that they are wrong."
    if any(len(item.gold) > _LONG_ANSWER and not item.formats for item in kept):
        yield "Some answers are whole sentences, which rules cannot grade: evaluate with --judge."
    restrictions = {item.restriction for item in kept}
    if "no-training" in restrictions:
        yield "Some items carry a canary: their authors ask that no model be trained on them."
    if "no-republishing" in restrictions:
        yield "The authors of some items ask that they not be republished."
