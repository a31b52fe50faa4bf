"""The verdict of `gate` on the items that it has asked so far."""

from dataclasses import dataclass, field, replace

import numpy as np

from formatmix.regression.limits import base_doubts, max_drop_checks, with_caveats
from formatmix.regression.regressions import NamedChange, headline_label
from formatmix.regression.verdicts import CANNOT_TELL, NO_WORSE, WORSE, decide, verdict_of
from formatmix.scoring.item_scores import Floats, Scores
from formatmix.statistics.cut_offs import cut_off_caveat, cut_off_shares
from formatmix.statistics.paired import differences, mark_significant
from formatmix.statistics.result_types import Verdict
from formatmix.statistics.sequential import shown_above, shown_below


def _solved_si(scores: Scores) -> Floats:
    """For pass^k and then for each format, whether each item is solved, as the mean over its samples."""
    return np.vstack([scores.pass_all_i, scores.solved_ifs.mean(axis=2).T])


@dataclass
class GateEvidence:
    """Both models' scores, round by round."""

    base: str
    candidate: str
    whole_base: Scores
    """The base's scores on all items, asked or not."""
    limit: float
    _base_rounds: list[Scores] = field(default_factory=list)
    _candidate_rounds: list[Scores] = field(default_factory=list)
    _changes: list[Floats] = field(default_factory=list)
    """For each round, with the axes si: pass^k and then each format, by item."""

    def add_round(self, base: Scores, candidate: Scores) -> None:
        self._base_rounds.append(base)
        self._candidate_rounds.append(candidate)
        self._changes.append(_solved_si(candidate) - _solved_si(base))

    @property
    def items_asked(self) -> int:
        return sum(len(scores.items) for scores in self._candidate_rounds)

    @property
    def headline_change(self) -> float:
        return float(np.hstack(self._changes)[0].mean())

    def early_verdict(self) -> Verdict | None:
        """The verdict of the sequential tests, or None if more items are needed."""
        change_si, formats = np.hstack(self._changes), self.whole_base.formats
        dropped_s = shown_below(change_si, -self.limit)[:, -1]
        if dropped_s.any():
            labels = zip([headline_label(formats), *formats], dropped_s, strict=True)
            where = ", ".join(dict.fromkeys(label for label, dropped in labels if dropped))
            reason = f"{self.candidate} is more than {100 * self.limit:g} points below {self.base} in {where}."
            return verdict_of(WORSE, [reason])
        # To stop on pass^k alone would miss a drop in one format that the remaining items would have shown.
        return verdict_of(NO_WORSE) if shown_above(change_si, -self.limit)[:, -1].all() else None

    def verdict(self) -> Verdict:
        cut_off_before, cut_off_after = cut_off_shares(self._base_rounds), cut_off_shares(self._candidate_rounds)
        base_pass_all, *base_by_format = _solved_si(self.whole_base).mean(axis=1)
        doubts = list(base_doubts(self.base, base_by_format, self.limit, cut_off_before, cut_off_after))
        verdict = self.early_verdict()
        if verdict is None or self.items_asked == len(self.whole_base.items):
            verdict = self._verdict_on_all_items(base_pass_all, doubts)
        elif doubts and verdict["outcome"] == NO_WORSE:
            verdict = verdict_of(CANNOT_TELL, doubts)
        return with_caveats(verdict, [cut_off_caveat(self.base, cut_off_before, self.candidate, cut_off_after)])

    def _verdict_on_all_items(self, base_pass_all: float, doubts: list[str]) -> Verdict:
        changes = differences([_joined(self._base_rounds)], [_joined(self._candidate_rounds)])
        mark_significant([changes])
        label = headline_label(changes["formats"])
        headline = NamedChange(self.base, self.candidate, label, changes["pass_all"], changes["items"])
        formats = [replace(headline, label=name, change=change) for name, change in changes["formats"].items()]
        return decide(max_drop_checks(headline, formats, self.limit, base_pass_all, watch_formats=True), doubts=doubts)


def _joined(rounds: list[Scores]) -> Scores:
    """One table of the items of all rounds, with only what a difference needs."""
    return Scores(
        items=tuple(item for scores in rounds for item in scores.items),
        formats=rounds[0].formats,
        outcome_ifp=np.concatenate([scores.outcome_ifp for scores in rounds]),
        unsure_ifp=np.concatenate([scores.unsure_ifp for scores in rounds]),
        samples=rounds[0].samples,
    )
