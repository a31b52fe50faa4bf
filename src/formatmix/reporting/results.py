"""The runs of one corpus with their figures, and the words and numbers in which the page gives them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self, cast
from urllib.parse import urlencode

from formatmix.comparison.compare import Comparison
from formatmix.evaluation.arms import Arm
from formatmix.models.secrets import hide_secrets
from formatmix.regression.forgetting.stored import RunGuard
from formatmix.statistics.item_scores import Scores
from formatmix.statistics.result_types import Change, ComparisonResult, Figure, Metrics, Pair
from formatmix.statistics.run_metrics import metrics
from formatmix.storage.folders import Run
from formatmix.storage.store import StrPath

UNDEFINED = "n/a"
_FORMAT_TITLES = {"mcq": "multiple choice", "tf": "true or false", "fib": "fill in the blank", "open": "open question"}

FigurePath = tuple[str, ...]
"""The keys that lead to a figure, such as `("formats", "mcq")`."""


def format_title(name: str) -> str:
    return f"{name.upper()}, {_FORMAT_TITLES[name]}" if name in _FORMAT_TITLES else name.upper()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: Sequence[str], most: int | None = None) -> str:
    """`a, b and c`; past `most` words, the rest are counted."""
    if most and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{share:.1%}".replace("-", "−")


def points(change: float | None) -> str:
    """A difference of shares in percentage points, with its sign."""
    if change is None:
        return UNDEFINED
    return f"{100 * change:+.1f}".replace("-", "−") if round(change, 12) else "0.0"


def span(figure: Figure, show: Callable[[float], str] = percent) -> str:
    """A figure's interval, or nothing where it has none."""
    low, high = figure["low"], figure["high"]
    return "" if low is None or high is None else f"{show(low).removesuffix('%')} to {show(high)}"


def pick(figures: Mapping[str, object], *path: str) -> Figure:
    for key in path:
        figures = cast(Mapping[str, object], figures[key])
    return cast(Figure, figures)


def floor_of(figure: Figure) -> float | None:
    return cast(float | None, figure.get("floor"))


def direction(change: Change) -> int:
    """1 for a clear gain, -1 for a clear loss, and 0 for anything less."""
    return 0 if not change["clear"] or not change["value"] else 1 if change["value"] > 0 else -1


def over_seeds(figures: Sequence[Figure]) -> Figure:
    """One run's figure as it is, or the mean of several. Their intervals do not carry over to the mean."""
    if len(figures) == 1:
        return figures[0]
    values = [figure["value"] for figure in figures if figure["value"] is not None]
    return figures[0] | {"value": fmean(values) if values else None, "low": None, "high": None}


def labels_of(formats: Sequence[str]) -> dict[FigurePath, str]:
    """The labels of the figures on items in these formats. One format has no figures across formats."""
    k = len(formats)
    across: dict[FigurePath, str] = {("pass_any",): f"pass@{k}", ("pass_all",): f"pass^{k}"}
    across["robustness",] = "Robustness"
    return (across if k > 1 else {}) | {("formats", name): name.upper() for name in formats}


@dataclass(frozen=True)
class Results:
    runs: Sequence[Run]
    names: list[str]
    arms: list[Arm]
    scores: list[Scores]
    """By run, on the items that have every format and that every run scored, as `metrics` is."""
    metrics: list[Metrics]
    compared: ComparisonResult
    """Each arm against the first."""
    all_pairs: list[Pair]
    """Empty where it would repeat `compared`, and for checkpoints."""
    guards: Sequence[RunGuard]
    benchmark: str = ""
    """The corpus's name, in a report on several."""

    @classmethod
    def of(
        cls,
        runs: Sequence[Run],
        names: Sequence[str] | None = None,
        guards: Sequence[StrPath] = (),
        benchmark: str = "",
    ) -> Self:
        paired = Comparison(runs, names=names, guards=guards)
        compared = paired.result()
        all_pairs = paired.pairs(all_pairs=True) if len(paired.arms) > 2 and not compared["curve"] else []
        figures = [metrics(scores) for scores in paired.scores]
        names, arms = list(paired.names), paired.arms
        return cls(runs, names, arms, paired.scores, figures, compared, all_pairs, paired.guards, benchmark)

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
    def statistics(self) -> dict[FigurePath, str]:
        return labels_of(self.formats)

    @property
    def headlines(self) -> dict[FigurePath, str]:
        return {path: label for path, label in self.statistics.items() if len(path) == 1}

    @property
    def main_statistic(self) -> str:
        return f"pass^{len(self.formats)}" if self.headlines else "accuracy"

    @property
    def drawn_arms(self) -> list[int]:
        """The places of the arms that get a panel or a row in charts. Of checkpoints, the curve shows the rest."""
        between = self.compared["curve"][:-1]
        return [at for at, arm in enumerate(self.arms) if not at or arm.name not in between]

    @property
    def scope(self) -> str:
        """The items behind the scores, and how much of the bank they are."""
        coverage = self.compared["coverage"]
        share = f", {percent(coverage['scored_share'])} of a bank of {coverage['bank']:,}" if coverage else ""
        return f"On {counted(self.items, 'item')}{share}."

    @property
    def mean_note(self) -> str:
        return " An arm with several seeds shows their mean, without an interval." if self.seeded else ""

    def model_of(self, arm: Arm) -> str:
        return hide_secrets(self.runs[arm.members[0]].manifest.settings.model or arm.name)

    def mean(self, arm: Arm, *path: str) -> Figure:
        return over_seeds([pick(self.metrics[run], *path) for run in arm.members])

    def link(self, arm: Arm, solved: Mapping[str, bool]) -> str:
        """The explorer's address for the scored items that the arm's first run solves, or fails, in these formats."""
        state = {"benchmark": self.benchmark} if self.benchmark else {}
        state |= {"run": self.names[arm.members[0]], "filter": "counted-in-the-scores"}
        return "#" + urlencode(state | {name: "solved" if it else "failed" for name, it in solved.items()})
