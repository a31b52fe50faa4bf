"""Numbers written in digits, in words (read by text2num) or in a script's own numerals (read by its language)."""

import re
from fractions import Fraction

from text_to_num import alpha2digit

from formatmix.languages import module_of
from formatmix.matching.lexicon import FILES, Pattern, cached_by_language, languages, words
from formatmix.matching.units import Quantity

DIGITS = r"""
    (?P<whole>\d{1,6}(?:\ |<<before_fraction>>)(?=\d{1,2}/\d))?               # the 2 of 2 1/2
    (?P<mantissa>(?:\d{1,3}(?:(?:,\d{3}){1,7}|(?:\ \d{3}){1,7})(?!\d)|\d+)    # 1,500 or 1 500 or 1500
                 (?:\.\d+)? | (?<![\w.])\.\d+)
    (?: \ ?/\ ?(?P<below>[1-9]\d{0,8})(?![\d/^]|[.,]\d)                       # 3/4
      | (?:[eE]|\ ?(?:[×xX*·]|(?<=\ ))\ ?10\ ?\^\ ?(?P<open>\()?)             # 3e8 or 3 × 10^8
        (?P<exponent>[-+]?\d{1,3})(?!\d)(?(open)\))
      | (?<!\d{3})\^(?P<power>-?\d{1,2})(?!\d)                                # 2^10
      | <<ordinal_ending>>\b )?
"""

_WORD = re.compile(r"[- ]?([A-Za-z]+)\b")
# What text2num makes of a number: `21st`, `3.14`, `2 and a half`, or the `2 3rds` of a fraction.
_CONVERTED = Pattern(
    r"""(?P<plain>\d+(?:[.,]\d+)?) (?: <<ordinal_ending>> | (?P<and_half><<and_a_half>>) )?
    | (?: (?P<above>\d+|<<one>>)\ )?
      (?: (?P<below>[3-9]|10)<<fraction_ending>> | (?P<half><<half>>) | <<quarter>> )"""
)
_HALF = Pattern("<<half>>")
_MOST_WORDS = 14


def _from_decimal(digits: str) -> Quantity:
    decimals = digits.partition(".")[2]
    return Quantity(float(digits), step=10.0 ** -len(decimals))


def from_digits(match: re.Match[str]) -> Quantity:
    """The value of a match of `DIGITS`."""
    mantissa = match["mantissa"].replace(",", "").replace(" ", "")
    exponent = match["exponent"] or 0
    value = float(f"{mantissa}e{exponent}")
    if match["below"]:
        whole = int(match["whole"][:-1]) if match["whole"] else 0
        return Quantity(whole + value / int(match["below"]), step=0)
    # A larger or smaller base could overflow.
    if match["power"] and 1e-3 < value < 100:
        return Quantity(value ** int(match["power"]), step=0)
    return Quantity(value, step=_from_decimal(mantissa).step * float(f"1e{exponent}"))


def in_digits(text: str) -> list[str]:
    """The text with its number words as digits, once for each language that has number words."""
    return [alpha2digit(text, lang, 0) for lang in languages() if FILES[lang].get("has_number_words")]


@cached_by_language
def is_number_word(word: str) -> bool:
    """Whether a word in lower case can begin a number."""
    if len(word) <= 2 or word in words("not_numbers"):
        return False
    return bool(_HALF.fullmatch(word)) or any(converted != word for converted in in_digits(word))


def from_words(text: str, start: int) -> tuple[Quantity, int] | None:
    """The longest number in words that begins at `start`, and where it ends."""
    longest, end, joining = None, start, words("inside_numbers")
    for _ in range(_MOST_WORDS):
        word = _WORD.match(text, end)
        if not word or not (word[1].lower() in joining or is_number_word(word[1].lower())):
            break
        end = word.end()
        conversions = in_digits(text[start:end].lower().replace("-", " "))
        if number := next(filter(None, map(_CONVERTED.fullmatch, conversions)), None):
            longest = _from_converted(number), end
    return longest


def _from_converted(match: re.Match[str]) -> Quantity:
    if match["plain"]:
        number = _from_decimal(match["plain"].replace(",", "."))
        return Quantity(number.value + 0.5, step=0) if match["and_half"] else number
    above = int(match["above"]) if (match["above"] or "").isdecimal() else 1
    below = int(match["below"] or (2 if match["half"] else 4))
    return Quantity(above / below, step=0)


@cached_by_language
def from_numeral(text: str) -> Quantity | None:
    """The value of a match of the pattern `numeral`, or None for characters that make no number."""
    for lang in languages():
        reader = module_of(lang, "numerals")
        value = reader.value_of(text) if reader else None
        if isinstance(value, Fraction):
            return Quantity(float(value), step=0)
        if value is not None:
            return _from_decimal(f"{value:f}")
    return None
