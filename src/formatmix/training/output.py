"""The folder that training writes. An earlier model there stays whole until the new one is ready to replace it."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from formatmix.core.hashing import file_digest
from formatmix.storage.store import Manifest, peek_manifest, write_manifest

CHECKPOINT = "checkpoint.pt"
_STAGE = ".formatmix-tmp-model"


def claim(out: Path, manifest: Manifest) -> None:
    """Mark a new folder as ours and unfinished, and clear what a killed run left half written."""
    if peek_manifest(out) is None:
        write_manifest(out, manifest.model_copy(update={"complete": False}))
    shutil.rmtree(out / _STAGE, ignore_errors=True)
    for leftover in out.glob(".formatmix-tmp-*"):
        leftover.unlink()


def publish(out: Path, manifest: Manifest, write: Callable[[Path], None]) -> None:
    """Put the files that `write` makes in the place of the earlier model's, and drop the checkpoint."""
    stage = out / _STAGE
    stage.mkdir()
    write(stage)
    files = {path.name: _settle(path) for path in sorted(stage.iterdir())}
    previous = peek_manifest(out) or manifest
    # Listed in the unfinished manifest, so that no adapter is left beside full weights by a kill in between.
    old = {*previous.files, *previous.summary.get("replacing", ())}
    write_manifest(out, manifest.model_copy(update={"complete": False, "summary": {"replacing": [*old, *files]}}))
    for path in list(out.iterdir()):
        if path.name in old:
            path.unlink()
    for name in files:
        (stage / name).replace(out / name)
    stage.rmdir()
    write_manifest(out, manifest.model_copy(update={"files": files}))
    (out / CHECKPOINT).unlink(missing_ok=True)


def _settle(path: Path) -> str:
    """Get a file onto the disk, and hash it."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return file_digest(path)
