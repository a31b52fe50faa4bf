"""The regressions that a comparison shows: significant drops in its scores, and what its guards found."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from formatmix.regression.forgetting.stored import RunGuard
from formatmix.statistics.parts import each_partial
from formatmix.statistics.result_types import Change, GuardSummary, Pair, Regression

FIRST_LETTER = "the first-letter score"


def headline_label(formats: Collection[str]) -> str:
    """The name of the score across all formats, such as `pass^4`. With one format, it is that format's name."""
    return f"pass^{len(formats)}" if len(formats) > 1 else next(iter(formats))


@dataclass(frozen=True)
class NamedChange:
    """One difference between two arms, with what a sentence about it needs."""

    before: str
    after: str
    label: str
    change: Change
    items: int

    @property
    def is_significant_drop(self) -> bool:
        return self.change["clear"] and (self.change["value"] or 0) < 0

    @property
    def in_points(self) -> str:
        value, low, high = (100 * (self.change[key] or 0) for key in ("value", "low", "high"))
        return f"{value:+.1f} points (95% confidence interval {low:+.1f} to {high:+.1f})"


def headline_change(pair: Pair, items: int) -> NamedChange:
    return NamedChange(pair["before"], pair["after"], headline_label(pair["formats"]), pair["pass_all"], items)


def format_changes(pair: Pair, items: int) -> Iterator[NamedChange]:
    """Each format's change on the `items` that have every format, then on the other items."""
    before, after = pair["before"], pair["after"]
    if items:
        for name, change in pair["formats"].items():
            yield NamedChange(before, after, name, change, items)
    for title, part in each_partial(pair):
        for name, change in part["formats"].items():
            yield NamedChange(before, after, f"{name} on {title}", change, part["items"])


def first_letter_change(pair: Pair, items: int) -> NamedChange | None:
    change = pair["first_letter"]
    return NamedChange(pair["before"], pair["after"], FIRST_LETTER, change, items) if change else None


def score_regressions(pair: Pair, items: int) -> Iterator[Regression]:
    def sentence(named: NamedChange) -> str:
        return f"{named.after} is significantly below {named.before} in {named.label}: {named.in_points}."

    headline = headline_change(pair, items)
    if len(pair["formats"]) > 1 and headline.is_significant_drop:
        yield {"arm": pair["after"], "kind": "pass_all", "measure": headline.label, "sentence": sentence(headline)}
    for named in format_changes(pair, items):
        if named.is_significant_drop:
            yield {"arm": pair["after"], "kind": "format", "measure": named.label, "sentence": sentence(named)}
    if (letter := first_letter_change(pair, items)) and letter.is_significant_drop:
        yield {"arm": pair["after"], "kind": "first_letter", "measure": letter.label, "sentence": sentence(letter)}


def guard_regressions(found: RunGuard, run: str, arm: str) -> Iterator[Regression]:
    for regression in found.guard.result.losses:
        yield {"arm": arm, "kind": "guard", "measure": regression.measure, "sentence": f"{run}: {regression.sentence}"}


def guard_summary(found: RunGuard, run: str, arm: str) -> GuardSummary:
    result = found.guard.result
    length, instructions, answer_form = result.length, result.instructions, result.answer_form
    return {
        "run": run,
        "arm": arm,
        "base": result.base.name,
        "base_words": length.base if length else None,
        "tuned_words": length.tuned if length else None,
        "length_change": length.change if length else None,
        "instructions_change": instructions.change if instructions else None,
        "answer_form_change": answer_form.change if answer_form else None,
        "kl": result.kl,
        "losses": [regression.sentence for regression in result.losses],
        "outcome": result.verdict["outcome"],
    }
