"""Measure the rule grader beside simple peers: agreement with people, replies a second, and the slowest long reply.

    python -m benchmarks.grading [LABELLED.jsonl ...] [--exams FOLDER] [--half held-out] [--rounds 3]

A labelled file is input for `formatmix grade` with a boolean `correct` on each line. A hash of the question splits it
into the half that the rules were written against and a held-out half. Inspect's matchers join in where it is installed.
--exams adds the model-labelled exam answers, whose questions are in that folder. --rounds 0 leaves the timings out.
"""

import argparse
import json
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.exam_answers import exam_answers
from benchmarks.harness import machine
from formatmix.core.hashing import draw
from formatmix.core.jsonl import read_lines
from formatmix.grading.files import grade
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.pretrained.process import tune_process

Line = dict[str, Any]
Grader = Callable[[list[Line]], list[bool]]

HALVES = ["working", "held-out"]
TASKS = {
    "mcq": Task("mcq", "Which animal is a fish?", "C", ("Dolphin", "Otter", "Shark", "12", "a", "2.5 km", "长江")),
    "tf": Task("tf", "Bats are birds.", "false"),
    "text": Task("open", "Which gas do leaves take in?", "carbon dioxide", (), ("CO2",), ("oxygen", "长江")),
    "number": Task("fib", "The track is ____ metres long.", "1", (), (), ("2", "3", "12")),
    "date": Task("open", "When did it land?", "July 20, 1969"),
    "formula": Task("open", "Expand x(x + 2).", "x^2 + 2x"),
}
# Each is repeated to the length of a long reply.
SHAPES = [
    "a", "A", " ", "\n", ".", "(", "*", "_", "$", "\\", "{", "<", "9", "一", "十", "对", "不", "²", "½", "é", "A ",
    "A. ", "A, B, ", "A. Dolphin\nB. Otter\n", "The answer is C. ", "answer ", "not ", "not true ", "true or ", "1 ",
    "1,", "1.", "9^", "1/", "1e9 ", "12 km ", "1 h 2 min ", "one ", "one hundred ", "x+", "x^2 + 2x, ", "(x", "July ",
    "20 July 1969 ", "5月", "一万", "三分之", "carbon ", "carbon dioxide or ", "oxygen, ", "the ", "wait, no, ",
    "\\boxed{", "\\frac{1}{", "\\text{a}", "**a", "~~", "<think>", "</think>", "Question:\n", "grader: ", "ﷺ",
    "It is B. ", "1 or 5. ", "答案是", "长江、",
]  # fmt: skip


def by_rules(lines: list[Line]) -> list[bool]:
    return [line["outcome"] == "correct" for line in grade(lines, judges=["none"])]


def matcher(matches: Callable[[str, str], bool]) -> Grader:
    """A grader that accepts a reply if it matches the answer or an alias."""
    return lambda lines: [
        any(matches(line["response"], gold) for gold in (line["answer"], *line.get("aliases", ()))) for line in lines
    ]


def words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the")]


def graders() -> dict[str, Grader]:
    found = {
        "rules": by_rules,
        "exact match": matcher(lambda reply, gold: words(reply) == words(gold)),
        "containment": matcher(lambda reply, gold: " ".join(words(gold)) in " ".join(words(reply))),
        "half the words": matcher(lambda reply, gold: 2 * len({*words(gold)} & {*words(reply)}) >= len({*words(gold)})),
    }
    if find_spec("inspect_ai"):
        from inspect_ai.scorer._common import match_str

        found["Inspect match, anywhere"] = matcher(lambda reply, gold: match_str(reply, gold, location="any")[1])
    return found


def kappa(ours: list[bool], theirs: list[bool]) -> float:
    agreed = statistics.fmean(a == b for a, b in zip(ours, theirs, strict=True))
    p, q = statistics.fmean(ours), statistics.fmean(theirs)
    by_chance = p * q + (1 - p) * (1 - q)
    return (agreed - by_chance) / (1 - by_chance) if by_chance < 1 else math.nan


