"""The figures of one run, each with its interval and guessing floor. `docs/method.md` defines them."""

from typing import Any

import numpy as np

from formatmix.evaluation.intervals import Figure, at_least, number, percentile, ratio, resampled_sums, wilson
from formatmix.evaluation.scores import CORRECT, OUTCOMES, Flags, Floats, Scores


def _share(hit_i: Flags, among_i: Flags, guessed: Floats, guessed_among: Floats) -> Figure:
    floor = number(float(ratio(guessed.sum(), guessed_among.sum())))
    return {**wilson(int((hit_i & among_i).sum()), int(among_i.sum())), "floor": floor}


def shares(scores: Scores) -> dict[str, Any]:
    """The figures that are shares of items. They are quick, so a breakdown can ask for many."""
    scores = scores.where(scores.scored_i)
    solved_if = scores.solved_if
    guessed_if = at_least(scores.needed, scores.outcome_ifp.shape[2], scores.chance_if)
    any_i, all_i = np.asarray(solved_if.any(axis=1)), np.asarray(solved_if.all(axis=1))
    guessed_any_i, guessed_all_i = 1 - (1 - guessed_if).prod(axis=1), guessed_if.prod(axis=1)
    every_i, one_i = np.ones_like(any_i), np.ones(len(any_i))
    # With a single format there is nothing to be robust across.
    robust_among_i = any_i & (len(scores.formats) > 1)
    return {
        "items": len(scores.items),
        "pass_any": _share(any_i, every_i, guessed_any_i, one_i),
        "pass_all": _share(all_i, every_i, guessed_all_i, one_i),
        "robustness": _share(all_i, robust_among_i, guessed_all_i, guessed_any_i * (len(scores.formats) > 1)),
        "formats": {
            name: _share(solved_if[:, f], every_i, guessed_if[:, f], one_i) for f, name in enumerate(scores.formats)
        },
        "transfer": {
            source: {
                target: _share(
                    solved_if[:, t],
                    solved_if[:, s],
                    guessed_if[:, s] * (guessed_if[:, t] if t != s else 1),
                    guessed_if[:, s],
                )
                for t, target in enumerate(scores.formats)
            }
            for s, source in enumerate(scores.formats)
        },
    }


def _pooled(top_i: Any, bottom_i: Any) -> Figure:
    """A share of replies or of pairs. Those of one item go together, so the items are what is resampled."""
    sums = resampled_sums(np.stack([top_i, bottom_i], axis=1).astype(np.float64), np.random.default_rng(0))
    return percentile(ratio(top_i.sum(), bottom_i.sum()), ratio(sums[:, 0], sums[:, 1]))


def _independent_robustness(solved_if: Flags) -> Figure:
    def robustness(solved_f: Floats) -> Floats:
        share_f = ratio(solved_f, np.array(len(solved_if)))
        return ratio(share_f.prod(axis=-1), (1 - (1 - share_f).prod(axis=-1)) * (solved_if.shape[1] > 1))

    sums = resampled_sums(solved_if.astype(np.float64), np.random.default_rng(0))
    return percentile(robustness(solved_if.sum(axis=0)), robustness(sums))


def _reply_figures(scores: Scores) -> dict[str, Any]:
    # A lazy run asks the last paraphrase only after a disagreement, so counting it would bias these figures.
    unbiased = slice(scores.needed if scores.lazy else None)
    graded_if = scores.graded_ifp[:, :, unbiased].sum(axis=2)
    right_if = (scores.outcome_ifp[:, :, unbiased] == CORRECT).sum(axis=2)
    wrong_if = graded_if - right_if
    graded_i = graded_if.sum(axis=1)
    pairs_within_i = (graded_if * (graded_if - 1) // 2).sum(axis=1)
    split_within_i = (right_if * wrong_if).sum(axis=1)
    pairs_i, split_i = graded_i * (graded_i - 1) // 2, right_if.sum(axis=1) * wrong_if.sum(axis=1)
    chance_f = ratio(scores.chance_if.sum(axis=0), np.array(len(scores.items)))
    return {
        "accuracy": {
            name: {**_pooled(right_if[:, f], graded_if[:, f]), "floor": number(chance_f[f])}
            for f, name in enumerate(scores.formats)
        },
        "disagreement": {
            "within": _pooled(split_within_i, pairs_within_i),
            "between": _pooled(split_i - split_within_i, pairs_i - pairs_within_i),
        },
    }


def metrics(scores: Scores) -> dict[str, Any]:
    """What `metrics.json` holds."""
    scored = scores.where(scores.scored_i)
    return {
        **shares(scored),
        "left_out": len(scores.items) - len(scored.items),
        "robustness_if_independent": _independent_robustness(scored.solved_if),
        **_reply_figures(scored),
        "outcomes": {
            name: {outcome: int((scores.outcome_ifp[:, f] == code).sum()) for code, outcome in enumerate(OUTCOMES)}
            for f, name in enumerate(scores.formats)
        },
        "unsure": {name: int(scores.unsure_ifp[:, f].sum()) for f, name in enumerate(scores.formats)},
    }
