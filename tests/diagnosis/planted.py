"""Simulated models, into which a test plants faults of a known size."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from formatmix.core.records import LETTERS
from formatmix.formats import FORMATS
from formatmix.scoring.item_scores import NO_PICK, OUTCOMES, PICKS, Scores
from tests.samples import sum_item

MCQ, TF, FIB, OPEN = range(4)
TRUE, FALSE = PICKS.index("true"), PICKS.index("false")


@cache
def items_with(count, options):
    texts = [tuple(str(number + 1000 * step) for step in range(options)) for number in range(count)]
    return tuple(sum_item(number).model_copy(update={"options": texts[number]}) for number in range(count))


@dataclass
class Simulated:
    """The replies of a model on a corpus that is laid out as `build` does it. At first every reply is right."""

    rng: np.random.Generator
    count: int = 400
    options: int = 4
    outcome: np.ndarray = field(init=False)

    def __post_init__(self):
        rng, count = self.rng, self.count
        self.gold = rng.random((count, self.options)).argsort(axis=1)[:, np.arange(3) % self.options]
        mostly_true = rng.random((count, 1)) < 0.5
        self.truth = np.where(
            rng.permuted(np.tile([True, True, False], (count, 1)), axis=1) == mostly_true, TRUE, FALSE
        )
        self.outcome = np.full((count, 4, 3), OUTCOMES.index("correct"), np.int8)
        self.picked = np.full((count, 4, 3), NO_PICK, np.int8)
        self.picked[:, MCQ], self.picked[:, TF] = self.gold, self.truth
        self.unsure = np.zeros((count, 4, 3), bool)

    def replies(self, share, of=None):
        """Each reply of a format with this probability, on the items `of`."""
        return (self.rng.random((self.count, 3)) < share) & (True if of is None else of)

    def some_items(self, share):
        return np.repeat(self.rng.random((self.count, 1)) < share, 3, axis=1)

    def picks(self, format, where, picks):
        self.picked[:, format] = np.where(where, picks, self.picked[:, format])
        right = self.picked[:, format] == (self.gold if format == MCQ else self.truth)
        self.ends(format, where & right, "correct").ends(format, where & ~right, "incorrect")
        return self

    def ends(self, format, where, outcome, unsure=False):
        self.outcome[:, format][where] = OUTCOMES.index(outcome)
        self.unsure[:, format][where] = unsure
        if outcome not in ("correct", "incorrect"):
            self.picked[:, format][where] = NO_PICK
        return self

    def in_free_text(self, where, outcome, unsure=False):
        return self.ends(FIB, where, outcome, unsure).ends(OPEN, where, outcome, unsure)

    def guesses(self, where):
        self.picks(MCQ, where, self.rng.integers(self.options, size=where.shape))
        return self.picks(TF, where, self.rng.choice([TRUE, FALSE], where.shape)).in_free_text(where, "incorrect")

    def errs(self, where):
        """Wrong in every format, with no lean to any place or verdict."""
        self.picks(MCQ, where, (self.gold + self.rng.integers(1, self.options, where.shape)) % self.options)
        return self.picks(TF, where, TRUE + FALSE - self.truth).in_free_text(where, "incorrect")

    def believes_a_wrong_option(self, where):
        """It rejects every statement but those that claim its own answer."""
        claims_its_answer = (self.truth == FALSE) & self.replies(1 / (self.options - 1))
        return self.errs(where).picks(TF, where, np.where(claims_its_answer, TRUE, FALSE))

    def scores(self):
        scores = Scores(items_with(self.count, self.options), tuple(FORMATS), self.outcome.copy(), self.unsure.copy())
        return replace(scores, picked_ifp=self.picked.copy(), tokens_ifp=np.full(self.outcome.shape, 64, np.int32))

    def gap(self):
        """In percentage points."""
        solved = self.scores().solved_ifs[:, :, 0]
        return 100 * (solved.any(axis=1) & ~solved.all(axis=1)).mean()


PLANTS = {
    "option_position": lambda model, where: model.picks(MCQ, where, LETTERS.index("A")),
    "true_false_bias": lambda model, where: model.picks(TF, where, TRUE),
    "unanswered": lambda model, where: model.ends(OPEN, where, "no_answer"),
    "cut_off": lambda model, where: model.in_free_text(where, "truncated"),
    "grader": lambda model, where: model.in_free_text(where, "incorrect", unsure=True),
    "guessing": lambda model, where: model.guesses(where),
    "recall": lambda model, where: model.in_free_text(where, "incorrect"),
}
