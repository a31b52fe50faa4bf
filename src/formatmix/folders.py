"""Stored corpora, runs and mixes, opened for reading. `docs/files.md` describes their manifests."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from formatmix.errors import InputError
from formatmix.hashing import digest, file_digest
from formatmix.records import Item, Rejected, Response, Row, Variant
from formatmix.store import Kind, StrPath, read_manifest, read_records


class Folder:
    """A folder that formatmix wrote. It can be passed wherever its path can."""

    _kind: ClassVar[Kind]
    _content: ClassVar[tuple[str, ...]]

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path, self._kind)
        for name in self._content:
            if not (self.path / name).is_file():
                raise InputError(f"{self.path} has lost its {name}: repeat the command that wrote it")

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content as it is on disk, so that an edit made by hand counts as a change."""
        return digest([file_digest(self.path / name) for name in self._content])


class _Questions(Folder):
    def items(self) -> Iterator[Item]:
        return read_records(self.path / "items.jsonl", Item)

    def variants(self) -> Iterator[Variant]:
        """Item by item, in the order of `items`."""
        return read_records(self.path / "variants.jsonl", Variant)


class Corpus(_Questions):
    """Items, each in every format."""

    _kind = "corpus"
    _content = ("items.jsonl", "variants.jsonl")

    def rejected(self) -> Iterator[Rejected]:
        return read_records(self.path / "rejected.jsonl", Rejected)


class Run(_Questions):
    """A model's graded replies. It holds the items and variants that were asked, so it needs no corpus."""

    _kind = "run"
    _content = ("items.jsonl", "variants.jsonl", "responses.jsonl", "metrics.json")

    def responses(self) -> Iterator[Response]:
        return read_records(self.path / "responses.jsonl", Response)

    @property
    def metrics(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads((self.path / "metrics.json").read_bytes())
        return figures


class Mix(Folder):
    """A training set."""

    _kind = "mix"
    _content = ("train.jsonl",)

    def rows(self) -> Iterator[Row]:
        return read_records(self.path / "train.jsonl", Row)
