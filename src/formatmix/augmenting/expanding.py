"""Choose the questions to expand and write their other formats, with the stages of `build` and `mix`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile

from formatmix.augmenting.scratch import Added, Scratch
from formatmix.augmenting.settings import AugmentSettings
from formatmix.augmenting.summary import Augmented
from formatmix.core.errors import IncompleteError
from formatmix.core.hashing import digest
from formatmix.core.records import Item, Variant
from formatmix.corpus.forecast import Forecaster
from formatmix.corpus.pool import Pool
from formatmix.corpus.rewriter import Rewriter, RuleRewriter
from formatmix.corpus.selection import Selection
from formatmix.corpus.settings import BuildSettings
from formatmix.corpus.splits import Sides
from formatmix.evaluation.evaluate import Evaluation
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.settings import EvalSettings
from formatmix.formats import FORMATS, SOURCE_FORMAT
from formatmix.leakage.matcher import Matcher
from formatmix.mixing.choosing import drawn_paraphrases
from formatmix.mixing.makers import expect_targets, maker_for
from formatmix.mixing.strategies import by_inconsistency
from formatmix.mixing.targets import FAILED, TargetMaker, reasons_first
from formatmix.models.handle import ModelHandle
from formatmix.models.session import Session
from formatmix.scoring.item_scores import Scores
from formatmix.storage.manifests import CorpusManifest

_BATCH_SIZE = 2000
"""How many questions are in memory at once. It is large enough to keep a pool's servers busy."""
_RESUMES = "Nothing was written. The replies so far are cached, so the same command asks only for what is missing"


class Expander:
    """Turns the questions in the scratch database into added rows there. A dry run only forecasts the calls."""

    def __init__(
        self,
        scratch: Scratch,
        summary: Augmented,
        benchmarks: Matcher | None,
        settings: AugmentSettings,
        session: Session,
        *,
        dry_run: bool,
    ) -> None:
        self._scratch, self._summary, self._benchmarks = scratch, summary, benchmarks
        self._settings, self._session, self._dry_run = settings, session, dry_run
        self._pool = Pool.of(settings)
        self._members: Rewriter | None = None
        self._maker: TargetMaker | None = None

    def run(self) -> None:
        if self._pool and self._dry_run:
            with Forecaster(self._session, self._pool, self._settings.seed) as self._members:
                return self._session.run(self._expand())
        return self._session.run(self._expand())

    async def _expand(self) -> None:
        if self._pool and not self._dry_run:
            self._members = await self._pool.open(self._session, self._settings.seed)
        if self._summary.wanted:
            await (
                self._expand_least_consistent() if self._settings.strategy == "targeted" else self._expand_at_random()
            )

    async def _expand_at_random(self) -> None:
        missing = self._summary.wanted
        for batch in self._scratch.questions(_BATCH_SIZE):
            with self._selection(batch, limit=missing) as selection:
                kept = await self._rewrite(selection)
                await self._add_rows(selection, kept)
            missing -= len(kept)
            if not missing:
                return

    async def _expand_least_consistent(self) -> None:
        """A ranking needs every question in every format, so here all of them are in memory."""
        items = [item for batch in self._scratch.questions(_BATCH_SIZE) for item in batch]
        with self._selection(items, limit=None) as selection:
            whole = {item.id: item for item in await self._rewrite(selection) if item.formats is None}
            ranking = await self._ranking(selection, list(whole.values())) if whole else []
            await self._add_rows(selection, [whole[item_id] for item_id in ranking[: self._summary.wanted]])

    @contextmanager
    def _selection(self, items: list[Item], limit: int | None) -> Iterator[Selection]:
        seed = self._settings.seed
        rewriter: Rewriter = RuleRewriter(items, seed)
        if self._pool and self._members:
            rewriter = self._pool.with_rules(self._members, items, seed)
        with TemporaryFile() as spool:
            yield Selection(Sides(items, dropped={}), rewriter, spool, BuildSettings(limit=limit, seed=seed))

    async def _rewrite(self, selection: Selection) -> list[Item]:
        await selection.take(["train"])
        if selection.pending:
            cause = next(iter(selection.pending.values()))
            raise IncompleteError(f"the pool left {len(selection.pending):,} questions unfinished: {cause}. {_RESUMES}")
        for item in selection.rejections():
            # What follows a reason's colon is the single item's detail.
            self._summary.note_skipped(item.reason.partition(":")[0], int(item.id), item.question)
        return selection.kept()

    async def _ranking(self, selection: Selection, items: list[Item]) -> list[str]:
        """The items' ids, from the one on which the model is least consistent."""
        how = self._settings
        asking = EvalSettings(max_tokens=how.max_tokens, thinking=how.thinking, judges=("none",))
        evaluation = Evaluation.of(how.model, asking, self._session)
        fingerprint = digest([item.id for item in items])
        questions = Questions(
            items, lambda: _variants(selection, items), fingerprint, CorpusManifest(), "", "train", tuple(FORMATS)
        )
        if self._dry_run:
            evaluation.expect(questions)
            return [item.id for item in items]
        responses = await evaluation.responses(questions)
        if failed := [response for response in responses if response.outcome == "error"]:
            raise IncompleteError(f"{len(failed):,} requests failed: {failed[0].reason}. {_RESUMES}")
        return by_inconsistency(Scores.tally(items, responses, formats=questions.formats), how.seed)

    async def _add_rows(self, selection: Selection, items: Sequence[Item]) -> None:
        how = self._settings.for_mix
        others = (variant for variant in _variants(selection, items) if variant.format != SOURCE_FORMAT)
        variants = drawn_paraphrases(others, [item.id for item in items], how)
        if self._dry_run and how.own_targets:
            expect_targets(how, self._model(), variants)
        if self._dry_run or not variants:
            return

        targets = await (await self._target_maker(variants)).targets(variants)
        if failed := sum(target is FAILED for target in targets.values()):
            raise IncompleteError(f"{failed:,} requests for the model's own replies failed. {_RESUMES}")
        expanded: set[str] = set()
        for variant in variants:
            reply, origin = targets[variant.id].text, targets[variant.id].origin
            # The source row leaks nothing, but a rewriting or the model's reply may.
            if reply is not None and self._benchmarks and self._benchmarks.in_prompt(variant.prompt, reply):
                reply, origin = None, "excluded"
            self._summary.targets[origin] += 1
            if reply is not None:
                self._scratch.add_row(Added(int(variant.item_id), variant.format, variant.prompt, reply))
                self._summary.added[variant.format] += 1
                if variant.item_id not in expanded:
                    expanded.add(variant.item_id)
                    self._summary.expanded.add(int(variant.item_id), f"{variant.prompt} → {reply}")

    def _model(self) -> ModelHandle:
        how = self._settings
        assert how.model is not None
        return self._session.model(how.model, max_tokens=how.max_tokens, thinking=how.thinking)

    async def _target_maker(self, variants: Sequence[Variant]) -> TargetMaker:
        if self._maker is None:
            how = self._settings.for_mix
            model = await self._model().open() if how.own_targets else None
            self._maker = maker_for(how, model, reasons=model is not None and await reasons_first(model, variants))
        return self._maker


def _variants(selection: Selection, items: Iterable[Item]) -> Iterator[Variant]:
    return (variant for item in items for variant in selection.variants(item))
