"""Stored corpora, runs and mixes, opened for reading. `docs/files.md` describes their manifests."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest, file_digest
from formatmix.core.progress import log
from formatmix.core.records import Item, Rejected, Response, Row, RunShape, Variant
from formatmix.storage.manifests import CorpusManifest, Manifest, MixManifest, RunManifest
from formatmix.storage.migrations import migrate_response
from formatmix.storage.store import StrPath, read_manifest, read_records, ways_on

if TYPE_CHECKING:
    import pandas
    import polars


class Folder:
    """A folder that formatmix wrote, checked against its manifest. It can be passed wherever its path can."""

    _kind: ClassVar[type[Manifest]]
    _content: ClassVar[tuple[str, ...]]

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path, self._kind)
        for name in self._content:
            if not (self.path / name).is_file():
                raise InputError(f"{self.path} has lost its {name}: repeat the command that wrote it")
        digests = {name: file_digest(self.path / name) for name in self._content}
        for name, found in digests.items():
            if found != self.manifest.files.get(name):
                advice = ways_on(self.path, self.manifest.kind)
                raise InputError(f"{self.path / name} was cut short or edited. {advice}")
        self.fingerprint = digest(list(digests.values()))
        """A hash of the content."""

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @property
    def name(self) -> str:
        return self.path.resolve().name


class _Questions(Folder):
    # The methods that show these folders import their modules when called, because pyarrow and Jinja load slowly.

    def _title(self) -> str:
        return f"{self.manifest.kind.capitalize()} {self.path}{'' if self.manifest.complete else ' (unfinished)'}"

    def items(self) -> Iterator[Item]:
        return read_records(self.path / "items.jsonl", Item)

    def variants(self) -> Iterator[Variant]:
        """Item by item, in the order of `items`."""
        return read_records(self.path / "variants.jsonl", Variant)


class Corpus(_Questions):
    """Items, each in the formats that it supports."""

    manifest: CorpusManifest
    _kind = CorpusManifest
    _content = ("items.jsonl", "variants.jsonl")

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        if not self.manifest.complete:
            log.warning("%s is unfinished, and lacks some of its items: repeat the `build` that wrote it", self.path)

    def rejected(self) -> Iterator[Rejected]:
        return read_records(self.path / "rejected.jsonl", Rejected)

    def to_pandas(self, by: Literal["variant", "item"] = "variant") -> "pandas.DataFrame":
        """The corpus as one table.

        Args:
            by: A row for each variant, joined to its item, or for each item, with its formats.

        Returns:
            A data frame, with the columns that `docs/python.md` lists.

        Example:
            >>> Corpus("corpus").to_pandas(by="item").groupby("subject").size()
        """
        from formatmix.storage.tables import corpus_table, to_pandas

        return to_pandas(corpus_table(self, by))

    def to_polars(self, by: Literal["variant", "item"] = "variant") -> "polars.DataFrame":
        """The table of `to_pandas`, for polars."""
        from formatmix.storage.tables import corpus_table, to_polars

        return to_polars(corpus_table(self, by))

    def _repr_html_(self) -> str:
        from formatmix.storage.display import corpus_html

        return corpus_html(self._title(), self.manifest.summary.kept, self.variants())


class Run(_Questions):
    """A model's graded replies. It holds the items and variants that were asked, so it needs no corpus."""

    manifest: RunManifest
    _kind = RunManifest
    _content = ("items.jsonl", "variants.jsonl", "responses.jsonl", "metrics.json")

    def responses(self) -> Iterator[Response]:
        return map(migrate_response, read_records(self.path / "responses.jsonl", Response))

    @property
    def shape(self) -> RunShape:
        settings = self.manifest.settings
        return RunShape(settings.formats, settings.paraphrases, settings.samples, settings.lazy)

    @property
    def metrics(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads((self.path / "metrics.json").read_bytes())
        return figures

    def to_pandas(self, by: Literal["reply", "item"] = "reply") -> "pandas.DataFrame":
        """The run as one table.

        Args:
            by: A row for each reply, joined to its prompt and item, or for each item, with its solved formats.

        Returns:
            A data frame, with the columns that `docs/python.md` lists.

        Example:
            >>> Run("run").to_pandas(by="item").groupby("subject").size()
        """
        from formatmix.storage.tables import run_table, to_pandas

        return to_pandas(run_table(self, by))

    def to_polars(self, by: Literal["reply", "item"] = "reply") -> "polars.DataFrame":
        """The table of `to_pandas`, for polars."""
        from formatmix.storage.tables import run_table, to_polars

        return to_polars(run_table(self, by))

    def _repr_html_(self) -> str:
        from formatmix.storage.display import run_html

        metrics, model = self.metrics, self.manifest.settings.model or "a model"
        return run_html(f"{self._title()}: {model} on {metrics['items']:,} items", self, metrics)


class Mix(Folder):
    """A training set."""

    manifest: MixManifest
    _kind = MixManifest
    _content = ("train.jsonl",)

    def rows(self) -> Iterator[Row]:
        return read_records(self.path / "train.jsonl", Row)

    def refuse_unfinished(self) -> None:
        """Call it before the rows are trained on. The rows whose requests failed are no random sample of the mix."""
        if not self.manifest.complete:
            raise InputError(f"{self.path} is unfinished, and lacks some of its rows: repeat the `mix` that wrote it")
