"""A reply in the making, and the choice of its next token. The engine and the plain path share both."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from formatmix.hashing import draw
from formatmix.models.protocol import Request


@dataclass(eq=False, slots=True)
class Completion:
    key: int
    request: Request
    prompt: list[int]
    limit: int
    """The most tokens that the reply may have."""
    stop_ids: frozenset[int]
    reply: list[int] = field(default_factory=list)

    @property
    def length(self) -> int:
        """The most tokens that prompt and reply can come to."""
        return len(self.prompt) + self.limit

    @property
    def greedy(self) -> bool:
        return self.request.temperature <= 0

    @property
    def stopped(self) -> bool:
        return bool(self.reply) and self.reply[-1] in self.stop_ids

    @property
    def done(self) -> bool:
        return self.stopped or len(self.reply) >= self.limit

    def sample(self, logits: Tensor) -> int:
        """Draw the next token. The draw depends on the request and the position, and on nothing else in the batch."""
        chances = torch.softmax(logits.double() / self.request.temperature, dim=-1)
        if self.request.top_p < 1:
            ranked = chances.sort(descending=True).values
            last = int((ranked.cumsum(0) < self.request.top_p).sum().clamp(max=len(ranked) - 1))
            chances = chances * (chances >= ranked[last])
        # A race of exponential clocks: rounding in the logits changes the winner only where two nearly tie.
        seed = int(draw(self.request.prompt, self.request.sample, len(self.reply)) * 2**52)
        clocks = torch.empty_like(chances).exponential_(generator=torch.Generator(logits.device).manual_seed(seed))
        return int((chances / clocks).argmax())
