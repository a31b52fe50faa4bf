"""Fit the default judge's calibration, and measure it on replies that the fit has not seen.

    python -m benchmarks.judge fit DATA        prints the weights for src/formatmix/grading/calibration.py
    python -m benchmarks.judge measure DATA    prints the table of docs/grading.md

DATA holds `grading/evouna_nq.jsonl`, `grading/nq301.jsonl`, any `grading/traps*.jsonl`, and the banks that
`exam_answers.jsonl` names. A hash of each question puts it in the working half, which is fitted, or the held-out half.
On two cores the judge needs about half an hour for all of them, so the two large sets are sampled. Its probabilities
are cached.
"""

import argparse
import asyncio
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from benchmarks.exam_answers import Line, exam_answers
from benchmarks.grading import half_of, kappa
from formatmix.core.hashing import draw
from formatmix.core.jsonl import read_lines
from formatmix.core.text import language_of
from formatmix.grading import calibration
from formatmix.grading.embedded import EmbeddedJudge
from formatmix.grading.files import grade, tasks_of
from formatmix.grading.one_pass import OnePassGrader, is_for_the_judge
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.models.session import Session
from formatmix.pretrained.process import tune_process

# The share of each half's questions that is used.
_SAMPLED = {
    "EVOUNA": ("evouna_nq.jsonl", {"working": 0.125, "held-out": 0.25}),
    "NQ301": ("nq301.jsonl", {"working": 0.5, "held-out": 1.0}),
}
_PENALTY = 1e-4
_RESAMPLES = 1000


def labelled_sets(data: Path, half: str) -> dict[str, list[Line]]:
    sets = defaultdict[str, list[Line]](list)
    for name, (file, shares) in _SAMPLED.items():
        lines = read_lines(data / "grading" / file, json.loads)
        sets[name] = [
            line for line in lines if half_of(line) == half and draw("sample", line["question"]) < shares[half]
        ]
    for line in exam_answers(data):
        if half_of(line) == half:
            sets["small models' exam answers" if line.get("model") else "exam answers"].append(line)
    traps = [line for file in sorted(data.glob("grading/traps*.jsonl")) for line in read_lines(file, json.loads)]
    sets["traps"] = [line for line in traps if half_of(line) == half]
    return sets


def _is_cut_off(line: Line) -> bool:
    return line.get("finish_reason") == "length"


def _is_judged(line: Line, task: Task) -> bool:
    return is_for_the_judge(task, grade_by_rules(task, line["response"] or "", cut_off=_is_cut_off(line)))


def features_and_labels(lines: list[Line]) -> tuple[list[dict[str, float]], list[bool]]:
    """Of the lines that the rules leave to the judge."""
    session, uncertain = Session(), []
    for line, task in zip(lines, tasks_of(lines), strict=True):
        by_rules = grade_by_rules(task, line["response"] or "", cut_off=_is_cut_off(line))
        if is_for_the_judge(task, by_rules):
            uncertain.append((line, task, by_rules))

    async def ask_all() -> list[dict[str, float]]:
        grader = OnePassGrader(EmbeddedJudge(session))
        asked = (
            grader.features(task, line["response"], by_rules, cut_off=_is_cut_off(line))
            for line, task, by_rules in uncertain
        )
        return await asyncio.gather(*asked)

    features = session.run(ask_all())
    return features, [line["correct"] for line, _, _ in uncertain]


def fit(features: list[dict[str, float]], labels: list[bool], names: list[str]) -> dict[str, float]:
    """A logistic regression on the named features, in which every reply counts alike."""
    inputs, credited = np.array([[row[name] for name in names] for row in features]), np.array(labels, float)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ weights
        loss = -np.mean(credited * log_expit(logits) + (1 - credited) * log_expit(-logits))
        gradient = inputs.T @ (expit(logits) - credited) / len(inputs)
        return loss + _PENALTY * weights @ weights, gradient + 2 * _PENALTY * weights

    weights = minimize(loss_and_gradient, np.zeros(inputs.shape[1]), jac=True).x
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def unbiased_cut(lines: list[Line], features: list[dict[str, float]], weights: dict[str, float]) -> float:
    """The probability above which the judge must credit, for the whole grader to credit as many as the labels do."""
    left_to_rules = (line for line, task in zip(lines, tasks_of(lines), strict=True) if not _is_judged(line, task))
    credited_by_rules = sum(line["outcome"] == "correct" for line in grade(left_to_rules, judges=["none"]))
    wanted = sum(line["correct"] for line in lines) - credited_by_rules
    probabilities = [expit(sum(weights[name] * value for name, value in row.items())) for row in features]
    return round(float(sorted(probabilities, reverse=True)[wanted - 1]), 2)


def _kappa_with_interval(graded: list[Line]) -> str:
    """Replies to one question go together, so the questions are what is resampled."""
    by_question = defaultdict[str, list[tuple[bool, bool]]](list)
    for line in graded:
        by_question[line.get("source_question", line["question"])].append(
            (line["outcome"] == "correct", line["correct"])
        )
    groups, random = list(by_question.values()), np.random.default_rng(0)

    def agreement(chosen: list[int]) -> float:
        return kappa(*map(list, zip(*(pair for index in chosen for pair in groups[index]), strict=True)))

    resampled = [agreement(list(random.integers(len(groups), size=len(groups)))) for _ in range(_RESAMPLES)]
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return f"{agreement(list(range(len(groups)))):.2f} [{low:.2f}, {high:.2f}]"


def measure(sets: dict[str, list[Line]]) -> None:
    sets["exam answers in Chinese"] = [line for line in sets["exam answers"] if language_of(line["question"]) == "zh"]
    print("| set | replies | κ | κ of the rules | labels credit | we credit | rules credit | certain | right if so |")
    print("|---" * 9 + "|")
    for name, lines in sets.items():
        judged, by_rules = grade(lines, judges=["embedded"]), grade(lines, judges=["none"])
        labels = [line["correct"] for line in lines]
        credits = [[line["outcome"] == "correct" for line in graded] for graded in (judged, by_rules)]
        certain = [(line["outcome"] == "correct") == line["correct"] for line in judged if line["sure"]]
        shares = [*map(fmean, (labels, *credits)), len(certain) / len(lines), fmean(certain)]
        cells = [f"{len(lines):,}", _kappa_with_interval(judged), f"{kappa(credits[1], labels):.2f}"]
        print(f"| {name} | {' | '.join(cells + [f'{share:.1%}' for share in shares])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["fit", "measure"])
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    tune_process()
    if arguments.action == "fit":
        sets = labelled_sets(arguments.data, "working")
        lines = [line for each in sets.values() for line in each]
        features, labels = features_and_labels(lines)
        tables = ("WEIGHTS", "WEIGHTS_WITHOUT_SIMILARITY")
        fitted = {table: fit(features, labels, list(getattr(calibration, table))) for table in tables}
        for table, weights in fitted.items():
            print(f"{table} = {json.dumps(weights)}")
        print(f"CREDITED_FROM = {unbiased_cut(lines, features, fitted['WEIGHTS'])}")
    else:
        measure(labelled_sets(arguments.data, "held-out"))


if __name__ == "__main__":
    main()
