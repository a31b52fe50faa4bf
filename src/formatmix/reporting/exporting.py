"""Write a report's tables and figures into a folder, without replacing anything that a person made."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.core.hashing import file_digest
from formatmix.storage.store import write_text

_CHECKSUMS = ".formatmix-checksums"
"""Lists what the last export wrote, so that the next one can tell those files from edited or foreign ones."""


def _unchanged_files(folder: Path) -> set[Path]:
    """The files that an earlier export wrote, and that nobody has edited since."""
    if not (folder / _CHECKSUMS).is_file():
        return set()
    lines = (line.partition("  ") for line in (folder / _CHECKSUMS).read_text("utf-8", "replace").splitlines())
    listed = {folder / name: checksum for checksum, _, name in lines}
    inside = [path for path in listed if path.is_file() and path.resolve().is_relative_to(folder.resolve())]
    return {path for path in inside if file_digest(path) == listed[path]}


def export(files: Mapping[str, str], folder: Path) -> None:
    """`files` holds the texts by their paths within the folder. Files of an earlier export are replaced or removed."""
    earlier, paths = _unchanged_files(folder), {folder / name: text for name, text in files.items()}
    for path in paths:
        nearest = next(each for each in path.absolute().parents if each.exists())
        if not nearest.is_dir():
            raise InputError(f"cannot write {path}: {nearest} is not a folder")
        if path.exists() and path not in earlier:
            raise InputError(f"{path} was edited, or is not from a report: move it, or choose another --export")
    checksums = [f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n" for name, text in files.items()]
    for path in earlier - paths.keys():
        path.unlink()
    for path, text in paths.items():
        write_text(path, text)
    write_text(folder / _CHECKSUMS, "".join(checksums))
