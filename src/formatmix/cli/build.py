"""`formatmix build`."""

from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.prose import counted
from formatmix.corpus.build import build, expect_build
from formatmix.corpus.settings import BuildSettings
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import Coverage

_MOST_SUBJECTS = 8


@with_flags
def command(*sources: str, out: Path, settings: BuildSettings, flags: SessionFlags) -> None:
    """Turn banks into a corpus in every format.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT].
    out
        The folder to write.
    """
    with open_session(flags) as session:
        result = (expect_build if flags.dry_run else build)(sources, out, session=session, **vars(settings))
        print(corpus_text(result) if isinstance(result, Corpus) else f"Up to {len(result):,} items would be kept.")


def corpus_text(corpus: Corpus) -> str:
    summary = corpus.manifest.summary
    kept = summary.kept
    lines = [
        f"{corpus.path}: kept {sum(kept.values()):,} of {summary.read:,} items, "
        f"{kept['train']:,} for training and {kept['test']:,} for testing."
    ]
    if summary.coverage:
        lines += _coverage_lines(summary.coverage)
    if summary.written_by_pool:
        lines.append(f"The pool wrote {summary.written_by_pool:,} of the kept items.")
    if rejected := sum(sum(reasons.values()) for reasons in summary.rejected.values()):
        lines.append(f"{rejected:,} rejected, each with its reason in rejected.jsonl:")
        lines += [f"{count:>9,}  {reason}" for reason, count in summary.main_reasons(5)]
    if summary.left_out_by_limit:
        lines.append(f"{summary.left_out_by_limit:,} left out by --limit.")
    if summary.unreadable:
        lines.append(f"{counted(summary.unreadable, 'more record')} could not be read.")
    return "\n".join([*lines, *summary.notes])


def _coverage_lines(coverage: Coverage) -> list[str]:
    total = coverage.total
    lines = [
        f"{total.full:,} can be asked in every format; {total.framed:,} of those only quote the question in a template."
    ]
    if total.partial:
        lines.append(f"{total.partial:,} are asked as mcq and tf only.")
    lost = [name for name, counts in coverage.subjects.items() if name and counts.tried and not counts.full]
    if lost and total.full and not total.left_out_by_limit:
        more = f" and {len(lost) - _MOST_SUBJECTS:,} more" if len(lost) > _MOST_SUBJECTS else ""
        lines.append(f"Subjects with no item in every format: {', '.join(lost[:_MOST_SUBJECTS])}{more}.")
    return lines
