"""The figures of one run, each with its confidence interval and guessing floor. `docs/method.md` defines them."""

from collections.abc import Sequence

import numpy as np

from formatmix.formats import SOURCE_FORMAT
from formatmix.scoring.item_scores import OUTCOMES, Flags, Floats, Integers, Scores
from formatmix.statistics.intervals import (
    allow_for_unseen,
    at_least,
    independent_difference,
    number,
    percentile,
    ratio,
    resampled_sums,
    wilson,
)
from formatmix.statistics.parts import bank_coverage, by_part
from formatmix.statistics.result_types import (
    CauseFinding,
    Disagreement,
    Figure,
    Metrics,
    Range,
    SelectionBias,
    Share,
    Shares,
)
from formatmix.storage.manifests import CorpusManifest


def _share(hit_is: Flags, among_is: Flags, guessed: Floats, guessed_among: Floats) -> Share:
    """Samples are not more items, so an item counts as the share of its samples."""
    samples = hit_is.shape[1]
    floor = number(float(ratio(guessed.sum(), guessed_among.sum())))
    return {**wilson(int((hit_is & among_is).sum()) / samples, int(among_is.sum()) / samples), "floor": floor}


def shares(scores: Scores) -> Shares:
    """The figures that are shares of items. They are quick, so a breakdown can ask for many."""
    scores = scores.where(scores.scored_i)
    solved_ifs = scores.solved_ifs
    guessed_if = at_least(scores.needed, scores.paraphrases, scores.chance_if)
    any_is, all_is = np.asarray(solved_ifs.any(axis=1)), np.asarray(solved_ifs.all(axis=1))
    guessed_any_i, guessed_all_i = 1 - (1 - guessed_if).prod(axis=1), guessed_if.prod(axis=1)
    every_is, one_i = np.ones_like(any_is), np.ones(len(any_is))
    robustness: Share = {"value": None, "low": None, "high": None, "floor": None}
    if len(scores.formats) > 1:
        robustness = _share(all_is, any_is, guessed_all_i, guessed_any_i)
    return {
        "items": len(scores.items),
        "pass_any": _share(any_is, every_is, guessed_any_i, one_i),
        "pass_all": _share(all_is, every_is, guessed_all_i, one_i),
        "robustness": robustness,
        "formats": {
            name: _share(solved_ifs[:, f], every_is, guessed_if[:, f], one_i) for f, name in enumerate(scores.formats)
        },
        "transfer": {
            source: {
                target: _share(
                    solved_ifs[:, t],
                    solved_ifs[:, s],
                    guessed_if[:, s] * (guessed_if[:, t] if t != s else 1),
                    guessed_if[:, s],
                )
                for t, target in enumerate(scores.formats)
            }
            for s, source in enumerate(scores.formats)
        },
    }


def _share_of_replies(top_i: Integers, bottom_i: Integers) -> Figure:
    """A share of replies or of pairs. Those of one item go together, so the items are what is resampled."""
    sums = resampled_sums(np.stack([top_i, bottom_i], axis=1).astype(np.float64), np.random.default_rng(0))
    figure = percentile(ratio(top_i.sum(), bottom_i.sum()), ratio(sums[:, 0], sums[:, 1]))
    return allow_for_unseen(figure, int(np.count_nonzero(bottom_i)))


def _independent_robustness(scores: Scores) -> Figure:
    """The robustness that these scores by format would give if the formats were solved independently."""

    def robustness(solved_f: Floats) -> Floats:
        share_f = ratio(solved_f, np.array(len(scores.items)))
        return ratio(share_f.prod(axis=-1), 1 - (1 - share_f).prod(axis=-1))

    if len(scores.formats) == 1:
        return {"value": None, "low": None, "high": None}
    solved_if = scores.solved_ifs.mean(axis=2)
    sums = resampled_sums(solved_if, np.random.default_rng(0))
    figure = percentile(robustness(solved_if.sum(axis=0)), robustness(sums))
    return allow_for_unseen(figure, len(scores.items))


def _right_and_graded(scores: Scores) -> tuple[Integers, Integers]:
    """How many of each prompt's samples are right, and how many have a grade, with the axes ifp."""
    # A lazy run asks the last paraphrase only after a disagreement, so counting it would bias these figures.
    unbiased = slice(scores.needed if scores.lazy else None)
    right_ifsp, graded_ifsp = scores.by_sample(scores.correct_ifp), scores.by_sample(scores.graded_ifp)
    return right_ifsp.sum(axis=2)[:, :, unbiased], graded_ifsp.sum(axis=2)[:, :, unbiased]


