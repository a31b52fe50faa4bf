"""A reply in the making. The engine and the plain path share it."""

from dataclasses import dataclass, field

from formatmix.core.hashing import digest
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
    done: bool = False
    """Whether the reply has stopped, or has reached its limit."""
    temperature: float = field(init=False)
    """Zero where the next token is not sampled."""
    takes_likeliest: bool = field(init=False)
    """Whether the next token is simply the likeliest one, so that nobody needs to see its logits."""
    seed: int = field(init=False)
    """With the position, it decides each sampled token."""

    def __post_init__(self) -> None:
        self.temperature = 0.0 if self.candidates else max(0.0, self.request.temperature)
        self.takes_likeliest = not (self.temperature or self.constraint or self.candidates)
        # Fifteen hexadecimal digits fit a signed 64-bit number.
        self.seed = int(digest(self.request.prompt, self.request.sample)[:15], 16)

    @property
    def length(self) -> int:
        """The most tokens that prompt and reply can come to."""
        return len(self.prompt) + self.limit

    @property
    def stopped(self) -> bool:
        return bool(self.reply) and self.reply[-1] in self.stop_ids

    def append(self, token: int) -> None:
        self.reply.append(token)
        is_stop = token in self.stop_ids
        self.done = is_stop or len(self.reply) >= self.limit
        if self.constraint and not is_stop:
            self.constraint.advance(self.reply)
