"""A run's outcomes as one array, and what follows from it for each item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, get_args

import numpy as np
from numpy.typing import NDArray

from formatmix.folders import Run
from formatmix.formats import FORMATS
from formatmix.records import PARAPHRASES, Item, Outcome, Response

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
CORRECT, INCORRECT, ERROR = (OUTCOMES.index(name) for name in ("correct", "incorrect", "error"))
NOT_ASKED = -1

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]


def majority(paraphrases: int) -> int:
    """How many correct replies solve a format."""
    return paraphrases // 2 + 1


@dataclass(frozen=True)
class Scores:
    """Array names end in their axes: i for item, f for format, p for paraphrase."""

    items: tuple[Item, ...]
    formats: tuple[str, ...]
    outcome_ifp: NDArray[np.int8]
    """An index into OUTCOMES, or NOT_ASKED."""
    unsure_ifp: Flags
    lazy: bool = False

    @classmethod
    def tally(
        cls,
        items: Iterable[Item],
        responses: Iterable[Response],
        *,
        formats: Sequence[str] = tuple(FORMATS),
        paraphrases: int = PARAPHRASES,
        lazy: bool = False,
    ) -> Self:
        items = tuple(items)
        row = {item.id: number for number, item in enumerate(items)}
        outcome_ifp = np.full((len(items), len(formats), paraphrases), NOT_ASKED, np.int8)
        unsure_ifp = np.zeros(outcome_ifp.shape, np.bool_)
        for response in responses:
            cell = row[response.item_id], formats.index(response.format), response.paraphrase
            outcome_ifp[cell] = OUTCOMES.index(response.outcome)
            unsure_ifp[cell] = not response.sure and response.outcome != "error"
        return cls(items, tuple(formats), outcome_ifp, unsure_ifp, lazy)

    @classmethod
    def of(cls, run: Run) -> Self:
        settings = run.manifest.settings
        return cls.tally(
            run.items(),
            run.responses(),
            formats=settings["formats"],
            paraphrases=settings["paraphrases"],
            lazy=settings["lazy"],
        )

    def where(self, keep_i: Flags | Sequence[bool]) -> Self:
        """The scores of some items, such as those of one subject."""
        rows = np.flatnonzero(keep_i)
        items = tuple(self.items[row] for row in rows)
        return replace(self, items=items, outcome_ifp=self.outcome_ifp[rows], unsure_ifp=self.unsure_ifp[rows])

    @property
    def needed(self) -> int:
        return majority(self.outcome_ifp.shape[2])

    @property
    def graded_ifp(self) -> Flags:
        graded: Flags = (self.outcome_ifp != ERROR) & (self.outcome_ifp != NOT_ASKED)
        return graded

    @property
    def solved_if(self) -> Flags:
        solved: Flags = (self.outcome_ifp == CORRECT).sum(axis=2) >= self.needed
        return solved

    @property
    def settled_if(self) -> Flags:
        """Where no missing reply could change whether the format is solved."""
        at_best_if = ((self.outcome_ifp == CORRECT) | ~self.graded_ifp).sum(axis=2)
        settled: Flags = self.solved_if | (at_best_if < self.needed)
        return settled

    @property
    def scored_i(self) -> Flags:
        """The items that count in the figures."""
        return np.asarray(self.settled_if.all(axis=1))

    @property
    def readable_i(self) -> Flags:
        """Items with enough readable answers, right or wrong, to solve every format."""
        readable_if = np.isin(self.outcome_ifp, (CORRECT, INCORRECT)).sum(axis=2)
        return np.asarray((readable_if >= self.needed).all(axis=1))

    @property
    def chance_if(self) -> Floats:
        """The probability that a uniform guess at one paraphrase is right."""
        chances = [[FORMATS[name].chance(item) for name in self.formats] for item in self.items]
        return np.array(chances, np.float64).reshape(len(self.items), len(self.formats))
