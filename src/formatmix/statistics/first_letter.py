"""The first-letter score: the share of items whose likeliest first letter is that of the right option."""

from collections.abc import Sequence

from formatmix.formats import SOURCE_FORMAT
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.paired import ArmScores, arm_shares, differences
from formatmix.statistics.result_types import Change, Share
from formatmix.storage.folders import Run


def first_letter_scores(runs: Sequence[Run]) -> list[Scores | None]:
    """Each run's first letters, scored as one reply an item, on the items that every measured run has.

    A run that was made without `--first-letter` gives None.
    """
    measured = [_scores_of(run) if run.manifest.settings.first_letter else None for run in runs]
    item_ids = [{item.id for item in scores.items} for scores in measured if scores]
    common = set.intersection(*item_ids) if item_ids else set()
    return [
        scores.where([item.id in common for item in scores.items]) if scores and common else None for scores in measured
    ]


def _scores_of(run: Run) -> Scores:
    right_letters = {variant.id: variant.answer for variant in run.variants()}
    graded = {}
    for response in run.responses():
        if response.first_letter is not None:
            outcome = "correct" if response.first_letter == right_letters[response.variant_id] else "incorrect"
            graded[response.item_id] = response.model_copy(update={"outcome": outcome})
    items = [item for item in run.items() if item.id in graded]
    return Scores.tally(items, graded.values(), formats=[SOURCE_FORMAT], paraphrases=1)


def first_letter_share(arm: Sequence[Scores | None]) -> Share | None:
    """The score of one run, or its mean over an arm's seeds. None unless every seed was measured."""
    seeds = _if_all_measured(arm)
    return arm_shares(seeds)["pass_all"] if seeds else None


def first_letter_change(first: Sequence[Scores | None], second: Sequence[Scores | None]) -> Change | None:
    """The second arm's score minus the first's. It is not yet marked as significant."""
    before, after = _if_all_measured(first), _if_all_measured(second)
    return differences(before, after)["pass_all"] if before and after else None


def _if_all_measured(arm: Sequence[Scores | None]) -> ArmScores | None:
    measured = [scores for scores in arm if scores]
    return measured if len(measured) == len(arm) else None
