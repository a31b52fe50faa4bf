"""The diagnosis in a few sentences."""

from collections.abc import Iterator

from formatmix.core.prose import listed, quoted
from formatmix.diagnosis.evidence import IN_A_SENTENCE
from formatmix.reporting.sentences import main_arms
from formatmix.reporting.tuning import tuned_pairs
from formatmix.statistics.result_types import ArmResult, CauseFinding, ComparisonResult

_MAIN_CAUSES = 3
_BIASES = ("option_position", "true_false_bias")


def gap_points(arm: ArmResult) -> float:
    """The gap between pass@k and pass^k, in percentage points."""
    return 100 * ((arm["pass_any"]["value"] or 0) - (arm["pass_all"]["value"] or 0))


def main_causes(arm: ArmResult) -> list[CauseFinding]:
    """The largest causes, and any bias. A bias may cost few points only because the model knows little."""
    return [each for rank, each in enumerate(arm["diagnosis"]) if rank < _MAIN_CAUSES or each["cause"] in _BIASES]


def causes_in_brief(arm: ArmResult) -> str:
    causes = [f"{IN_A_SENTENCE[each['cause']]} ({each['points']['value']:.1f})" for each in main_causes(arm)]
    return f"{quoted(arm['name'])} has a gap of {gap_points(arm):.1f} points, and shows {listed(causes)}."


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
