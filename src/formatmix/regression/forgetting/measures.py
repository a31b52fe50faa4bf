"""A guard's figures, and which of them are clear losses. Pure functions of the two models' replies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from formatmix.regression.forgetting.prompts import count_words
from formatmix.regression.forgetting.stored import (
    GuardChange,
    GuardEstimate,
    GuardMeasures,
    GuardRegression,
    GuardReply,
)
from formatmix.statistics.intervals import ALPHA, RESAMPLES, bootstrap_p, holm, mcnemar
from formatmix.statistics.item_scores import Floats

LENGTH_TOLERANCE = 0.2
"""The median length may change by this share."""
KL_LIMIT = 0.15
"""In nats a token."""
# With fewer prompts, resamples agree too easily. An exact test needs as many.
_FEWEST_PROMPTS = 6
_RESAMPLES_AT_ONCE = 200
_LANGUAGE_NAMES = {"en": "English", "zh": "Chinese"}


@dataclass(frozen=True)
class _Finding:
    """A measure over one set of prompts."""

    harmful: bool
    """Whether it is on the wrong side of what is tolerated."""
    p: float
    sentence: str


def _resampled(statistic: Callable[[Floats, Floats], Floats], pairs: Floats) -> tuple[GuardEstimate, Floats]:
    """A statistic of [prompt, 2], which reduces each column's last axis, with its paired bootstrap over prompts."""
    rng = np.random.default_rng(0)
    shape = (_RESAMPLES_AT_ONCE, len(pairs))
    draws = (pairs[rng.integers(len(pairs), size=shape)] for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE))
    resamples = np.concatenate([statistic(drawn[..., 0], drawn[..., 1]) for drawn in draws])
    value = float(statistic(pairs[:, 0], pairs[:, 1]))
    low, high = np.quantile(resamples, [ALPHA / 2, 1 - ALPHA / 2])
    return GuardEstimate(value=value, low=min(low, value), high=max(high, value)), resamples


def _relative_change(base: Floats, tuned: Floats) -> Floats:
    before, after = np.median(base, axis=-1), np.median(tuned, axis=-1)
    return np.asarray((after - before) / np.maximum(before, 1))


def _length(replies: Sequence[GuardReply]) -> tuple[GuardChange, _Finding] | None:
    words = np.array([(count_words(r.base), count_words(r.tuned)) for r in replies if r.base_kept is None], float)
    if not len(words):
        return None
    change, resamples = _resampled(_relative_change, words)
    base, tuned = np.median(words, axis=0)
    sentence = (
        f"replies to ordinary prompts are {'shorter' if tuned < base else 'longer'}: the median goes from {base:g} to"
        f" {tuned:g} words, {change.value:+.0%} [{change.low:+.0%}, {change.high:+.0%}]."
    )
    harmful = abs(change.value) > LENGTH_TOLERANCE and len(words) >= _FEWEST_PROMPTS
    measure = GuardChange(prompts=len(words), base=base, tuned=tuned, change=change)
    return measure, _Finding(harmful, bootstrap_p(resamples), sentence)


def _instructions(replies: Sequence[GuardReply]) -> tuple[GuardChange, _Finding] | None:
    kept = np.array([(r.base_kept, r.tuned_kept) for r in replies if r.base_kept is not None], float)
    if not len(kept):
        return None
    change, _ = _resampled(lambda base, tuned: (tuned - base).mean(axis=-1), kept)
    base, tuned = kept.mean(axis=0)
    gained, lost = int((kept[:, 1] > kept[:, 0]).sum()), int((kept[:, 1] < kept[:, 0]).sum())
    sentence = (
        f"fewer instructions are kept: {tuned:.0%} against the base's {base:.0%},"
        f" {100 * change.value:+.0f} points [{100 * change.low:+.0f}, {100 * change.high:+.0f}]."
    )
    measure = GuardChange(prompts=len(kept), base=base, tuned=tuned, change=change)
    return measure, _Finding(lost > gained, mcnemar(gained, lost), sentence)


def _kl(replies: Sequence[GuardReply]) -> tuple[GuardEstimate, _Finding] | None:
    sums = np.array([(r.kl, r.kl_tokens) for r in replies if r.kl is not None], float)
    if not len(sums):
        return None
    kl, resamples = _resampled(lambda nats, tokens: nats.sum(axis=-1) / tokens.sum(axis=-1), sums)
    sentence = (
        f"the model has moved far from its base on ordinary prompts: a KL divergence of {kl.value:.2f}"
        f" [{kl.low:.2f}, {kl.high:.2f}] nats a token, where {KL_LIMIT:g} is the limit."
    )
    harmful = kl.value > KL_LIMIT and len(sums) >= _FEWEST_PROMPTS
    return kl, _Finding(harmful, bootstrap_p(resamples - KL_LIMIT), sentence)


_MEASURES = {"length": _length, "instructions": _instructions, "kl": _kl}


def measure(replies: Sequence[GuardReply]) -> tuple[GuardMeasures, dict[str, GuardMeasures], list[GuardRegression]]:
    """The measures over all prompts, those of each language, and the clear losses."""
    languages = sorted({reply.lang for reply in replies})
    groups = {lang: [reply for reply in replies if lang in (None, reply.lang)] for lang in (None, *languages)}
    figures: dict[str | None, dict[str, GuardChange | GuardEstimate]] = {lang: {} for lang in groups}
    losses: list[GuardRegression] = []
    for name, find in _MEASURES.items():
        findings = {}
        for lang, group in groups.items():
            if found := find(group):
                figures[lang][name], findings[lang] = found
        losses += _clear(name, findings)
    measures = {lang: GuardMeasures.model_validate(each) for lang, each in figures.items()}
    return measures[None], {lang: measures[lang] for lang in languages}, losses


def _clear(name: str, findings: Mapping[str | None, _Finding]) -> Iterator[GuardRegression]:
    """The loss over all prompts if it is clear, and otherwise those that are clear in one language."""
    adjusted = holm([finding.p for finding in findings.values()])
    clear = [lang for (lang, each), p in zip(findings.items(), adjusted, strict=True) if each.harmful and p < ALPHA]
    for lang in [None] if None in clear else clear:
        place = f"in {_LANGUAGE_NAMES.get(lang, 'other languages')}, " if lang else ""
        yield GuardRegression.model_validate(
            {"measure": name, "lang": lang, "sentence": place + findings[lang].sentence}
        )
