"""A guard's figures, regressions and verdict, drawn from the two models' replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from formatmix.core.prose import capitalised
from formatmix.grading.reasoning import final_text
from formatmix.regression.forgetting.measures import MEASURES
from formatmix.regression.forgetting.records import GuardMeasures, GuardRegression, GuardReply, Measure
from formatmix.regression.verdicts import WORSE, Check, decide
from formatmix.statistics.intervals import ALPHA, holm
from formatmix.statistics.result_types import Verdict


@dataclass(frozen=True)
class _Part:
    """Some of the prompts, which are tested by themselves so that the others cannot hide a regression."""

    lang: str | None = None
    answer_form: str | None = None

    def holds(self, reply: GuardReply) -> bool:
        return self.lang in (None, reply.lang) and self.answer_form in (None, reply.answer_form)

    @property
    def opening(self) -> str:
        """The words that begin a sentence about this part."""
        if self.answer_form:
            return f"where the form asked for is `{self.answer_form}`, "
        return f"in the language `{self.lang}`, " if self.lang else ""


_ALL_PROMPTS = _Part()


@dataclass(frozen=True)
class Assessment:
    """All that follows from a guard's replies."""

    overall: GuardMeasures
    languages: dict[str, GuardMeasures]
    regressions: tuple[GuardRegression, ...]
    checks: list[Check]
    doubts: list[str]
    """Why the replies could hide a regression."""

    @classmethod
    def of(cls, replies: Sequence[GuardReply]) -> Self:
        languages = sorted({reply.lang for reply in replies})
        forms = sorted({reply.answer_form for reply in replies if reply.answer_form})
        parts = [_ALL_PROMPTS, *(_Part(lang=lang) for lang in languages), *(_Part(answer_form=form) for form in forms)]

        figures: dict[_Part, dict[Measure, object]] = {part: {} for part in parts}
        checks: list[Check] = []
        regressions: list[GuardRegression] = []
        for name, measure in MEASURES.items():
            attempts = {part: measure([reply for reply in replies if part.holds(reply)]) for part in parts}
            measured = {part: measurement for part, measurement in attempts.items() if measurement}
            adjusted_ps = holm([measurement.p for measurement in measured.values()])
            for (part, measurement), p in zip(measured.items(), adjusted_ps, strict=True):
                figures[part][name] = measurement.figure
                sentence = part.opening + measurement.check.sentence
                check = replace(measurement.check, sentence=capitalised(sentence), significant=p < ALPHA)
                # A part has too few prompts to be shown no worse, so it counts only where it fails.
                # A regression over all prompts is not told again for each part.
                already_told = any(found.measure == name for found in regressions)
                if part == _ALL_PROMPTS or (check.outcome == WORSE and not already_told):
                    checks.append(check)
                    if check.outcome == WORSE:
                        regressions.append(GuardRegression(measure=name, lang=part.lang, sentence=sentence))

        return cls(
            overall=GuardMeasures.model_validate(figures[_ALL_PROMPTS]),
            languages={lang: GuardMeasures.model_validate(figures[_Part(lang=lang)]) for lang in languages},
            regressions=tuple(regressions),
            checks=checks,
            doubts=list(_doubts(replies)),
        )

    def verdict(self, further_doubts: Sequence[str] = ()) -> Verdict:
        return decide(self.checks, doubts=[*further_doubts, *self.doubts])


def _doubts(replies: Sequence[GuardReply]) -> Iterator[str]:
    ordinary = [reply for reply in replies if reply.is_ordinary]
    if not any(reply.answer_form for reply in replies):
        yield "The guard did not check the form of answers: repeat `formatmix guard`, which reuses cached replies."
    if not ordinary:
        yield "The guard has no replies to ordinary prompts."

    def most(flags: Sequence[bool]) -> bool:
        return 2 * sum(flags) > len(flags)

    # Two replies that both end at the token limit look equally long, whatever would have followed.
    base_cut_off = most([reply.base_cut_off for reply in ordinary])
    if base_cut_off or most([reply.tuned_cut_off for reply in ordinary]):
        model = "base" if base_cut_off else "tuned"
        yield f"Most of the {model} model's replies were cut off at the token limit: raise --guard-max-tokens."
    elif most([not final_text(reply.base) for reply in ordinary]):
        yield "Most of the base model's replies are empty, so there is little to compare the tuned model with."
