"""From what a user names to the files to read, each with the benchmark and the subject that its path shows."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from formatmix.banks.columnar import read_arrow, read_parquet
from formatmix.banks.delimited import read_delimited
from formatmix.banks.json_files import read_json
from formatmix.banks.layout import Layout
from formatmix.banks.moodle import is_gift, read_gift, read_moodle_xml
from formatmix.banks.quizzes import is_aiken, is_answer_first, is_marked, read_aiken, read_answer_first, read_marked
from formatmix.banks.table import MAX_FILE_BYTES, BankTable, UnreadableError, check_size, read_text
from formatmix.banks.workbook import read_workbook
from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.storage.store import peek_manifest

Reader = Callable[[Path, Layout], Iterator[BankTable]]

_READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
    ".arrow": read_arrow,
    ".feather": read_arrow,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".xml": read_moodle_xml,
    ".gift": read_gift,
    # Excel's "Unicode Text", unless it is one of the quiz formats that have no extension of their own.
    ".txt": read_delimited,
}
_SIGNATURES: dict[bytes, Reader] = {b"PK\x03\x04": read_workbook, b"PAR1": read_parquet, b"ARRO": read_arrow}
_JSON_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*\[')
_KINDS = "CSV, TSV, JSON, JSON Lines, Parquet, Arrow, xlsx, Aiken, GIFT or Moodle XML"
_CHARACTERS_SEEN = 20_000
_HIDDEN = (".", "~$", "__MACOSX")
_NOT_A_BANK = re.compile(r"(readme|licen[cs]e|dataset_infos?|dataset_dict|state)\.\w+", re.IGNORECASE)
_SPLIT = r"(?:train|test|dev|val|valid|validation|auxiliary_train|data)"
_SHARD = re.compile(r"-\d{5}-of-\d{5}")
_SPLIT_FOLDER = re.compile(_SPLIT, re.IGNORECASE)
_SPLIT_SUFFIX = re.compile(rf"(?:^|[-_. ])({_SPLIT})(?:[-.]\S*)?$", re.IGNORECASE)


@dataclass(frozen=True)
class BankFile:
    path: Path
    name: str
    """The path from the benchmark's folder on, which manifests record."""
    source: str
    subject: str

    @property
    def split(self) -> str:
        """The split that the file's name or its folder's shows, if any."""
        named = _SPLIT_SUFFIX.search(self.path.stem)
        return named[1] if named else self.path.parent.name if _SPLIT_FOLDER.fullmatch(self.path.parent.name) else ""

    def tables(self, layout: Layout) -> Iterator[BankTable]:
        yield from _reader_of(self.path, layout.encoding)(self.path, layout)


def _reader_of(path: Path, encoding: str | None = None) -> Reader:
    """The reader that the file's extension names, unless its beginning shows another kind."""
    with path.open("rb") as file:
        if reader := _SIGNATURES.get(file.read(4)):
            return reader
    if path.suffix.lower() != ".txt":
        return _READERS[path.suffix.lower()]
    start = read_text(path, encoding)[:_CHARACTERS_SEEN]
    kinds: list[tuple[Callable[[str], object], Reader]] = [
        (_JSON_START.match, read_json),
        (is_answer_first, read_answer_first),
        (is_marked, read_marked),
        (is_aiken, read_aiken),
        (is_gift, read_gift),
    ]
    return next((reader for is_kind, reader in kinds if is_kind(start)), read_delimited)


def files_of(path: Path) -> list[BankFile]:
    """The file itself, or the banks in a folder and below it, in the order of their names."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        files = [_described(file, path) for file in _banks_in(path)]
    elif path.is_file() and path.suffix.lower() in _READERS:
        files = [_described(path, None)]
    else:
        raise InputError(f"{path} is not named as a {_KINDS} file: save it as one of those, with that extension")
    for file in files:
        check_size(file.path.stat().st_size, file.path)
    return files


def _banks_in(folder: Path) -> list[Path]:
    banks: list[Path] = []
    skipped: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_fail):
        here = Path(parent)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        skipped += [here / name for name in folders if name.startswith(_HIDDEN)]
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        ours = peek_manifest(here) is not None
        for name in sorted(names):
            wanted = name == "items.jsonl" if ours else _is_bank(here / name)
            (banks if wanted else skipped).append(here / name)
    shown = ", ".join(str(path.relative_to(folder)) for path in skipped[:20])
    shown += f" and {len(skipped) - 20} more" if len(skipped) > 20 else ""
    if not banks:
        raise InputError(f"{folder} holds no {_KINDS} file" + (f", only {shown}" if skipped else ""))
    if skipped:
        log.info("%s: skipped %s", folder, shown)
    return banks


def _fail(error: OSError) -> None:
    raise error


def _is_bank(path: Path) -> bool:
    excluded = path.name.startswith(_HIDDEN) or _NOT_A_BANK.fullmatch(path.name)
    if path.suffix.lower() not in _READERS or excluded or not path.is_file():
        return False
    if path.suffix.lower() != ".txt":
        return True
    # In a folder, a text file that is no quiz is more likely a note than a table.
    try:
        return path.stat().st_size <= MAX_FILE_BYTES and _reader_of(path) is not read_delimited
    except UnreadableError:
        return False


def _described(path: Path, folder: Path | None) -> BankFile:
    """`mmlu/test/anatomy_test.csv` is from mmlu and about anatomy. A lone `quiz.csv` is named quiz for both."""
    whole = Path(os.path.normpath(path.absolute()))
    subject = _SPLIT_SUFFIX.sub("", _SHARD.sub("", whole.stem))
    home = next(parent for parent in whole.parents if not _SPLIT_FOLDER.fullmatch(parent.name))
    if folder is None and subject and (home == whole.parent or whole.parent.name == "data"):
        return BankFile(path, _printable(whole.name), _printable(subject), _printable(subject))
    if not subject and _SHARD.search(whole.stem) and folder and folder.resolve() in home.resolve().parents:
        # The hub keeps a folder for each config.
        subject, home = home.name, home.parent
    name = whole.relative_to(home.parent).as_posix()
    return BankFile(path, _printable(name), _printable(home.name or whole.stem), _printable(subject))


def _printable(name: str) -> str:
    """A file's name need not be valid Unicode, and an item's text must be."""
    return os.fsencode(name).decode(errors="replace")
