"""Split plain text into words, Chinese characters, signs, quantities and dates."""

import re
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple, TypeVar

from formatmix.core.text import HAN
from formatmix.matching import numerals
from formatmix.matching.dates import Date, read_date
from formatmix.matching.lexicon import Pattern, cached_by_language, compiled, one_of, replacements, values, words
from formatmix.matching.units import PERCENT, Quantity, added, read_unit, unit_of

T = TypeVar("T")


class Token(NamedTuple):
    key: str
    """The same for every spelling of a word or a number."""
    start: int
    end: int
    value: Quantity | Date | None = None


_HAN = HAN.pattern.strip("[]")
# Any symbol but punctuation, and the minus of `O-` or `-x`, which is no hyphen.
_SIGN = r"""[^\w\s.,;:!?'"()\[\]{}。、《》「」【】⟦⟧—–…·*=/\\-]|(?<=[A-Za-z\d])-(?![\w(-])|(?<![\w)-])-(?=[a-z√π∞(])"""
# Most tokens are ordinary words, which need no closer look.
_START = re.compile(rf"(?P<word>[A-Z]?[a-z]++(?!\w))|\w|[-–.](?=\$?\.?\d)|{_SIGN}")
_CURRENCIES = {"$": "dollar", "€": "euro", "¥": "yuan", "£": "pound"}
_TOKEN = Pattern(
    rf"""
    (?: (?P<decade>\d{{3}}0)'?s\b                                              # 1990s
      | (?P<sign>(?<![A-Za-z0-9)%-])(?<![\d)]\ )[-–] | <<minus_sign>>)?        # -5, but not 7-5
        (?: (?P<numeral><<numeral>>) | (?:(?P<currency>[$€¥£])\ ?)?(?P<digits>{numerals.DIGITS}) )
      | (?P<initials>(?:[A-Z]\.){{2,6}})                                       # U.S.
      | (?:[A-Z][a-z]?){{1,4}}\d{{1,2}}(?!\d)(?:[A-Z][a-z]?\d{{0,2}}){{0,9}}   # H2SO4
      | (?<!\w)[a-zα-ω]\d(?![\d.])                                             # x1
      | [A-Z]?[a-z]{{2,30}}+(?=[A-Z][a-z])                                     # the `blue` of `blueWhale`
      | [^\W\d_{_HAN}]+ | [{_HAN}] | {_SIGN} )
    """
)
_IS_PERCENTAGE = Pattern("<<opens_percentage>>")
_BEGINS_VALUE = Pattern("<<month>>|<<one>>")
# What parts a number from its unit in `5 km`, `a 5-km run` and `half an hour`.
_BEFORE_UNIT = Pattern(r"<<before_unit>>?[\ -]?")
# What parts the two halves of `1 hour and 30 minutes`.
_BETWEEN_PARTS = Pattern(r"\ ?|\ <<and>>\ ")
SYMBOL = re.compile(r"[A-Za-z]{1,2}\d*|\w+[A-Z]\w*|(?i:([a-z])\1)+")
"""A word whose case may be its meaning: `Co`, `NaCl`, `aabb`."""


@cached_by_language
def word_key(word: str) -> str:
    """The word in lower case, in the singular, and in one of its spellings."""
    key = word.casefold()
    if key == "&" or 3 < len(key) < 40:
        for found, written in replacements("spellings"):
            key = found.sub(written, key)
    return key


@cached_by_language
def _keys(lists: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word_key(word) for name in lists for word in words(name))


class Words(Set[str]):
    """The keys of the words in the named lists, in the languages that are being read."""

    def __init__(self, *lists: str) -> None:
        self._lists = lists

    def __contains__(self, key: object) -> bool:
        return key in _keys(self._lists)

    def __iter__(self) -> Iterator[str]:
        return iter(_keys(self._lists))

    def __len__(self) -> int:
        return len(_keys(self._lists))

    @classmethod
    def _from_iterable(cls, keys: Iterable[T]) -> frozenset[T]:
        """`Set` builds the results of `&`, `|` and `-` with this."""
        return frozenset(keys)


