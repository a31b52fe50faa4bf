"""Find formulas, intervals and sets in a text, and have sympy compare them in a process with a time limit."""

import atexit
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_NAMES = "sqrt|sin|cos|tan|exp|ln|log|pi"
# Two letters in a row are variables only where they touch an operator or a digit, as in `2ab`; else they are a word.
_LETTERS = r"(?<![A-Za-z])(?:[A-Za-z]|(?<=[\d+*/^(])[A-Za-z]{2,3}|[A-Za-z]{2}(?=[+*/^]| [+*/]))(?![A-Za-z'])"
_PIECE = rf"(?:(?<![A-Za-z])(?:{_NAMES})(?![a-z]{{2}})|\d+(?:\.\d+)?|{_LETTERS}|[-+*/^×·()√∞α-ω<>≤≥])"
# `[1, 6)` or `{1, 2}`
_BRACKETED = rf"[\[({{](?:(?: ?{_PIECE}){{1,20}}?,){{1,9}}(?: ?{_PIECE}){{1,20}}?[\])}}]"
_FORMULA = re.compile(rf"{_BRACKETED}(?: ?[∪U] ?{_BRACKETED}){{0,4}}|{_PIECE}(?: ?{_PIECE}){{0,100}}+")
_SIDE = rf"{_PIECE}(?: ?{_PIECE}){{0,60}}+"
_EQUATION = re.compile(rf"{_SIDE} ?= ?{_SIDE}")
# What tells `x + 1`, `2x`, `x - y` and `x > 3` from words and plain numbers.
_ALGEBRAIC = re.compile(
    rf"[π√,]|(?:{_NAMES})[ (]|[A-Za-zα-ω)] ?[+*/^×·<>≤≥] ?[\w(-]|\d ?[+*/^×·<>≤≥] ?\(?[A-Za-zα-ω]|\)\("
    r"|^-?\d+[a-z]$|[a-z]\b ?- ?(?:\d|[a-z]\b)|\d ?- ?\d*[a-z]"
)
_LONGEST = 120
_workers: dict[int, subprocess.Popen[str]] = {}
_turn = threading.Lock()


def is_formula(text: str) -> bool:
    """Whether the whole text is an interval, a set, or a formula with a variable, a root or a constant in it."""
    return bool(len(text) <= _LONGEST and _ALGEBRAIC.search(text) and _FORMULA.fullmatch(text))


def is_equation(text: str) -> bool:
    return len(text) <= _LONGEST and _EQUATION.fullmatch(text) is not None


def equations(text: str) -> Iterator[re.Match[str]]:
    """The stretches of a text that are two formulas with an equals sign between them."""
    return (match for match in _EQUATION.finditer(text) if len(match[0]) <= _LONGEST) if "=" in text else iter(())


def formulas(text: str) -> Iterator[re.Match[str]]:
    """The longest stretches of a text that could be formulas or numbers."""
    return (match for match in _FORMULA.finditer(text) if len(match[0]) <= _LONGEST and not match[0].isalpha())


@lru_cache(maxsize=4096)
def compare(gold: str, given: tuple[str, ...]) -> list[str]:
    """For each given formula `equal`, `close` (constants within 1%) or `other`. Out of time, all are `other`."""
    with _turn:
        worker = _workers.get(os.getpid())
        if worker is None or worker.poll() is not None:
            command = [sys.executable, "-P", str(Path(__file__).with_name("sympy_worker.py"))]
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            _workers[os.getpid()] = worker
            atexit.register(worker.__exit__, None, None, None)
        assert worker.stdin and worker.stdout
        try:
            print(json.dumps([gold, *given]), file=worker.stdin, flush=True)
            return list(json.loads(worker.stdout.readline()))
        except BaseException as error:
            # The worker ran out of time, or its answer would be taken for that to the next question.
            worker.kill()
            worker.wait()
            if not isinstance(error, json.JSONDecodeError):
                raise
            return ["other"] * len(given)
