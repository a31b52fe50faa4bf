"""Reading and writing the files of a stored folder: its manifest and its records."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from formatmix.core.errors import InputError, describe
from formatmix.core.jsonl import read_lines
from formatmix.core.records import Record
from formatmix.core.settings import setting
from formatmix.storage.manifests import FORMAT_VERSION, MANIFESTS, ExportManifest, Kind
from formatmix.storage.manifests import Manifest as Manifest
from formatmix.storage.migrations import migrate_manifest

MANIFEST = "manifest.json"
TEMPORARY = ".formatmix-tmp-"
"""What the name of a file or folder starts with while it is being written."""
ADOPTABLE = ("corpus", "run", "mix")

StrPath = str | os.PathLike[str]
R = TypeVar("R", bound=BaseModel)
M = TypeVar("M", bound=Manifest)


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    """Writing the result."""

    overwrite: bool = setting(False, once=True)
    """Do the work again and replace what --out holds, even if it is up to date or was edited."""


class _Stamp(Record):
    """The keys that tell a manifest of formatmix, of any version, from another program's."""

    format_version: int
    formatmix: str
    kind: str


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{TEMPORARY}{os.getpid()}-{path.name}")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def dump_records(file: BinaryIO, records: Iterable[Record]) -> None:
    file.writelines(f"{record.to_json()}\n".encode() for record in records)


def read_records(path: Path, record: type[R]) -> Iterator[R]:
    return read_lines(path, record.model_validate_json)


def peek_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, as the subclass for its kind. None where formatmix did not write one."""
    try:
        content = (folder / MANIFEST).read_bytes()
        stamp = _Stamp.model_validate_json(content)
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None
    if stamp.format_version > FORMAT_VERSION or stamp.kind not in MANIFESTS:
        raise InputError(f"{folder} was written by formatmix {stamp.formatmix}: upgrade formatmix to open it")
    try:
        return MANIFESTS[stamp.kind].model_validate(migrate_manifest(json.loads(content), folder))
    except ValidationError as error:
        cause = describe(error)
    except (KeyError, TypeError, AttributeError):
        # The migration expects what some release wrote, and raises these on anything else.
        cause = "a section is not as formatmix writes it"
    raise InputError(f"{folder / MANIFEST} is damaged ({cause}): restore it, or write the {stamp.kind} to a new folder")


def read_manifest(folder: Path, kind: type[M]) -> M:
    """The manifest of a folder of this kind whose files were all written."""
    manifest, needed = peek_manifest(folder), kind.folder_kind()
    if manifest is None:
        cause = f"it has no {MANIFEST} of formatmix" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a {needed} folder: {cause}")
    if isinstance(manifest, ExportManifest) and isinstance(manifest.corpus, kind):
        manifest = manifest.corpus
    if not isinstance(manifest, kind):
        raise InputError(f"{folder} is a {manifest.kind} folder, and a {needed} folder is needed")
    if not manifest.complete and not manifest.files:
        raise InputError(f"{folder} is unfinished: repeat the command that writes it")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")


def ways_on(folder: Path, kind: Kind) -> str:
    """What a user can do about a file that is not as it was written."""
    adopting = f", or keep a deliberate edit with `formatmix adopt {folder}`" if kind in ADOPTABLE else ""
    return f"Write it again by repeating its command with --overwrite{adopting}"


# What follows serves the stages that do not use `Stage` yet, and goes with the last of them.


def _typed(manifest: Manifest) -> Manifest:
    parts = {key: value.model_dump() if isinstance(value, BaseModel) else value for key, value in manifest}
    return MANIFESTS[manifest.kind].model_validate(parts)


def write_folder(folder: Path, manifest: Manifest, files: Any, *, overwrite: bool = False) -> Manifest:
    from formatmix.storage.stage import Stage

    stage = Stage(folder, MANIFESTS[manifest.kind], overwrite=overwrite)
    stage.refuse_adopted()
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{TEMPORARY}[0-9]*"):
        leftover.unlink()
    return stage.publish(_typed(manifest), files)
