"""Compare simple formulas by their values at a few points. The parser is ours: no text is ever run as code."""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sqrt": math.sqrt,
    "√": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "exp": math.exp,
    "ln": math.log,
    "log": math.log10,
}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
_NAMES = "|".join([*_FUNCTIONS, "pi"])
_SYMBOL = re.compile(rf"{_NAMES}|\d+(?:\.\d+)?|\S")
# Two letters in a row are variables only where they touch an operator or a digit; elsewhere they are a word.
_LETTERS = r"(?<![A-Za-z])(?:[A-Za-z]|(?<=[\d+*/^(])[a-z]{2,3}|[a-z]{2}(?=[+*/^]| [+*/]))(?![A-Za-z'])"
_PIECE = rf"(?:(?<![A-Za-z])(?:{_NAMES})(?![a-z]{{2}})|\d+(?:\.\d+)?|{_LETTERS}|[-+*/^×·()π√])"
_FORMULA = re.compile(rf"{_PIECE}(?: ?{_PIECE}){{0,200}}+")
_ALGEBRAIC = re.compile(
    rf"[π√]|{_NAMES}|[a-z)] ?[+*/^×·] ?[\w(-]|\d ?[+*/^×·] ?\(?[a-z]|\)\("
    r"|^-?\d+[a-z]$|[a-z]\b ?- ?(?:\d|[a-z]\b)|\d ?- ?\d*[a-z]"
)
_LONGEST = 120
_POINTS = 3


class _Evaluation:
    """Recursive descent over floats, so that 9^9^9 overflows at once."""

    def __init__(self, formula: str, point: int) -> None:
        self._symbols = [*_SYMBOL.findall(formula), ""][::-1]
        self._point = point

    def value(self) -> float:
        value = self._sum()
        self._expect("")
        return value

    def _take(self, *symbols: str) -> str | None:
        return str(self._symbols.pop()) if self._symbols[-1] in symbols else None

    def _expect(self, symbol: str) -> None:
        if self._take(symbol) is None:
            raise ValueError(f"expected {symbol!r}")

    def _sum(self) -> float:
        value = self._product()
        while sign := self._take("+", "-"):
            value += self._product() * (1 if sign == "+" else -1)
        return value

    def _product(self) -> float:
        value = self._power()
        while self._symbols[-1] not in ("", "+", "-", ")"):
            value = value / self._power() if self._take("*", "×", "·", "/") == "/" else value * self._power()
        return value

    def _power(self) -> float:
        if self._take("-"):
            return -self._power()
        base = self._atom()
        return math.pow(base, self._power()) if self._take("^") else base

    def _atom(self) -> float:
        symbol = self._symbols.pop()
        if symbol == "(":
            value = self._sum()
            self._expect(")")
            return value
        if symbol in _FUNCTIONS:
            return _FUNCTIONS[symbol](self._atom())
        if symbol in _CONSTANTS:
            return _CONSTANTS[symbol]
        if symbol.isalpha():
            return 1.1 + (ord(symbol.lower()) * (self._point + 1) * 0.6180339887) % 1.7
        return float(symbol)


@lru_cache(maxsize=4096)
def _values(formula: str) -> tuple[float, ...] | None:
    if len(formula) > _LONGEST:
        return None
    try:
        return tuple(_Evaluation(formula, point).value() for point in range(_POINTS))
    except (ValueError, ArithmeticError):
        return None


def is_formula(text: str) -> bool:
    """Whether the whole text is a formula with a variable, a root or a constant in it."""
    return bool(len(text) <= _LONGEST and _ALGEBRAIC.search(text) and _FORMULA.fullmatch(text) and _values(text))


def formulas(text: str) -> Iterator[re.Match[str]]:
    """The longest stretches of a text that could be formulas."""
    return _FORMULA.finditer(text)


def equivalent(first: str, second: str) -> bool:
    ours, theirs = _values(first), _values(second)
    if ours is None or theirs is None:
        return False
    return all(math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-30) for a, b in zip(ours, theirs, strict=True))
