"""Read a training file, expand a share of its multiple-choice rows, and write it again in its own layout."""

from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

from formatmix.augmenting.expanding import Expander
from formatmix.augmenting.finding import ORIGIN_FIELD, Finder
from formatmix.augmenting.scratch import Scratch
from formatmix.augmenting.settings import AugmentSettings
from formatmix.augmenting.summary import Augmented
from formatmix.banks import read_items
from formatmix.chats.files import ChatFile, StoredRow
from formatmix.chats.layouts import ChatRow, with_exchange
from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.settings import settings_of, takes
from formatmix.leakage.matcher import Matcher
from formatmix.models.session import Session
from formatmix.storage.store import StrPath, atomic

# `datasets`, which TRL and most trainers load through, takes a JSON Lines file's columns from its first 10 MB.
_BYTES_THAT_SET_THE_COLUMNS = 8_000_000


@takes(AugmentSettings)
def augment(file: StrPath, out: StrPath, *, session: Session | None = None, **settings: Any) -> Augmented:
    """Add true-or-false, fill-in-the-blank and open versions of a share of a training file's multiple-choice rows.

    Args:
        file: Conversations as JSON Lines, a JSON array or Parquet.
        out: The file to write, in the same layout. It has every original row, in order, unless `exclude` leaves it out.
        session: The models' definitions and the budget.
        **settings: The flags of `formatmix augment`, with underscores.

    Returns:
        What was found, expanded, skipped and excluded. Where calls fail, IncompleteError is raised and nothing is
        written; a repeat resumes.

    Example:
        >>> done = augment("train.jsonl", "train-formats.jsonl", fraction=0.3, exclude=["mmlu/test"])
        >>> done.found.count, done.expanded.count, done.excluded.count
    """
    return run_augment(Path(file), Path(out), settings_of(AugmentSettings, settings), session or Session())


def run_augment(path: Path, out: Path, how: AugmentSettings, session: Session, *, dry_run: bool = False) -> Augmented:
    """A dry run adds the calls to the session's forecast, and writes nothing."""
    file = ChatFile(path)
    summary = Augmented(out, excluded_list=out.with_name(f"{out.name}.excluded") if how.exclude else None)
    _check_output(file, summary, overwrite=how.overwrite)
    # Each bank is read by itself, because banks that are read together must agree on their items' ids.
    banks = [read_items([bank], how.layout) for bank in how.exclude]
    benchmarks = Matcher(item for bank in banks for item in bank.items) if banks else None
    with closing(Scratch()) as scratch:
        expander = Expander(scratch, summary, benchmarks, how, session, dry_run=dry_run)
        Finder(scratch, summary, benchmarks, how.seed).read(file)
        summary.wanted = round(how.fraction * summary.found.count)
        expander.run()
        if not dry_run:
            _write(file, scratch, summary)
            _warn_of_shortfall(summary, how)
    return summary


def _check_output(file: ChatFile, summary: Augmented, *, overwrite: bool) -> None:
    out = summary.path
    if out.is_dir():
        raise InputError(f"{out} is a folder, and --out must name a file")
    if out.exists() and out.samefile(file.path):
        raise InputError(f"{out} is the file to be read, which is never changed: choose another --out")
    for path in (out, summary.excluded_list):
        if path and path.exists() and not overwrite:
            raise InputError(f"{path} exists: choose another --out, or replace it with --overwrite")
    misleading = {"Parquet": (".json", ".jsonl"), "JSON": (".jsonl", ".parquet"), "JSON Lines": (".parquet",)}
    ending = out.suffix.lower()
    if ending in misleading[file.kind] and ending != file.path.suffix.lower():
        raise InputError(f"{file.path} is {file.kind} and so is the result, which therefore cannot end in {ending}")


def _write(file: ChatFile, scratch: Scratch, summary: Augmented) -> None:
    with atomic(summary.path) as out:
        file.write_like(out, _merged_rows(file, scratch), new_fields=_origin(0, ""))
    if summary.excluded_list:
        with atomic(summary.excluded_list) as listing:
            listing.writelines(f"{line}\n".encode() for line in scratch.excluded_lines())


def _origin(number: int, format: str) -> ChatRow:
    return {ORIGIN_FIELD: {"source_row": number, "format": format}}


def _merged_rows(file: ChatFile, scratch: Scratch) -> Iterator[StoredRow]:
    """Every row that is not excluded, each followed by the rows that were made from it."""

    def made_from(source: StoredRow) -> Iterator[StoredRow]:
        for added in scratch.added_to(source.number):
            fields = with_exchange(source.fields, added.prompt, added.reply) | _origin(source.number, added.format)
            yield StoredRow(source.number, fields)

    early = _source_needed_early(file, scratch)
    if early:
        yield from made_from(early)
    for row in file.rows():
        if not scratch.is_excluded(row.number):
            yield row
        if early is None or row.number != early.number:
            yield from made_from(row)


def _source_needed_early(file: ChatFile, scratch: Scratch) -> StoredRow | None:
    """The first expanded row, if it lies so deep in the file that a loader would refuse its added rows' new field."""
    first = scratch.first_expanded()
    if first is None or file.kind != "JSON Lines":
        return None
    size, source = 0, None
    for source in takewhile(lambda row: row.number <= first, file.rows()):
        size += len(source.as_json().encode())
    return source if size > _BYTES_THAT_SET_THE_COLUMNS else None


def _warn_of_shortfall(summary: Augmented, how: AugmentSettings) -> None:
    if not summary.found.count:
        log.warning("no row was read as a multiple-choice question, so nothing was added")
    elif summary.expanded.count < summary.wanted:
        advice = "" if how.pool else ". A --pool can rewrite questions that the rules cannot"
        log.warning("only %d of the %d rows wanted could be expanded%s", summary.expanded.count, summary.wanted, advice)
