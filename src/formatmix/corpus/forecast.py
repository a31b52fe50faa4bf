"""Estimate the calls that a pool would need, for --dry-run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from pydantic import JsonValue

from formatmix.core.records import Item
from formatmix.corpus.pool import Pool, PoolRewriter, seating, voting_order
from formatmix.corpus.rewriter import Paraphrases, Screening
from formatmix.corpus.wrong_options import WRONG_OPTIONS, with_options
from formatmix.formats import FORMATS
from formatmix.models.handle import ModelHandle
from formatmix.models.money import estimate_tokens
from formatmix.models.protocol import Reply, Request
from formatmix.models.session import Session
from formatmix.prompts.voting import majority

_TOKENS_PER_VERDICT = 45
_TOKENS_PER_OPTION = 10
_PLACEHOLDER_OPTIONS = ("alpha", "beta", "gamma")
# The session opens its cache for each batch.
_BATCH = 1000


class _NotSavedError(Exception):
    """A request would have to be sent."""


class _SavedReplies:
    """A model that gives the replies in the cache, and sends nothing."""

    window = 1
    identity: Mapping[str, JsonValue] = {}

    def __init__(self, handle: ModelHandle) -> None:
        self.name = handle.label
        self._handle = handle

    async def ask(self, request: Request) -> Reply:
        if not self._handle.has_reply(request):
            raise _NotSavedError
        return await (await self._handle.open()).ask(request)

    async def close(self) -> None:
        """The session closes the model behind it."""


class Forecaster:
    """Follows the saved replies as far as they go. After that it assumes that every model approves.

    The calls are in the session's forecast once the `with` block ends.
    """

    window = 1

    def __init__(self, session: Session, pool: Pool, seed: int) -> None:
        self._handles = {spec: session.model(spec) for spec in pool.specs}
        self._pool = pool
        self._tasks = pool.tasks
        self._seed = seed
        self._saved = PoolRewriter(list(map(_SavedReplies, self._handles.values())), pool.quorum, self._tasks, seed)
        self._unscreened: set[str] = set()
        self._batches: defaultdict[tuple[str, int], list[Request]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for spec, reply_tokens in list(self._batches):
            self._flush(spec, reply_tokens)

    async def screen(self, item: Item) -> Screening:
        with suppress(_NotSavedError):
            return await self._saved.screen(item)
        self._unscreened.add(item.id)
        if len(item.options) == 1:
            writer, _ = seating(self._pool.specs, item, "distractors", self._seed)
            self._expect(writer, self._tasks.distract(item), WRONG_OPTIONS * _TOKENS_PER_OPTION)
            return Screening(True, "supposed", completed=with_options(item, _PLACEHOLDER_OPTIONS, writer))
        request = self._tasks.screen(item)
        for spec in voting_order(self._pool.specs, item)[: self._pool.quorum]:
            self._expect(spec, request, _TOKENS_PER_VERDICT)
        return Screening(True, "supposed")

    async def rewrite(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        for format in reversed(formats):
            if item.id not in self._unscreened:
                with suppress(_NotSavedError):
                    await self._saved.rewrite(item, [format])
                    continue
            self._expect_format(item, format)
        return {}

    def _expect_format(self, item: Item, format: str) -> None:
        writer, reviewers = seating(self._pool.specs, item, format, self._seed)
        plan = FORMATS[format].plan(item, self._seed)
        # A paraphrase is about as long as its source. Rounding to tens lets many requests share one batch.
        source_tokens = estimate_tokens(item.question.removeprefix(self._tasks.context(item)))
        written = len(plan) * int(round(source_tokens, -1))
        self._expect(writer, self._tasks.rewrite(item, format, plan), written)
        review = self._tasks.review(item, format, [replace(draft, question=item.question) for draft in plan])
        for spec in reviewers[: majority(len(reviewers))]:
            self._expect(spec, review, len(plan) * _TOKENS_PER_VERDICT)

    def _expect(self, spec: str, request: Request, reply_tokens: int) -> None:
        self._batches[spec, reply_tokens].append(request)
        if len(self._batches[spec, reply_tokens]) == _BATCH:
            self._flush(spec, reply_tokens)

    def _flush(self, spec: str, reply_tokens: int) -> None:
        self._handles[spec].expect(self._batches.pop((spec, reply_tokens)), reply_tokens=reply_tokens)
