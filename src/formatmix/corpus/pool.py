"""The paper's pipeline: a pool of models votes on each item, rewrites it, and reviews and repairs the rewriting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import TYPE_CHECKING, TypeVar

from formatmix.core.errors import InputError
from formatmix.core.hashing import shuffled
from formatmix.core.records import Item, Origin
from formatmix.core.text import tidy
from formatmix.corpus.checks import clean, faults, finish
from formatmix.corpus.rewriter import Paraphrases, RejectedError, Rewriter, RuleRewriter, Screening
from formatmix.corpus.rules_and_pool import RulesAndPool
from formatmix.corpus.settings import ScreenSettings
from formatmix.corpus.tasks import Refusal, Reviews, Tasks, Vote, Writing, WrongAnswers
from formatmix.corpus.wrong_options import with_options
from formatmix.formats import FORMATS, Draft, distractors
from formatmix.languages.wording import wording
from formatmix.models.protocol import Model, RequestError
from formatmix.prompts import Prompts, ask_json
from formatmix.prompts.voting import Opinions, Tally, distinct_voters, majority, vote

if TYPE_CHECKING:
    from formatmix.models.session import Session

ROUNDS = 3
FULL_POOL = 4
"""A writer, two reviewers and an arbiter."""
_MAX_WINDOW = 4096

T = TypeVar("T")


@dataclass(frozen=True)
class Pool:
    """A pool's settings, checked. It holds no model."""

    specs: list[str]
    quorum: int
    prompts: Prompts
    writes_all: bool

    @classmethod
    def of(cls, settings: ScreenSettings) -> "Pool | None":
        """None where no model is named, and the rules do the work."""
        members, templates, quorum = (
            distinct_voters(settings.pool, "--pool"),
            Prompts(settings.prompts),
            settings.quorum,
        )
        if not members:
            if quorum is not None or settings.pool_writes_all:
                raise InputError(f"{'--pool-writes-all' if quorum is None else '--quorum'} needs a --pool")
            return None
        if quorum is not None and not 1 <= quorum <= len(members):
            raise InputError(f"--quorum must be between 1 and the pool's size, {len(members)}, not {quorum}")
        return cls(members, quorum or ceil(0.75 * len(members)), templates, settings.pool_writes_all)

    @property
    def tasks(self) -> Tasks:
        return Tasks(self.prompts, keeps_context=not self.writes_all)

    async def open(self, session: "Session", seed: int) -> "PoolRewriter":
        return PoolRewriter([await session.model(spec).open() for spec in self.specs], self.quorum, self.tasks, seed)

    def with_rules(self, members: Rewriter, bank: Sequence[Item], seed: int) -> Rewriter:
        """The rewriter that a build uses. `members` is the open pool, or the forecaster of a dry run."""
        return members if self.writes_all else RulesAndPool(RuleRewriter(bank, seed), members, seed)


def voting_order(members: Sequence[T], item: Item) -> list[T]:
    """Each item starts with a different voter, which spreads the load. The order cannot change a decision."""
    return shuffled(members, "voters", item.question)


def seating(members: Sequence[T], item: Item, format: str, seed: int) -> tuple[T, list[T]]:
    """The writer and the reviewers. A third reviewer is the arbiter, asked only where the first two disagree."""
    writer, *others = shuffled(members, seed, "writer", item.question, format)
    if len(others) >= 2:
        return writer, [*others, writer][: FULL_POOL - 1]
    # Reviews are decoded greedily, so a model that reviewed twice would only repeat itself.
    return writer, others or [writer]


