"""For each cause, the evidence in a sentence, and what to do next."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formatmix.core.prose import counted, listed
from formatmix.diagnosis.attribution import NO_ANSWER, TRUNCATED, Attribution
from formatmix.scoring.item_scores import CORRECT, INCORRECT, PICKS, Flags, Scores
from formatmix.statistics.result_types import Cause

TITLES: dict[Cause, str] = {
    "option_position": "Position bias",
    "true_false_bias": "True/false bias",
    "unanswered": "No answer",
    "cut_off": "Cut off",
    "grader": "Uncertain grades",
    "item": "Suspect items",
    "guessing": "Guessing",
    "recall": "Recall",
}
IN_A_SENTENCE: dict[Cause, str] = {
    "option_position": "position bias",
    "true_false_bias": "true/false bias",
    "unanswered": "replies without an answer",
    "cut_off": "cut-off replies",
    "grader": "uncertain grades",
    "item": "suspect items",
    "guessing": "lucky guesses",
    "recall": "failures of recall",
}

# A cut-off reply does not show how long it would have been, so the advice is a generous multiple of the limit.
_LIMIT_FACTOR = 4


class Advice(NamedTuple):
    evidence: str
    next_step: str


def _how_often(scores: Scores, flag_ifp: Flags) -> str:
    """The share of replies that have the flag, and the format in which it is highest."""
    flagged_f, graded_f = flag_ifp.sum(axis=(0, 2)), scores.graded_ifp.sum(axis=(0, 2))
    worst = int(np.argmax(flagged_f / graded_f))
    return (
        f"{flagged_f.sum():,} of {graded_f.sum():,} replies "
        f"({flagged_f[worst] / graded_f[worst]:.0%} of those in {scores.formats[worst].upper()})"
    )


def _option_position(found: Attribution, items: int) -> Advice:
    bias = found.biases["option_position"]
    picks_i = bias.tested_ip.sum(axis=1)
    share, fair_share = bias.is_favoured_ip.sum() / picks_i.sum(), bias.chance_i @ picks_i / picks_i.sum()
    return Advice(
        f"The model picks {listed(bias.favoured, joint='or')} in {share:.0%} of its multiple-choice answers, whatever "
        f"stands there. An even spread would give {fair_share:.0%}.",
        "Train on multiple choice with shuffled options: `formatmix mix --strategy mcq --paraphrases 3`.",
    )


def _true_false_bias(found: Attribution, items: int) -> Advice:
    bias, scores = found.biases["true_false_bias"], found.scores
    column = scores.formats.index(bias.format)
    says_true_ip = scores.picks_ifp[:, column] == PICKS.index("true")
    is_true_ip = says_true_ip == (scores.outcome_ifp[:, column] == CORRECT)

    def share(among_ip: Flags) -> str:
        return f"{bias.is_favoured_ip[among_ip].sum() / max(among_ip.sum(), 1):.0%}"

    # A fixed verdict solves as many items as a random guess does, so those stay with guessing.
    wins_by_luck = found.luck.lucky_is[scores.solved_ifs[:, column]].sum() >= 1
    luck = " What it solves only through this habit counts as guessing." if wins_by_luck else ""
    return Advice(
        f"The model says “{bias.favoured[0]}” to {share(bias.tested_ip)} of the statements: "
        f"{share(bias.tested_ip & is_true_ip)} of the true ones and {share(bias.tested_ip & ~is_true_ip)} of the "
        f"false ones.{luck}",
        "Train on paired true and false statements about each item: `formatmix mix --strategy full --model M`.",
    )


def _unanswered(found: Attribution, items: int) -> Advice:
    replies = _how_often(found.scores, found.scores.outcome_ifp == NO_ANSWER)
    return Advice(
        f"{replies} hold no answer: they refuse, repeat the prompt or pick nothing.",
        "Add few-shot examples (`--shots 5`), or train the format-only control (`formatmix mix --strategy manners`).",
    )


def _cut_off(found: Attribution, items: int) -> Advice:
    scores = found.scores
    cut_ifp = scores.outcome_ifp == TRUNCATED
    # Replies that come from another tool's log may have no count of tokens.
    limit = int(scores.tokens_ifp[cut_ifp].max()) if scores.tokens_ifp is not None else 0
    if not limit:
        return Advice(f"{_how_often(scores, cut_ifp)} were cut off before an answer.", "Raise `--max-tokens`.")
    return Advice(
        f"{_how_often(scores, cut_ifp)} were cut off before an answer, at the limit of {limit:,} tokens.",
        f"Raise the limit: try `--max-tokens {_LIMIT_FACTOR * limit}`.",
    )


def _grader(found: Attribution, items: int) -> Advice:
    return Advice(
        f"Grades that are only a best guess decide {counted(items, 'item')}, so the model may not be at fault there.",
        "Grade with a strong judge (`--judge`), or check a sample of the grades with `formatmix audit`.",
    )


def _item(found: Attribution, items: int) -> Advice:
    suspects = found.suspects
    assert suspects is not None
    signs = {
        "solve {} as multiple choice and not as an open question": suspects.only_with_options_i,
        "agree on the same wrong option in {}": suspects.other_answer_i,
    }
    counts = {sign: int(np.count_nonzero(suspect_i)) for sign, suspect_i in signs.items()}
    seen = [sign.format(counted(count, "item")) for sign, count in counts.items() if count]
    models = "Both models" if suspects.models == 2 else f"All {suspects.models} models"
    return Advice(
        f"{models} {', and '.join(seen)}, more often than coincidence explains.",
        "Check these items with `formatmix audit`: the answer key or the rewriting may be wrong.",
    )


def _guessing(found: Attribution, items: int) -> Advice:
    candidates, lucky = (each.mean(axis=1).sum() for each in (found.luck.candidate_is, found.luck.lucky_is))
    explained = "all of them" if round(lucky) == round(candidates) else f"about {round(lucky):,} of them"
    next_step = "There is nothing to fix: nothing shows that the model knew these answers."
    # Luck is all that such an item shows, but the model may know it and not have said so.
    scores = found.scores
    free_text_ifp = scores.outcome_ifp[:, (scores.chance_if == 0).all(axis=0)]
    silent_i = np.isin(free_text_ifp, (NO_ANSWER, TRUNCATED)).sum(axis=(1, 2)) > (free_text_ifp == INCORRECT).sum(
        axis=(1, 2)
    )
    if silent := round(found.luck.lucky_is.mean(axis=1) @ silent_i):
        next_step += f" On {silent:,} of them, though, most free-text replies were cut off or held no answer."
    return Advice(
        f"The model solves {counted(max(1, round(candidates)), 'item')} only where a guess can win, and chance "
        f"explains {explained}.",
        next_step,
    )


def _recall(found: Attribution, items: int) -> Advice:
    return Advice(
        f"On {counted(items, 'item')} the model recognises the answer when it is shown, and gives a wrong one when it "
        "must produce it.",
        "Train on every format (`formatmix mix --strategy full --model M`), or teach the model more of the subject.",
    )


ADVICE: dict[Cause, Callable[[Attribution, int], Advice]] = {
    "option_position": _option_position,
    "true_false_bias": _true_false_bias,
    "unanswered": _unanswered,
    "cut_off": _cut_off,
    "grader": _grader,
    "item": _item,
    "guessing": _guessing,
    "recall": _recall,
}
"""Each function takes the attribution and the number of items behind its cause."""
