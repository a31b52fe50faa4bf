"""The runs of one corpus with their figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self, cast
from urllib.parse import urlencode

from formatmix.comparison.compare import Comparison
from formatmix.core.prose import counted, percent
from formatmix.core.secrets import hide_secrets
from formatmix.diagnosis.findings import Diagnosis
from formatmix.evaluation.arms import Arm
from formatmix.regression.forgetting.stored import RunGuard
from formatmix.reporting.sentences import FigurePath, labels_of, main_arms, main_statistic, pick
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.result_types import ComparisonResult, Figure, Metrics, Pair
from formatmix.statistics.run_metrics import metrics
from formatmix.storage.folders import Run
from formatmix.storage.store import StrPath

_FORMAT_TITLES = {"mcq": "multiple choice", "tf": "true or false", "fib": "fill in the blank", "open": "open question"}


def format_title(name: str) -> str:
    return f"{name.upper()}, {_FORMAT_TITLES[name]}" if name in _FORMAT_TITLES else name.upper()


def floor_of(figure: Figure) -> float | None:
    return cast(float | None, figure.get("floor"))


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
    """By run, on the items that have every format and that every run scored, as `metrics` is."""
    metrics: list[Metrics]
    compared: ComparisonResult
    """Each arm against the first."""
    all_pairs: list[Pair]
    """Empty where it would repeat `compared`, and for checkpoints."""
    guards: Sequence[RunGuard]
    diagnoses: dict[Arm, Diagnosis]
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
        return cls(
            runs, names, arms, paired.scores, figures, compared, all_pairs, paired.guards, paired.diagnoses, benchmark
        )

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
        return main_statistic(self.compared)

    @property
    def drawn_arms(self) -> list[int]:
        """The places of the arms that get a panel or a row in charts. Of checkpoints, the curve shows the rest."""
        drawn = {arm["name"] for arm in main_arms(self.compared)}
        return [at for at, arm in enumerate(self.arms) if arm.name in drawn]

    @property
    def scope(self) -> str:
        """The items behind the scores, and how much of the bank they are."""
        coverage = self.compared["coverage"]
        share = f", {percent(coverage['scored_share'])} of a bank of {coverage['bank']:,}" if coverage else ""
        return f"On {counted(self.items, 'item')}{share}."

    @property
    def mean_note(self) -> str:
        return " An arm with several seeds shows their mean, without a confidence interval." if self.seeded else ""

    def model_of(self, arm: Arm) -> str:
        return hide_secrets(self.runs[arm.members[0]].manifest.settings.model or arm.name)

    def mean(self, arm: Arm, *path: str) -> Figure:
        return over_seeds([pick(self.metrics[run], *path) for run in arm.members])

    def address(self, arm: Arm, state: Mapping[str, str]) -> str:
        """The address at which the explorer shows the arm's first run, with its controls in this state."""
        benchmark = {"benchmark": self.benchmark} if self.benchmark else {}
        return "#" + urlencode({**benchmark, "run": self.names[arm.members[0]], **state})

    def link(self, arm: Arm, solved: Mapping[str, bool]) -> str:
        """The explorer's address for the scored items that the arm's first run solves, or fails, in these formats."""
        states = {name: "solved" if is_solved else "failed" for name, is_solved in solved.items()}
        return self.address(arm, {"filter": "counted-in-the-scores", **states})
