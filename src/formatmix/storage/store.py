"""Folders of JSON Lines files with a manifest, written so that a crash never leaves a half that looks whole."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, NotRequired, TypedDict, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from formatmix import __version__
from formatmix.core.errors import InputError
from formatmix.core.hashing import file_digest
from formatmix.core.jsonl import read_lines
from formatmix.core.records import Record
from formatmix.core.settings import setting

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_STAGED = ".formatmix-tmp-"
_LOCK = ".formatmix-lock"
# File managers leave the others in any folder that they show.
_CLUTTER = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}

Kind = Literal["corpus", "run", "mix", "model", "study", "audit", "export", "guard"]
ADOPTABLE = ("corpus", "run", "mix")
StrPath = str | os.PathLike[str]
R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    """Writing the result."""

    overwrite: bool = setting(False, once=True)
    """Replace what is otherwise protected in --out: edited files, an input, or a finished result."""


class _Stamp(Record):
    """What tells a manifest of formatmix, of any version, from another program's."""

    format_version: int
    formatmix: str


class Provenance(TypedDict):
    """What a run keeps of the manifest of its corpus or of its model."""

    settings: Mapping[str, Any]
    summary: Mapping[str, Any]
    inputs: NotRequired[Mapping[str, str]]
    command: NotRequired[str | None]
    complete: NotRequired[bool]
    edited: NotRequired[bool]


class Manifest(Record):
    """What a folder holds and what made it."""

    kind: Kind
    format_version: int = FORMAT_VERSION
    formatmix: str = __version__
    complete: bool = True
    """False while files are being replaced, and where work is left that a repeat would finish."""
    edited: bool = False
    """Whether `adopt` accepted files that were changed by hand."""
    command: str | None = None
    """The command that repeats the work."""
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    """The SHA-256 of each input."""
    files: dict[str, str] = {}
    """The SHA-256 of each file in the folder."""
    summary: dict[str, Any] = {}

    def fulfils(self, wanted: "Manifest", folder: Path) -> bool:
        """Whether the folder holds the whole and untouched result of the wanted settings and inputs."""
        return (self.settings, self.inputs) == (wanted.settings, wanted.inputs) and self.intact(folder)

    def intact(self, folder: Path) -> bool:
        """Whether the work was finished and its files are still as they were written."""
        return self.complete and all((folder / name).is_file() for name in self.files) and not self.changed(folder)

    def changed(self, folder: Path) -> list[str]:
        """The listed files that are there, with another content."""
        present = (name for name in self.files if (folder / name).is_file())
        return [name for name in present if file_digest(folder / name) != self.files[name]]


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f"{_STAGED}{os.getpid()}-{path.name}")
    try:
        with staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def dump_records(file: BinaryIO, records: Iterable[Record]) -> None:
    file.writelines(f"{record.to_json()}\n".encode() for record in records)


def read_records(path: Path, record: type[R]) -> Iterator[R]:
    return read_lines(path, record.model_validate_json)


def peek_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None where formatmix did not write one."""
    try:
        stored = (folder / MANIFEST).read_bytes()
        version = _Stamp.model_validate_json(stored).format_version
        if version > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {version}: upgrade formatmix to open it")
        return Manifest.model_validate_json(stored)
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None


def read_manifest(folder: Path, kind: Kind) -> Manifest:
    """The manifest of a folder whose files were all written."""
    manifest = peek_manifest(folder)
    if manifest is None:
        cause = f"it has no {MANIFEST} of formatmix" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a {kind} folder: {cause}")
    if manifest.kind != kind:
        raise InputError(f"{folder} is a {manifest.kind} folder, and a {kind} folder is needed")
    if not manifest.complete and not manifest.files:
        raise InputError(f"{folder} is unfinished: repeat the command that writes it")
    return manifest


def check_output_folder(folder: Path, kind: Kind, *, overwrite: bool = False) -> Manifest | None:
    """Refuse an output folder that is not new, empty, or ours of this kind and unedited. Writes nothing.

    Call it before any long work. Returns the manifest that is there.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is a file")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {folder}: {nearest} is read-only")
    if manifest := peek_manifest(folder):
        if manifest.kind != kind:
            raise InputError(f"{folder} holds a {manifest.kind}, not a {kind}: choose another --out")
        if not overwrite and (changed := manifest.changed(folder)):
            raise InputError(f"{folder / changed[0]} was changed after it was written. {ways_on(folder, kind)}")
        return manifest
    names = sorted(path.name for path in folder.iterdir()) if folder.exists() else []
    if foreign := [name for name in names if name not in _CLUTTER and not name.startswith(_STAGED)]:
        raise InputError(
            f"{folder} holds files that formatmix did not write, such as {foreign[0]}: choose a new or empty --out"
        )
    return None


def ways_on(folder: Path, kind: Kind) -> str:
    """What a user can do about a file that is not as it was written."""
    adopting = f", or keep a deliberate edit with `formatmix adopt {folder}`" if kind in ADOPTABLE else ""
    return f"Write it again by repeating its command with --overwrite{adopting}"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to the folder. One that was made for the lock and stays empty is removed."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another command is writing to {folder}: wait for it, or choose another --out") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def claimed(folder: Path, kind: Kind, *, overwrite: bool = False) -> Iterator[Manifest | None]:
    """Check and lock an output folder for the length of a stage. Yields the manifest that is there."""
    check_output_folder(folder, kind, overwrite=True)
    with locked(folder):
        yield check_output_folder(folder, kind, overwrite=overwrite)


def refuse_adopted(folder: Path, stored: Manifest | None, *, overwrite: bool) -> None:
    """Call it where a stage has found that it must write the folder again."""
    if stored and stored.edited and not overwrite:
        raise InputError(f"{folder} holds edits made by hand: choose another --out, or replace them with --overwrite")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")


def write_folder(
    folder: Path, manifest: Manifest, files: Mapping[str, Iterable[Record] | str | bytes], *, overwrite: bool = False
) -> Manifest:
    """Write records, text or bytes to each named file, in order, then the manifest with the files' hashes.

    An earlier result stays whole until every new file is written. Without `overwrite`, no user's work is replaced.
    """
    previous = check_output_folder(folder, manifest.kind, overwrite=overwrite)
    refuse_adopted(folder, previous, overwrite=overwrite)
    # A manifest that lists no files is that of a write that was killed, whose files are ours.
    if previous and previous.files and not overwrite:
        for name in files.keys() - previous.files.keys():
            if (folder / name).exists():
                raise InputError(f"formatmix did not write {folder / name}: move it, or replace it with --overwrite")
    for leftover in folder.glob(f"{_STAGED}*"):
        leftover.unlink()
    with ExitStack() as staged:
        for name, content in files.items():
            file = staged.enter_context(atomic(folder / name))
            if isinstance(content, str | bytes):
                file.write(content.encode() if isinstance(content, str) else content)
            else:
                dump_records(file, content)
            file.flush()
        write_manifest(folder, manifest.model_copy(update={"complete": False, "files": {}}))
    for name in set(previous.files if previous else ()) - set(files):
        if Path(name).name == name:
            (folder / name).unlink(missing_ok=True)
    manifest = manifest.model_copy(update={"files": {name: file_digest(folder / name) for name in files}})
    write_manifest(folder, manifest)
    return manifest
