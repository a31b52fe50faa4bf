"""Reading sources into one list of items, and saying what could not be read."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from formatmix.banks.columns import listing
from formatmix.banks.hub import read_hub, split_hub_name
from formatmix.banks.items import RecordFault, read_table
from formatmix.banks.layout import Layout
from formatmix.banks.optionless import TRUE_FALSE
from formatmix.banks.sources import BankFile, files_of
from formatmix.banks.table import BankTable, UnreadableError
from formatmix.core.errors import InputError
from formatmix.core.hashing import digest, file_digest
from formatmix.core.progress import log
from formatmix.core.records import Item
from formatmix.storage.store import StrPath, atomic, dump_records

_NO_FLAGS = Layout()


@dataclass
class Bank:
    items: list[Item] = field(default_factory=list)
    """In the order of the sources and of their files."""
    faults: list[str] = field(default_factory=list)
    """The file, place and cause of each record that could not be read."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that gave items, by a name that holds no absolute path."""
    file_of: dict[str, str] = field(default_factory=dict)
    """The name in `inputs` of each item's file, by the item's id."""


def read_items(sources: Sequence[StrPath], layout: Layout = _NO_FLAGS) -> Bank:
    """Read files, folders and `hf:` data sets. Bad records are logged; a source that gives no item is an error."""
    return _Reader(layout).read(sources)


def import_items(
    sources: StrPath | Sequence[StrPath], out: StrPath | None = None, *, layout: Layout = _NO_FLAGS
) -> list[Item]:
    """Read every item of some banks, unscreened and in file order.

    Args:
        sources: Files, folders, or data sets as `hf:ID[/CONFIG][:SPLIT]`.
        out: A file to which the items are also written, as JSON Lines.
        layout: The columns to read, where their names are not usual ones.

    Returns:
        The items. Records that cannot be read are logged and left out.

    Example:
        >>> items = import_items("quiz.csv", layout=Layout(question_column="Frage"))
    """
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    if out is None:
        return read_items(sources, layout).items
    path = Path(out)
    _check_out(path, sources)
    items = _Reader(layout, leave_out=path).read(sources).items
    with atomic(path) as file:
        dump_records(file, items)
    return items


def _check_out(path: Path, sources: Sequence[StrPath]) -> None:
    if path.resolve() in {Path(source).resolve() for source in sources}:
        raise InputError(f"{path} is one of the sources: choose another --out")
    if path.exists() and not (path.is_file() and _is_earlier_import(path)):
        raise InputError(f"{path} exists and is not a file that `import` wrote: choose another --out")


def _is_earlier_import(path: Path) -> bool:
    with path.open("rb") as file:
        line = file.readline(2**20).strip()
    try:
        item = Item.model_validate_json(line)
    except ValidationError:
        return not path.stat().st_size
    return item.split is None and item.to_json().encode() == line


def _summary(where: str, faults: list[RecordFault]) -> str:
    """One line for a table in which every record is bad."""
    first, alike = faults[0], len({fault.cause for fault in faults}) == 1
    if len(faults) == 1:
        return f"{where}, {first.place}: {first.cause}"
    place = where if alike else f"{where}, {first.place}"
    return f"{place}: {first.cause} (none of its {len(faults):,} records can be read)"


def _advice(flags: str) -> str:
    return f". If its cells are what they seem, these flags read it: {flags}" if flags else ""


def _kinds(items: list[Item]) -> str:
    """How many of the items are not multiple choice with one answer."""
    counts = {
        "without options": sum(len(item.options) == 1 for item in items),
        "true/false": sum(item.options == TRUE_FALSE for item in items),
        "with several answers": sum(bool(item.also_right) for item in items),
    }
    shown = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return f" ({shown})" if shown else ""


