"""The clear losses of a comparison, in its figures and in its guards."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from formatmix.regression.forgetting.stored import GuardEstimate, RunGuard
from formatmix.statistics.parts import each_partial
from formatmix.statistics.result_types import Change, Figure, GuardSummary, Pair, Regression


def headline_label(formats: Collection[str]) -> str:
    return f"pass^{len(formats)}" if len(formats) > 1 else next(iter(formats))


@dataclass(frozen=True)
class NamedChange:
    """One difference of a pair, with what a sentence about it needs."""

    before: str
    after: str
    label: str
    change: Change
    items: int

    def fell_by_more_than(self, limit: float) -> bool:
        """Whether the difference is clear and its whole interval lies below `-limit`."""
        high = self.change["high"]
        return self.change["clear"] and high is not None and high < -limit

    @property
    def fall(self) -> str:
        change = self.change
        value, low, high = (100 * (each or 0) for each in (change["value"], change["low"], change["high"]))
        return (
            f"{self.after} is clearly below {self.before} in {self.label}: "
            f"{value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})."
        )


def headline_change(pair: Pair, items: int) -> NamedChange:
    return NamedChange(pair["before"], pair["after"], headline_label(pair["formats"]), pair["pass_all"], items)


def format_changes(pair: Pair, items: int) -> Iterator[NamedChange]:
    """Each format's change on the `items` that have every format, then on the others."""
    names = pair["before"], pair["after"]
    yield from (NamedChange(*names, name, change, items) for name, change in pair["formats"].items() if items)
    for title, part in each_partial(pair):
        for name, change in part["formats"].items():
            yield NamedChange(*names, f"{name} on {title}", change, part["items"])


def score_regressions(pair: Pair, items: int) -> Iterator[Regression]:
    headline = headline_change(pair, items)
    if len(pair["formats"]) > 1 and headline.fell_by_more_than(0):
        yield {"arm": pair["after"], "kind": "pass_all", "measure": headline.label, "sentence": headline.fall}
    for named in format_changes(pair, items):
        if named.fell_by_more_than(0):
            yield {"arm": pair["after"], "kind": "format", "measure": named.label, "sentence": named.fall}


def guard_regressions(found: RunGuard, run: str, arm: str) -> Iterator[Regression]:
    for loss, sentence in zip(found.guard.result.losses, found.losses(run), strict=True):
        yield {"arm": arm, "kind": "guard", "measure": loss.measure, "sentence": sentence}


def _figure(estimate: GuardEstimate) -> Figure:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def guard_summary(found: RunGuard, run: str, arm: str) -> GuardSummary:
    result = found.guard.result
    length, instructions = result.length, result.instructions
    return {
        "run": run,
        "arm": arm,
        "base": result.base.name,
        "base_words": length.base if length else None,
        "tuned_words": length.tuned if length else None,
        "length_change": _figure(length.change) if length else None,
        "instructions_change": _figure(instructions.change) if instructions else None,
        "kl": _figure(result.kl) if result.kl else None,
        "losses": [loss.sentence for loss in result.losses],
    }
