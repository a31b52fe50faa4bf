"""Turn a comparison into a verdict for CI. A gate fails closed: what it could not check does not pass."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from formatmix.core.errors import InputError
from formatmix.regression import decision
from formatmix.regression.regressions import NamedChange, format_changes, headline_change
from formatmix.statistics.intervals import smallest_detectable_difference
from formatmix.statistics.result_types import ComparisonResult, Verdict

_TYPICAL_CHANGED_SHARE = 0.1


def check_drop(flag: str, drop: float | None) -> None:
    if drop is not None and not 0 <= drop < 1:
        raise InputError(f"{flag} is a share from 0 to below 1, such as 0.02 for two points, not {drop}")


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    """Comparing, and failing a build."""

    all_pairs: bool = False
    """Compare every pair, and not each run with the first."""
    guard: tuple[str, ...] = ()
    """A folder that `formatmix guard` wrote. The runs of a study find their guards without it."""
    max_drop: float | None = None
    """Exit 1 where pass^4 has clearly fallen by more than this share, such as 0.02 for two points."""
    max_format_drop: float | None = None
    """Exit 1 where any one format has clearly fallen by more than this share. With 0, on any clear loss in one."""
    require_guard: bool = False
    """Exit 1 where a guard shows a clear loss, and 3 where a run after the first has no guard."""

    def __post_init__(self) -> None:
        check_drop("--max-drop", self.max_drop)
        check_drop("--max-format-drop", self.max_format_drop)

    @property
    def gated(self) -> bool:
        return self.max_drop is not None or self.max_format_drop is not None or self.require_guard


def verdict_of(*, gaps: Sequence[str] = (), failures: Sequence[str] = (), cautions: Sequence[str] = ()) -> Verdict:
    """Gaps come before failures, because figures from part of the items may mislead either way."""
    if gaps:
        return decision.verdict_of("incomplete", [*gaps, *failures])
    return decision.verdict_of("fail", failures) if failures else decision.verdict_of("pass", cautions=cautions)


def _limited(result: ComparisonResult, settings: CompareSettings) -> Iterator[tuple[NamedChange, float]]:
    """Each difference that has a limit, with that limit."""
    for pair in result["pairs"]:
        if settings.max_drop is not None:
            yield headline_change(pair, result["items"]), settings.max_drop
        if settings.max_format_drop is not None:
            yield from ((named, settings.max_format_drop) for named in format_changes(pair, result["items"]))


def _too_few(named: NamedChange, limit: float) -> str | None:
    """Say so where a drop past the limit could have passed unseen."""
    change, items = named.change, named.items
    value, low = change["value"], change["low"]
    changed = (change.get("gained", 0) + change.get("lost", 0)) / max(items, 1)
    smallest = smallest_detectable_difference(items, max(changed, _TYPICAL_CHANGED_SHARE))
    drop = f"a drop of {100 * limit:g} points" if limit else "a small drop"
    too_few = f"{items:,} items are too few to see {drop} in {named.label}"
    if smallest is None or value is None or low is None:
        return f"{too_few}."
    # Where hardly an item changed the bootstrap has no width, so their number must also suffice.
    if low >= -limit and smallest <= limit + max(value, 0):
        return None
    reliable = limit + max(smallest, value - low)
    return f"{too_few} of {named.after}: the gate reliably fails only from about {100 * reliable:.0f} points."


def _unguarded(result: ComparisonResult) -> list[str]:
    guarded = {guard["run"] for guard in result["guards"]}
    return [
        f"{run} has no guard: run `formatmix guard`, and give its folder with --guard."
        for arm in result["arms"][1:]
        for run in arm["runs"]
        if run not in guarded
    ]


def judge_changes(
    limited: Iterable[tuple[NamedChange, float]], gaps: Sequence[str] = (), failures: Sequence[str] = ()
) -> Verdict:
    """The verdict on differences that each have a limit, beside gaps and failures found elsewhere."""
    falls, cautions = [], []
    for named, limit in limited:
        if named.is_significant_drop and (named.change["high"] or 0) < -limit:
            falls.append(f"{named.after} falls in {named.label}: {named.in_points}. The limit is {100 * limit:g}.")
        elif caution := _too_few(named, limit):
            cautions.append(caution)
    return verdict_of(gaps=gaps, failures=[*falls, *failures], cautions=cautions)


def judge(result: ComparisonResult, settings: CompareSettings, gaps: Sequence[str]) -> Verdict:
    """The verdict on a comparison. `gaps` says which replies and items it lacks."""
    gaps, failures = list(gaps), []
    if settings.max_drop is not None and not result["items"]:
        gaps.append("No item has every format, so --max-drop has nothing to judge: use --max-format-drop.")
    if settings.require_guard:
        gaps += _unguarded(result)
        first = result["arms"][0]["name"]
        failures = [loss["sentence"] for loss in result["losses"] if loss["kind"] == "guard" and loss["arm"] != first]
    return judge_changes(_limited(result, settings), gaps, failures)
