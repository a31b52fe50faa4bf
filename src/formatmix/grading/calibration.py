"""Turn a judge's log-odds and the rules' guess into the probability that a person would credit the reply.

A small chat model ranks replies well, but its own probabilities are far from people's. This logistic regression
corrects them. `python -m benchmarks.judge` fits the weights.
"""

import math

from formatmix.grading.free_text import NO_MATCH
from formatmix.grading.task import Grade, Task

MOST_LOG_ODDS = 10.0

WEIGHTS = {
    "constant": -1.0,
    "judge": 0.5,
    "rules_credit": 2.5,
    "rules_object": -1.0,
    "number_in_answer": -0.5,
}


def features(task: Task, by_rules: Grade, log_odds: float) -> dict[str, float]:
    """What is known of an uncertain reply, by the names of the weights."""
    is_credited = by_rules.outcome == "correct"
    found_nothing = by_rules == NO_MATCH or by_rules.outcome == "truncated" or not by_rules.is_readable
    return {
        "constant": 1.0,
        "judge": max(-MOST_LOG_ODDS, min(MOST_LOG_ODDS, log_odds)),
        "rules_credit": float(is_credited),
        # The rules saw another value, a wrong option, a denial or a hedge.
        "rules_object": float(not is_credited and not found_nothing),
        # The rules compare numbers well, and so miss fewer right answers that hold one.
        "number_in_answer": float(not is_credited and any(map(str.isdigit, task.answer))),
    }


def probability(known: dict[str, float]) -> float:
    return 1 / (1 + math.exp(-sum(WEIGHTS[name] * value for name, value in known.items())))
