"""What every format provides."""

from dataclasses import dataclass
from typing import Literal, Protocol

from formatmix.core.records import FrameKind, Item

ReplyKind = Literal["choice", "truth", "text"]


@dataclass(frozen=True, slots=True)
class Draft:
    """One paraphrase before it has a prompt. A format plans all but `question`, which a rewriter writes."""

    answer: str
    """A letter, `true` or `false`, or the gold text."""
    question: str = ""
    options: tuple[str, ...] | None = None
    """The options in the order shown."""
    claim: str | None = None
    """The option that a statement asserts to be the answer."""
    frame: FrameKind | None = None


class Format(Protocol):
    name: str
    reply: ReplyKind
    """What a reply consists of, which decides how it is graded."""

    def plan(self, item: Item, seed: int) -> tuple[Draft, ...]:
        """The answer, options and claim of each paraphrase, varied so that one fixed guess cannot solve the format."""

    def problems(self, item: Item, draft: Draft) -> list[str]:
        """What is wrong with a written draft, in words that a rewriter can act on."""

    def chance(self, item: Item) -> float:
        """The probability that a uniform guess at one paraphrase is right."""
