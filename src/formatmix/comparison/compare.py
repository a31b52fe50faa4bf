"""Paired differences between runs, on the items that all of them scored."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import comb
from os import PathLike
from statistics import median
from typing import Any

import numpy as np

from formatmix.comparison.corrected import corrections
from formatmix.comparison.lineage import bases_of, unrelated
from formatmix.core.errors import IncompleteError, InputError
from formatmix.core.progress import log
from formatmix.core.settings import settings_of, takes
from formatmix.core.text import count_words
from formatmix.diagnosis.findings import Diagnosis, cause_changes, pooled
from formatmix.diagnosis.suspect_items import shown_options, suspect_items
from formatmix.evaluation.arms import Arm, arms_of, run_names, training_of
from formatmix.evaluation.cautions import (
    asked_differently,
    confounds,
    habits,
    identical,
    trained_on,
    unchecked,
    unfinished,
)
from formatmix.evaluation.finding_runs import find_runs, step_of
from formatmix.regression.forgetting.stored import RunGuard, guards_of
from formatmix.regression.limits import CompareSettings, judge
from formatmix.regression.regressions import guard_regressions, guard_summary, score_regressions
from formatmix.scoring.item_scores import Scores, framed_ids
from formatmix.statistics.cut_offs import cut_off_caveat, cut_off_shares
from formatmix.statistics.first_letter import first_letter_change, first_letter_scores, first_letter_share
from formatmix.statistics.paired import (
    arm_shares,
    differences,
    mark_family,
    mark_significant,
    share_of_gain,
    statistics_of,
)
from formatmix.statistics.parts import bank_coverage, by_part, each_part
from formatmix.statistics.result_types import ArmResult, BeyondManners, Changes, ComparisonResult, Figure, Pair
from formatmix.statistics.run_metrics import selection_bias, unsure_range
from formatmix.storage.folders import Run
from formatmix.storage.pairing import paired_groups
from formatmix.storage.store import StrPath

MANNERS = "manners"


class NothingInCommonError(InputError):
    """No item was scored by every run."""


@dataclass(frozen=True)
class _ReplyTexts:
    """What a comparison needs of a run's replies themselves."""

    digest: str
    lengths: dict[str, Counter[int]]
    """By format, how many replies have each number of words."""
    readings: dict[str, Counter[str]]
    """By format, how many replies the rules read as each pick or verdict."""

    @classmethod
    def of(cls, run: Run) -> "_ReplyTexts":
        hashed, lengths = hashlib.sha256(), defaultdict[str, Counter[int]](Counter)
        readings = defaultdict[str, Counter[str]](Counter)
        for reply in run.responses():
            hashed.update(f"{reply.variant_id}\0{reply.response}\0".encode())
            if reply.outcome != "error":
                lengths[reply.format][count_words(reply.response)] += 1
            if reply.picked:
                readings[reply.format][reply.picked] += 1
        return cls(hashed.hexdigest(), lengths, readings)


def _named_as_in_first(scores: Sequence[Scores]) -> list[Scores]:
    """A copy of a bank may give its items other sources and subjects. Every run is broken down by the first's."""
    first = {item.id: item for item in scores[0].items}
    return [replace(each, items=tuple(first.get(item.id, item) for item in each.items)) for each in scores]


