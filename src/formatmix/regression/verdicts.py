"""The one place that decides between the three verdicts: shown to be no worse, shown to be worse, and cannot tell.

`compare`, `gate` and the guard each turn their figures into checks, and `decide` turns the checks into a verdict.
A check is a non-inferiority test: it passes only where the whole 95% confidence interval lies above the limit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Final, Literal

from formatmix.core.errors import IncompleteError
from formatmix.statistics.intervals import FEWEST_CHANGED, Z_95, Z_POWER, known
from formatmix.statistics.result_types import Figure, Outcome, Verdict

NO_WORSE: Final = "pass"
WORSE: Final = "fail"
CANNOT_TELL: Final = "incomplete"

EXIT_CODES: dict[Outcome, int] = {NO_WORSE: 0, WORSE: 1, CANNOT_TELL: IncompleteError.exit_code}
IN_WORDS: dict[Outcome, str] = {NO_WORSE: "no worse", WORSE: "worse", CANNOT_TELL: "cannot tell"}


@dataclass(frozen=True, kw_only=True)
class Check:
    """One change, held against the largest drop that is allowed."""

    sentence: str
    """Says what changed, by how much, and what the limit is."""
    change: Figure
    """Below zero is worse."""
    limit: float
    significant: bool
    """Whether the change differs from zero, after any correction for the number of tests."""
    count: int
    unit: Literal["items", "prompts"] = "items"
    variance: float | None = None
    """That of one item's change. Without it, the check cannot say how many items it needs."""
    must_pass: bool = True
    """False for a check that can fail the verdict, but need not be settled for a pass."""
    fails_on_any_drop: bool = False
    """Fail on any significant drop that may exceed the limit, and not only on one that is shown to exceed it."""

    @property
    def outcome(self) -> Outcome:
        if (ends := known(self.change)) is None:
            return CANNOT_TELL
        value, low, high = ends
        if low > -self.limit:
            return NO_WORSE
        dropped = value < 0 if self.fails_on_any_drop else high < -self.limit
        return WORSE if dropped and self.significant else CANNOT_TELL

    @property
    def margin(self) -> float:
        """How far the measured change lies on the good side of the limit."""
        return round((self.change["value"] or 0) + self.limit, 12)

    @property
    def count_needed(self) -> int | None:
        """How many items would settle the check four times in five, if they change as these did."""
        distance = abs(self.margin)
        if self.variance is None or distance == 0:
            return None
        # The test assumes a change right at the limit, which takes at least a share `distance` of items to differ.
        variance_at_limit = self.variance + distance * max(1 - distance, 0)
        needed = ((Z_95 * sqrt(variance_at_limit) + Z_POWER * sqrt(self.variance)) / distance) ** 2
        needed = max(needed, FEWEST_CHANGED)
        # Where the items should have been enough already, something else is uncertain, such as the seeds.
        return _rounded_up(needed) if needed > self.count else None


def _rounded_up(count: float) -> int:
    """Round up to two significant digits, since the count is only an estimate."""
    step: int = 10 ** max(len(str(ceil(count))) - 2, 0)
    return ceil(count / step) * step


def _needed(undecided: Sequence[Check]) -> dict[str, int]:
    """By unit, the count that would settle these checks."""
    needed: dict[str, int] = {}
    for unit in dict.fromkeys(check.unit for check in undecided):
        checks = [check for check in undecided if check.unit == unit]
        to_fail = [count for check in checks if check.margin < 0 and (count := check.count_needed)]
        to_pass = [count for check in checks if (count := check.count_needed)]
        # One failure settles a verdict, but a pass needs every check.
        if to_fail:
            needed[unit] = min(to_fail)
        elif len(to_pass) == len(checks):
            needed[unit] = max(to_pass)
    return needed


def _advice(undecided: Sequence[Check], needed: dict[str, int]) -> str:
    if needed:
        counts = " and ".join(f"{count:,} {unit}" for unit, count in needed.items())
        return f"About {counts} would settle it, if they change as these did."
    if any(check.margin == 0 for check in undecided):
        return f"The change lies right at the limit, so no number of {undecided[0].unit} is likely to settle it."
    return f"More {undecided[0].unit} could settle it, or more seeds where an arm has several."


def verdict_of(
    outcome: Outcome, reasons: Iterable[str] = (), cautions: Iterable[str] = (), needed: dict[str, int] | None = None
) -> Verdict:
    return {
        "outcome": outcome,
        "exit_code": EXIT_CODES[outcome],
        "reasons": list(reasons),
        "cautions": list(cautions),
        "needed": needed or {},
    }


def decide(checks: Sequence[Check], *, gaps: Sequence[str] = (), doubts: Sequence[str] = ()) -> Verdict:
    """The verdict on some checks.

    Args:
        checks: All that is held against a limit.
        gaps: Reasons why the figures could mislead either way, such as missing replies. They allow no verdict.
        doubts: Reasons why the figures could hide a regression. They allow a failure, but no pass.
    """
    if gaps:
        return verdict_of(CANNOT_TELL, gaps)
    if failures := [check.sentence for check in checks if check.outcome == WORSE]:
        return verdict_of(WORSE, failures)

    unsettled = [check for check in checks if check.outcome == CANNOT_TELL]
    if undecided := [check for check in unsettled if check.must_pass]:
        needed = _needed(undecided)
        reasons = [*doubts, *(check.sentence for check in undecided), _advice(undecided, needed)]
        return verdict_of(CANNOT_TELL, reasons, needed=needed)
    if doubts or not checks:
        return verdict_of(CANNOT_TELL, doubts or ["Nothing could be measured."])
    return verdict_of(NO_WORSE, cautions=(f"A drop is neither shown nor ruled out. {c.sentence}" for c in unsettled))
