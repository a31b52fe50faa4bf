"""The one way in which a stage writes its folder.

    stage = Stage(out, MixManifest, overwrite=overwrite)   # refuses a folder that is not ours to write
    if not stage.is_done(wanted):
        with stage:                                        # keeps other commands out
            rows = do_the_work()
            stage.publish(manifest, {"train.jsonl": rows})

An earlier result stays whole until its successor is on disk, and a crash never leaves a half that looks whole.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Generic, Self, TypeVar

from filelock import FileLock, Timeout

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.hashing import file_digest
from formatmix.core.records import Record
from formatmix.storage.manifests import Manifest
from formatmix.storage.store import TEMPORARY, StrPath, dump_records, peek_manifest, ways_on, write_manifest

M = TypeVar("M", bound=Manifest)

Files = Mapping[str, Iterable[Record] | str | bytes]
"""The content of each file, by its name: records, text or bytes."""

_LOCK = ".formatmix-lock"
# File managers leave the others in any folder that they show.
_CLUTTER = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}
_READ_AND_WRITE = 0o666


class Stage(Generic[M]):
    """A stage's output folder. Making this object checks the folder and writes nothing, so make it before long work.

    `overwrite` means the same for every stage: do the work again, and replace what the folder holds even if that is up
    to date, edited by hand, or more complete than the new result.
    """

    def __init__(self, out: StrPath, kind: type[M], *, overwrite: bool = False, flag: str = "") -> None:
        """A command that has no --overwrite gives the `flag` that names its folder, so that advice names no other."""
        self.out, self.overwrite = Path(out), overwrite
        self._flag, self._has_overwrite = flag or "--out", not flag
        self._kind = kind
        self._held = ExitStack()
        self.stored: M | None = self._checked_manifest()
        """The manifest that is in the folder."""

    def is_done(self, wanted: M) -> bool:
        """Whether the folder holds the finished and undamaged result of the wanted settings and inputs."""
        if self.overwrite or self.stored is None or not self.stored.complete:
            return False
        # The hashes were checked when the manifest was read.
        all_present = all((self.out / name).is_file() for name in self.stored.files)
        return all_present and self.stored.describes_same_work(wanted)

    def refuse_adopted(self) -> None:
        """Refuse to replace edits that `adopt` accepted. Entering the stage does this too."""
        if self.stored and self.stored.edited and not self.overwrite:
            replacing = ", or replace them with --overwrite" if self._has_overwrite else ""
            raise InputError(f"{self.out} holds edits made by hand: choose another {self._flag}{replacing}")

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(locked(self.out))
            # Another command may have written the folder since it was checked.
            if peek_manifest(self.out) != self.stored:
                self.stored = self._checked_manifest()
            self.refuse_adopted()
            _remove_temporary_files(self.out)
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def mark_started(self, manifest: M) -> None:
        """Mark a new folder as ours and unfinished, so that the work can keep checkpoints in it."""
        if self.stored is None:
            self.stored = manifest.model_copy(update={"complete": False})
            write_manifest(self.out, self.stored)

    def publish(self, manifest: M, files: Files | Callable[[Path], None], *, missing: str = "") -> M:
        """Put the new result in the place of the earlier one.

        Args:
            manifest: The new manifest. The files' hashes are added to it.
            files: Their content, or a function that writes them into the empty folder that it is given.
            missing: What an unfinished result lacks. It is the message if a finished result is kept in its place.

        Returns:
            The manifest as it was stored.
        """
        self._protect_earlier_result(manifest, missing)
        staging = self.out / f"{TEMPORARY}files"
        staging.mkdir()
        try:
            if callable(files):
                files(staging)
            else:
                _write_files(staging, files)
            hashes = {path.name: _finish_file(path) for path in sorted(staging.iterdir())}
            self._protect_users_files(hashes)
            self.stored = self._swap_in(staging, manifest.model_copy(update={"files": hashes}))
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return self.stored

    def _swap_in(self, staging: Path, manifest: M) -> M:
        # Until the last step the manifest says that the folder is unfinished, and lists every file that may be in it.
        # After a crash, a repeat therefore leaves no old file, such as an adapter, beside new ones.
        earlier = self._own_files()
        in_between = {"complete": False, "files": {}, "replacing": sorted(earlier | manifest.files.keys())}
        write_manifest(self.out, manifest.model_copy(update=in_between))
        for path in list(self.out.iterdir()):
            if path.name in earlier and path.name not in manifest.files:
                path.unlink()
        for name in manifest.files:
            (staging / name).replace(self.out / name)
        write_manifest(self.out, manifest)
        return manifest

    def _own_files(self) -> set[str]:
        return {*self.stored.files, *(self.stored.replacing or ())} if self.stored else set()

    def _protect_earlier_result(self, manifest: M, missing: str) -> None:
        if self.stored and self.stored.complete and not manifest.complete and not self.overwrite:
            raise IncompleteError(
                f"{self.out} keeps its earlier, finished {manifest.kind}, because the new one is unfinished: {missing}."
                " The replies so far are cached. Repeat the command, or add --overwrite to store what there is"
            )

    def _protect_users_files(self, names: Iterable[str]) -> None:
        # A manifest that lists no files is that of a write that was killed, so the files beside it are ours.
        if self.overwrite or self.stored is None or not self.stored.files:
            return
        for name in sorted(set(names) - self._own_files()):
            if (self.out / name).exists():
                raise InputError(f"formatmix did not write {self.out / name}: move it, or replace it with --overwrite")

    def _checked_manifest(self) -> M | None:
        """Refuse a folder unless it is new, empty, or an unedited result of this kind."""
        _check_writable(self.out)
        manifest = peek_manifest(self.out)
        if manifest is None:
            _check_empty(self.out, self._flag)
            return None
        if not isinstance(manifest, self._kind):
            raise InputError(
                f"{self.out} holds a {manifest.kind}, not a {self._kind.folder_kind()}: choose another {self._flag}"
            )
        if not self.overwrite and (changed := manifest.changed(self.out)):
            advice = ways_on(self.out, manifest.kind) if self._has_overwrite else f"Choose another {self._flag}"
            raise InputError(f"{self.out / changed[0]} was changed after it was written. {advice}")
        return manifest


def write_folder(out: StrPath, manifest: M, files: Files, *, overwrite: bool = False) -> M:
    """The whole of a stage whose result is already at hand."""
    with Stage(out, type(manifest), overwrite=overwrite) as stage:
        return stage.publish(manifest, files)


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
        try:
            with suppress(OSError):
                (folder / _LOCK).unlink()
        finally:
            lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is a file")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {folder}: {nearest} is read-only")


def _check_empty(folder: Path, flag: str) -> None:
    names = sorted(path.name for path in folder.iterdir()) if folder.exists() else []
    if foreign := [name for name in names if name not in _CLUTTER and not name.startswith(TEMPORARY)]:
        raise InputError(
            f"{folder} holds files that formatmix did not write, such as {foreign[0]}: choose a new or empty {flag}"
        )


def _remove_temporary_files(folder: Path) -> None:
    """Clear what a killed command left half written."""
    for leftover in folder.glob(f"{TEMPORARY}*"):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            if isinstance(content, str):
                file.write(content.encode())
            elif isinstance(content, bytes):
                file.write(content)
            else:
                dump_records(file, content)


def _finish_file(path: Path) -> str:
    """Give a file the permissions that the umask allows, get it onto the disk, and return its hash."""
    # safetensors makes its files private. The folder was just made, so its mode shows the umask, which Python cannot
    # read without setting it for every thread. Some mounted file systems have no permissions to change.
    with suppress(OSError):
        path.chmod(path.parent.stat().st_mode & _READ_AND_WRITE)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return file_digest(path)