def half_of(line: Line) -> str:
    return "working" if draw("half", line.get("source_question", line["question"])) < 0.5 else "held-out"


def show_agreement(sets: dict[str, list[Line]], halves: list[str], peers: dict[str, Grader]) -> None:
    print(f"\n| Cohen's κ | replies | {' | '.join(peers)} | rules certain | right when certain |")
    print("|---" * (len(peers) + 4) + "|")
    for name, half in product(sets, halves):
        lines = [line for line in sets[name] if half_of(line) == half]
        labels = [line["correct"] for line in lines]
        kappas = " | ".join(f"{kappa(peer(lines), labels):.3f}" for peer in peers.values())
        graded = grade(lines, judges=["none"])
        sure = [(line["outcome"] == "correct") == line["correct"] for line in graded if line["sure"]]
        shares = f"{len(sure) / len(lines):.1%} | {statistics.fmean(sure):.1%}"
        print(f"| {name}, {half} half | {len(lines):,} | {kappas} | {shares} |", flush=True)


def short_replies(count: int) -> Iterator[Line]:
    """All four formats, terse and in a sentence. No question comes twice, so that no cache helps."""
    for n in range(count):
        total, wrong = str(2 * n + 7), [str(2 * n + step) for step in (8, 9, 10)]
        question, options = f"What is {n} plus {n + 7}?", [wrong[0], total, *wrong[1:]]
        format, question, answer, reply = [
            ("mcq", question, "B", "B"),
            ("mcq", question, "B", f"The correct answer is B. {total}"),
            ("tf", f"{n} plus {n + 7} is {total}.", "true", "True."),
            ("tf", f"{n} plus {n + 7} is {wrong[0]}.", "false", "That is not true, the sum is smaller."),
            ("fib", f"{n} plus {n + 7} is ____.", total, f"The missing number is {total}."),
            ("fib", f"第{n}题：四川省的省会是____。", "成都", "应该是成都，不是重庆。"),
            ("open", f"Quiz {n}: who wrote Emma?", "Jane Austen", "Emma was written by Jane Austen."),
            ("open", f"Quiz {n}: who wrote Emma?", "Jane Austen", "Charlotte Brontë"),
        ][n % 8]
        extra = {"options": options} if format == "mcq" else {}
        yield {"format": format, "question": question, "answer": answer, "response": reply, **extra}


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def show_speed(count: int, rounds: int, peers: dict[str, Grader]) -> None:
    lines = list(short_replies(count))
    print("\n| | short replies a second |\n|---|---|")
    for name, peer in peers.items():
        print(f"| {name} | {count / statistics.median(seconds(peer, lines) for _ in range(rounds)):,.0f} |")


def show_slowest(characters: int) -> None:
    timings = [
        (seconds(grade_by_rules, task, (shape * characters)[:characters]), name, shape)
        for name, task in TASKS.items()
        for shape in SHAPES
    ]
    print(f"\n| slowest of {len(timings)} replies of {characters:,} characters | seconds |\n|---|---|")
    for taken, name, shape in sorted(timings, reverse=True)[:5]:
        print(f"| {name}: {shape!r} repeated | {taken:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", nargs="*", type=Path)
    parser.add_argument("--replies", type=int, default=20_000)
    parser.add_argument("--characters", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--exams", type=Path)
    parser.add_argument("--half", nargs="+", choices=HALVES, default=HALVES)
    arguments = parser.parse_args()
    tune_process()
    peers = graders()
    print(machine(["inspect-ai"]))
    sets = {path.stem: list(read_lines(path, json.loads)) for path in arguments.labelled}
    sets |= {"exam answers": exam_answers(arguments.exams)} if arguments.exams else {}
    if sets:
        show_agreement(sets, arguments.half, peers)
    if arguments.rounds:
        show_speed(arguments.replies, arguments.rounds, peers)
        show_slowest(arguments.characters)


if __name__ == "__main__":
    main()
