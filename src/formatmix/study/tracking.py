"""Send a study's scores to the trackers of `--report-to`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from formatmix.statistics.result_types import ComparisonResult
from formatmix.study.settings import Study
from formatmix.training.tracking import tracking


def track_scores(study: Study, model: str, folder: Path, comparisons: Mapping[str, ComparisonResult]) -> None:
    """Log one run whose figures are named BANK/ARM/MEASURE. Each model's training has a run of its own."""
    figures = {
        f"{bank}/{name}": value for bank, comparison in comparisons.items() for name, value in _figures(comparison)
    }
    config = {"model": model, "arms": ",".join(study.arms), "seeds": ",".join(map(str, study.seeds))}
    with tracking(study.training.recipe.report_to, folder, config) as trackers:
        trackers.log(figures)


def _figures(comparison: ComparisonResult) -> Iterator[tuple[str, float]]:
    for arm in comparison["arms"]:
        measures = {
            "pass_all": arm["pass_all"],
            "pass_any": arm["pass_any"],
            "robustness": arm["robustness"],
            "first_letter": arm["first_letter"],
            **arm["formats"],
        }
        for name, figure in measures.items():
            if figure and figure["value"] is not None:
                yield f"{arm['name']}/{name}", figure["value"]
