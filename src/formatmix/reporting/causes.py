"""The diagnosis in a few sentences."""

from collections.abc import Iterator

from formatmix.core.prose import listed, quoted
from formatmix.diagnosis.evidence import IN_A_SENTENCE
from formatmix.reporting.sentences import main_arms
from formatmix.reporting.tuning import tuned_pairs
from formatmix.statistics.result_types import ArmResult, CauseFinding, ComparisonResult

_MAIN_CAUSES = 3
_NOTABLE_POINTS = 5
# These matter even where they cost few points, as a bias does in a model that knows little.
_ALWAYS_NAMED = ("option_position", "true_false_bias", "item")


def gap_points(arm: ArmResult) -> float:
    """The gap between pass@k and pass^k, in percentage points."""
    return 100 * ((arm["pass_any"]["value"] or 0) - (arm["pass_all"]["value"] or 0))


def main_causes(arm: ArmResult) -> list[CauseFinding]:
    """The largest causes, with any bias and any suspect items."""
    return [
        each
        for rank, each in enumerate(arm["diagnosis"])
        if rank < _MAIN_CAUSES or (each["points"]["value"] or 0) >= _NOTABLE_POINTS or each["cause"] in _ALWAYS_NAMED
    ]


def unexplained_points(arm: ArmResult) -> float:
    """The part of the gap that is left to errors with no pattern."""
    return max(0.0, gap_points(arm) - sum(each["points"]["value"] or 0 for each in arm["diagnosis"]))


def causes_in_brief(arm: ArmResult) -> str:
    points = {IN_A_SENTENCE[each["cause"]]: round(each["points"]["value"] or 0, 1) for each in main_causes(arm)}
    costly = [f"{cause} ({cost:.1f})" for cause, cost in points.items() if cost]
    traced = f"is traced to {listed(costly)}" if costly else "shows no pattern"
    sentence = f"In {quoted(arm['name'])}, the gap of {gap_points(arm):.1f} points {traced}."
    if free := [cause for cause, cost in points.items() if not cost]:
        sentence += f" The replies also show {listed(free)}, at no cost in points."
    return sentence


def changes_in_causes(compared: ComparisonResult) -> Iterator[str]:
    """For each tuned model, the causes that tuning removed, reduced or increased significantly."""
    named = {arm["name"] for arm in main_arms(compared)}
    for pair in tuned_pairs(compared):
        if pair["after"] not in named or not pair["causes"]:
            continue
        clauses = []
        for outcome in ("removed", "reduced", "increased"):
            causes = [
                f"{IN_A_SENTENCE[each['cause']]} ({each['points']['value']:+.1f} points)"
                for each in pair["causes"]
                if each["outcome"] == outcome
            ]
            if causes:
                clauses.append(f"{outcome} {listed(causes)}")
        yield f"In {quoted(pair['after'])}, tuning {'; and '.join(clauses) or 'changed no cause significantly'}."
