"""What an audit's labels say about the corpus, the checkers and the grader."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from textwrap import indent

from formatmix.auditing.corrections import correction_sentences
from formatmix.auditing.labels import Labels, Verdict
from formatmix.auditing.sample import Case, Sample, Stratum
from formatmix.core.records import Outcome, Record
from formatmix.core.text import tidy
from formatmix.statistics.correction import FEWEST_LABELLED
from formatmix.statistics.intervals import wilson
from formatmix.statistics.result_types import CorrectedScores

_JUDGED = ("correct", "incorrect")
_LONGEST_PRINTED = 300

Verdicts = dict[str, dict[str, Verdict]]
"""By checker, then by variant."""


class SampledShare(Record):
    """A share of all variants, estimated from the checked ones."""

    value: float
    low: float
    high: float
    checked: int
    covered: float
    """The part of the population that lies in strata with a label. The estimate speaks for that part only."""

    def __str__(self) -> str:
        reach = f", whose strata hold {self.covered:.1%} of all variants" if self.covered < 1 else ""
        interval = f"95% confidence interval {self.low:.1%} to {self.high:.1%}"
        return f"{self.value:.1%} ({interval}; {self.checked} checked{reach})"


class Agreement(Record):
    """Two raters on the variants that both rated, by the verdicts that they gave blind."""

    first: str
    second: str
    both: int
    same: int
    kappa: float | None
    """Cohen's κ. None where both gave one and the same verdict throughout."""

    def __str__(self) -> str:
        kappa = "κ undefined, as only one verdict was used" if self.kappa is None else f"κ = {self.kappa:.2f}"
        return f"{self.first} and {self.second} agree on {self.same} of {self.both} ({kappa})."


def _printable(text: str) -> str:
    """One line that cannot steer a terminal. A long text keeps its two ends."""
    line, half = tidy(text), _LONGEST_PRINTED // 2
    line = line if len(line) <= _LONGEST_PRINTED else f"{line[:half]} […] {line[-half:]}"
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)


class CheckedCase(Record):
    """A variant that deserves a second look, with what each checker made of it."""

    format: str
    prompt: str
    answer: str
    reply: str | None
    outcome: Outcome | None
    verdicts: dict[str, Verdict]
    notes: dict[str, str]

    def __str__(self) -> str:
        lines = [f"asked: {self.prompt}", f"expected: {self.answer}"]
        if self.reply is not None:
            lines += [f"reply: {self.reply}", f"grader: {self.outcome}"]
        for checker in sorted(self.verdicts.keys() | self.notes.keys()):
            note = f", noting “{self.notes[checker]}”" if checker in self.notes else ""
            lines.append(f"{checker}: {self.verdicts.get(checker, 'no verdict')}{note}")
        return "\n".join(map(_printable, lines))


class GraderCheck(Record):
    """The grader against the checkers, on replies to sound variants."""

    right: SampledShare
    error_by_format: dict[str, SampledShare]
    """The share of grades that contradict the checkers. A tie counts as half an error."""
    agreements: list[Agreement]
    wrongly_credited: list[str]
    """Variants whose reply the grader called correct and most checkers did not."""
    wrongly_refused: list[str]
    ties: list[str]
    """Variants whose reply as many checkers called correct as not."""


