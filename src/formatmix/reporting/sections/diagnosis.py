"""The causes of each arm's gap between pass@k and pass^k, and how they differ between arms."""

from formatmix.core.prose import counted, points
from formatmix.diagnosis.evidence import TITLES
from formatmix.reporting.causes import gap_points
from formatmix.reporting.charts import Exhibits
from formatmix.reporting.results import Results
from formatmix.reporting.tables import Cell, Link, Stat, Table
from formatmix.reporting.tuning import tuned_pairs
from formatmix.statistics.result_types import Figure


def _as_share(in_points: Figure) -> Figure:
    value, low, high = ((each or 0) / 100 for each in (in_points["value"], in_points["low"], in_points["high"]))
    return {"value": value, "low": low, "high": high}


def _findings(results: Results) -> Exhibits:
    rows: list[list[Cell]] = []
    gaps = []
    for at in results.drawn_arms:
        arm, described = results.arms[at], results.compared["arms"][at]
        gaps.append(f"{gap_points(described):.1f}% of the items for {arm.name}")
        for each in described["diagnosis"]:
            address = results.address(arm, {"filter": f"cause-{each['cause']}"})
            items = Link(counted(each["items"], "item"), address)
            part = Stat(_as_share(each["points"]))
            rows.append([arm.name, TITLES[each["cause"]], part, items, each["evidence"], each["next_step"]])
    if rows:
        note = (
            f"The gap is the items that are solved in some formats and not in all: {', '.join(gaps)}. Each cause "
            "accounts for a part of it. Errors that show no pattern are left unexplained."
        )
        columns = ["Run", "Cause", "Share of items", "Behind it", "Evidence", "Next step"]
        yield Table("causes", "Why the formats disagree", note, columns, rows, grouped=True, prose=True)


def _changes(results: Results) -> Exhibits:
    """Only tuning can remove a cause, so unrelated models have no such table."""
    rows: list[list[Cell]] = [
        [
            pair["after"],
            TITLES[each["cause"]],
            each["outcome"],
            Stat(_as_share(each["points"]), points),
            Stat.bare(each["before"] / 100),
            Stat.bare(each["after"] / 100),
        ]
        for pair in tuned_pairs(results.compared)
        for each in pair["causes"]
    ]
    if rows:
        note = (
            f"Each cause in {results.arms[0].name} and in the tuned model. A cause is removed when it falls "
            "significantly and is no longer found."
        )
        columns = ["Run", "Cause", "Outcome", "Change", "Before", "After"]
        folded = bool(results.compared["curve"])
        yield Table("cause-changes", "What tuning changed", note, columns, rows, folded, grouped=True)


def diagnosis(results: Results) -> Exhibits:
    yield from _changes(results)
    yield from _findings(results)
