"""Turn what is known of an uncertain reply into the probability that a person would credit it.

A small chat model ranks replies well, but its own probabilities are far from people's. A logistic regression corrects
them. `python -m benchmarks.judge fit` gives its weights.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from formatmix.grading.task import Grade

MOST_LOG_ODDS = 10.0

WEIGHTS = {
    "constant": -0.43,
    "judge": 0.38,
    "rules_credit": 1.86,
    "has_wrong_options": -0.73,
    "similarity": 2.39,
    "lead": 3.33,
}
WEIGHTS_WITHOUT_SIMILARITY = {"constant": 0.24, "judge": 0.35, "rules_credit": 2.25}
"""For a judge that the user names, which must also work where no local model can run."""


class Nearness(NamedTuple):
    """How alike a reply is to the answers, as cosines of their embeddings."""

    to_answer: float
    to_wrong_option: float | None
    """To the nearest one. None where the question has no wrong options."""


def features(by_rules: Grade, log_odds: float, nearness: Nearness | None) -> dict[str, float]:
    """The regression's inputs, by the names of the weights."""
    known = {
        "constant": 1.0,
        "judge": max(-MOST_LOG_ODDS, min(MOST_LOG_ODDS, log_odds)),
        "rules_credit": float(by_rules.outcome == "correct"),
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
