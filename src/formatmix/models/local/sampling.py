"""A reply in the making, and the choice of its next token. The engine and the plain path share both."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from formatmix.core.hashing import draw
from formatmix.models.local.schemas import Constraint
from formatmix.models.protocol import Request


@dataclass(eq=False, slots=True)
class Completion:
    key: int
    request: Request
    prompt: list[int]
    limit: int
    """The most tokens that the reply may have."""
    stop_ids: frozenset[int]
    constraint: Constraint | None = None
    candidates: dict[int, str] = field(default_factory=dict)
    """The tokens whose probabilities the request wants, each with the word that it spells."""
    reply: list[int] = field(default_factory=list)
    next_tokens: tuple[tuple[str, float], ...] = ()
    """Those words with their probabilities, once the model has read the prompt."""

    @property
    def length(self) -> int:
        """The most tokens that prompt and reply can come to."""
        return len(self.prompt) + self.limit

    @property
    def takes_likeliest(self) -> bool:
        """Whether the next token is simply the likeliest one, so that nobody needs to see its logits."""
        return self.request.temperature <= 0 and self.constraint is None and not self.candidates

    @property
    def stopped(self) -> bool:
        return bool(self.reply) and self.reply[-1] in self.stop_ids

    @property
    def done(self) -> bool:
        return self.stopped or len(self.reply) >= self.limit

    def choose(self, logits: Tensor) -> int:
        """The next token. It depends on the request and the position, and on nothing else in the batch."""
        if self.candidates:
            probabilities = logits.float().softmax(-1)[list(self.candidates)].tolist()
            self.next_tokens = tuple(zip(self.candidates.values(), probabilities, strict=True))
            return int(logits.argmax())
        scores = logits.float().cpu().numpy()
        if self.constraint:
            scores = self.constraint.restrict(scores)
        return int(scores.argmax()) if self.request.temperature <= 0 else self._sample(scores)

    def append(self, token: int) -> None:
        self.reply.append(token)
        if self.constraint and not self.stopped:
            self.constraint.advance(self.reply)

    def _sample(self, logits: NDArray[np.float32]) -> int:
        weights = np.exp((logits - logits.max()) / self.request.temperature)
        if self.request.top_p < 1:
            ranked = np.sort(weights)[::-1]
            totals = ranked.cumsum(dtype=np.float64)
            weights[weights < ranked[totals.searchsorted(self.request.top_p * totals[-1])]] = 0
        # A race of exponential clocks: rounding in the logits changes the winner only where two nearly tie.
        seed = int(draw(self.request.prompt, self.request.sample, len(self.reply)) * 2**52)
        return int((weights / np.random.default_rng(seed).standard_exponential(len(weights))).argmax())