class Comparison:
    """Runs on one corpus, on the items that all of them scored. A single run gives one arm and no pairs.

    `scores` holds each run's scores on those items that have every format, and `all_scores` on the others as well.
    """

    def __init__(self, runs: Sequence[Run], names: Sequence[str] | None = None, guards: Iterable[StrPath] = ()) -> None:
        _, *other_groups = paired_groups(runs)
        if other_groups:
            other = runs[other_groups[0][0]]
            raise InputError(f"{runs[0].path} and {other.path} are runs on different corpora, and cannot be paired")
        # An item that every run scored is among the first run's.
        framed = framed_ids(runs[0].variants())
        self._as_stored = stored = _named_as_in_first([Scores.of(run, framed) for run in runs])
        common = set.intersection(*({item.id for item in scores.where(scores.settled_i).items} for scores in stored))
        if not common and len(runs) > 1:
            raise NothingInCommonError(
                "the runs have no scored item in common: check their --split and their failed requests"
            )
        self.runs, self.names = runs, list(names or run_names(runs))
        self.arms, self.guards = arms_of(runs, self.names), guards_of(runs, guards)
        self.bases = bases_of(runs, self.arms, self.guards)
        self.all_scores = [scores.where([item.id in common for item in scores.items]) for scores in stored]
        self.scores = [scores.where(scores.full_i) for scores in self.all_scores]

    @cached_property
    def _texts(self) -> list[_ReplyTexts]:
        return [_ReplyTexts.of(run) for run in self.runs]

    @cached_property
    def diagnoses(self) -> dict[Arm, Diagnosis]:
        """Each arm's causes. Unlike a run by itself, several unrelated models can show that an item is at fault."""
        scores = {arm: pooled(self._seeds(arm)) for arm in self.arms}
        # One model under two names is a single witness.
        distinct = {self._texts[arm.members[0]].digest: scores[arm] for arm in unrelated(self.runs, self.bases)}
        witnesses = list(distinct.values())
        suspects = suspect_items(witnesses, shown_options(self.runs[0].variants())) if len(witnesses) > 1 else None
        return {arm: Diagnosis.of(scores[arm], suspects) for arm in self.arms}

    def _seeds(self, arm: Arm) -> list[Scores]:
        return [self.scores[place] for place in arm.members]

    @cached_property
    def _first_letter_scores(self) -> list[Scores | None]:
        return first_letter_scores(self.runs)

    def _first_letters(self, arm: Arm) -> list[Scores | None]:
        return [self._first_letter_scores[place] for place in arm.members]

    def _cut_off(self, arm: Arm) -> dict[str, float]:
        return cut_off_shares([self.all_scores[place] for place in arm.members])

    def _pair(self, before: Arm, after: Arm) -> Pair:
        def changes(both: Sequence[Scores]) -> Changes:
            return differences(both[: len(before.members)], both[len(before.members) :])

        full = self._seeds(before) + self._seeds(after)
        readable_i = np.all([scores.readable_i for scores in full], axis=0)
        return {
            "before": before.name,
            "after": after.name,
            **statistics_of(changes(full)),
            "readable": changes([scores.where(readable_i) for scores in full]),
            "caveat": cut_off_caveat(before.name, self._cut_off(before), after.name, self._cut_off(after)),
            "first_letter": first_letter_change(self._first_letters(before), self._first_letters(after)),
            "causes": cause_changes(self.diagnoses[before], self.diagnoses[after]),
            **by_part([self.all_scores[place] for place in before.members + after.members], changes),
        }

    def pairs(self, *, all_pairs: bool) -> list[Pair]:
        first, *others = self.arms
        chosen = combinations(self.arms, 2) if all_pairs else ((first, arm) for arm in others)
        pairs = [self._pair(before, after) for before, after in chosen]
        _mark_significant_in_every_part(pairs)
        return pairs

    def _lead(self, described: Sequence[ArmResult]) -> Pair | None:
        """The most consistent arm against the next one. Names break a tie, so the order of the runs plays no part."""
        if len(self.arms) < 2 or not self.scores[0].items:
            return None
        pass_all = {arm["name"]: arm["pass_all"]["value"] or 0 for arm in described}
        first, second, *_ = sorted(self.arms, key=lambda arm: (-pass_all[arm.name], arm.name))
        lead = self._pair(second, first)
        # The results chose this pair among all the pairs, so its p-values are corrected for their number.
        _mark_significant_in_every_part([lead] * comb(len(self.arms), 2))
        return lead

    def _median_words(self, arm: Arm, format: str) -> float | None:
        lengths = sum((self._texts[place].lengths[format] for place in arm.members), Counter[int]())
        return median(lengths.elements()) if lengths else None

    def _described(self, arm: Arm) -> ArmResult:
        seeds, with_partial = self._seeds(arm), [self.all_scores[place] for place in arm.members]
        trainings = [training for place in arm.members if (training := training_of(self.runs[place]))]
        mix = trainings[0].settings.mix if trainings else None
        tokens = [training.summary.tokens for training in trainings]
        return {
            "name": arm.name,
            "runs": [self.names[place] for place in arm.members],
            "strategy": mix.settings.strategy if mix else None,
            "expanded_share": mix.summary.expanded_share if mix else None,
            "training_tokens": round(sum(tokens) / len(tokens)) if tokens else None,
            "trained_on": trained_on([self.runs[place] for place in arm.members], with_partial[0].items),
            "tuned_from": base.name if (base := self.bases[arm]) else None,
            "judged": bool(self.runs[arm.members[0]].manifest.settings.grader.get("judges")),
            "diagnosis": self.diagnoses[arm].findings,
            "step": step_of(self.runs[arm.members[0]]),
            "samples": seeds[0].samples,
            **statistics_of(arm_shares(seeds)),
            "pass_all_if_unsure": unsure_range(seeds),
            **by_part(with_partial, arm_shares),
            "selection_bias": selection_bias(with_partial),
            "first_letter": first_letter_share(self._first_letters(arm)),
            "cut_off": self._cut_off(arm),
            "reply_words": {name: self._median_words(arm, name) for name in seeds[0].formats},
        }

    def _against(self, strategy: str, arms: Sequence[ArmResult]) -> tuple[Arm | None, list[Arm]]:
        """The first arm of this strategy after the base, and the other arms that are not the format-only control."""
        after_base = list(zip(self.arms, arms, strict=True))[1:]
        found = next((arm for arm, described in after_base if described["strategy"] == strategy), None)
        return found, [arm for arm, described in after_base if arm != found and described["strategy"] != MANNERS]

    def _gain_recovered(self, arms: Sequence[ArmResult]) -> dict[str, Figure]:
        full, others = self._against("full", arms)
        if full is None:
            return {}
        base, mixes = self._seeds(self.arms[0]), [arm for arm in others if training_of(self.runs[arm.members[0]])]
        recovered = {arm.name: share_of_gain(base, self._seeds(full), self._seeds(arm)) for arm in mixes}
        return {name: share for name, share in recovered.items() if share}

    def _beyond_manners(self, arms: Sequence[ArmResult]) -> dict[str, BeyondManners]:
        control, others = self._against(MANNERS, arms)
        if control is None:
            return {}
        base, manners = self._seeds(self.arms[0]), self._seeds(control)
        beyond: dict[str, BeyondManners] = {
            arm.name: {
                "control": control.name,
                **statistics_of(differences(manners, self._seeds(arm))),
                "share": _rest_of(share_of_gain(base, self._seeds(arm), manners)),
            }
            for arm in others
        }
        mark_significant(list(beyond.values()))
        return beyond

    def gaps(self) -> list[str]:
        """Why the figures could mislead a gate either way: missing replies or items, or unequal grading."""
        gaps = [
            f"{name} is unfinished: repeat the command that wrote it."
            for run, name in zip(self.runs, self.names, strict=True)
            if not run.manifest.complete
        ]
        asked, common = len(self._as_stored[0].items), len(self.all_scores[0].items)
        if common < asked:
            gaps.append(f"{asked - common:,} of the {asked:,} items of {self.names[0]} were not scored by every run.")
        graders = [run.manifest.settings.grader for run in self.runs]
        if others := [name for name, grader in zip(self.names, graders, strict=True) if grader != graders[0]]:
            gaps.append(
                f"{self.names[0]} and {', '.join(others)} were graded differently, which can make or hide a drop."
                " Repeat `eval` for each with the same --judge and the same release. Cached replies are reused."
            )
        return gaps

    def guards_by_run(self) -> dict[str, list[RunGuard]]:
        return {name: [found for found in self.guards if found.tuned == place] for place, name in enumerate(self.names)}

    def _warnings(self) -> list[str]:
        asked = len({item.id for scores in self._as_stored for item in scores.items})
        common = len(self.all_scores[0].items)
        some = [f"the figures cover the {common:,} of {asked:,} items that every run scored"] if common < asked else []
        some += unfinished(self.runs, self.names) + confounds(self.runs, self.names)
        some += unchecked(self.runs, self.names)
        some += identical([texts.digest for texts in self._texts], self.names)
        return [*some, *habits([texts.readings for texts in self._texts], self.names)]

    def result(self, *, all_pairs: bool = False) -> ComparisonResult:
        """What `compare` returns."""
        items, arms = len(self.scores[0].items), [self._described(arm) for arm in self.arms]
        pairs = self.pairs(all_pairs=all_pairs)
        arm_of = {place: arm.name for arm in self.arms for place in arm.members}
        guards = [(found, self.names[found.tuned], arm_of[found.tuned]) for found in self.guards]
        regressions = [regression for guard in guards for regression in guard_regressions(*guard)]
        for pair in pairs:
            if pair["before"] == arms[0]["name"]:
                regressions += score_regressions(pair, items)
        steps = {arm["name"]: arm["step"] for arm in arms if arm["step"] is not None}
        return {
            "items": items,
            "formats": list(self.scores[0].formats),
            "arms": arms,
            "pairs": pairs,
            "lead": self._lead(arms),
            "gain_recovered": self._gain_recovered(arms),
            "beyond_manners": self._beyond_manners(arms),
            "corrected": corrections(self.runs, self.names, self.scores),
            "losses": regressions,
            "guards": [guard_summary(*guard) for guard in guards],
            "coverage": bank_coverage(self.runs[0].manifest.summary.corpus, self.all_scores[0]),
            "asked_differently": list(asked_differently(self.runs, self.arms)),
            "curve": sorted(steps, key=steps.__getitem__) if len(set(steps.values())) > 1 else [],
            "warnings": self._warnings(),
        }


