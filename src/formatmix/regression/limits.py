"""Limits on how far scores may drop, and the checks that `compare` and `gate` make of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from formatmix.core.errors import InputError
from formatmix.regression.forgetting.stored import RunGuard
from formatmix.regression.regressions import NamedChange, first_letter_change, format_changes, headline_change
from formatmix.regression.verdicts import WORSE, Check, decide
from formatmix.statistics.intervals import ALPHA, holm
from formatmix.statistics.parts import each_partial
from formatmix.statistics.result_types import ArmResult, ComparisonResult, Verdict

# Where this much more of the base's replies than of the candidate's were cut off, the base looks weaker than it is.
_UNFAIR_CUT_OFF_SHARE = 0.1


def check_drop(flag: str, drop: float | None) -> None:
    if drop is not None and not 0 <= drop < 1:
        raise InputError(f"{flag} is a share from 0 to below 1, such as 0.02 for two points, not {drop}")


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    """Comparing. With a limit, it exits 0 if a run is shown to be no worse, 1 if worse, and 3 if it cannot tell."""

    all_pairs: bool = False
    """Compare every pair, and not each run with the first."""
    guard: tuple[str, ...] = ()
    """A folder that `formatmix guard` wrote. The runs of a study find their guards without it."""
    max_drop: float | None = None
    """Pass only if a drop in pass^4 of more than this share is ruled out. 0.02 is two points."""
    max_format_drop: float | None = None
    """Pass only if a drop of more than this share is ruled out in every format."""
    require_guard: bool = False
    """Pass only if each run after the first has a guard against the first run's model that shows no forgetting."""

    def __post_init__(self) -> None:
        check_drop("--max-drop", self.max_drop)
        check_drop("--max-format-drop", self.max_format_drop)

    @property
    def gated(self) -> bool:
        return self.max_drop is not None or self.max_format_drop is not None or self.require_guard


def limit_check(named: NamedChange, limit: float) -> Check:
    return Check(
        sentence=(
            f"From {named.before} to {named.after}, {named.label} changes by {named.in_points}."
            f" The limit is {100 * limit:g} points."
        ),
        change=named.change,
        limit=limit,
        significant=named.change["clear"],
        count=named.items,
        variance=named.change.get("variance"),
    )


def _format_checks(formats: Sequence[NamedChange], items: int, limit: float) -> Iterator[Check]:
    for named in formats:
        # A small group of items that lack some format can show a drop, but could never rule one out.
        yield replace(limit_check(named, limit), must_pass=named.items >= items)


def max_drop_checks(
    headline: NamedChange, formats: Sequence[NamedChange], limit: float, base_pass_all: float, *, watch_formats: bool
) -> list[Check]:
    """The checks of `--max-drop`.

    Args:
        headline: The change in pass^k.
        formats: The change in each format.
        limit: The largest drop that is allowed.
        base_pass_all: The base's pass^k. Where that is within the limit of zero, even a model that is always wrong
            cannot drop past the limit, so each format is held to the limit as well.
        watch_formats: Fail on a significant drop in any format, unless that drop is shown to be within the limit.
    """
    checks = [limit_check(headline, limit)]
    at_floor = base_pass_all <= limit
    if len(formats) > 1 and (watch_formats or at_floor):
        # Without Holm's correction, an equal model would fail by chance in one of four formats too often.
        adjusted_ps = holm([named.change["p_holm"] for named in formats])
        for check, p in zip(_format_checks(formats, headline.items, limit), adjusted_ps, strict=True):
            significant, must_pass = check.significant and p < ALPHA, check.must_pass and at_floor
            checks.append(replace(check, significant=significant, must_pass=must_pass, fails_on_any_drop=True))
    return checks


def base_doubts(
    base: str, scores: Sequence[float], limit: float, cut_off: Mapping[str, float], candidate: Mapping[str, float]
) -> Iterator[str]:
    """Reasons why this base would let a bad candidate pass.

    Args:
        base: Its name.
        scores: Its share of items solved in each format.
        limit: The largest drop that is allowed.
        cut_off: By format, the share of its replies that were cut off.
        candidate: The same for the candidate.
    """
    share = fmean(cut_off.values())
    if share > 0.5 or share - fmean(candidate.values()) > _UNFAIR_CUT_OFF_SHARE:
        yield (
            f"{share:.0%} of the replies of {base} were cut off before an answer, so its scores are too low to"
            " compare with: evaluate it again with a higher --max-tokens."
        )
    elif max(scores) <= limit:
        yield f"{base} solves so few items in every format that no model could drop past the limit."


