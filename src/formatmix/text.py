"""What every stage must agree on about a piece of text: its language, its identity, its blank."""

import re
import unicodedata

BLANK = "____"

HAN = re.compile(r"[\u3400-\u4dbf\u4e00-\u9fff]")
_KANA_OR_HANGUL = re.compile(r"[\u3041-\u3096\u30a1-\u30fa\uac00-\ud7af]")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
# Greek is left out: formulas in any language use it.
_OTHER_SCRIPT = re.compile(r"[\u0400-\u0dff\u0e00-\u0e7f]")
_FORMULA = re.compile(r"\$[^$]*\$|\\[A-Za-z]+")
_SPACE = re.compile(r"\s+")
# Signs, operators and marks beside digits are content: they tell "1.5" from "15" and "(1+2)*3" from "1+2*3".
_CONTENT = re.compile(
    r"""(?x) [^\W_]+ | [+−*/^=<>≤≥≠×÷%#√′] | (?<![a-z]{2})- | -(?![a-z]{2})
    | [.(\[](?=\d) | (?<=\d)[!)\]] | (?<=\d)[,:;、 ](?=[ ]?\d)"""
)
_RAISED = re.compile(r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻]+")


def language_of(text: str) -> str:
    """`zh`, `en` (any text in Latin letters, or with no letters), or `und` for another script."""
    text = _FORMULA.sub(" ", text)
    han, latin = len(HAN.findall(text)), len(_LATIN_WORD.findall(text))
    if 4 * len(_KANA_OR_HANGUL.findall(text)) > han + latin or len(_OTHER_SCRIPT.findall(text)) > han + 5 * latin:
        return "und"
    return "zh" if 2 * han > latin else "en"


def tidy(text: str) -> str:
    """The text on one line, with single spaces."""
    return _SPACE.sub(" ", text).strip()


def fold(text: str) -> str:
    """Lower case and half width. Exponents keep a caret, because NFKC alone turns 10² into 102."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text)).casefold()


def identity(text: str) -> str:
    """What two copies of a question or an option share, whatever their case, spacing and punctuation."""
    folded = tidy(fold(text))
    return "".join(_CONTENT.findall(folded)) or folded
