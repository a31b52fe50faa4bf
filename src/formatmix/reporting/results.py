"""The runs of a report with their figures, and the words and numbers in which the page gives them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from formatmix.evaluation.arms import Arm
from formatmix.evaluation.compare import Comparison
from formatmix.evaluation.intervals import Figure
from formatmix.evaluation.metrics import metrics
from formatmix.evaluation.scores import Scores
from formatmix.folders import Run

UNDEFINED = "n/a"
_FORMAT_TITLES = {"mcq": "multiple choice", "tf": "true or false", "fib": "fill in the blank", "open": "open question"}


def format_title(name: str) -> str:
    return f"{name.upper()}, {_FORMAT_TITLES[name]}" if name in _FORMAT_TITLES else name.upper()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{share:.1%}".replace("-", "−")


def points(change: float | None) -> str:
    """A difference of shares in percentage points, with its sign."""
    if change is None:
        return UNDEFINED
    return f"{100 * change:+.1f}".replace("-", "−") if round(change, 12) else "0.0"


def span(figure: Figure, show: Callable[[float], str] = percent) -> str:
    """A figure's interval, or nothing where it has none."""
    return "" if figure["low"] is None else f"{show(figure['low']).removesuffix('%')} to {show(figure['high'])}"


def pick(figures: dict[str, Any], *path: str) -> Figure:
    for key in path:
        figures = figures[key]
    return figures


def over_seeds(figures: Sequence[Figure]) -> Figure:
    """One run's figure as it is, or the mean of several. Their intervals do not carry over to the mean."""
    if len(figures) == 1:
        return figures[0]
    values = [figure["value"] for figure in figures if figure["value"] is not None]
    return figures[0] | {"value": fmean(values) if values else None, "low": None, "high": None}


@dataclass(frozen=True)
class Results:
    runs: Sequence[Run]
    names: list[str]
    arms: list[Arm]
    scores: list[Scores]
    """By run, on the items that every run scored, as `metrics` is."""
    metrics: list[dict[str, Any]]
    compared: dict[str, Any]
    """Each arm against the first."""
    all_pairs: list[dict[str, Any]]
    """Empty where it would repeat `compared`."""

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self:
        paired = Comparison(runs)
        all_pairs = paired.pairs(all_pairs=True) if len(paired.arms) > 2 else []
        figures = [metrics(scores) for scores in paired.scores]
        return cls(runs, paired.names, paired.arms, paired.scores, figures, paired.result(), all_pairs)

    @property
    def formats(self) -> tuple[str, ...]:
        return self.scores[0].formats

    @property
    def items(self) -> int:
        return len(self.scores[0].items)

    @property
    def seeded(self) -> bool:
        return len(self.arms) < len(self.runs)

    @property
    def headlines(self) -> dict[tuple[str, ...], str]:
        """The labels of the figures across formats, by their place in a set of figures. One format has none."""
        k = len(self.formats)
        labels = {"pass_any": f"pass@{k}", "pass_all": f"pass^{k}", "robustness": "Robustness"}
        return {(key,): label for key, label in labels.items() if k > 1}

    @property
    def statistics(self) -> dict[tuple[str, ...], str]:
        return self.headlines | {("formats", name): name.upper() for name in self.formats}

    @property
    def main_statistic(self) -> str:
        return f"pass^{len(self.formats)}" if self.headlines else "accuracy"

    def mean(self, arm: Arm, *path: str) -> Figure:
        return over_seeds([pick(self.metrics[run], *path) for run in arm.members])
