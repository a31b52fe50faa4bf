"""Numbers written in digits, in English words or in Chinese characters."""

import re
from typing import NamedTuple

from formatmix.matching.lexicon import SCALES, one_of, words


class Number(NamedTuple):
    value: float
    decimals: int | None = 0
    """How many digits follow the point; None for a fraction, which no decimal may write exactly."""


_GROUPED = r"\d{1,3}(?:(?:,\d{3}){1,7}|(?:\ 000){1,7}|(?:\ \d{3}){2,7})(?!\d)"
DIGITS = rf"""
    (?P<whole>\d{{1,6}}[\ 又](?=\d{{1,2}}/\d))?
    (?P<mantissa>(?:{_GROUPED}|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)
    (?: /(?P<below>[1-9]\d{{0,8}})(?![\d/]|\.\d)
      | (?:[eE]|\ ?(?:[×xX*·]|times|乘以?)\ ?10\ ?(?:\^|to\ the(?:\ power(?:\ of)?)?|的)\ ?\(?)
        (?P<exponent>[-+负]?\d{{1,3}})(?!\d)(?:\)|次[方幂]|th\b)?
      | (?<!\d{{3}})\^(?P<power>-?\d{{1,2}})(?!\d)
      | (?:st|nd|rd|th)\b )?
"""

_SMALL = {word: value for value, word in enumerate(words("cardinal", "numerals"))} | {
    word: 10 * value for value, word in enumerate(words("tens", "numerals"), 2)
}
ORDINALS = {word: value for value, word in enumerate(words("ordinal", "numerals"))}
_PARTS = {"half": 2, "halves": 2, "quarter": 4} | {word: value for word, value in ORDINALS.items() if value > 2}
NUMBER_WORDS = (*_SMALL, *ORDINALS, "a", "half")
_LARGE = one_of([word for word in SCALES if word.isascii()])
_DIGIT_WORD = one_of(words("cardinal", "numerals")[:10])
_BELOW_100 = (
    rf"(?:(?:{one_of(words('tens', 'numerals'))})(?:[-\ ](?:{_DIGIT_WORD}|{one_of(list(ORDINALS)[1:10])})\b)?"
    rf"|{one_of(words('cardinal', 'numerals'))})\b"
)
IN_WORDS = rf"""(?ai:
    (?:(?:{_BELOW_100}|a(?=\ (?:{_LARGE}|half|third|quarter)\b))
       (?:[-\ ](?:{_LARGE})\b(?:(?:\ and)?\ {_BELOW_100})?){{0,6}}
       (?:\ point(?:\ (?:{_DIGIT_WORD})\b){{1,9}} | \ and\ a\ half\b | [-\ ](?:{one_of(list(_PARTS))})s?\b)?
     | (?:half|{one_of(list(ORDINALS))})\b))
"""

_HAN_DIGITS = {
    char: value for chars in ("零一二三四五六七八九", "〇壹贰叁肆伍陆柒捌玖") for value, char in enumerate(chars)
} | {"两": 2}
_HAN_PLACES = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1000, "仟": 1000, "万": 10**4, "亿": 10**8}
_HAN_DIGIT = f"[{''.join(_HAN_DIGITS)}]"
# 千 before 米 or 克 belongs to the unit.
_HAN_PLACE = r"(?:[十拾百佰仟万亿]|千(?![米克瓦焦卡帕伏赫]))"
_HAN_WHOLE = rf"(?:(?:{_HAN_DIGIT}|十)(?:{_HAN_PLACE}|(?<!{_HAN_DIGIT}){_HAN_DIGIT}|(?<=零){_HAN_DIGIT}){{0,24}})"
_HAN_NUMBER = rf"(?:{_HAN_DIGIT}{{4}}(?!{_HAN_PLACE})|{_HAN_WHOLE}(?:点{_HAN_DIGIT}{{1,9}}(?![十刻]))?)"
IN_HAN = rf"一半|(?:{_HAN_WHOLE}|[百千万]|\d{{1,6}})分之(?:{_HAN_NUMBER}|\d{{1,6}}(?:\.\d{{1,6}})?|百)|{_HAN_NUMBER}"


def from_digits(match: re.Match[str]) -> Number:
    """The value of a match of `DIGITS`."""
    mantissa = match["mantissa"].replace(",", "").replace(" ", "")
    value = float(f"{mantissa}e{match['exponent'] or 0}".replace("负", "-"))
    if match["below"]:
        return Number(int((match["whole"] or "0 ")[:-1]) + value / int(match["below"]), None)
    if match["power"] and 0 < value < 100:
        return Number(value ** int(match["power"]) if value > 1e-3 else value)
    return Number(value, 0 if match["exponent"] else len(mantissa.partition(".")[2]))


def from_words(text: str) -> Number:
    """The value of a match of `IN_WORDS`."""
    text = text.lower().replace("-", " ")
    if text.endswith(" and a half"):
        return Number(from_words(text.removesuffix(" and a half")).value + 0.5, 1)
    text, _, decimals = text.partition(" point ")
    *leading, last = text.split()
    if last == "half" and not leading:
        return Number(0.5, None)
    part = _PARTS.get(last) or _PARTS.get(last.removesuffix("s"))
    is_ordinal = last in ORDINALS and (not leading or _SMALL.get(leading[-1], 0) >= 20)
    if part and not is_ordinal:
        return Number(_whole_in_words(leading) / part, None)
    digits = "".join(str(_SMALL[word]) for word in decimals.split())
    return Number(_whole_in_words([*leading, last]) + float(f"0.{digits}"), len(digits))


def _whole_in_words(parts: list[str]) -> float:
    total = group = 0.0
    for word in parts:
        if word not in SCALES:
            group += 1 if word == "a" else _SMALL.get(word) or ORDINALS.get(word, 0)
        elif SCALES[word] < 1000:
            group *= SCALES[word]
        else:
            total, group = total + group * SCALES[word], 0
    return total + group


def from_han(text: str) -> Number:
    """The value of a match of `IN_HAN`."""
    if text == "一半":
        return Number(0.5, None)
    if "分之" in text:
        below, above = (from_han(part).value for part in text.split("分之"))
        return Number(above / below if below else 0, None)
    if text[0].isdecimal():
        return Number(float(text))
    whole, _, decimals = text.partition("点")
    return Number(_whole_in_han(whole) + float(f"0.{_spelled(decimals)}"), len(decimals))


def _spelled(digits: str) -> str:
    return "".join(str(_HAN_DIGITS[char]) for char in digits)


def _whole_in_han(text: str) -> int:
    if all(char in _HAN_DIGITS for char in text):
        return int(_spelled(text))
    total = digit = 0
    for char in text:
        place = _HAN_PLACES.get(char)
        if place is None:
            digit = _HAN_DIGITS[char]
        elif place < 10**4:
            total, digit = total + (digit or 1) * place, 0
        else:
            lower = total % (place * 10**4) if place == 10**4 else total
            total, digit = total - lower + ((lower + digit) or 1) * place, 0
    # A last digit straight after a place stands one place lower: 一百五 is 150.
    return total + digit * max(_HAN_PLACES.get(text[-2:-1], 1) // 10, 1)
