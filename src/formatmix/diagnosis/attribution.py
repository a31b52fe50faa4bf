"""Split each item of the gap among the causes.

An item is in the gap when it is solved in some formats and not in all. Two causes explain the item as a whole, and
take their part first: a fault of the item, and a lucky guess. What is left is divided equally among the failed
formats, and each format's part equally among its wrong replies, which have causes of their own.
"""

from dataclasses import dataclass

import numpy as np

from formatmix.diagnosis.biases import Bias, position_bias, verdict_bias
from formatmix.diagnosis.luck import Luck, luck
from formatmix.diagnosis.portions import Portion, beyond_chance
from formatmix.diagnosis.suspect_items import SuspectItems
from formatmix.formats import SOURCE_FORMAT
from formatmix.scoring.item_scores import INCORRECT, OUTCOMES, Flags, Floats, Scores
from formatmix.statistics.intervals import ratio
from formatmix.statistics.result_types import Cause

NO_ANSWER, TRUNCATED = OUTCOMES.index("no_answer"), OUTCOMES.index("truncated")


@dataclass(frozen=True)
class Attribution:
    """The portions of all the causes, with the evidence that was found on the way."""

    scores: Scores
    portions: dict[Cause, Portion]
    biases: dict[Cause, Bias]
    luck: Luck
    suspects: SuspectItems | None


def _blame_ifsp(scores: Scores) -> Floats:
    """Each reply's part of its item. The parts add up to 1 for an item that fails some format."""
    failed_ifs = ~scores.solved_ifs
    blamed_ifsp = scores.by_sample(scores.graded_ifp & ~scores.correct_ifp) & failed_ifs[..., None]
    replies_in_format = blamed_ifsp.sum(axis=3, keepdims=True)
    failed_formats = failed_ifs.sum(axis=1, keepdims=True)[..., None]
    return np.nan_to_num(ratio(blamed_ifsp, replies_in_format * failed_formats))


def _by_item(part_ifsp: Floats) -> Floats:
    """The sum over an item's replies, as a mean over its samples."""
    return np.asarray(part_ifsp.sum(axis=(1, 3)).mean(axis=1))


def _due_to_bias(scores: Scores, bias: Bias, wrong_ifsp: Floats) -> tuple[Floats, Floats]:
    """The part of each wrong answer that is due to the bias, and its influence. A fair model errs that way too."""
    column = scores.formats.index(bias.format)
    shape_isp = wrong_ifsp[:, column].shape
    due_ifsp, influence_ifsp = np.zeros_like(wrong_ifsp), np.zeros_like(wrong_ifsp)
    due_ifsp[:, column], influence_ifsp[:, column] = beyond_chance(
        wrong_ifsp[:, column] * bias.tested_ip.reshape(shape_isp),
        bias.is_favoured_ip.reshape(shape_isp),
        bias.chance_i[:, None, None],
    )
    return due_ifsp, influence_ifsp


def _left_to_the_grader_ifs(scores: Scores) -> Flags:
    """The failed formats that would be solved if the uncertain wrong answers were right after all.

    Most such answers are simply wrong. So they count against the grader only on an item where the model shows no
    ignorance: none of its failed formats holds an answer that is certainly wrong.
    """
    failed_ifs, is_wrong_ifp = ~scores.solved_ifs, scores.outcome_ifp == INCORRECT
    doubtful_ifs = failed_ifs & scores.enough_ifs(scores.correct_ifp | (is_wrong_ifp & scores.unsure_ifp))
    certainly_wrong_ifs = scores.by_sample(is_wrong_ifp & ~scores.unsure_ifp).any(axis=3)
    shows_ignorance_is = np.asarray((failed_ifs & certainly_wrong_ifs).any(axis=1))
    return doubtful_ifs & ~shows_ignorance_is[:, None, :]


def _recognised_but_not_produced_ifs(scores: Scores, found: Luck) -> Flags:
    """The formats in free text, for the items that are solved as multiple choice or by more than a guess."""
    recognised_is = found.candidate_is
    if SOURCE_FORMAT in scores.formats:
        recognised_is = recognised_is | scores.solved_ifs[:, scores.formats.index(SOURCE_FORMAT)]
    free_text_f = (scores.chance_if == 0).all(axis=0)
    return np.asarray(recognised_is[:, None, :] & free_text_f[None, :, None])


def attribute(scores: Scores, suspects: SuspectItems | None = None) -> Attribution:
    """`scores` holds at least one item, and only those that count in pass^k."""
    solved_ifs = scores.solved_ifs
    left_is = (solved_ifs.any(axis=1) & ~solved_ifs.all(axis=1)).astype(float)
    portions: dict[Cause, Portion] = {}

    suspect_i = suspects.suspect_i if suspects else np.zeros(len(scores.items))
    portions["item"] = Portion.counted(left_is.mean(axis=1) * suspect_i)
    left_is = left_is * (1 - suspect_i[:, None])

    found = luck(scores, among_i=suspect_i < 0.5)
    lucky_is = left_is * found.lucky_is
    # How far the estimate of guessing could be off. Whatever it takes too little goes to the other causes.
    luck_error_i = (found.influence_is - found.lucky_is).mean(axis=1)
    portions["guessing"] = Portion(lucky_is.mean(axis=1), lucky_is.mean(axis=1) + luck_error_i)
    left_is = left_is - lucky_is

    # An item that only uncertain grades put into the gap may really be solved in no format.
    doubtful_is = np.asarray(~scores.enough_ifs(scores.correct_ifp & ~scores.unsure_ifp).any(axis=1))
    blame_ifsp = _blame_ifsp(scores) * left_is[:, None, :, None]
    grader_ifsp = blame_ifsp * doubtful_is[:, None, :, None]
    blame_ifsp = blame_ifsp - grader_ifsp

    parts: dict[Cause, Floats] = {
        "cut_off": blame_ifsp * scores.by_sample(scores.outcome_ifp == TRUNCATED),
        "unanswered": blame_ifsp * scores.by_sample(scores.outcome_ifp == NO_ANSWER),
    }
    wrong_ifsp = blame_ifsp * scores.by_sample(scores.outcome_ifp == INCORRECT)
    undecided_ifsp = wrong_ifsp * _left_to_the_grader_ifs(scores)[..., None]
    parts["grader"] = grader_ifsp + undecided_ifsp
    wrong_ifsp = wrong_ifsp - undecided_ifsp
    parts["recall"] = wrong_ifsp * _recognised_but_not_produced_ifs(scores, found)[..., None]

    beyond_luck = (left_is * found.candidate_is).sum()
    for cause, part_ifsp in parts.items():
        of_luck_error = (part_ifsp * found.candidate_is[:, None, :, None]).sum() / beyond_luck if beyond_luck else 0
        portions[cause] = Portion(_by_item(part_ifsp), _by_item(part_ifsp) - of_luck_error * luck_error_i)

    tested: dict[Cause, Bias | None] = {
        "option_position": position_bias(scores),
        "true_false_bias": verdict_bias(scores),
    }
    biases = {cause: bias for cause, bias in tested.items() if bias}
    for cause in tested:
        portions[cause] = Portion.counted(np.zeros(len(scores.items)))
        if cause in biases:
            portions[cause] = Portion(*map(_by_item, _due_to_bias(scores, biases[cause], wrong_ifsp)))
    return Attribution(scores, portions, biases, found, suspects)
