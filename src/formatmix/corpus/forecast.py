"""What a pool would be asked, for --dry-run."""

from collections.abc import Sequence
from dataclasses import replace

from formatmix.corpus.pool import Pool, seating, voting_order
from formatmix.corpus.rewriter import Paraphrases, Screening
from formatmix.corpus.tasks import Tasks
from formatmix.formats import FORMATS
from formatmix.models.session import Session
from formatmix.records import Item
from formatmix.voting import majority

_TOKENS_PER_VERDICT = 45
_BYTES_PER_TOKEN = 4


class Forecaster:
    """Stands in for a pool in which every model approves, and adds each call to the session's forecast."""

    window = 1

    def __init__(self, session: Session, pool: Pool, seed: int) -> None:
        self._session = session
        self._pool = pool
        self._tasks = Tasks(pool.prompts)
        self._seed = seed

    async def screen(self, item: Item) -> Screening:
        request = self._tasks.screen(item)
        for spec in voting_order(self._pool.specs, item)[: self._pool.quorum]:
            self._session.expect(spec, [request], reply_tokens=_TOKENS_PER_VERDICT)
        return Screening(True, "supposed")

    async def rewrite(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        for format in formats:
            writer, reviewers = seating(self._pool.specs, item, format, self._seed)
            plan = FORMATS[format].plan(item, self._seed)
            written = len(plan) * (len(item.question.encode()) // _BYTES_PER_TOKEN + 10)
            self._session.expect(writer, [self._tasks.rewrite(item, format, plan)], reply_tokens=written)
            review = self._tasks.review(item, format, [replace(draft, question=item.question) for draft in plan])
            for spec in reviewers[: majority(len(reviewers))]:
                self._session.expect(spec, [review], reply_tokens=len(plan) * _TOKENS_PER_VERDICT)
        return {}
