"""Turn banks into a corpus: drop duplicates, split, screen and rewrite."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from formatmix.banks import Bank, Layout
from formatmix.corpus.forecast import Forecaster
from formatmix.corpus.job import Job, Sources, as_list, is_built
from formatmix.corpus.pool import Pool
from formatmix.corpus.rewriter import Rewriter, RuleRewriter
from formatmix.corpus.selection import Selection
from formatmix.corpus.splits import Sides, split_by_bank, split_by_hash
from formatmix.corpus.summary import main_reasons, summarise
from formatmix.errors import IncompleteError, InputError
from formatmix.folders import Corpus
from formatmix.models.session import Session
from formatmix.records import Item, Rejected
from formatmix.store import StrPath, check_out, write_folder


def build(
    sources: Sources,
    out: StrPath,
    *,
    pool: Sequence[str] = (),
    test: Sources = (),
    test_fraction: float = 0.2,
    limit: int | None = None,
    seed: int = 0,
    expand: float | None = None,
    quorum: int | None = None,
    prompts: StrPath | None = None,
    layout: Layout = Layout(),
    session: Session | None = None,
) -> Corpus:
    """Write a corpus to `out`, by the models of `pool` or else by rules. A corpus that is up to date is left as it is.

    Where calls failed, the other items are saved and IncompleteError is raised; the same call then resumes.
    """
    job = Job(
        as_list(sources), as_list(test), Pool.of(pool, quorum, prompts), test_fraction, limit, seed, expand, layout
    )
    out, session = Path(out), session or Session()
    found = check_out(out, "corpus")
    banks = job.read()
    manifest = job.manifest(banks, session)
    if not session.fresh and is_built(out, found, manifest):
        return Corpus(out)

    async def select() -> Selection:
        return await _select(job, sides, await job.pool.open(session, seed) if job.pool else RuleRewriter(seed), spool)

    sides = _split(job, banks)
    with TemporaryFile() as spool:
        selection = session.run(select())
        kept = [item for item in sides.items if selection.keeps(item)]
        rejected = {name: ("duplicate", reason) for name, reason in sides.dropped.items()} | selection.rejected
        summary = summarise(
            job,
            banks,
            kept,
            rejected,
            expanded=sum(item.split == "train" and item.id in selection.expanded for item in kept),
            pending=len(selection.pending),
        )
        if not kept and not selection.pending:
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in main_reasons(summary["rejected"], 4))
            raise InputError(f"nothing is convertible: all {len(sides.items):,} items were rejected: {reasons}")
        # An earlier corpus is worth more than an empty one.
        if kept or found is None:
            write_folder(
                out,
                manifest.model_copy(update={"complete": not selection.pending, "summary": summary}),
                {
                    "items.jsonl": kept,
                    "variants.jsonl": (variant for item in kept for variant in selection.variants(item)),
                    "rejected.jsonl": _rejected(sides.items, rejected),
                },
            )
    if selection.pending:
        raise IncompleteError(
            f"{len(selection.pending):,} items are unfinished, and {len(kept):,} are saved; the same command resumes. "
            f"The first cause: {next(iter(selection.pending.values()))}"
        )
    return Corpus(out)


def expect_build(
    sources: Sources,
    out: StrPath,
    *,
    pool: Sequence[str] = (),
    test: Sources = (),
    test_fraction: float = 0.2,
    limit: int | None = None,
    seed: int = 0,
    expand: float | None = None,
    quorum: int | None = None,
    prompts: StrPath | None = None,
    layout: Layout = Layout(),
    session: Session | None = None,
) -> list[Item]:
    """Add a build's calls to the session's forecast, and return the items that it should keep. Writes nothing."""
    job = Job(
        as_list(sources), as_list(test), Pool.of(pool, quorum, prompts), test_fraction, limit, seed, expand, layout
    )
    out, session = Path(out), session or Session()
    found = check_out(out, "corpus")
    banks = job.read()
    if not session.fresh and is_built(out, found, job.manifest(banks, session)):
        return list(Corpus(out).items())
    sides = _split(job, banks)
    stand_in = Forecaster(session, job.pool, seed) if job.pool else nullcontext(RuleRewriter(seed))
    with TemporaryFile() as spool, stand_in as rewriter:
        selection = session.run(_select(job, sides, rewriter, spool))
    return [item for item in sides.items if selection.keeps(item)]


def _split(job: Job, banks: Sequence[Bank]) -> Sides:
    if job.test:
        return split_by_bank(banks[0].items, banks[1].items)
    return split_by_hash(banks[0].items, job.test_fraction, job.seed)


async def _select(job: Job, sides: Sides, rewriter: Rewriter, spool: IO[bytes]) -> Selection:
    selection = Selection(
        rewriter, spool, limit=job.limit, expand=1 if job.expand is None else job.expand, seed=job.seed
    )
    usable = [item for item in sides.items if item.id not in sides.dropped]
    if job.test:
        for split in ("test", "train"):
            await selection.take([item for item in usable if item.split == split])
    else:
        await selection.take(usable)
    return selection


def _rejected(items: Sequence[Item], reasons: Mapping[str, tuple[str, str]]) -> Iterator[Rejected]:
    for item in items:
        if item.id in reasons:
            stage, reason = reasons[item.id]
            yield Rejected(**dict(item), stage=stage, reason=reason)