def _accuracy(runs: Sequence[Scores], format: str) -> Share:
    """The share of right replies in these runs, which hold the same items."""
    runs = [scores.in_formats([format]) for scores in runs]
    right_i, graded_i = np.sum([_right_and_graded(scores) for scores in runs], axis=(0, 3, 4))
    floor = number(float(ratio(runs[0].chance_if.sum(), np.array(len(right_i)))))
    return {**_share_of_replies(right_i, graded_i), "floor": floor}


def _disagreement(scores: Scores) -> Disagreement:
    """How often just one of two replies about an item is right, by what the two replies have in common."""
    right_ifp, graded_ifp = _right_and_graded(scores)

    def count_pairs(pooled_axes: tuple[int, ...]) -> Integers:
        """Of the pairs of replies that differ only along these axes, each item's [disagreeing, all]."""
        right = right_ifp.sum(axis=pooled_axes, keepdims=True)
        graded = graded_ifp.sum(axis=pooled_axes, keepdims=True)
        disagreeing, all_pairs = right * (graded - right), graded * (graded - 1) // 2
        return np.asarray(np.stack([disagreeing, all_pairs]).sum(axis=(2, 3)))

    # Each of these counts includes the one before it.
    same_prompt, same_format, same_item = count_pairs(()), count_pairs((2,)), count_pairs((1, 2))
    found: Disagreement = {
        "within": _share_of_replies(*(same_format - same_prompt)),
        "between": _share_of_replies(*(same_item - same_format)),
    }
    if scores.samples > 1:
        found["samples"] = _share_of_replies(*same_prompt)
    return found


def unsure_range(runs: Sequence[Scores]) -> Range:
    """The mean pass^k of these runs with every uncertain grade wrong, and with every one right."""

    def pass_all(scores: Scores, right_ifp: Flags) -> Floats:
        solved_is = scores.enough_ifs(right_ifp)[scores.scored_i].all(axis=1)
        return ratio(solved_is.sum(), np.array(solved_is.size))

    # A reply that is missing may matter once a grade has turned, so it too goes either way.
    lows = [pass_all(scores, scores.correct_ifp & ~scores.unsure_ifp) for scores in runs]
    highs = [pass_all(scores, scores.correct_ifp | scores.unsure_ifp | ~scores.graded_ifp) for scores in runs]
    return {"low": number(float(np.mean(lows))), "high": number(float(np.mean(highs)))}


def selection_bias(runs: Sequence[Scores]) -> SelectionBias | None:
    """Whether the items that have every format are easier than the rest, in runs that hold the same settled items."""
    first = runs[0]
    if SOURCE_FORMAT not in first.formats:
        return None
    dropped_i = first.asked_if[:, first.formats.index(SOURCE_FORMAT)] & ~first.full_i
    if not dropped_i.any() or not first.full_i.any():
        return None
    kept = _accuracy([scores.where(first.full_i) for scores in runs], SOURCE_FORMAT)
    dropped = _accuracy([scores.where(dropped_i) for scores in runs], SOURCE_FORMAT)
    return {
        "format": SOURCE_FORMAT,
        "kept": kept,
        "kept_items": int(first.full_i.sum()),
        "dropped": dropped,
        "dropped_items": int(dropped_i.sum()),
        "difference": independent_difference(kept, dropped),
    }


def metrics(scores: Scores, corpus: CorpusManifest | None = None, diagnosis: Sequence[CauseFinding] = ()) -> Metrics:
    """What `metrics.json` holds. `corpus` is what the run keeps of its corpus's manifest."""
    settled, scored = scores.where(scores.settled_i), scores.where(scores.scored_i)
    return {
        **shares(scored),
        "left_out": len(scores.items) - len(settled.items),
        "samples": scores.samples,
        "pass_all_if_unsure": unsure_range([scored]),
        "robustness_if_independent": _independent_robustness(scored),
        "accuracy": {name: _accuracy([scored], name) for name in scores.formats},
        "disagreement": _disagreement(scored),
        "diagnosis": list(diagnosis),
        "outcomes": {
            name: {outcome: int((scores.outcome_ifp[:, f] == code).sum()) for code, outcome in enumerate(OUTCOMES)}
            for f, name in enumerate(scores.formats)
        },
        "unsure": {name: int(scores.unsure_ifp[:, f].sum()) for f, name in enumerate(scores.formats)},
        **by_part([settled], lambda part: shares(part[0])),
        "selection_bias": selection_bias([settled]),
        "coverage": bank_coverage(corpus, scores),
    }
