"""A run's outcomes as one array, and what follows from it for each item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, get_args

import numpy as np
from numpy.typing import NDArray

from formatmix.core.records import LETTERS, PARAPHRASES, Item, Outcome, Response, RunShape, Variant
from formatmix.formats import FORMATS

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
CORRECT, INCORRECT, ERROR = (OUTCOMES.index(name) for name in ("correct", "incorrect", "error"))
NOT_ASKED = -1
PICKS = (*LETTERS, "true", "false")
NO_PICK = -1

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def majority(paraphrases: int) -> int:
    """How many correct replies solve a format."""
    return paraphrases // 2 + 1


def framed_ids(variants: Iterable[Variant]) -> frozenset[str]:
    """The items that have a variant that only quotes the question in a template."""
    return frozenset(variant.item_id for variant in variants if variant.origin.frame)


class GradedRun(Protocol):
    """What scoring needs of a stored run."""

    @property
    def shape(self) -> RunShape: ...

    def items(self) -> Iterable[Item]: ...

    def variants(self) -> Iterable[Variant]: ...

    def responses(self) -> Iterable[Response]: ...


@dataclass(frozen=True)
class Scores:
    """Array names end in their axes: i for item, f for format, s for sample, p for paraphrase.

    Each sample is scored as a run of its own, so that a figure means the same with one sample as with many.
    """

    items: tuple[Item, ...]
    formats: tuple[str, ...]
    outcome_ifp: NDArray[np.int8]
    """An index into OUTCOMES, or NOT_ASKED. The last axis holds the first sample's paraphrases, then the next's."""
    unsure_ifp: Flags
    lazy: bool = False
    samples: int = 1
    framed: frozenset[str] = frozenset()
    """The ids of the items that are quoted in a template."""
    picked_ifp: NDArray[np.int8] | None = None
    """An index into PICKS, or NO_PICK. Read it through `picks_ifp`."""
    tokens_ifp: NDArray[np.int32] | None = None
    """The length of each reply in tokens."""

    @classmethod
    def tally(
        cls,
        items: Iterable[Item],
        responses: Iterable[Response],
        *,
        formats: Sequence[str] | None = None,
        paraphrases: int = PARAPHRASES,
        lazy: bool = False,
        samples: int = 1,
        framed: frozenset[str] = frozenset(),
    ) -> Self:
        items, formats = tuple(items), tuple(FORMATS if formats is None else formats)
        row = {item.id: number for number, item in enumerate(items)}
        outcome_ifp = np.full((len(items), len(formats), samples * paraphrases), NOT_ASKED, np.int8)
        unsure_ifp = np.zeros(outcome_ifp.shape, np.bool_)
        picked_ifp = np.full(outcome_ifp.shape, NO_PICK, np.int8)
        tokens_ifp = np.zeros(outcome_ifp.shape, np.int32)
        for response in responses:
            place = (response.sample or 0) * paraphrases + response.paraphrase
            cell = row[response.item_id], formats.index(response.format), place
            outcome_ifp[cell] = OUTCOMES.index(response.outcome)
            unsure_ifp[cell] = not response.sure and response.outcome != "error"
            tokens_ifp[cell] = response.completion_tokens
            if response.picked in PICKS:
                picked_ifp[cell] = PICKS.index(response.picked)
        return cls(items, formats, outcome_ifp, unsure_ifp, lazy, samples, framed, picked_ifp, tokens_ifp)

    @classmethod
    def of(cls, run: GradedRun, framed: frozenset[str] | None = None) -> Self:
        """A caller that knows the `framed` items saves reading the variants."""
        if framed is None:
            framed = framed_ids(run.variants())
        return cls.tally(run.items(), run.responses(), **run.shape._asdict(), framed=framed)

    def _indexed(self, index: tuple[Any, ...]) -> Self:
        """The same scores, with the index applied to each array."""
        arrays = {
            name: array[index] for name, array in vars(self).items() if name.endswith("_ifp") and array is not None
        }
        return replace(self, **arrays)

    def where(self, keep_i: Flags | Sequence[bool]) -> Self:
        """The scores of some items, such as those of one subject."""
        rows = np.flatnonzero(keep_i)
        items = tuple(self.items[row] for row in rows)
        return replace(self._indexed((rows,)), items=items)

    def in_formats(self, formats: Sequence[str]) -> Self:
        """The scores in these formats alone, of the items that have them all."""
        columns = [self.formats.index(name) for name in formats]
        narrowed = replace(self._indexed((slice(None), columns)), formats=tuple(formats))
        return narrowed.where(narrowed.full_i)

    @property
    def paraphrases(self) -> int:
        return int(self.outcome_ifp.shape[2]) // self.samples

    @property
    def needed(self) -> int:
        return majority(self.paraphrases)

    def by_sample(self, flag_ifp: Flags) -> Flags:
        """The same flags, with the axes ifsp."""
        return flag_ifp.reshape(len(self.items), len(self.formats), self.samples, self.paraphrases)

    def enough_ifs(self, flag_ifp: Flags) -> Flags:
        """Where the flagged replies are enough to solve a format."""
        return np.asarray(self.by_sample(flag_ifp).sum(axis=3) >= self.needed)

    @cached_property
    def asked_if(self) -> Flags:
        """The formats that each item has."""
        asked_if = np.ones((len(self.items), len(self.formats)), np.bool_)
        for row, item in enumerate(self.items):
            if item.formats is not None:
                asked_if[row] = [name in item.formats for name in self.formats]
        return asked_if

    @property
    def full_i(self) -> Flags:
        """The items that have every format."""
        return np.asarray(self.asked_if.all(axis=1))

    @property
    def correct_ifp(self) -> Flags:
        return np.asarray(self.outcome_ifp == CORRECT)

    @property
    def picks_ifp(self) -> NDArray[np.int8]:
        """The option or verdict that each reply settles on, where that is known."""
        return np.full_like(self.outcome_ifp, NO_PICK) if self.picked_ifp is None else self.picked_ifp

    @property
    def graded_ifp(self) -> Flags:
        return np.asarray((self.outcome_ifp != ERROR) & (self.outcome_ifp != NOT_ASKED))

    @property
    def solved_ifs(self) -> Flags:
        return self.enough_ifs(self.correct_ifp)

    @property
    def solved_if(self) -> Flags:
        """With several samples, solved in most of them. That serves to show an item; figures use every sample."""
        return np.asarray(self.solved_ifs.sum(axis=2) >= majority(self.samples))

    @property
    def pass_all_i(self) -> Floats:
        """For each item, the share of its samples that solve every format."""
        return np.asarray(self.solved_ifs.all(axis=1).mean(axis=1))

    @property
    def settled_if(self) -> Flags:
        """Where no missing reply could change whether the format is solved, or the item lacks the format."""
        at_best_ifs = self.enough_ifs(self.correct_ifp | ~self.graded_ifp)
        return np.asarray((at_best_ifs == self.solved_ifs).all(axis=2) | ~self.asked_if)

    @property
    def settled_i(self) -> Flags:
        """The items that no failed request leaves open."""
        return np.asarray(self.settled_if.all(axis=1))

    @property
    def scored_i(self) -> Flags:
        """The items that count in the figures across every format."""
        return self.settled_i & self.full_i

    @property
    def readable_i(self) -> Flags:
        """Items with enough readable answers, right or wrong, to solve every format."""
        return np.asarray(self.enough_ifs(np.isin(self.outcome_ifp, (CORRECT, INCORRECT))).all(axis=(1, 2)))

    @cached_property
    def chance_if(self) -> Floats:
        """The probability that a uniform guess at one paraphrase is right. NaN in a format that is not installed."""
        known = [FORMATS.get(name) for name in self.formats]
        chances = [[format.chance(item) if format else np.nan for format in known] for item in self.items]
        return np.array(chances, np.float64).reshape(len(self.items), len(self.formats))
