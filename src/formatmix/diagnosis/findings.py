"""A model's diagnosis as a list of findings, and how the causes differ between two models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from formatmix.diagnosis.attribution import Attribution, attribute
from formatmix.diagnosis.evidence import ADVICE
from formatmix.diagnosis.suspect_items import SuspectItems
from formatmix.scoring.item_scores import INCORRECT, Flags, Scores
from formatmix.statistics.intervals import ALPHA, holm, mcnemar
from formatmix.statistics.result_types import Cause, CauseChange, CauseFinding, Figure

_EXAMPLES = 10
# An item is listed under each cause that has at least this part of it.
_LEAST_PART_LISTED = 0.1


def _in_points(figure: Figure) -> Figure:
    value, low, high = (100 * (each or 0) for each in (figure["value"], figure["low"], figure["high"]))
    return {"value": value, "low": low, "high": high}


def _behind(attribution: Attribution, cause: Cause) -> Flags:
    """The items that show a cause. A cause that no item shows is no finding."""
    scores, share_i = attribution.scores, attribution.portions[cause].share_i
    if cause == "item" and attribution.suspects:
        # With a wrong key, an item is often solved in no format. It is outside the gap then, and still needs a check.
        return attribution.suspects.suspect_i > 0
    solved_ifs = scores.solved_ifs
    gap_i = (solved_ifs.any(axis=1) & ~solved_ifs.all(axis=1)).mean(axis=1)
    has_part_i = share_i > 1e-9
    if (has_large_part_i := has_part_i & (share_i >= _LEAST_PART_LISTED * gap_i)).any():
        return np.asarray(has_large_part_i)
    if not has_part_i.any() and (bias := attribution.biases.get(cause)):
        # A bias that shows only on items which the model does not know costs no points. It still has evidence.
        wrong_ip = scores.outcome_ifp[:, scores.formats.index(bias.format)] == INCORRECT
        return np.asarray((bias.is_favoured_ip & wrong_ip).any(axis=1))
    return has_part_i


def pooled(seeds: Sequence[Scores]) -> Scores:
    """The runs of one arm as a single run, in which each seed's replies are further samples."""
    if len(seeds) == 1:
        return seeds[0]
    tokens = [scores.tokens_ifp for scores in seeds if scores.tokens_ifp is not None]
    return replace(
        seeds[0],
        outcome_ifp=np.concatenate([scores.outcome_ifp for scores in seeds], axis=2),
        unsure_ifp=np.concatenate([scores.unsure_ifp for scores in seeds], axis=2),
        picked_ifp=np.concatenate([scores.picks_ifp for scores in seeds], axis=2),
        tokens_ifp=np.concatenate(tokens, axis=2) if len(tokens) == len(seeds) else None,
        samples=sum(scores.samples for scores in seeds),
    )


@dataclass(frozen=True)
class Diagnosis:
    """Where one model's gap between pass@k and pass^k comes from."""

    attribution: Attribution | None
    """None where there can be no gap: with a single format, or with no scored item."""

    @classmethod
    def of(cls, scores: Scores, suspects: SuspectItems | None = None) -> Self:
        """`suspects` must have been found on the same items, all of which count in pass^k."""
        scored = scores.where(scores.scored_i)
        return cls(attribute(scored, suspects) if scored.items and len(scored.formats) > 1 else None)

    def item_ids(self, cause: Cause) -> list[str]:
        """The items behind a finding, those that it explains most fully first."""
        assert self.attribution is not None
        share_i = self.attribution.portions[cause].share_i
        rows = sorted(np.flatnonzero(_behind(self.attribution, cause)), key=lambda row: -share_i[row].round(9))
        return [self.attribution.scores.items[row].id for row in rows]

    @cached_property
    def findings(self) -> list[CauseFinding]:
        """What `metrics.json` holds under `diagnosis`: the causes that the data shows, largest first."""
        if self.attribution is None:
            return []
        found: list[CauseFinding] = []
        for cause, portion in self.attribution.portions.items():
            if ids := self.item_ids(cause):
                advice = ADVICE[cause](self.attribution, len(ids))
                found.append(
                    {
                        "cause": cause,
                        "points": _in_points(portion.figure),
                        "evidence": advice.evidence,
                        "next_step": advice.next_step,
                        "items": len(ids),
                        "examples": ids[:_EXAMPLES],
                    }
                )
        return sorted(found, key=lambda finding: -(finding["points"]["value"] or 0))


def _paired_change(before: Attribution, after: Attribution, cause: Cause) -> tuple[Figure, float]:
    """The change in a cause's share of the items, with a normal interval, and its p-value."""
    was, now = before.portions[cause], after.portions[cause]
    change_i = now.share_i - was.share_i
    change = float(change_i.mean())
    error = float((now.influence_i - was.influence_i).std() / np.sqrt(max(len(change_i) - 1, 1)))
    reach = NormalDist().inv_cdf(1 - ALPHA / 2) * error
    p = 2 * NormalDist().cdf(-abs(change) / error) if error else 0.0
    # A few changed items prove no more than an exact test would allow.
    p = max(p, mcnemar(int(np.count_nonzero(change_i.round(9))), 0))
    return {"value": change, "low": max(change - reach, -1.0), "high": min(change + reach, 1.0)}, p


def cause_changes(before: Diagnosis, after: Diagnosis) -> list[CauseChange]:
    """How each cause of either model differs, on the same items. The largest fall comes first."""
    if before.attribution is None or after.attribution is None:
        return []
    was, now = ({each["cause"]: each["points"]["value"] or 0 for each in it.findings} for it in (before, after))
    measured = {cause: _paired_change(before.attribution, after.attribution, cause) for cause in was | now}
    changes: list[CauseChange] = []
    for (cause, (figure, _)), p_holm in zip(measured.items(), holm([p for _, p in measured.values()]), strict=True):
        change: CauseChange = {
            "cause": cause,
            "before": was.get(cause, 0.0),
            "after": now.get(cause, 0.0),
            "points": _in_points(figure),
            "p_holm": p_holm,
            "outcome": "no significant change",
        }
        if p_holm < ALPHA and change["after"] > change["before"]:
            change["outcome"] = "increased"
        elif p_holm < ALPHA:
            change["outcome"] = "reduced" if cause in now else "removed"
        changes.append(change)
    return sorted(changes, key=lambda change: change["after"] - change["before"])
