"""What an audit's labels say about the corpus, the checkers and the grader."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from formatmix.auditing.labels import Labels, Verdict
from formatmix.auditing.sample import Case, Stratum
from formatmix.evaluation.intervals import wilson
from formatmix.records import Record

_JUDGED = ("correct", "incorrect")


class Share(Record):
    """A share of all variants, estimated from the checked ones."""

    value: float
    low: float
    high: float
    checked: int
    covered: float
    """The part of the population that lies in strata with a label. The estimate speaks for that part only."""

    def __str__(self) -> str:
        reach = f", whose strata hold {self.covered:.1%} of all variants" if self.covered < 1 else ""
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%}; {self.checked} checked{reach})"


class Agreement(Record):
    """Two raters on the variants that both rated."""

    first: str
    second: str
    both: int
    same: int
    kappa: float | None
    """Cohen's κ. None where both gave one and the same verdict throughout."""

    def __str__(self) -> str:
        kappa = "κ undefined, as only one verdict was used" if self.kappa is None else f"κ = {self.kappa:.2f}"
        return f"{self.first} and {self.second} agree on {self.same} of {self.both} ({kappa})."


class GraderCheck(Record):
    """The grader against the checkers, on replies to sound variants."""

    right: Share
    agreements: list[Agreement]
    wrongly_credited: list[str]
    """Variants whose reply the grader called correct and most checkers did not."""
    wrongly_refused: list[str]


class Summary(Record):
    sampled: int
    population: int
    labelled: dict[str, int]
    """By checker. A verdict of `unsure` counts here and in no other figure."""
    preserved: Share | None
    preserved_by_format: dict[str, Share]
    agreements: list[Agreement]
    grader: GraderCheck | None
    bad_items: list[str]

    def sentences(self) -> list[str]:
        counts = ", ".join(f"{checker} {count}" for checker, count in self.labelled.items()) or "none yet"
        lines = [f"Sample: {self.sampled:,} of {self.population:,} variants. Labels: {counts}."]
        if self.preserved:
            lines.append(f"Answer preserved, weighted by stratum: {self.preserved}.")
            lines += [f"Preserved in {format}: {share}." for format, share in self.preserved_by_format.items()]
            lines.append(f"Items marked bad: {len(self.bad_items)}.")
        lines += map(str, self.agreements)
        if grader := self.grader:
            lines.append(f"Grades that match the checkers', weighted by stratum: {grader.right}.")
            lines.append(
                f"Replies wrongly credited: {len(grader.wrongly_credited)}. "
                f"Right replies given no credit: {len(grader.wrongly_refused)}."
            )
            lines += map(str, grader.agreements)
        return lines


def stratified_share(scored: Sequence[tuple[Case, float]], population: int) -> Share:
    """The mean of the strata, each weighted by its size, with Wilson's interval at Kish's effective sample size."""
    scores: dict[Stratum, list[float]] = defaultdict(list)
    for case, score in scored:
        scores[case.stratum].append(score)
    sizes = {case.stratum: case.population for case, _ in scored}
    total = sum(sizes.values())
    share = sum(sizes[stratum] * fmean(values) for stratum, values in scores.items()) / total
    effective = total**2 / sum(sizes[stratum] ** 2 / len(values) for stratum, values in scores.items())
    return Share(**wilson(share * effective, effective), checked=len(scored), covered=total / population)


def agreement(first: str, second: str, a: Mapping[str, Hashable], b: Mapping[str, Hashable]) -> Agreement:
    common = a.keys() & b.keys()
    both, same = len(common), sum(a[id] == b[id] for id in common)
    used_by_b = Counter(b[id] for id in common)
    by_chance = sum(used_by_b[a[id]] for id in common)
    kappa = (same * both - by_chance) / (both**2 - by_chance) if by_chance < both**2 else None
    return Agreement(first=first, second=second, both=both, same=same, kappa=kappa)


def _mean_votes(cases: Sequence[Case], votes: Mapping[str, Mapping[str, bool]]) -> list[tuple[Case, float]]:
    """A variant counts once, however many people checked it."""
    cast = ((case, [own[case.variant.id] for own in votes.values() if case.variant.id in own]) for case in cases)
    return [(case, fmean(values)) for case, values in cast if values]


def _check_grader(
    cases: Sequence[Case], population: int, verdicts: Mapping[str, Mapping[str, Verdict]]
) -> GraderCheck | None:
    grades = {case.variant.id: case.response.outcome == "correct" for case in cases if case.response}
    votes = {
        checker: {id: verdict == "correct" for id, verdict in own.items() if verdict in _JUDGED and id in grades}
        for checker, own in verdicts.items()
    }
    matched = [(case, vote if grades[case.variant.id] else 1 - vote) for case, vote in _mean_votes(cases, votes)]
    if not matched:
        return None
    wrong = sorted(case.variant.id for case, match in matched if match < 0.5)
    return GraderCheck(
        right=stratified_share(matched, population),
        agreements=[agreement("The grader", checker, grades, own) for checker, own in votes.items() if own],
        wrongly_credited=[id for id in wrong if grades[id]],
        wrongly_refused=[id for id in wrong if not grades[id]],
    )


def summarise(cases: Sequence[Case], by_format: Mapping[str, int], labels: Labels) -> Summary:
    """`by_format` counts the population that the cases were drawn from."""
    population = sum(by_format.values())
    ids = {case.variant.id for case in cases}
    verdicts = {
        checker: {id: label.verdict for id, label in own.items() if id in ids and label.verdict != "unsure"}
        for checker, own in sorted(labels.items())
    }
    sound = {checker: {id: verdict != "bad" for id, verdict in own.items()} for checker, own in verdicts.items()}
    scored = _mean_votes(cases, sound)
    formats = {format: [pair for pair in scored if pair[0].variant.format == format] for format in by_format}
    pairs = (agreement(a, b, verdicts[a], verdicts[b]) for a, b in combinations(verdicts, 2))
    return Summary(
        sampled=len(cases),
        population=population,
        labelled={checker: len(ids & labels[checker].keys()) for checker in verdicts},
        preserved=stratified_share(scored, population) if scored else None,
        preserved_by_format={name: stratified_share(part, by_format[name]) for name, part in formats.items() if part},
        agreements=[pair for pair in pairs if pair.both],
        grader=_check_grader(cases, population, verdicts),
        bad_items=sorted({case.item.id for case, score in scored if score < 1}),
    )
