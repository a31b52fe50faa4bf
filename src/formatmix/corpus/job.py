"""A build's checked settings and inputs, which decide whether a corpus that is already there will do."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from formatmix.banks import Bank, Layout, read_items
from formatmix.corpus.pool import Pool
from formatmix.errors import InputError
from formatmix.hashing import digest, file_digest
from formatmix.models.session import Session
from formatmix.store import Manifest, StrPath

Sources = StrPath | Sequence[StrPath]

_PACKAGE = Path(__file__).parents[1]
_MAKERS = ("banks", "corpus", "formats", "matching")


def as_list(sources: Sources) -> list[StrPath]:
    return [sources] if isinstance(sources, str | PathLike) else list(sources)


@dataclass(frozen=True)
class Job:
    sources: list[StrPath]
    test: list[StrPath]
    pool: Pool | None
    test_fraction: float
    limit: int | None
    seed: int
    expand: float | None
    layout: Layout

    def __post_init__(self) -> None:
        for flag, share in (("--test-fraction", self.test_fraction), ("--expand", self.expand)):
            if share is not None and not 0 <= share <= 1:
                raise InputError(f"{flag} is a share between 0 and 1, such as 0.3, not {share:g}")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit must be at least 1, not {self.limit}")

    def read(self) -> list[Bank]:
        """The sources' bank, then the test bank if there is one."""
        banks = [read_items(self.sources, self.layout)]
        return [*banks, read_items(self.test, self.layout)] if self.test else banks

    def manifest(self, banks: Sequence[Bank], session: Session) -> Manifest:
        """The manifest before any work. It holds no path of this machine."""
        settings: dict[str, Any] = {
            "sources": [_name(source) for source in self.sources],
            "test": [_name(source) for source in self.test],
            "layout": asdict(self.layout),
            "test_fraction": None if self.test else self.test_fraction,
            "limit": self.limit,
            "seed": self.seed,
            "expand": self.expand,
            "pool": [],
            "rewriter": _code_version(),
        }
        if self.pool:
            settings |= {
                "pool": [session.label(spec) for spec in self.pool.specs],
                "identities": [dict(session.identity(spec)) for spec in self.pool.specs],
                "quorum": self.pool.quorum,
                "prompts": self.pool.prompts.version(judging=False),
            }
        inputs = {
            prefix + name: sha
            for prefix, bank in zip(("", "test:"), banks, strict=False)
            for name, sha in bank.inputs.items()
        }
        # As it will read back, with lists for tuples.
        return Manifest(kind="corpus", settings=json.loads(json.dumps(settings)), inputs=inputs)


def _name(source: StrPath) -> str:
    return fspath(source) if fspath(source).startswith("hf:") else Path(source).resolve().name


@cache
def _code_version() -> str:
    """A short hash of the code and data that turn a bank into a corpus."""
    files = [path for package in _MAKERS for path in sorted((_PACKAGE / package).rglob("*.*")) if path.suffix != ".pyc"]
    return digest([file_digest(path) for path in (*files, _PACKAGE / "text.py") if path.is_file()])[:12]
