"""Items on which several models fail alike, so that the answer key or the rewriting may be at fault."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from formatmix.core.records import Variant
from formatmix.diagnosis.luck import binomial_tail
from formatmix.diagnosis.portions import beyond_chance
from formatmix.formats import SOURCE_FORMAT, OpenQuestion
from formatmix.scoring.item_scores import INCORRECT, NO_PICK, NOT_ASKED, Floats, Scores
from formatmix.statistics.intervals import ALPHA

_FITTING_ROUNDS = 100

ShownOptions = dict[tuple[str, int], tuple[str, ...]]
"""The options in the order shown, by item id and paraphrase."""


@dataclass(frozen=True)
class SuspectItems:
    """For each item and each of the two signs, the probability that the item shows it and not by coincidence."""

    models: int
    only_with_options_i: Floats
    """Every model solves it as multiple choice, and every model answers it wrongly as an open question."""
    other_answer_i: Floats
    """Every model picks the same wrong option, wherever that stands."""

    @property
    def suspect_i(self) -> Floats:
        # An item cannot show both signs, since one needs the multiple choice solved and the other needs it failed.
        return self.only_with_options_i + self.other_answer_i


def shown_options(variants: Iterable[Variant]) -> ShownOptions:
    return {
        (variant.item_id, variant.paraphrase): variant.options
        for variant in variants
        if variant.format == SOURCE_FORMAT and variant.options
    }


def _only_with_options(models: Sequence[Scores]) -> Floats:
    formats, items = models[0].formats, len(models[0].items)
    if OpenQuestion.name not in formats:
        return np.zeros(items)
    choice, open_question = formats.index(SOURCE_FORMAT), formats.index(OpenQuestion.name)
    shows_mi, produces_mi = [], []
    for scores in models:
        # A refusal or a cut-off reply says nothing about the item, so only wrong answers count.
        wrong_is = scores.enough_ifs(scores.outcome_ifp == INCORRECT)[:, open_question]
        shows_mi.append((scores.solved_ifs[:, choice] & wrong_is).mean(axis=1) > 0.5)
        produces_mi.append(scores.solved_if[:, choice] & scores.solved_if[:, open_question])
    in_all_i, rate_m = np.all(shows_mi, axis=0), np.mean(shows_mi, axis=1)
    # Models that seldom produce what they recognise fail the same hard items, through no fault of the items.
    if (np.sum(produces_mi, axis=1) <= np.sum(shows_mi, axis=1) - in_all_i.sum()).any():
        return np.zeros(items)
    if binomial_tail(in_all_i.sum(), items, rate_m.prod()) >= ALPHA:
        return np.zeros(items)

    # Each model also has such items of its own, and those sometimes coincide. How often depends on the share of items
    # that are faulty, so the two are fitted in turn.
    faulty = in_all_i.mean()
    for _ in range(_FITTING_ROUNDS):
        own_rate_m = (rate_m - faulty) / (1 - faulty)
        faulty = in_all_i.mean() - (1 - faulty) * own_rate_m.prod()
    return np.asarray(in_all_i * max(faulty, 0) / in_all_i.mean())


def _steady_wrong_answers(scores: Scores, options: ShownOptions) -> list[str | None]:
    """For each item, the text of the wrong option that the model picks every time, if there is one."""
    column = scores.formats.index(SOURCE_FORMAT)
    outcome_ip, picked_ip = scores.outcome_ifp[:, column], scores.picks_ifp[:, column]
    wrong_pick_ip = (outcome_ip == INCORRECT) & (picked_ip != NO_PICK)
    answers: list[str | None] = [None] * len(scores.items)
    for row in np.flatnonzero((wrong_pick_ip | (outcome_ip == NOT_ASKED)).all(axis=1)):
        item_id = scores.items[row].id
        texts = {
            options[item_id, place % scores.paraphrases][picked_ip[row, place]]
            for place in np.flatnonzero(wrong_pick_ip[row]).tolist()
        }
        if len(texts) == 1:
            answers[row] = texts.pop()
    return answers


def _other_answer(models: Sequence[Scores], options: ShownOptions) -> Floats:
    answers_by_item = list(zip(*(_steady_wrong_answers(scores, options) for scores in models), strict=True))
    all_wrong_i = np.array([None not in answers for answers in answers_by_item])
    agree_i = all_wrong_i & np.array([len(set(answers)) == 1 for answers in answers_by_item])

    # Models that are each wrong in their own way still agree sometimes, as there are only so many wrong options.
    wrong_options_i = np.maximum(np.rint(1 / models[0].chance_if[:, models[0].formats.index(SOURCE_FORMAT)]) - 1, 1)
    chance_i = wrong_options_i ** -(len(models) - 1.0)
    if not agree_i.any() or binomial_tail(agree_i.sum(), all_wrong_i.sum(), chance_i[all_wrong_i].mean()) >= ALPHA:
        return np.zeros(len(agree_i))
    return beyond_chance(all_wrong_i.astype(float), agree_i, chance_i)[0]


def suspect_items(models: Sequence[Scores], options: ShownOptions) -> SuspectItems | None:
    """`models` holds the scores of unrelated models on the same items. One model cannot show an item to be faulty."""
    if len(models) < 2 or not models[0].items or SOURCE_FORMAT not in models[0].formats:
        return None
    return SuspectItems(len(models), _only_with_options(models), _other_answer(models, options))