class Summary(Record):
    sampled: int
    population: int
    labelled: dict[str, int]
    """By checker. A verdict of `unsure` counts here and in no other figure."""
    set_aside: int
    """Labels that do not count, because the run's reply or question has changed since."""
    preserved: SampledShare | None
    preserved_by_format: dict[str, SampledShare]
    agreements: list[Agreement]
    grader: GraderCheck | None
    bad_items: list[str]
    disagreements: list[str]
    """Variants to which checkers gave different verdicts."""
    noted: list[str]
    """Variants with a note."""
    cases: dict[str, CheckedCase]
    """Each variant that the lists of this summary name."""
    corrected: list[CorrectedScores] | None = None
    """The run's scores as people, and as each judge, would have given them. None where no run is at hand."""

    def sentences(self) -> list[str]:
        """The figures, a line each."""
        counts = ", ".join(f"{checker} {count}" for checker, count in self.labelled.items()) or "none yet"
        lines = [f"Sample: {self.sampled:,} of {self.population:,} variants. Labels: {counts}."]
        if self.set_aside:
            lines.append(f"Labels set aside because their reply or question has changed: {self.set_aside}.")
        if self.preserved:
            lines.append(f"Answer preserved, weighted by stratum: {self.preserved}.")
            lines += [f"Preserved in {format}: {share}." for format, share in self.preserved_by_format.items()]
            lines.append(f"Items marked bad: {len(self.bad_items)}.")
        lines += map(str, self.agreements)
        if grader := self.grader:
            lines.append(f"Grades that match the checkers', weighted by stratum: {grader.right}.")
            lines += [f"The grader's error in {format}: {share}." for format, share in grader.error_by_format.items()]
            lines.append(
                f"Replies wrongly credited: {len(grader.wrongly_credited)}. "
                f"Right replies given no credit: {len(grader.wrongly_refused)}. "
                f"Ties between checkers: {len(grader.ties)}."
            )
            lines += map(str, grader.agreements)
        if self.corrected == []:
            lines.append(
                f"A corrected score needs every reply of the first {FEWEST_LABELLED} or more items labelled:"
                " serve the page with --whole-items 50, or name a strong --judge."
            )
        # These sentences are long, and hold no text of a model's.
        return [*map(_printable, lines), *correction_sentences(self.corrected or [])]

    def listed_variants(self) -> dict[str, list[str]]:
        """The ids of the variants to look at again, under the headings that have any."""
        ties = self.grader.ties if self.grader else []
        groups = {
            "Replies wrongly credited": self.grader.wrongly_credited if self.grader else [],
            "Right replies given no credit": self.grader.wrongly_refused if self.grader else [],
            "Ties between checkers": ties,
            f"{'Other disagreements' if ties else 'Disagreements'} between checkers": [
                id for id in self.disagreements if id not in ties
            ],
            "Notes": self.noted,
        }
        return {f"{heading} ({len(ids)})": ids for heading, ids in groups.items() if ids}

    def paragraph(self, variant_id: str) -> str:
        return f"{_printable(variant_id)}\n{indent(str(self.cases[variant_id]), '  ')}"

    def text(self) -> str:
        """What `audit --summary` prints."""
        listed = (
            "\n".join([f"{heading}:", *map(self.paragraph, ids)]) for heading, ids in self.listed_variants().items()
        )
        return "\n\n".join(["\n".join(self.sentences()), *listed])


def stratified_share(scored: Sequence[tuple[Case, float]], population: int) -> SampledShare:
    """The mean of the strata, each weighted by its size, with Wilson's interval at Kish's effective sample size."""
    scores: dict[Stratum, list[float]] = defaultdict(list)
    for case, score in scored:
        scores[case.stratum].append(score)
    sizes = {case.stratum: case.population for case, _ in scored}
    total = sum(sizes.values())
    share = sum(sizes[stratum] * fmean(values) for stratum, values in scores.items()) / total
    effective = total**2 / sum(sizes[stratum] ** 2 / len(values) for stratum, values in scores.items())
    if any(case.in_whole_item for case, _ in scored):
        # The variants of one item go together, so they are worth no more than the item.
        effective = min(effective, len({case.item.id for case, _ in scored}))
    counts = {"checked": len(scored), "covered": total / population}
    return SampledShare.model_validate({**wilson(share * effective, effective), **counts})


def agreement(first: str, second: str, a: Mapping[str, Hashable], b: Mapping[str, Hashable]) -> Agreement:
    common = a.keys() & b.keys()
    both, same = len(common), sum(a[id] == b[id] for id in common)
    used_by_b = Counter(b[id] for id in common)
    by_chance = sum(used_by_b[a[id]] for id in common)
    kappa = (same * both - by_chance) / (both**2 - by_chance) if by_chance < both**2 else None
    return Agreement(first=first, second=second, both=both, same=same, kappa=kappa)


def _mean_votes(sample: Sample, votes: Mapping[str, Mapping[str, bool]]) -> list[tuple[Case, float]]:
    """A variant counts once, however many people checked it."""
    cast = ((case, [own[id] for own in votes.values() if id in own]) for id, case in sample.cases.items())
    return [(case, fmean(values)) for case, values in cast if values]