def _mark_significant_in_every_part(pairs: Sequence[Pair]) -> None:
    mark_significant(pairs)
    mark_significant([pair["readable"] for pair in pairs])
    mark_family([pair["first_letter"] for pair in pairs if pair["first_letter"]])
    for parts in zip(*map(each_part, pairs), strict=True):
        mark_significant([part for _, part in parts])


def _rest_of(share: Figure | None) -> Figure | None:
    """One minus a share."""
    if share is None:
        return None
    value, low, high = (None if each is None else 1 - each for each in (share["value"], share["high"], share["low"]))
    return {"value": value, "low": low, "high": high}


@takes(CompareSettings)
def compare(runs: Sequence[StrPath] | StrPath, **settings: Any) -> ComparisonResult:
    """Compare each run with the first, or every pair. Runs that differ only in their seeds count as one arm.

    Args:
        runs: Run folders, a study, or a folder of checkpoints' runs.
        **settings: The flags of `formatmix compare`, with underscores, such as `all_pairs` and `max_drop`.

    Returns:
        The arms' figures, the pairs' differences, and the regressions under `losses`. With a limit, the verdict is
        under `gate`.

    Example:
        >>> result = compare(["runs/base", "runs/tuned"], max_drop=0.02)
        >>> result["pairs"][0]["pass_all"]["value"], result["gate"]["outcome"]
    """
    how = settings_of(CompareSettings, settings)
    found = find_runs([runs] if isinstance(runs, str | PathLike) else runs)
    if len(found) < 2:
        raise InputError("compare needs at least two runs")
    try:
        comparison = Comparison(found, guards=how.guard)
    except NothingInCommonError:
        if how.gated and (stopped := [str(run.path) for run in found if not run.manifest.complete]):
            raise IncompleteError(f"the gate cannot tell: {', '.join(stopped)} is unfinished") from None
        raise
    result = comparison.result(all_pairs=how.all_pairs)
    for warning in result["warnings"]:
        log.warning("%s", warning)
    if how.gated:
        result["gate"] = judge(result, how, comparison.gaps(), comparison.guards_by_run())
    return result
