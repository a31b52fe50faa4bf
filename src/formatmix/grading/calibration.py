"""Turn what is known of an uncertain reply into the probability that a person would credit it.

A small chat model ranks replies well, but its own probabilities are far from people's. A logistic regression corrects
them. `python -m benchmarks.judge fit` gives its weights.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from formatmix.grading.task import Grade
from formatmix.matching.phrases import phrase
from formatmix.matching.tokens import FUNCTION_WORDS

MOST_LOG_ODDS = 10.0

WEIGHTS = {
    "constant": -0.15,
    "judge": 0.42,
    "rules_credit": 1.72,
    "echoed": -1.2,
    "cut_off": -2.1,
    "has_wrong_options": -1.03,
    "similarity": 2.43,
    "lead": 3.67,
}
WEIGHTS_WITHOUT_SIMILARITY = {"constant": 0.46, "judge": 0.38, "rules_credit": 2.07, "echoed": -1.95, "cut_off": -2.75}
"""For a judge that the user names, which must also work where no local model can run."""
CREDITED_FROM = 0.41
"""The probability from which as many replies are credited as the labels credit, so that scores have no bias."""


class Nearness(NamedTuple):
    """How alike a reply is to the answers, as cosines of their embeddings."""

    to_answer: float
    to_wrong_option: float | None
    """To the nearest one. None where the question has no wrong options."""


def echoed_share(question: str, reply: str) -> float:
    """The share of the reply's words that the question has too."""
    words = phrase(reply).keys - FUNCTION_WORDS
    return len(words & phrase(question).keys) / max(len(words), 1)


def features(
    by_rules: Grade, log_odds: float, nearness: Nearness | None, *, echoed: float, cut_off: bool
) -> dict[str, float]:
    """The regression's inputs, by the names of the weights."""
    is_credited = by_rules.outcome == "correct"
    known = {
        "constant": 1.0,
        "judge": max(-MOST_LOG_ODDS, min(MOST_LOG_ODDS, log_odds)),
        "rules_credit": float(is_credited),
        # The judge is lenient with a reply that stays on the subject and never comes to an answer.
        "echoed": 0.0 if is_credited else echoed,
        "cut_off": float(cut_off and not is_credited),
    }
    if nearness is None:
        return known
    to_answer, to_wrong_option = nearness
    return known | {
        # An exam has one intended answer. For a question from everyday life, people also accept others.
        "has_wrong_options": float(to_wrong_option is not None),
        "similarity": to_answer,
        "lead": 0.0 if to_wrong_option is None else to_answer - to_wrong_option,
    }


def probability(known: Mapping[str, float]) -> float:
    weights = WEIGHTS if "similarity" in known else WEIGHTS_WITHOUT_SIMILARITY
    return 1 / (1 + math.exp(-sum(weights[name] * value for name, value in known.items())))
