"""Figures as they stand in sentences, on the page and in the terminal alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from formatmix.core.prose import percent, points
from formatmix.statistics.result_types import ArmResult, Change, ComparisonResult, Figure

FigurePath = tuple[str, ...]
"""The keys that lead to a figure, such as `("formats", "mcq")`."""


def pick(figures: Mapping[str, object], *path: str) -> Figure:
    for key in path:
        figures = cast(Mapping[str, object], figures[key])
    return cast(Figure, figures)


def labels_of(formats: Sequence[str]) -> dict[FigurePath, str]:
    """The label of each figure on items in these formats. A single format has no figures across formats."""
    k = len(formats)
    across: dict[FigurePath, str] = {
        ("pass_all",): f"pass^{k}",
        ("robustness",): "Robustness",
        ("pass_any",): f"pass@{k}",
    }
    return (across if k > 1 else {}) | {("formats", name): name.upper() for name in formats}


def main_statistic(compared: ComparisonResult) -> str:
    return f"pass^{len(compared['formats'])}" if len(compared["formats"]) > 1 else "accuracy"


def in_every_format(compared: ComparisonResult) -> str:
    """What follows "solves items" in a sentence about the main statistic."""
    return f" in all {len(compared['formats'])} formats" if len(compared["formats"]) > 1 else ""


def arm_named(compared: ComparisonResult, name: str) -> ArmResult:
    return next(arm for arm in compared["arms"] if arm["name"] == name)


def main_arms(compared: ComparisonResult) -> list[ArmResult]:
    """The arms that sentences and charts name. Of checkpoints, those are the first arm and the last step."""
    first, *others = compared["arms"]
    return [first, *(arm for arm in others if arm["name"] not in compared["curve"][:-1])]


def direction(change: Change) -> int:
    """1 for a significant rise, -1 for a significant fall, and 0 for a difference that is not significant."""
    if not change["clear"] or not change["value"]:
        return 0
    return 1 if change["value"] > 0 else -1


def span(figure: Figure, show: Callable[[float], str] = percent) -> str:
    """A figure's confidence interval, or nothing where it has none."""
    low, high = figure["low"], figure["high"]
    return "" if low is None or high is None else f"{show(low).removesuffix('%')} to {show(high)}"


def share_with_interval(figure: Figure) -> str:
    interval = f" (95% CI {span(figure)})" if span(figure) else ""
    return f"{percent(figure['value'])}{interval}"


def change_with_interval(figure: Figure) -> str:
    # Where no item differs, resampling gives an interval of no width, which would claim a certain tie.
    interval = f" (95% CI {span(figure, points)})" if figure["low"] != figure["high"] else ""
    return f"{points(figure['value'])} points{interval}"