def with_caveats(verdict: Verdict, caveats: Iterable[str | None]) -> Verdict:
    """Add to a failure what may have caused it besides the model's answers."""
    if verdict["outcome"] != WORSE:
        return verdict
    return {**verdict, "reasons": [*verdict["reasons"], *filter(None, caveats)]}


def _format_scores(arm: ArmResult) -> list[float]:
    parts = [arm, *(part for _, part in each_partial(arm))]
    return [share["value"] or 0 for part in parts for share in part["formats"].values()]


@dataclass
class _Evidence:
    """What `decide` takes, as it is gathered."""

    checks: list[Check]
    gaps: list[str]
    doubts: list[str]

    def add_scores(self, result: ComparisonResult, max_drop: float | None, max_format_drop: float | None) -> None:
        limits = [limit for limit in (max_drop, max_format_drop) if limit is not None]
        arms, items = {arm["name"]: arm for arm in result["arms"]}, result["items"]
        if max_drop is not None and not items:
            self.gaps.append("No item has every format, so --max-drop has nothing to judge: use --max-format-drop.")
        for pair in result["pairs"] if limits else ():
            base, candidate = arms[pair["before"]], arms[pair["after"]]
            headline, formats = headline_change(pair, items), list(format_changes(pair, items))
            if max_format_drop is not None:
                if max_drop is not None:
                    self.checks.append(limit_check(headline, max_drop))
                self.checks += _format_checks(formats, items, max_format_drop)
            elif max_drop is not None:
                base_pass_all = base["pass_all"]["value"] or 0
                self.checks += max_drop_checks(headline, formats, max_drop, base_pass_all, watch_formats=False)
            if letter := first_letter_change(pair, items):
                self.checks.append(replace(limit_check(letter, limits[-1]), must_pass=False, fails_on_any_drop=True))
            scores = _format_scores(base)
            self.doubts += base_doubts(base["name"], scores, limits[-1], base["cut_off"], candidate["cut_off"])

    def add_guards(self, run: str, first_run: str, guards: Sequence[RunGuard]) -> None:
        """`guards` are those of one run's model."""
        valid = [found.guard for found in guards if found.base == 0 and not found.compares_model_with_itself]
        if not guards:
            self.gaps.append(f"{run} has no guard: run `formatmix guard`, and give its folder with --guard.")
        elif not valid:
            self.gaps.append(
                f"The guard of {run} compares it with {guards[0].guard.result.base.name}. It must compare two different"
                f" models, and its base must be the model of {first_run}: run `formatmix guard` on those."
            )
        for guard in valid:
            if not guard.manifest.complete:
                self.gaps.append(f"The guard of {run} is unfinished: repeat the command that wrote it.")
            about = f"In the guard of {run}: "
            self.checks += (replace(check, sentence=about + check.sentence) for check in guard.assessment.checks)
            self.doubts += (about + doubt for doubt in guard.assessment.doubts)


def judge(
    result: ComparisonResult, settings: CompareSettings, gaps: Sequence[str], guards: Mapping[str, Sequence[RunGuard]]
) -> Verdict:
    """The verdict on a comparison.

    Args:
        result: The comparison.
        settings: Its limits.
        gaps: Why its figures could mislead either way, such as missing replies.
        guards: By the name of a run, the guards of its model.
    """
    evidence = _Evidence([], list(gaps), [])
    evidence.add_scores(result, settings.max_drop, settings.max_format_drop)
    if settings.require_guard:
        first, *others = result["arms"]
        for run in (run for arm in others for run in arm["runs"]):
            evidence.add_guards(run, first["runs"][0], guards.get(run, ()))
    verdict = decide(evidence.checks, gaps=evidence.gaps, doubts=list(dict.fromkeys(evidence.doubts)))
    return with_caveats(verdict, (pair["caveat"] for pair in result["pairs"]))
