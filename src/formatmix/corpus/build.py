"""Turn banks into a corpus: drop duplicates, split, screen and rewrite."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.records import Item, Record
from formatmix.core.settings import settings_of, takes
from formatmix.corpus.forecast import Forecaster
from formatmix.corpus.job import BuildJob, Sources, as_list
from formatmix.corpus.rewriter import Rewriter, RuleRewriter
from formatmix.corpus.rules import LANGUAGES
from formatmix.corpus.selection import Selection
from formatmix.corpus.settings import BuildSettings
from formatmix.corpus.splits import split_by_bank, split_by_hash
from formatmix.corpus.summary import summarise
from formatmix.languages.screening import NO_RULES
from formatmix.models.session import Session
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath


@takes(BuildSettings)
def build(sources: Sources, out: StrPath, *, session: Session | None = None, **settings: Any) -> Corpus:
    """Turn banks into a corpus in every format. A corpus that is up to date is left as it is.

    Args:
        sources: Files, folders or `hf:ID[/CONFIG][:SPLIT]`.
        out: The folder to write.
        session: The models' definitions and the budget.
        **settings: The flags of `formatmix build`, with underscores.

    Returns:
        The corpus. Where calls failed, the other items are saved and IncompleteError is raised; a repeat resumes.

    Example:
        >>> corpus = build("bank.csv", "corpus", limit=500)
    """
    with planned_build(sources, Path(out), settings_of(BuildSettings, settings), session or Session()) as planned:
        return planned.write()


def expect_build(sources: Sources, out: StrPath, *, session: Session | None = None, **settings: Any) -> list[Item]:
    """What `build` would keep, with its calls added to the session's forecast."""
    with planned_build(sources, Path(out), settings_of(BuildSettings, settings), session or Session()) as planned:
        return planned.expect()


@contextmanager
def planned_build(sources: Sources, out: Path, settings: BuildSettings, session: Session) -> Iterator["Build"]:
    with TemporaryFile() as spool:
        yield Build(BuildJob(as_list(sources), settings), out, session, spool)


def _advice(commonest: list[tuple[str, int]], settings: BuildSettings) -> str:
    """What to add to the message of a build that kept nothing."""
    if not settings.pool and any(reason == NO_RULES for reason, _ in commonest):
        return f". The rules know the languages {', '.join(LANGUAGES)}. Other languages need a --pool"
    return "" if settings.keep_all else ". With --keep-all, items that need their options stay in two formats"


class Build:
    """One build. The banks are read once and the rules run once, whether it is forecast, written or both."""

    def __init__(self, job: BuildJob, out: Path, session: Session, spool: IO[bytes]) -> None:
        self._job, self._out, self._session, self._spool = job, out, session, spool
        self._stage = Stage(out, CorpusManifest, overwrite=job.settings.overwrite)
        if self._stage.stored and not job.settings.overwrite and job.reads_from(out):
            raise InputError(f"{out} is also a source: choose another --out, or replace it with --overwrite")
        self._manifest = job.manifest(session)
        self._done = not session.fresh and self._stage.is_done(self._manifest)
        if not self._done:
            self._stage.refuse_adopted()

    def expect(self) -> list[Item]:
        """Add the calls to the session's forecast, and return the items that should be kept. Writes nothing."""
        if self._done:
            return list(Corpus(self._out).items())
        if self._job.pool is None:
            return self._by_rules.kept()
        with Forecaster(self._session, self._job.pool, self._job.settings.seed) as forecaster:
            return self._session.run(self._select(forecaster)).kept()

    def write(self) -> Corpus:
        if not self._done:
            with self._stage:
                self._save(self._by_rules if self._job.pool is None else self._session.run(self._select()))
        return Corpus(self._out)

    @cached_property
    def _by_rules(self) -> Selection:
        return self._session.run(self._select())

    async def _select(self, forecaster: Forecaster | None = None) -> Selection:
        job, settings, seed = self._job, self._job.settings, self._job.settings.seed
        if settings.test:
            sides = split_by_bank(job.banks[0].items, job.banks[1].items)
        else:
            sides = split_by_hash(job.banks[0].items, settings.test_fraction, seed)
        rewriter: Rewriter = RuleRewriter(sides.items, seed)
        if job.pool:
            rewriter = job.pool.with_rules(forecaster or await job.pool.open(self._session, seed), sides.items, seed)
        selection = Selection(sides, rewriter, self._spool, settings)
        if settings.test:
            # Each bank gets a sample of its own.
            await selection.take(["test"])
            await selection.take(["train"])
        else:
            await selection.take(["test", "train"])
        if not selection.kept() and not selection.pending:
            commonest = summarise(job, selection).main_reasons(4)
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in commonest)
            raise InputError(
                f"nothing is convertible: every item was rejected: {reasons}{_advice(commonest, settings)}"
            )
        return selection

    def _save(self, selection: Selection) -> None:
        job, kept, pending = self._job, selection.kept(), selection.pending
        missing = f"items left unfinished: {len(pending):,}"
        cause = f"The first cause: {next(iter(pending.values()), '')}"
        earlier = self._stage.stored
        if earlier and not earlier.complete and not kept:
            raise IncompleteError(f"{missing}; {self._out} keeps its earlier corpus. The same command resumes. {cause}")
        files: dict[str, Iterable[Record]] = {
            "items.jsonl": kept,
            "variants.jsonl": (variant for item in kept for variant in selection.variants(item)),
            "rejected.jsonl": selection.rejections(),
        }
        command = repeat_command(["build", *job.sources, "--out", self._out], job.settings, self._session.settings)
        outcome = {"summary": summarise(job, selection), "complete": not pending, "command": command}
        self._stage.publish(self._manifest.model_copy(update=outcome), files, missing=f"{missing}. {cause}")
        if pending:
            raise IncompleteError(f"{missing}; saved: {len(kept):,}. The same command resumes. {cause}")
