"""How many of the items that are solved only as multiple choice, or as true or false, guessing explains.

The candidates are the items that are solved in no format in which a guess cannot win. They are grouped by how well the
other formats went. Guessing fills each group in a known proportion to the items that are solved in nothing, and a
group that is significantly larger than that holds items which the model recognises.
"""

from dataclasses import dataclass

import numpy as np

from formatmix.scoring.item_scores import Flags, Floats, Scores
from formatmix.statistics.intervals import ALPHA, at_least

# How well a format went. It is perfect when no reply is wrong.
_FAILED, _SOLVED, _PERFECT = range(3)


@dataclass(frozen=True)
class Luck:
    """Array names end in their axes, as in `Scores`."""

    candidate_is: Flags
    """Solved in some format, and only in those where a guess can win."""
    lucky_is: Floats
    """The probability that guessing is all there is to it."""
    influence_is: Floats
    """As in `Portion`."""


def binomial_tail(hits: float, tries: float, chance: float) -> float:
    """The probability of at least this many hits. The counts may be fractions, as they are with several samples."""
    from scipy.special import betainc

    return float(betainc(hits, tries - hits + 1, chance)) if hits > 0 else 1.0


def luck(scores: Scores, among_i: Flags) -> Luck:
    """`among_i` leaves out the items that another cause has already explained."""
    chance_if, solved_ifs = np.nan_to_num(scores.chance_if), scores.solved_ifs
    guessable_f = chance_if.any(axis=0)
    unproduced_is = ~solved_ifs[:, ~guessable_f].any(axis=1) & among_i[:, None]
    unsolved_is = unproduced_is & ~solved_ifs.any(axis=1)
    candidate_is = unproduced_is & ~unsolved_is
    lucky_is, influence_is = np.zeros(candidate_is.shape), np.zeros(candidate_is.shape)
    # Without a format that cannot be guessed, nothing tells luck from knowledge.
    if guessable_f.all() or not candidate_is.any():
        return Luck(np.zeros_like(candidate_is), lucky_is, influence_is)

    has_wrong_ifs = scores.by_sample(scores.graded_ifp & ~scores.correct_ifp).any(axis=3)
    level_ifs = np.select([~solved_ifs, has_wrong_ifs], [_FAILED, _SOLVED], _PERFECT)
    level_isf = np.moveaxis(level_ifs[:, guessable_f], 1, 2)

    # The probability that guesses do at least as well. "At least" allows for a model that always gives one answer: it
    # solves as many items as a random guesser, though none perfectly.
    chance_if = chance_if[unproduced_is.any(axis=1)][:, guessable_f]
    solves_f = at_least(scores.needed, scores.paraphrases, chance_if).mean(axis=0)
    is_perfect_f = (chance_if ** (scores.needed if scores.lazy else scores.paraphrases)).mean(axis=0)

    p_values = []
    unproduced, unsolved = unproduced_is.sum() / scores.samples, unsolved_is.sum() / scores.samples
    for level_f in np.unique(level_isf[candidate_is], axis=0):
        group_is = candidate_is & (level_isf == level_f).all(axis=2)
        size, won_f = group_is.sum() / scores.samples, level_f != _FAILED
        chance = np.where(level_f == _PERFECT, is_perfect_f, solves_f)[won_f].prod()
        odds = chance / max((1 - solves_f)[won_f].prod(), 1e-9)

        # Guessing is bounded twice: by the items that it left unsolved, and by all the items that it could have tried.
        p_value = min(binomial_tail(size, size + unsolved, odds / (1 + odds)), binomial_tail(size, unproduced, chance))
        p_values.append(p_value)
        expected_is = group_is.astype(float)
        if p_value < ALPHA:
            expected_is = min(odds * unsolved_is, chance * unproduced_is, expected_is, key=np.sum)
        lucky_is += group_is * expected_is.sum() / group_is.sum()
        influence_is += expected_is

    # Among this many tests, one is often significant by accident. Unless one survives a correction, it is all guessing.
    if min(p_values) * 2 * len(p_values) >= ALPHA:
        lucky_is = influence_is = candidate_is.astype(float)
    return Luck(candidate_is, lucky_is, influence_is)
