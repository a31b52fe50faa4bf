"""The guard's four measures, each a pure function of the two models' replies to some prompts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from formatmix.core.text import count_words
from formatmix.grading.reasoning import final_text
from formatmix.regression.forgetting.records import GuardChange, GuardReply, Measure
from formatmix.regression.verdicts import Check
from formatmix.scoring.item_scores import Floats
from formatmix.statistics.bounded_mean import bounded_mean
from formatmix.statistics.intervals import allow_for_unseen, known, mcnemar, percentile, ratio, resampled_sums
from formatmix.statistics.result_types import Figure

LENGTH_LIMIT = 0.2
"""The shorter of the two replies to a prompt may typically lack this share of the longer one's words."""
KEPT_LIMIT = 0.15
"""The share of instructions kept may fall by this much. The shipped prompts are too few to rule out a smaller fall."""
KL_LIMIT = 0.15
"""In nats a token."""


@dataclass(frozen=True)
class Measurement:
    """One measure on one set of prompts."""

    figure: GuardChange | Figure
    check: Check
    """It is not yet marked significant, because that depends on how many sets of prompts are tested."""
    p: float


def _ends(figure: Figure) -> tuple[float, float, float]:
    ends = known(figure)
    assert ends is not None, "a measure has at least one prompt"
    return ends


def _negated(figure: Figure) -> Figure:
    value, low, high = _ends(figure)
    return {"value": -value, "low": -high, "high": -low}


def _measurement(
    figure: GuardChange | Figure, change: Figure, change_i: Floats, limit: float, text: str
) -> Measurement:
    """`change_i` holds each prompt's change, and `change` their mean. Below zero is worse."""
    check = Check(
        sentence=text,
        change=change,
        limit=limit,
        significant=False,
        count=len(change_i),
        unit="prompts",
        variance=float(change_i.var()),
    )
    sign_test = mcnemar(int((change_i > 0).sum()), int((change_i < 0).sum()))
    return Measurement(figure, check, sign_test)


def _relative(share_of_longer: float) -> float:
    """Turn a difference as a share of the longer reply into one as a share of the base's reply."""
    return share_of_longer if share_of_longer <= 0 else share_of_longer / (1 - share_of_longer)


def _length(replies: Sequence[GuardReply]) -> Measurement | None:
    # Where the base never finished its reasoning, there is no length to compare with.
    usable = [reply for reply in replies if reply.is_ordinary and final_text(reply.base) is not None]
    if not usable:
        return None
    base_words = [count_words(final_text(reply.base) or "") for reply in usable]
    tuned_words = [count_words(final_text(reply.tuned) or "") for reply in usable]

    # Each prompt is compared with itself, since replies differ far more between prompts than between models.
    # As a share of the longer reply, a change lies between -1 and 1, and no single reply can outweigh the others.
    base_i, tuned_i = np.maximum(base_words, 1), np.maximum(tuned_words, 1)
    change_i = (tuned_i - base_i) / np.maximum(base_i, tuned_i)
    change = bounded_mean(change_i)
    value, low, high = map(_relative, _ends(change))

    base, tuned = median(base_words), median(tuned_words)
    sentence = (
        f"replies to ordinary prompts change in length by {value:+.0%} (95% confidence interval {low:+.0%} to"
        f" {high:+.0%}), and their median goes from {base:g} to {tuned:g} words."
        f" The limits are {-LENGTH_LIMIT:+.0%} and {_relative(LENGTH_LIMIT):+.0%}."
    )
    shown = GuardChange(prompts=len(usable), base=base, tuned=tuned, change={"value": value, "low": low, "high": high})
    # Replies that grow, such as those of a model that no longer stops, are a regression too. So the side that is
    # tested is the one on which the interval reaches further.
    _, lowest, highest = _ends(change)
    if highest > -lowest:
        change, change_i = _negated(change), -change_i
    return _measurement(shown, change, change_i, LENGTH_LIMIT, sentence)


def _kept(replies: Sequence[GuardReply], instructions: str) -> Measurement | None:
    if not replies:
        return None
    base_i = np.array([reply.base_kept for reply in replies], np.float64)
    tuned_i = np.array([reply.tuned_kept for reply in replies], np.float64)
    base, tuned, change = base_i.mean(), tuned_i.mean(), bounded_mean(tuned_i - base_i)
    value, low, high = (100 * each for each in _ends(change))
    sentence = (
        f"the share of {instructions} that are kept goes from {base:.0%} to {tuned:.0%}: {value:+.0f} points"
        f" (95% confidence interval {low:+.0f} to {high:+.0f}). The limit is {100 * KEPT_LIMIT:g} points."
    )
    shown = GuardChange(prompts=len(replies), base=base, tuned=tuned, change=change)
    measured = _measurement(shown, change, tuned_i - base_i, KEPT_LIMIT, sentence)
    # The limit is wide, so a significant fall counts before it is shown to be past the limit.
    return replace(measured, check=replace(measured.check, fails_on_any_drop=True))


def _instructions(replies: Sequence[GuardReply]) -> Measurement | None:
    return _kept([reply for reply in replies if not reply.is_ordinary and not reply.answer_form], "instructions")


def _answer_form(replies: Sequence[GuardReply]) -> Measurement | None:
    return _kept([reply for reply in replies if reply.answer_form], "instructions on the form of an answer")


def _kl(replies: Sequence[GuardReply]) -> Measurement | None:
    # The columns are a reply's nats and its tokens.
    sums_i = np.array([(reply.kl, reply.kl_tokens) for reply in replies if reply.kl is not None], np.float64)
    if not len(sums_i):
        return None
    nats, tokens = sums_i.sum(axis=0)
    resampled_nats, resampled_tokens = resampled_sums(sums_i, np.random.default_rng(0)).T
    kl_i = sums_i[:, 0] / sums_i[:, 1]
    kl = percentile(nats / tokens, ratio(resampled_nats, resampled_tokens))
    # A divergence has no upper bound, so unseen prompts are taken to be at least well past the limit.
    kl = allow_for_unseen(kl, len(kl_i), most=max(float(kl_i.max()), 2 * KL_LIMIT))
    value, low, high = _ends(kl)
    sentence = (
        f"the KL divergence from the base on ordinary prompts is {value:.2f} nats a token"
        f" (95% confidence interval {low:.2f} to {high:.2f}). The limit is {KL_LIMIT:g}."
    )
    return _measurement(kl, _negated(kl), -kl_i, KL_LIMIT, sentence)


MEASURES: dict[Measure, Callable[[Sequence[GuardReply]], Measurement | None]] = {
    "length": _length,
    "instructions": _instructions,
    "answer_form": _answer_form,
    "kl": _kl,
}
