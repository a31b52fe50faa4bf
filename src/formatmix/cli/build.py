"""`formatmix build`."""

from pathlib import Path

from formatmix.banks import Layout
from formatmix.cli.import_ import LayoutFlags
from formatmix.cli.session import Flags, SessionFlags, open_session
from formatmix.corpus.build import build, expect_build
from formatmix.corpus.summary import main_reasons
from formatmix.folders import Corpus


def command(
    *sources: str,
    out: Path,
    pool: tuple[str, ...] = (),
    test: tuple[str, ...] = (),
    test_fraction: float = 0.2,
    limit: int | None = None,
    seed: int = 0,
    expand: float | None = None,
    quorum: int | None = None,
    prompts: Path | None = None,
    layout: LayoutFlags = Layout(),
    flags: Flags = SessionFlags(),
) -> None:
    """Turn banks into a corpus in every format.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT].
    out
        The folder to write.
    pool
        A model that screens, rewrites and reviews. Repeat it for each member. With none, rules do the work.
    test
        A bank that is the test split. The other sources are then the training split.
    test_fraction
        The share of items in the test split, where there is no --test.
    limit
        Keep a seeded sample of this many accepted items; with --test, of each side.
    seed
        Fixes the split, the samples, the option orders and who writes what.
    expand
        Write every format for only this share of the training items, and multiple choice alone for the others.
    quorum
        How many of the pool must approve an item. By default three quarters, rounded up.
    prompts
        A folder of templates that replace the pool's prompts.
    """
    with open_session(flags) as session:
        result = (expect_build if flags.dry_run else build)(
            sources,
            out,
            pool=pool,
            test=test,
            test_fraction=test_fraction,
            limit=limit,
            seed=seed,
            expand=expand,
            quorum=quorum,
            prompts=prompts,
            layout=layout,
            session=session,
        )
        print(corpus_text(result) if isinstance(result, Corpus) else f"Up to {len(result):,} items would be kept.")


def corpus_text(corpus: Corpus) -> str:
    summary = corpus.manifest.summary
    kept = summary["kept"]
    lines = [
        f"{corpus.path}: kept {sum(kept.values()):,} of {summary['read']:,} items, "
        f"{kept['train']:,} for training and {kept['test']:,} for testing."
    ]
    if rejected := sum(sum(reasons.values()) for reasons in summary["rejected"].values()):
        lines.append(f"{rejected:,} rejected, each with its reason in rejected.jsonl:")
        lines += [f"{count:>9,}  {reason}" for reason, count in main_reasons(summary["rejected"], 5)]
    if summary["left_out_by_limit"]:
        lines.append(f"{summary['left_out_by_limit']:,} left out by --limit.")
    if summary["unreadable"]:
        lines.append(f"{summary['unreadable']:,} more records could not be read.")
    return "\n".join([*lines, *summary["notes"]])
