"""The process behind `algebra.compare`. It ends itself when a line takes too long, as 9^9^9^9 does."""

import cmath
import faulthandler
import json
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any, TextIO

import sympy
from sympy.parsing import sympy_parser as parser

_SECONDS = 3
_SPELLED = {"√": "sqrt", "ln": "log", "π": "pi", "∞": "oo", "e": "E", "i": "I", "×": "*", "·": "*", "^": "**"}
_SYMBOL = re.compile(r"sqrt|sin|cos|tan|exp|ln|log|pi|\d+(?:\.\d+)?|[-+*/^×·()√π∞ei]|(?P<variable>\S)")
_STEPS = (parser.auto_symbol, parser.auto_number, parser.rationalize, parser.implicit_multiplication)
_RELATIONS = {"<": sympy.Lt, ">": sympy.Gt, "≤": sympy.Le, "≥": sympy.Ge}


def _expression(text: str) -> Any:
    """Sympy evaluates what it parses, so it gets only numbers, the symbols above and variables named by us."""
    text = re.sub(r"(√|sin|cos|tan|ln|log) ?([\d.]+|[^\W\d])", r"\1(\2)", text)
    code = (f"v{ord(m[0])}" if m["variable"] else _SPELLED.get(m[0], m[0]) for m in _SYMBOL.finditer(text))
    return sympy.sympify(parser.parse_expr(" ".join(code), transformations=_STEPS), strict=True)


def _read(text: str) -> Any:
    if len(parts := re.split(r"(?<=[\])}]) ?[∪U] ?", text)) > 1:
        return sympy.Union(*map(_read, parts))
    if "," in text:
        members = [_expression(member) for member in text[1:-1].split(",")]
        if text[0] == "{":
            return sympy.FiniteSet(*members)
        is_interval = len(members) == 2 and (members[1] - members[0]).is_extended_positive
        return sympy.Interval(*members, text[0] == "(", text[-1] == ")") if is_interval else sympy.Tuple(*members)
    parts = re.split(r"([<>≤≥])", text)
    sides = [_expression(side) for side in parts[::2]]
    relations = [_RELATIONS[sign](*sides[at : at + 2]) for at, sign in enumerate(parts[1::2])]
    return sympy.And(*relations).as_set() if relations else sides[0]


def _is_same_equation(first: str, second: str) -> bool:
    """Two equations say the same if one is a multiple of the other, once all terms are on one side."""
    (left, right), (other_left, other_right) = (map(_expression, text.split("=")) for text in (first, second))
    ratio = sympy.simplify((left - right) / (other_left - other_right))
    return bool(ratio.is_number and ratio.is_finite and ratio != 0)


def _compare(first: str, second: str) -> str:
    try:
        if "=" in first:
            return "equal" if _is_same_equation(first, second) else "other"
        gold, given = _read(first), _read(second)
        if not (isinstance(gold, sympy.Expr) and isinstance(given, sympy.Expr)):
            return "equal" if gold == given else "other"
        # One point tells most formulas apart, far sooner than `simplify` does.
        point = {name: 1.1 + int(name.name[1:]) * 0.618 % 1.7 for name in gold.free_symbols | given.free_symbols}
        if not cmath.isclose(gold.evalf(subs=point), given.evalf(subs=point), rel_tol=0.01):
            return "other"
        return "equal" if sympy.simplify(gold - given) == 0 else "other" if point else "close"
    except Exception:  # Sympy has no one error for text that is no formula.
        return "other"


def _end_after(seconds: int, nowhere: TextIO) -> None:
    """End this process after that long, even inside one huge multiplication. 0 lifts the limit."""
    if sys.platform != "win32":
        # This timer counts processor time, so a grade does not depend on how busy the machine is.
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
    else:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with Path(os.devnull).open("w") as nowhere:
        sys.stderr = nowhere
        for line in sys.stdin:
            _end_after(_SECONDS, nowhere)
            wanted, *others = json.loads(line)
            print(json.dumps([_compare(wanted, other) for other in others]), flush=True)
            _end_after(0, nowhere)
