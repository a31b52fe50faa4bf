"""Checks that a served model is still the one whose replies are in the cache.

The cache knows a served model only by its URL and name, and a team may put new weights behind that name. So before
cached replies are used, a few of their prompts are asked again. A different reply alone proves nothing, because
servers sample and are not deterministic even at temperature 0. The prompts whose replies differ are therefore asked
once more. If the model is unchanged, the three replies are exchangeable, and the cached one is no more likely than
the others to be the odd one out. If it nearly always is, the model has changed.
"""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from rapidfuzz.distance import Indel

from formatmix.core.errors import FormatmixError, InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log
from formatmix.models.next_token import ask_model
from formatmix.models.protocol import BudgetError, Model, Reply, Request, RequestError

MOST_CALLS = 16

# The first prompts leave half of the calls for a second look. If few replies differ, a few more prompts are tried.
_FIRST_PROMPTS = 8
_MOST_PROMPTS = 12
_SUSPICIOUS_DIFFERENCES = 4
_FEWEST_SECOND_LOOKS = MOST_CALLS - _MOST_PROMPTS
_MOST_SECOND_LOOKS = MOST_CALLS - _FIRST_PROMPTS
_TOLERATED_ABSTENTIONS = 2
_GLARING_DIFFERENCES = 7
_VOTES_IF_GLARING = 5
# Rounding makes a long reply drift sooner or later, so only its beginning is compared.
_CHARACTERS_COMPARED = 80
_NOTABLE_PROBABILITY = 0.1
_SECONDS_TO_GATHER = 0.02


class ModelChangedError(InputError):
    """A served model no longer gives the replies that the cache holds for it."""


class _NoReplyError(Exception):
    """The server answered none of the prompts."""


@dataclass(slots=True)
class _Sample:
    request: Request
    cached: str
    new: str = ""

    def distance(self, one: str, other: str) -> float:
        """How far apart two replies to this request are, from 0 to 1."""
        if self.request.candidates:
            pairs = zip(json.loads(one), json.loads(other), strict=True)
            largest_gap: float = max(abs(first - second) for first, second in pairs)
            return largest_gap if largest_gap > _NOTABLE_PROBABILITY else 0.0
        return Indel.normalized_distance(one.strip()[:_CHARACTERS_COMPARED], other.strip()[:_CHARACTERS_COMPARED])

    @property
    def differs(self) -> bool:
        return self.distance(self.cached, self.new) > 0

    def vote(self, second_look: str) -> int:
        """1 if the cached reply is the odd one of the three, 0 if the second look takes no side, and otherwise -1."""
        to_new, to_cached = self.distance(second_look, self.new), self.distance(second_look, self.cached)
        if to_new == to_cached:
            return 0
        return 1 if to_new < min(to_cached, self.distance(self.cached, self.new)) else -1


def _prove_a_change(votes: Sequence[int], differences: int) -> bool:
    """The thresholds trade false alarms on a noisy server against missed changes. `docs/models.md` gives both rates."""
    if differences >= _GLARING_DIFFERENCES:
        # The new model's server may be noisy too, so a vote may go astray.
        return sum(votes) >= _VOTES_IF_GLARING
    shows_noise = -1 in votes
    return not shows_noise and sum(votes) >= max(len(votes) - _TOLERATED_ABSTENTIONS, _FEWEST_SECOND_LOOKS)