FUNCTION_WORDS = Words("function")
GENERIC_WORDS = Words("generic")
AND = Words("and")
_MINUS = Words("minus")


def quantities(tokens: list[Token]) -> list[Quantity]:
    return [token.value for token in tokens if isinstance(token.value, Quantity)]


def tokenize(text: str) -> list[Token]:
    """The tokens of a text that went through `plain`."""
    tokens: list[Token] = []
    position = 0
    while start := _START.search(text, position):
        word = start["word"]
        is_ordinary = word and not _may_begin_value(word)
        token = Token(word_key(word), *start.span()) if is_ordinary else _token_at(text, start.start())
        if token:
            _append(tokens, token, text)
        position = token.end if token else start.start() + 1
    return tokens


@cached_by_language
def _may_begin_value(word: str) -> bool:
    return bool(_BEGINS_VALUE.fullmatch(word.lower())) or numerals.is_number_word(word.lower())


def _append(tokens: list[Token], token: Token, text: str) -> None:
    """Add a token, or merge it with those before it where together they are one quantity."""
    if token.value and tokens:
        first = -2 if len(tokens) > 1 and tokens[-1].key in AND else -1
        if merged := _merged(tokens[first], token, text):
            tokens[first:] = [merged]
            return
    tokens.append(token)


def _merged(first: Token, second: Token, text: str) -> Token | None:
    """`1 hour 30 minutes` or `minus seven` as one quantity."""
    if not isinstance(second.value, Quantity) or not _BETWEEN_PARTS.fullmatch(text, first.end, second.start):
        return None
    total = added(first.value, second.value) if isinstance(first.value, Quantity) else None
    # After a number, `minus` subtracts.
    if first.key in _MINUS and not text[: first.start].rstrip()[-1:].isdecimal():
        total = second.value._replace(value=-second.value.value)
    return _number_token(total, first.start, second.end) if total else None


def _number_token(quantity: Quantity, start: int, end: int) -> Token:
    return Token(f"{quantity.value:.12g}", start, end, quantity)


def _token_at(text: str, start: int) -> Token | None:
    if dated := read_date(text, start):
        date, end = dated
        return Token(str(date), start, end, date)
    match = _TOKEN.match(text, start)
    if not match:
        return None
    number, end = None, match.end()
    if match["digits"]:
        number = numerals.from_digits(match)
    elif match["numeral"]:
        number = numerals.from_numeral(match["numeral"])
    elif not match.lastgroup and _may_begin_value(match[0]):
        number, end = numerals.from_words(text, start) or (None, end)
    if number:
        quantity, end = _completed(number, match, end)
        return _number_token(quantity, start, end)
    if match["decade"] or match["initials"]:
        return Token(match[0].lower().replace(".", "").replace("'", ""), start, end)
    return Token(word_key(match[0]), start, end)


@cached_by_language
def _scale_pattern() -> re.Pattern[str]:
    """The `million` of `1.5 million`, but not the `kilo` that begins a unit."""
    return compiled(rf"(?ai)\ ?({one_of(list(values('scales')))})(?![a-z]|<<unit_after_scale>>)")


def _completed(number: Quantity, match: re.Match[str], end: int) -> tuple[Quantity, int]:
    """The number with its sign, its scale and its unit, and where those end."""
    text, step = match.string, number.step
    value = -number.value if match["sign"] else number.value
    if _IS_PERCENTAGE.match(match["numeral"] or ""):
        return Quantity(value * 100, 0, PERCENT), end
    if scale := _scale_pattern().match(text, end):
        factor = values("scales")[scale[1].lower()]
        value, step, end = value * factor, step * factor, scale.end()
    if match["currency"]:
        return Quantity(value, step, unit_of(_CURRENCIES[match["currency"]])), end
    gap = _BEFORE_UNIT.match(text, end)
    unit, end = read_unit(text, gap.end() if gap else end) or (None, end)
    return Quantity(value, step, unit), end
