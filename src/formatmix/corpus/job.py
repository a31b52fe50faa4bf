"""A build's checked settings and inputs, which decide whether a corpus that is already there will do."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path

from formatmix.banks import Bank, read_items
from formatmix.core.hashing import digest
from formatmix.core.records import PARAPHRASES
from formatmix.core.settings import recorded
from formatmix.corpus import rules
from formatmix.corpus.pool import Pool
from formatmix.corpus.settings import BuildSettings
from formatmix.formats import FORMATS
from formatmix.languages.wording import ADDED_INSTRUCTIONS
from formatmix.leakage import matcher
from formatmix.models.session import Session
from formatmix.storage.manifests import CorpusManifest, CorpusSettings
from formatmix.storage.store import StrPath

Sources = StrPath | Sequence[StrPath]


def as_list(sources: Sources) -> list[StrPath]:
    return [sources] if isinstance(sources, str | PathLike) else list(sources)


class BuildJob:
    def __init__(self, sources: list[StrPath], settings: BuildSettings) -> None:
        self.sources, self.settings = sources, settings
        self.pool = Pool.of(settings)

    @cached_property
    def banks(self) -> list[Bank]:
        """The sources' bank, then the test bank if there is one."""
        sides = [self.sources, self.settings.test] if self.settings.test else [self.sources]
        return [read_items(side, self.settings.layout) for side in sides]

    def reads_from(self, folder: Path) -> bool:
        sources = (*self.sources, *self.settings.test)
        return any(Path(source).resolve().is_relative_to(folder.resolve()) for source in sources)

    def _version(self) -> str:
        """A short hash of the code's versions, the instructions of added formats, and the items as they were read."""
        items = [item.to_json() for bank in self.banks for item in bank.items]
        return digest(rules.VERSION, matcher.VERSION, ADDED_INSTRUCTIONS, items)[:12]

    def manifest(self, session: Session) -> CorpusManifest:
        """The manifest before any work. Its settings hold no path, so moving the banks rebuilds nothing."""
        settings: dict[str, object] = {
            **recorded(self.settings),
            "sources": [_name(source) for source in self.sources],
            "test": [_name(source) for source in self.settings.test],
            "test_fraction": None if self.settings.test else self.settings.test_fraction,
            "prompts": None,
            "formats": list(FORMATS),
            "paraphrases": PARAPHRASES,
            "rewriter": self._version(),
        }
        if self.pool:
            settings |= {
                "pool": [session.model(spec).label for spec in self.pool.specs],
                "identities": [dict(session.model(spec).identity) for spec in self.pool.specs],
                "quorum": self.pool.quorum,
                "prompts": self.pool.prompts.version(judging=False),
            }
        inputs = {
            prefix + name: sha
            for prefix, bank in zip(("", "test:"), self.banks, strict=False)
            for name, sha in bank.inputs.items()
        }
        return CorpusManifest(settings=CorpusSettings.model_validate(settings), inputs=inputs)


def _name(source: StrPath) -> str:
    return fspath(source) if fspath(source).startswith("hf:") else Path(source).resolve().name