class Recheck:
    """The check of one model's cached replies during one stage.

    The cache holds no prompts, so the sample is drawn from the requests that the stage finds in it. They wait until
    the check is over, and so do requests for new replies.

    Args:
        name: The model, as messages name it.
        connect: Opens the model without the cache in front of it.
        max_calls: The command's cap on calls. The check leaves half of them, so that a capped command makes progress.
        on_change: Called before ModelChangedError is raised.
    """

    def __init__(
        self, name: str, connect: Callable[[], Model], max_calls: int | None, on_change: Callable[[], None]
    ) -> None:
        self._name, self._connect, self._on_change = name, connect, on_change
        self._most_prompts = _MOST_PROMPTS if max_calls is None else min(_MOST_PROMPTS, max_calls // 2)
        self._model: Model | None = None
        self._calls = 0
        self._candidates: list[_Sample] = []
        self._compared: list[_Sample] = []
        self._is_over = False
        self._has_failed = False
        self._is_postponed = False
        self._round: asyncio.Task[None] | None = None

    async def before_using(self, request: Request, cached: Reply) -> None:
        """Raise ModelChangedError if the cached reply should not be used."""
        wants_more = not self._is_over and self._calls < self._most_prompts
        if wants_more and not self._is_postponed:
            self._candidates.append(_Sample(request, cached.text))
            self._start_round()
        await self.wait()

    async def before_saving(self) -> None:
        """A new reply has come. If the server was down during the check, it is back, and may hold other weights."""
        await self.wait()
        if self._is_postponed and not self._is_over:
            self._is_postponed = False
            self._start_round()
        await self.wait()

    async def wait(self) -> None:
        """Return once no check is under way. After a change was found, every caller gets the error."""
        if self._round:
            await asyncio.shield(self._round)

    async def close(self) -> None:
        if self._round:
            self._round.cancel()
            await asyncio.gather(self._round, return_exceptions=True)
        await self._disconnect()

    async def _disconnect(self) -> None:
        model, self._model = self._model, None
        if model:
            await model.close()

    def _start_round(self) -> None:
        if self._round is None or self._round.done():
            self._round = asyncio.create_task(self._check_candidates())

    async def _check_candidates(self) -> None:
        # The stage's other requests are looked up meanwhile, so the sample can span many items.
        await asyncio.sleep(_SECONDS_TO_GATHER)
        self._candidates.sort(key=lambda sample: digest(sample.request.all_text, sample.request.sample))
        try:
            while samples := self._next_samples():
                await self._compare(samples)
            if self._is_suspicious:
                await self._take_second_looks()
        except _NoReplyError as error:
            self._postpone(error)
            # That connection has given its server up for good.
            await self._disconnect()

    def _next_samples(self) -> list[_Sample]:
        if self._is_suspicious:
            return []
        # After the first prompts, only as many are asked as could make the case, which saves calls for second looks.
        wanted = max(_FIRST_PROMPTS - len(self._compared), _SUSPICIOUS_DIFFERENCES - len(self._differing))
        allowed = self._most_prompts - self._calls
        return self._candidates[: min(wanted, allowed)]

    async def _compare(self, samples: Sequence[_Sample]) -> None:
        texts = await self._ask_all(samples)
        self._calls += len(samples)
        del self._candidates[: len(samples)]
        for sample, text in zip(samples, texts, strict=True):
            if text is not None:
                sample.new = text
                self._compared.append(sample)

    @property
    def _differing(self) -> list[_Sample]:
        return [sample for sample in self._compared if sample.differs]

    @property
    def _is_suspicious(self) -> bool:
        """Where the stage has few cached replies, it is enough that all of them differ."""
        differences = len(self._differing)
        return differences >= _SUSPICIOUS_DIFFERENCES or 2 <= differences == len(self._compared)

    async def _take_second_looks(self) -> None:
        differing = self._differing
        samples = list(islice(cycle(differing), min(MOST_CALLS - self._calls, _MOST_SECOND_LOOKS)))
        texts = await self._ask_all(samples)
        self._is_over = True
        votes = [sample.vote(text) for sample, text in zip(samples, texts, strict=True) if text is not None]
        if _prove_a_change(votes, len(differing)):
            self._on_change()
            raise ModelChangedError(
                f"{self._name} is no longer the model whose replies are in the cache: it now answers "
                f"{len(differing)} of {len(self._compared)} cached prompts differently, and consistently so. "
                "To ask the new model, give it a `revision` in formatmix.toml, or add --fresh. "
                "If you know that the weights are the same, add --trust-cache"
            )

    def _postpone(self, error: _NoReplyError) -> None:
        """Replies that are all cached stay usable after their server is shut down. The check is tried once more."""
        self._is_postponed = True
        self._is_over = self._has_failed
        if not self._has_failed and not isinstance(error.__cause__, BudgetError):
            log.warning("%s. Its cached replies are used without checking that it still gives them", error)
        self._has_failed = True

    async def _ask_all(self, samples: Sequence[_Sample]) -> list[str | None]:
        """The new reply to each sample, or None where its request failed."""
        outcomes = await asyncio.gather(*(self._ask(sample.request) for sample in samples))
        failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        if len(failures) == len(outcomes):
            raise _NoReplyError(str(failures[0])) from failures[0]
        return [outcome if isinstance(outcome, str) else None for outcome in outcomes]

    async def _ask(self, request: Request) -> str | Exception:
        self._model = self._model or self._connect()
        try:
            return (await ask_model(self._model, request)).text
        except (RequestError, FormatmixError) as error:
            return error
