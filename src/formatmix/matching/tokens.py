"""Split plain text into words, Chinese characters, operators, quantities and dates."""

import re
from functools import lru_cache
from typing import NamedTuple

from formatmix.matching import numerals
from formatmix.matching.dates import SHORT_MONTHS, Date, read_date
from formatmix.matching.lexicon import SCALES, one_of, words
from formatmix.matching.units import PERCENT, Quantity, added, read_unit


class Token(NamedTuple):
    key: str
    """The same for every spelling of a word or a number."""
    start: int
    end: int
    value: Quantity | Date | None = None


_HAN = r"\u3400-\u4dbf\u4e00-\u9fff"
# Most tokens are ordinary words, which need no closer look.
_START = re.compile(r"(?P<word>[A-Z]?[a-z]++(?!\w))|[\w+<>≤≥≠√∞&#]|[-–.](?=\.?\d)")
_BEGINS_VALUE = {*numerals.NUMBER_WORDS, *words("months"), *SHORT_MONTHS, "minus", "negative"}
_TOKEN = re.compile(
    rf"""
    (?: (?P<decade>\d{{3}}0)'?s\b
      | (?P<sign>(?<![A-Za-z0-9)%-])(?<![\d)]\ )[-–](?=\.?\d) | 负 | 零下 | (?<!\d\ )(?ai:minus|negative)\ )?
        (?: (?P<han>{numerals.IN_HAN}) | (?P<digits>{numerals.DIGITS}) | (?P<words>{numerals.IN_WORDS}) )
      | (?P<initials>(?:[A-Z]\.){{2,6}})
      | (?:[A-Z][a-z]?){{1,4}}\d{{1,2}}(?!\d)(?:[A-Z][a-z]?\d{{0,2}}){{0,9}}
      # Words that lost the space between them part at the capital.
      | [A-Z]?[a-z]{{2,30}}+(?=[A-Z][a-z]) | [^\W\d_{_HAN}]+ | [{_HAN}+<>≤≥≠√∞&\#] )
    """,
    re.VERBOSE,
)
_SCALE = re.compile(rf" ?({one_of(list(SCALES))})(?![a-z米克瓦焦卡帕伏赫])", re.IGNORECASE | re.ASCII)
_RESPELLINGS = [
    (re.compile(found), written)
    for found, written in (
        (r"(?<=..)ies$", "y"),
        (r"(?:(?<=ss|sh|ch)|(?<=[xo]))es$|(?<=..[^sui])s$", ""),
        (r"(?<=...)our$", "or"),
        (r"(?<=..[tb])re$", "er"),
        (r"(?<=...[iy])s(?=e$|ed$|ation$)", "z"),
        (r"(?<=sul)ph", "f"),
        (r"(?<=^h)a(?=em)|(?<=alumin)i(?=um)", ""),
    )
]


@lru_cache(maxsize=65536)
def word_key(word: str) -> str:
    """The word in lower case, in the singular, and in American spelling."""
    word = "and" if word == "&" else word.casefold()
    if 3 < len(word) < 40:
        for found, written in _RESPELLINGS:
            word = found.sub(written, word)
    return word


FUNCTION_WORDS = frozenset(map(word_key, words("function")))
GENERIC_WORDS = frozenset(map(word_key, words("generic")))


def tokenize(text: str) -> list[Token]:
    """The tokens of a text that went through `plain`."""
    tokens: list[Token] = []
    position = 0
    while start := _START.search(text, position):
        if (word := start["word"]) and word.lower() not in _BEGINS_VALUE:
            tokens.append(Token(word_key(word), start.start(), position := start.end()))
            continue
        if not (match := _TOKEN.match(text, start.start())):
            position = start.start() + 1
            continue
        token = _token(match, text)
        position = token.end
        if token.value and tokens and (whole := _continued(tokens[-1], token, text)):
            tokens[-1] = whole
        else:
            tokens.append(token)
    return tokens


def _continued(first: Token, second: Token, text: str) -> Token | None:
    """`1 hour 30 minutes` as one quantity."""
    if isinstance(first.value, Quantity) and isinstance(second.value, Quantity):
        total = added(first.value, second.value)
        if total and text[first.end : second.start] in ("", " ", " and "):
            return Token(f"{total.value:.12g}", first.start, second.end, total)
    return None


def _token(match: re.Match[str], text: str) -> Token:
    start, end = match.span()
    if (match.lastgroup or match[0][:3].lower() in SHORT_MONTHS) and (dated := read_date(text, start)):
        return Token(str(dated[0]), start, dated[1], dated[0])
    if match.lastgroup is None:
        return Token(word_key(match[0]), start, end)
    if match["decade"] or match["initials"]:
        return Token(match[0].lower().replace(".", "").replace("'", ""), start, end)
    quantity, end = _quantity(match, text)
    return Token(f"{quantity.value:.12g}", start, end, quantity)


def _quantity(match: re.Match[str], text: str) -> tuple[Quantity, int]:
    if match["digits"]:
        value, decimals = numerals.from_digits(match)
    else:
        value, decimals = numerals.from_han(match["han"]) if match["han"] else numerals.from_words(match["words"])
    end = match.end()
    value = -value if match["sign"] else value
    if (match["han"] or "").startswith("百分之"):
        return Quantity(value * 100, 0, PERCENT), end
    if scale := _SCALE.match(text, end):
        value, decimals, end = value * SCALES[scale[1].lower()], 0, scale.end()
    unit, end = read_unit(text, end + (text[end : end + 1] in (" ", "-"))) or (None, end)
    return Quantity(value, decimals, unit), end