def _by_format(scored: Sequence[tuple[Case, float]], population: Mapping[str, int]) -> dict[str, SampledShare]:
    parts = {format: [pair for pair in scored if pair[0].variant.format == format] for format in population}
    return {format: stratified_share(part, population[format]) for format, part in parts.items() if part}


def _verdicts(labels: Labels, *, blind: bool = False) -> Verdicts:
    """The verdicts that say something. With `blind`, those given before their checker saw anyone else's."""
    verdicts: Verdicts = {}
    for checker, own in sorted(labels.items()):
        given = {id: (label.blind_verdict if blind else None) or label.verdict for id, label in own.items()}
        verdicts[checker] = {id: verdict for id, verdict in given.items() if verdict and verdict != "unsure"}
    return verdicts


def _check_grader(sample: Sample, verdicts: Verdicts, blind: Verdicts) -> GraderCheck | None:
    grades = {id: case.response.outcome == "correct" for id, case in sample.cases.items() if case.response}

    def credits(own: Mapping[str, Verdict]) -> dict[str, bool]:
        return {id: verdict == "correct" for id, verdict in own.items() if verdict in _JUDGED and id in grades}

    votes = {checker: credits(own) for checker, own in verdicts.items()}
    matched = [(case, vote if grades[case.variant.id] else 1 - vote) for case, vote in _mean_votes(sample, votes)]
    if not matched:
        return None
    wrong = sorted(case.variant.id for case, match in matched if match < 0.5)
    return GraderCheck(
        right=stratified_share(matched, sum(sample.population.values())),
        error_by_format=_by_format([(case, 1 - match) for case, match in matched], sample.population),
        agreements=[
            agreement("The grader", checker, grades, credits(own)) for checker, own in blind.items() if credits(own)
        ],
        wrongly_credited=[id for id in wrong if grades[id]],
        wrongly_refused=[id for id in wrong if not grades[id]],
        ties=sorted(case.variant.id for case, match in matched if match == 0.5),
    )


def _checked_cases(sample: Sample, labels: Labels) -> Iterator[tuple[str, CheckedCase]]:
    for id, case in sorted(sample.cases.items()):
        given = [own[id] for own in labels.values() if id in own]
        checked = CheckedCase(
            format=case.variant.format,
            prompt=case.variant.prompt,
            answer=case.variant.answer,
            reply=case.response.response if case.response else None,
            outcome=case.response.outcome if case.response else None,
            verdicts={label.checker: label.verdict for label in given if label.verdict},
            notes={label.checker: label.note for label in given if label.note},
        )
        yield id, checked


def summarise(sample: Sample, labels: Labels, set_aside: int) -> Summary:
    """`labels` are those that apply to the sample's cases."""
    population = sum(sample.population.values())
    verdicts, blind = _verdicts(labels), _verdicts(labels, blind=True)
    sound = {checker: {id: verdict != "bad" for id, verdict in own.items()} for checker, own in verdicts.items()}
    scored = _mean_votes(sample, sound)
    pairs = (agreement(a, b, blind[a], blind[b]) for a, b in combinations(verdicts, 2))
    grader = _check_grader(sample, verdicts, blind)
    cases = dict(_checked_cases(sample, labels))
    disagreements = [id for id, case in cases.items() if len(set(case.verdicts.values()) - {"unsure"}) > 1]
    noted = [id for id, case in cases.items() if case.notes]
    listed = {*disagreements, *noted, *(grader.wrongly_credited + grader.wrongly_refused if grader else ())}
    return Summary(
        sampled=len(sample.cases),
        population=population,
        labelled={checker: sum(bool(label.verdict) for label in labels[checker].values()) for checker in verdicts},
        set_aside=set_aside,
        preserved=stratified_share(scored, population) if scored else None,
        preserved_by_format=_by_format(scored, sample.population),
        agreements=[pair for pair in pairs if pair.both],
        grader=grader,
        bad_items=sorted({case.item.id for case, score in scored if score < 1}),
        disagreements=disagreements,
        noted=noted,
        cases={id: case for id, case in cases.items() if id in listed},
    )
