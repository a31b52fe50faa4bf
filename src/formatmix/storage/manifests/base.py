"""What the manifests of all kinds of folder have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from pydantic import ConfigDict, JsonValue, SerializerFunctionWrapHandler, model_serializer

from formatmix import __version__
from formatmix.core.hashing import file_digest
from formatmix.core.records import Record

FORMAT_VERSION = 1

Kind = Literal["corpus", "run", "mix", "model", "study", "audit", "export", "guard"]


class Section(Record):
    """A part of a manifest.

    Keys that no field declares are kept, since a later release may add some. A stage can therefore record a new option
    without a change here, and needs a field only to read it back.
    """

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    @model_serializer(mode="wrap")
    def _without_absent_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """An optional field that was never given is left out of the file, not written as null."""
        stored: dict[str, Any] = serialize(self)
        return {key: value for key, value in stored.items() if value is not None or key in self.model_fields_set}

    def as_json(self, *, without: tuple[str, ...] = ()) -> dict[str, JsonValue]:
        """The values as plain JSON, for comparing and hashing. A null and a missing key count as the same."""
        return self.model_dump(mode="json", exclude=set(without), exclude_none=True)

    # The manual describes manifests by their keys, so users may read a section like a dictionary, as in
    # `manifest.summary["kept"]`. Type checkers do not see these methods, which keeps the package to the typed fields.
    if not TYPE_CHECKING:

        def _stored(self):
            return self.model_dump(mode="json")

        def __getitem__(self, key):
            return self._stored()[key]

        def __contains__(self, key):
            return key in self._stored()

        def __iter__(self):
            return iter(self._stored())

        def get(self, key, default=None):
            return self._stored().get(key, default)

        def keys(self):
            return self._stored().keys()

        def values(self):
            return self._stored().values()

        def items(self):
            return self._stored().items()


class Manifest(Section):
    """What a folder holds and what made it. Each kind of folder has a subclass with its own sections."""

    kind: Kind
    format_version: int = FORMAT_VERSION
    formatmix: str = __version__
    """The release that wrote the folder."""
    complete: bool = True
    """False while files are being replaced, and where work is left that a repeat would finish."""
    edited: bool = False
    """Whether `adopt` accepted files that were changed by hand."""
    command: str | None = None
    """The command that repeats the work."""
    settings: Section = Section()
    """What decided the result."""
    inputs: dict[str, str] | Section = {}
    """The SHA-256 of each input."""
    files: dict[str, str] = {}
    """The SHA-256 of each file in the folder."""
    summary: Section = Section()
    """Counts that describe the result."""
    replacing: list[str] | None = None
    """Only while files are being replaced: the old and the new ones, so that a repeat can clear them after a crash."""

    __iter__ = Record.__iter__

    @classmethod
    def folder_kind(cls) -> Kind:
        return cast(Kind, cls.model_fields["kind"].default)

    def deciding_settings(self) -> dict[str, JsonValue]:
        """The settings that must be equal for a stored result to stand in for a wanted one."""
        return self.settings.as_json()

    def describes_same_work(self, other: "Manifest") -> bool:
        """Whether both manifests have the same inputs and the same deciding settings."""
        return self._input_hashes() == other._input_hashes() and self.deciding_settings() == other.deciding_settings()

    def _input_hashes(self) -> object:
        return self.inputs.as_json() if isinstance(self.inputs, Section) else self.inputs

    def intact(self, folder: Path) -> bool:
        """Whether the work was finished and its files are still as they were written."""
        all_present = all((folder / name).is_file() for name in self.files)
        return self.complete and all_present and not self.changed(folder)

    def changed(self, folder: Path) -> list[str]:
        """The listed files that exist but no longer match their hashes."""
        present = (name for name in self.files if (folder / name).is_file())
        return [name for name in present if file_digest(folder / name) != self.files[name]]
