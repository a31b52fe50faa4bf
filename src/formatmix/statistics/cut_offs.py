"""Replies that reached the token limit before an answer. They count as wrong, and so can pass for an effect."""

from collections.abc import Mapping, Sequence

import numpy as np

from formatmix.scoring.item_scores import NOT_ASKED, OUTCOMES, Scores

_TRUNCATED = OUTCOMES.index("truncated")
# A smaller difference between two models is not worth a reader's attention.
_NOTABLE_DIFFERENCE = 0.05


def cut_off_shares(runs: Sequence[Scores]) -> dict[str, float]:
    """By format, the share of these runs' replies that were cut off."""
    cut_off_f = np.sum([(scores.outcome_ifp == _TRUNCATED).sum(axis=(0, 2)) for scores in runs], axis=0)
    asked_f = np.sum([(scores.outcome_ifp != NOT_ASKED).sum(axis=(0, 2)) for scores in runs], axis=0)
    return dict(zip(runs[0].formats, (cut_off_f / np.maximum(asked_f, 1)).tolist(), strict=True))


def cut_off_caveat(before: str, was: Mapping[str, float], after: str, now: Mapping[str, float]) -> str | None:
    """A sentence that names cut-off replies as a cause of a difference, or None where both models have as many."""
    formats = [name for name in was if abs(was[name] - now[name]) >= _NOTABLE_DIFFERENCE]
    if not formats:
        return None
    share_before, share_after = (np.mean([shares[name] for name in formats]) for shares in (was, now))
    where = "" if len(formats) == len(was) else f"In {' and '.join(formats)}, "
    return (
        f"{where}{share_before:.0%} of the replies of {before} and {share_after:.0%} of those of {after} were cut off"
        " by the token limit before an answer. They count as wrong, which moves the difference: raise --max-tokens."
    )
