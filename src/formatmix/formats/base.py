"""What every format provides."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Protocol

from formatmix.core.records import LETTERS, FrameKind, Item
from formatmix.core.text import identity

ReplyKind = Literal["choice", "truth", "text"]


class UnfitError(Exception):
    """An item cannot be put in every format. The message is the reason recorded with it."""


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


def distractors(item: Item) -> tuple[str, ...]:
    """The distinct wrong options. An option that only repeats the gold answer is left out."""
    also_right = (item.options[LETTERS.index(letter)] for letter in item.also_right or ())
    return _distractors(item.options, (item.gold, *also_right, *(item.aliases or ())))


@lru_cache(maxsize=64)
def _distractors(options: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
    distinct = {identity(option): option for option in options}
    for answer in right:
        distinct.pop(identity(answer), None)
    return tuple(distinct.values())
