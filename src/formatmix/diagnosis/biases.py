"""Whether a model favours a place among the options, or one of the two verdicts.

Only wrong answers are tested. The options are shuffled and half the statements are true, so a fair model's wrong
answers fall evenly on the places and on the verdicts, however much it knows.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from formatmix.core.records import LETTERS
from formatmix.formats import SOURCE_FORMAT, VERDICT_FORMAT
from formatmix.formats.mcq import shuffles_freely
from formatmix.scoring.item_scores import INCORRECT, NO_PICK, PICKS, Flags, Floats, Scores

# Each of the two biases is tested on two sets of items at this level, so a fair model gets a finding of either bias
# at most 4% of the time.
_ALPHA = 0.01


@dataclass(frozen=True)
class Bias:
    """The answers that a model favours in one format. The last axis of each array is that of `Scores.outcome_ifp`."""

    format: str
    favoured: tuple[str, ...]
    """Letters, or a verdict."""
    tested_ip: Flags
    """The replies that picked something, on the items that can be tested."""
    is_favoured_ip: Flags
    chance_i: Floats
    """The share of a fair model's picks that would be among the favoured ones."""


def _is_significant(excess_i: Floats, alpha: float) -> bool:
    """A one-sided score test that the excess is zero. The replies about one item go together, so it counts items."""
    spread = np.sqrt(np.square(excess_i).sum())
    return bool(excess_i.sum() > NormalDist().inv_cdf(1 - alpha) * spread)


def _may_be_mistaken_i(scores: Scores) -> Flags:
    """The items on which every multiple-choice reply is wrong.

    A model that believes one wrong option rejects the right one and the other wrong ones. It says "false" to most
    statements about that item, and has no bias.
    """
    if SOURCE_FORMAT not in scores.formats:
        return np.zeros(len(scores.items), np.bool_)
    column = scores.formats.index(SOURCE_FORMAT)
    is_wrong_ip = scores.outcome_ifp[:, column] == INCORRECT
    return np.asarray((is_wrong_ip == scores.graded_ifp[:, column]).all(axis=1))


def _bias(scores: Scores, format: str, chance_i_by_pick: dict[str, Floats], testable_i: Flags) -> Bias | None:
    column = scores.formats.index(format)
    picked_ip = scores.picks_ifp[:, column]
    tested_ip = (picked_ip != NO_PICK) & testable_i[:, None]
    wrong_ip = tested_ip & (scores.outcome_ifp[:, column] == INCORRECT)

    # Where the model is wrong in every format, its errors drown a small bias. So the items that it solves in most of
    # the other formats are also tested by themselves.
    known_i = np.delete(scores.solved_ifs, column, axis=1).mean(axis=(1, 2)) > 0.5

    favoured = []
    for pick, chance_i in chance_i_by_pick.items():
        excess_i = (wrong_ip & (picked_ip == PICKS.index(pick))).sum(axis=1) - chance_i * wrong_ip.sum(axis=1)
        if pick == "false":
            excess_i = excess_i * ~_may_be_mistaken_i(scores)
        alpha = _ALPHA / len(chance_i_by_pick)
        if _is_significant(excess_i, alpha) or _is_significant(excess_i[known_i], alpha):
            favoured.append(pick)
    if not favoured:
        return None
    is_favoured_ip = tested_ip & np.isin(picked_ip, [PICKS.index(pick) for pick in favoured])
    chance_i = np.sum([chance_i_by_pick[pick] for pick in favoured], axis=0)
    return Bias(format, tuple(favoured), tested_ip, is_favoured_ip, chance_i)


def position_bias(scores: Scores) -> Bias | None:
    """The places that draw significantly more wrong picks than their share, if there are any."""
    if SOURCE_FORMAT not in scores.formats:
        return None
    chance_i = scores.chance_if[:, scores.formats.index(SOURCE_FORMAT)]
    options_i = np.rint(1 / chance_i).astype(int)
    by_letter = {letter: chance_i * (place < options_i) for place, letter in enumerate(LETTERS[: options_i.max()])}
    # "None of the above" always stands last, and a liking for it is no liking for its place.
    testable_i = np.array([shuffles_freely(item) for item in scores.items], np.bool_)
    return _bias(scores, SOURCE_FORMAT, by_letter, testable_i)


def verdict_bias(scores: Scores) -> Bias | None:
    """The verdict that is significantly more often the wrong one, if there is one."""
    if VERDICT_FORMAT not in scores.formats:
        return None
    half_i = np.full(len(scores.items), 0.5)
    return _bias(scores, VERDICT_FORMAT, {"true": half_i, "false": half_i}, np.ones(len(scores.items), np.bool_))
