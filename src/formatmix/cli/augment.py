"""`formatmix augment`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from formatmix.augmenting.augment import run_augment
from formatmix.augmenting.settings import AugmentSettings
from formatmix.augmenting.summary import Augmented, Rows
from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.progress import log
from formatmix.core.prose import counted

_MOST_REASONS = 6


@with_flags
def command(file: Path, /, *, out: Path, settings: AugmentSettings, flags: SessionFlags) -> None:
    """Add the other three formats for a share of the multiple-choice rows in your own training file.

    Parameters
    ----------
    file
        Conversations as JSON Lines, a JSON array or Parquet, in OpenAI's, ShareGPT's, TRL's or Alpaca's layout.
    out
        The file to write, in the same layout.
    """
    with open_session(flags) as session:
        done = run_augment(file, out, settings, session, dry_run=flags.dry_run)
        print(*_lines(done, settings, dry_run=flags.dry_run), sep="\n")
    if done.added and settings.model is None and settings.targets is None:
        log.info("Give --model to leave out the facts that it does not know, which would teach it to guess.")


def _lines(done: Augmented, settings: AugmentSettings, *, dry_run: bool) -> Iterator[str]:
    yield f"Found {counted(done.found.count, 'multiple-choice question')} in {counted(done.rows_read, 'row')}."
    yield from _examples(done.found)
    if dry_run:
        yield f"Up to {done.wanted:,} of them would be expanded."
    else:
        by_format = ", ".join(f"{count:,} {name}" for name, count in done.added.items())
        added = counted(done.added.total(), "row") + (f" ({by_format})" if by_format else "")
        yield f"Expanded {done.expanded.count:,} of them, which added {added} to {done.path}."
        yield from _examples(done.expanded)
    if done.targets and settings.for_mix.kind_of_targets != "gold":
        yield "Targets: " + ", ".join(f"{count:,} {origin}" for origin, count in done.targets.most_common())
    yield from _by_reason("Questions that could not be expanded", done.skipped)
    yield from _by_reason("Rows that stay untouched because they could not be read with certainty", done.unread)
    if settings.exclude:
        listed = "" if dry_run else f", listed in {done.excluded_list}"
        yield f"Rows left out because they hold a benchmark's item: {done.excluded.count:,}{listed}"
        yield from _examples(done.excluded)


def _by_reason(title: str, reasons: Mapping[str, Rows]) -> Iterator[str]:
    if not reasons:
        return
    yield f"{title}: {sum(rows.count for rows in reasons.values()):,}"
    commonest = sorted(reasons.items(), key=lambda entry: -entry[1].count)
    for reason, rows in commonest[:_MOST_REASONS]:
        yield f"{rows.count:>9,}  {reason}"
        yield next(_examples(rows))
    if others := sum(rows.count for _, rows in commonest[_MOST_REASONS:]):
        yield f"{others:>9,}  other reasons"


def _examples(rows: Rows) -> Iterator[str]:
    return (f"{'':>11}row {number}: {text}" for number, text in rows.examples.items())
