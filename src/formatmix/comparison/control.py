"""Say in a sentence whether an arm's gain goes beyond that of the format-only control."""

from collections.abc import Iterator

from formatmix.core.prose import points, quoted
from formatmix.regression.regressions import headline_label
from formatmix.statistics.result_types import Change, ComparisonResult

CONTROL = "manners"
"""The strategy of the format-only control."""


def control_verdicts(comparison: ComparisonResult) -> Iterator[str]:
    """One sentence for each arm that formatmix trained, other than the control itself."""
    base, *others = comparison["arms"]
    if not comparison["items"] or base["strategy"] is not None:
        return
    headline = headline_label(comparison["formats"])
    gains = {pair["after"]: pair["pass_all"] for pair in comparison["pairs"] if pair["before"] == base["name"]}
    for arm in others:
        name = arm["name"]
        if arm["strategy"] in (None, CONTROL):
            continue
        gained = _is_significant_rise(gains[name])
        if beyond := comparison["beyond_manners"].get(name):
            yield _against_control(quoted(name), gained, beyond["pass_all"], headline)
        elif gained:
            yield (
                f"No format-only control was run, so the gain of {quoted(name)} may come only from learning how to "
                f"answer. The arm `{CONTROL}` tests that."
            )


def _is_significant_rise(change: Change) -> bool:
    return change["clear"] and (change["value"] or 0) > 0


def _against_control(name: str, gained: bool, beyond: Change, headline: str) -> str:
    interval = f"95% confidence interval {points(beyond['low'])} to {points(beyond['high'])}"
    difference = f"{points(beyond['value'])} points of {headline} ({interval})"
    if beyond["clear"] and (beyond["value"] or 0) < 0:
        return f"{name} does significantly worse than the format-only control: {difference}."
    if beyond["clear"] and gained:
        return f"The gain of {name} goes beyond the format-only control, by {difference}."
    if gained:
        return f"The gain of {name} is not shown to go beyond the format-only control. They differ by {difference}."
    return f"{name} shows no significant gain over the base, and differs from the format-only control by {difference}."