class PoolRewriter:
    def __init__(self, members: Sequence[Model], quorum: int, tasks: Tasks, seed: int) -> None:
        self._members = members
        self._quorum = quorum
        self._tasks = tasks
        self._seed = seed

    @property
    def window(self) -> int:
        """Enough items that, while some wait for a slow member, the others still have work."""
        windows = [member.window for member in self._members]
        return max(min(2 * sum(windows), _MAX_WINDOW), *windows)

    async def screen(self, item: Item) -> Screening:
        if len(item.options) == 1:
            return await self._complete(item)
        if not distractors(item):
            return Screening(False, "no option differs from the answer")
        request = self._tasks.screen(item)

        async def ask(voter: Model, _: list[int]) -> Opinions:
            return [(await ask_json(voter, request, Vote)).opinion]

        [tally] = await vote(voting_order(self._members, item), self._quorum, ask)
        return Screening(tally.decision, tally.reason, tally.ballots)

    async def rewrite(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        if wording(item.lang).referring_option.search(tidy(item.gold)):
            raise RejectedError("rewrite", "the answer refers to other options")
        # One format at a time, those furthest from the source first, so that little is spent on an item that is lost.
        return {name: await self._write_format(item, name) for name in reversed(formats)}

    async def _complete(self, item: Item) -> Screening:
        """An item with only an answer needs wrong options. It needs no vote, since its bank asks it without any."""
        writer, _ = seating(self._members, item, "distractors", self._seed)
        try:
            reply = await ask_json(writer, self._tasks.distract(item), WrongAnswers)
        except RequestError as error:
            return Screening(None, str(error))
        if completed := with_options(item, (clean(item, text) for text in reply.wrong), writer.name):
            return Screening(True, "its bank asks it without options", completed=completed)
        return Screening(False, "the pool wrote no usable wrong option")

    async def _write_format(self, item: Item, format: str) -> tuple[tuple[Draft, Origin], ...]:
        """Write, check and review one format's paraphrases. Refused ones go back to the writer with the reasons."""
        writer, reviewers = seating(self._members, item, format, self._seed)
        plan = FORMATS[format].plan(item, self._seed)
        kept: dict[int, tuple[Draft, Origin]] = {}
        refused: list[Refusal] = []
        for rounds_left in reversed(range(ROUNDS)):
            missing = {number: draft for number, draft in enumerate(plan) if number not in kept}
            settled = [draft.question for draft, _ in kept.values()]
            request = self._tasks.rewrite(item, format, list(missing.values()), settled, refused)
            texts = iter((await ask_json(writer, request, Writing)).paraphrases)
            candidates: dict[int, Draft] = {}
            for number, planned in missing.items():
                draft = replace(planned, question=finish(item, format, next(texts, ""), self._tasks.context(item)))
                siblings = [*settled, *(candidate.question for candidate in candidates.values())]
                if found := faults(item, format, draft, siblings):
                    refused.append(Refusal(draft.question, "; ".join(found)))
                else:
                    candidates[number] = draft
            if not rounds_left and len(candidates) < len(missing):
                raise RejectedError("rewrite", f"the {format} paraphrases failed the checks: {refused[-1].reason}")
            tallies = await self._review(item, format, list(candidates.values()), reviewers, last=not rounds_left)
            for (number, draft), tally in zip(candidates.items(), tallies, strict=True):
                if tally.decision:
                    accepted_by = tuple(ballot.voter for ballot in tally.cast(True))
                    kept[number] = draft, Origin(writer=writer.name, accepted_by=accepted_by)
                elif tally.decision is False:
                    reasons = dict.fromkeys(ballot.reason for ballot in tally.cast(False))
                    refused.append(Refusal(draft.question, "; ".join(filter(None, reasons)) or "no reason given"))
            if len(kept) == len(plan):
                return tuple(kept[number] for number in range(len(plan)))
        raise RejectedError("review", f"the reviewers refused the {format} paraphrases: {refused[-1].reason}")

    async def _review(
        self, item: Item, format: str, drafts: list[Draft], reviewers: Sequence[Model], *, last: bool
    ) -> list[Tally]:
        """In the `last` round one refusal loses the item, so the other drafts may be left undecided."""

        async def ask(reviewer: Model, numbers: list[int]) -> Opinions:
            request = self._tasks.review(item, format, [drafts[number] for number in numbers])
            reply = await ask_json(reviewer, request, Reviews, lambda reply: len(reply.reviews) == len(numbers))
            return [(review.accept, review.reason) for review in reply.reviews]

        tallies = await vote(reviewers, majority(len(reviewers)), ask, questions=len(drafts), all_or_nothing=last)
        undecided = [tally for tally in tallies if tally.decision is None]
        if undecided and not (last and any(tally.decision is False for tally in tallies)):
            raise RequestError(undecided[0].reason)
        return tallies