class _Reader:
    def __init__(self, layout: Layout, leave_out: Path | None = None) -> None:
        self.layout = layout
        self.bank = Bank()
        self.seen = {leave_out.resolve()} if leave_out else set()
        self.copies: Counter[str] = Counter()
        self.unreadable: list[str] = []
        self.unused_prose: list[str] = []
        self.unused_beside_answers: list[str] = []

    def read(self, sources: Sequence[StrPath]) -> Bank:
        names = list(dict.fromkeys(os.fspath(source) for source in sources))
        if not names or not all(names):
            raise InputError("name a source: a file, a folder or hf:ID")
        # A mistyped last source should not wait for the first to be read.
        files = {name: files_of(Path(name)) for name in names if not name.startswith("hf:")}
        for name in names:
            before = len(self.bank.items)
            if name in files:
                for file in files[name]:
                    self._read_file(file)
            else:
                self._read_hub(name)
            self._report_unreadable(name, gave_items=len(self.bank.items) > before)
            self._report_unused(name)
        items, faults = self.bank.items, self.bank.faults
        if not items:
            raise InputError(f"{names[0]} holds no items")
        if self.layout.group_by:
            self._check_groups(self.layout.group_by)
        left_out = f"; {len(faults):,} bad record{'s' * (len(faults) > 1)} left out" if faults else ""
        log.info("read %s item%s%s%s", f"{len(items):,}", "s" if len(items) > 1 else "", _kinds(items), left_out)
        return self.bank

    def _check_groups(self, column: str) -> None:
        grouped = {self.bank.file_of[item.id] for item in self.bank.items if item.group is not None}
        if not grouped:
            raise InputError(f"--group-by: no source has a column {column!r} with values in it")
        if lacking := [name for name in self.bank.inputs if name not in grouped]:
            log.warning("--group-by: the column %r is missing or empty in %s", column, listing(lacking))

    def _read_file(self, file: BankFile) -> None:
        if file.path.resolve() not in self.seen:
            self.seen.add(file.path.resolve())
            if items := self._read_tables(file.tables(self.layout), str(file.path), file.source, file.subject):
                self._add(items, file.name, file_digest(file.path))

    def _read_hub(self, spec: str) -> None:
        name = split_hub_name(spec)[0]
        source = Path(name).resolve().name
        if items := self._read_tables(read_hub(spec, self.layout), spec, source, ""):
            shown = spec.replace(name, source, 1) if Path(name).is_dir() else spec
            self._add(items, shown, digest([item.to_json() for item in items]))

    def _read_tables(self, tables: Iterable[BankTable], name: str, source: str, subject: str) -> list[Item]:
        items, before = [], len(self.unreadable)
        try:
            for table in tables:
                where = f"{name}, {table.part}" if table.part else name
                result = read_table(table, self.layout, where, source=source, subject=subject)
                faults = [f"{where}, {fault.place}: {fault.cause}" for fault in result.faults]
                self.bank.faults += faults
                items += result.items
                self.unused_prose += result.unused_prose
                self.unused_beside_answers += result.unused_beside_answers
                if result.items:
                    for fault in faults:
                        log.warning("%s", fault)
                elif faults:
                    self.unreadable.append(_summary(where, result.faults) + _advice(result.suggested_flags))
        except UnreadableError as error:
            self.bank.faults.append(str(error))
            self.unreadable.append(str(error))
        if not items and len(self.unreadable) == before:
            self.unreadable.append(f"{name} is empty: it holds no records")
        return items

    def _report_unreadable(self, source: str, *, gave_items: bool) -> None:
        messages, self.unreadable = self.unreadable, []
        if messages and not gave_items:
            others = f"; nor can anything else in {source}" if len(messages) > 1 else ""
            raise InputError(messages[0] + others)
        for message in messages:
            log.warning("%s", message)

    def _report_unused(self, source: str) -> None:
        if prose := list(dict.fromkeys(self.unused_prose)):
            advice = "If the questions need it, name its column with --passage-column"
            log.warning("%s: the long text in %s is not used. %s", source, listing(prose), advice)
        if others := [name for name in dict.fromkeys(self.unused_beside_answers) if name not in prose]:
            advice = "If they hold options, name them with --option-columns or --distractor-columns"
            log.warning("%s: read as questions without options, leaving out %s. %s", source, listing(others), advice)
        self.unused_prose, self.unused_beside_answers = [], []

    def _add(self, items: list[Item], name: str, sha256: str) -> None:
        if self.bank.inputs.get(name, sha256) != sha256:
            name = f"{name} ({sha256[:8]})"
        self.bank.inputs[name] = sha256
        for item in items:
            unique = item.id
            while unique in self.bank.file_of:
                self.copies[item.id] += 1
                unique = f"{item.id}-{self.copies[item.id] + 1}"
            self.bank.items.append(item if unique == item.id else item.model_copy(update={"id": unique}))
            self.bank.file_of[unique] = name
