"""The interface by which a build screens and rewrites items, and the rewriter that uses rules alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, get_args

from formatmix.core.records import FrameKind, Item, Origin
from formatmix.corpus import rules
from formatmix.corpus.wrong_options import WrongOptions
from formatmix.formats import Draft, UnfitError
from formatmix.prompts.voting import Ballot

Paraphrases = dict[str, tuple[tuple[Draft, Origin], ...]]
"""By format, each paraphrase with its origin."""

_BY_RULES = {frame: Origin(writer="rules", frame=frame) for frame in (None, *get_args(FrameKind))}


class RejectedError(Exception):
    """An item is rejected for good. The reason is a phrase that many items share, then perhaps a colon and a detail."""

    def __init__(self, stage: str, reason: str) -> None:
        super().__init__(reason)
        self.stage = stage
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Screening:
    keep: bool | None
    """None where failed calls left the vote open."""
    reason: str
    ballots: tuple[Ballot, ...] = ()
    completed: Item | None = None
    """An item that had only its answer, with the wrong options that it was given."""


class Rewriter(Protocol):
    @property
    def window(self) -> int:
        """How many items to work on at once."""

    async def screen(self, item: Item) -> Screening:
        """Whether the item can be asked in every format."""

    async def rewrite(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        """Write a screened item. Raise RejectedError, or RequestError where a repeat may yet succeed."""


def by_rules(drafts: Mapping[str, Sequence[Draft]]) -> Paraphrases:
    return {name: tuple((draft, _BY_RULES[draft.frame]) for draft in each) for name, each in drafts.items()}


def uses_template(paraphrases: Paraphrases) -> bool:
    """Whether any paraphrase only quotes the question in a fixed template, which is a weaker change of format."""
    return any(origin.frame == "quoted" for each in paraphrases.values() for _, origin in each)


class RuleRewriter:
    window = 1

    def __init__(self, bank: Sequence[Item], seed: int) -> None:
        self._seed = seed
        self._wrong_options = WrongOptions(bank, seed)
        # The rules screen an item by rewriting it, and a build asks for that rewriting next.
        self._latest: tuple[Item, rules.Drafts] | None = None

    async def screen(self, item: Item) -> Screening:
        completed = None
        if len(item.options) == 1 and not (completed := self._wrong_options.complete(item)):
            return Screening(False, "no other answer of the bank can be a wrong option")
        try:
            self._drafts(completed or item)
        except UnfitError as error:
            return Screening(False, str(error), completed=completed)
        return Screening(True, "the rules can write it in every format", completed=completed)

    async def rewrite(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        try:
            drafts = self._drafts(item)
        except UnfitError as error:
            raise RejectedError("screen", str(error)) from None
        return by_rules({name: drafts[name] for name in formats})

    def _drafts(self, item: Item) -> rules.Drafts:
        if self._latest is None or self._latest[0] is not item:
            self._latest = item, rules.rewrite(item, self._seed)
        return self._latest[1]
