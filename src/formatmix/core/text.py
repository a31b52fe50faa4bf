"""What every stage must agree on about a text: its language, its number of words, and when two texts are equal."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

BLANK = "____"

HAN = re.compile(r"[\u3400-\u4dbf\u4e00-\u9fff]")
_KANA_OR_HANGUL = re.compile(r"[\u3041-\u3096\u30a1-\u30fa\uac00-\ud7af]")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
# Greek is left out: formulas in any language use it.
_OTHER_SCRIPT = re.compile(r"[\u0400-\u0dff\u0e00-\u0e7f]")
_FORMULA = re.compile(r"\$[^$]*\$|\\[A-Za-z]+")
_WORD = re.compile(r"[^\W\d_]{2,}")
# These words settle most English questions, which saves the second that the identifier takes to load.
_ENGLISH = re.compile(r"\b(?:the|and|with|that|which|what)\b|^(?:The|Which|What|How|Who|Where|When|Why)\b")
# The identifier overrules the surrounding language only on this many different words, and only for a language that has
# at least this probability and is this many times as likely.
_FEWEST_WORDS = 4
_LEAST_PROBABILITY = 0.5
_LEAST_ODDS = 15
_TEXTS_SAMPLED = 16
_CHARACTERS_READ = 1000
_FEWEST_CHARACTERS_OF_A_TEXT = 60
_SPACE = re.compile(r"\s+")
# Signs, operators and marks beside digits are content: they tell "1.5" from "15" and "(1+2)*3" from "1+2*3".
_CONTENT = re.compile(
    r"""(?x) [^\W_]+ | [+−*/^=<>≤≥≠×÷%#√′] | (?<![a-z]{2})- | -(?![a-z]{2})
    | [.(\[](?=\d) | (?<=\d)[!)\]] | (?<=\d)[,:;、 ](?=[ ]?\d)"""
)
_RAISED = re.compile(r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻]+")
# The kinds of character by which words are counted. Nearly every code point past the last one here is a letter.
_MARK, _GAP, _LETTER, _HAN = range(4)
_LAST_CODE_POINT = 0x20000


def language_of(text: str, usual: str = "en") -> str:
    """The ISO 639-1 code of the text's language.

    A name, a formula or a few words could be in any language, so text in Latin letters counts as `usual`, the language
    of its surroundings, unless it is clearly in another. Where `usual` is Chinese, such text counts as English.
    """
    text = _FORMULA.sub(" ", text)
    if not text.isascii():
        han, latin = len(HAN.findall(text)), len(_LATIN_WORD.findall(text))
        # Japanese mixes a few kana with many Chinese characters. A Latin word is worth about five letters.
        japanese_or_korean = 4 * len(_KANA_OR_HANGUL.findall(text)) > han + latin
        in_another_script = len(_OTHER_SCRIPT.findall(text)) > han + 5 * latin
        if japanese_or_korean or in_another_script:
            # The script rules out English and Chinese, so the identifier's best guess is better than either.
            fallback = _ranking(text)[0][0] if usual in ("en", "zh") else usual
            return _certain_language(text, usual) or fallback
        mostly_han = 2 * han > latin
        # A row of numbers shows its language by its commas alone.
        numbers_with_wide_commas = "，" in text and not latin
        if mostly_han or numbers_with_wide_commas:
            return "ja" if usual == "ja" else "zh"
    if usual == "zh":
        usual = "en"
    plainly_english = usual == "en" and _ENGLISH.search(text)
    if plainly_english or len(set(_WORD.findall(text))) < _FEWEST_WORDS:
        return usual
    return _certain_language(text, usual) or usual


def languages_of(texts: Sequence[str]) -> list[str]:
    """The language of each text of one file. A text that is too short to tell gets that of the file as a whole."""
    sample = texts[:: len(texts) // _TEXTS_SAMPLED + 1]
    not_english = [text[:_CHARACTERS_READ] for text in sample if not _ENGLISH.search(text)]
    usual = "en"
    if 2 * len(not_english) > len(sample):
        # Read the start of many texts, so that one long passage does not speak for the file.
        length = max(_FEWEST_CHARACTERS_OF_A_TEXT, _CHARACTERS_READ // len(not_english))
        usual = language_of(" ".join(text[:length] for text in not_english))
    return [language_of(text, usual) for text in texts]


def _certain_language(text: str, usual: str) -> str | None:
    """The identifier's best guess, if it is confident enough to overrule the surrounding language."""
    ranking = _ranking(text)
    language, probability = ranking[0]
    needed = max(_LEAST_PROBABILITY, _LEAST_ODDS * dict(ranking).get(usual, 0))
    # What looks like Latin is a term of medicine or law, and Chinese is recognised by counting its characters.
    return language if probability >= needed and language not in ("la", "zh") else None


def detectable_languages() -> list[str]:
    """The codes that an item's language can be detected as."""
    return [code for code, _ in _ranking("text")]


def _ranking(text: str) -> list[tuple[str, float]]:
    return list(_identifier().rank(text[:_CHARACTERS_READ]))


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # The longer codes are dialects and creoles, which would claim short texts of their parent languages.
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    return identifier


def tidy(text: str) -> str:
    """The text on one line, with single spaces."""
    return _SPACE.sub(" ", text).strip()


def _kind(character: str) -> int:
    if character.isalnum():
        return _HAN if HAN.match(character) else _LETTER
    return _GAP if character.isspace() else _MARK


@cache
def _kind_by_code_point() -> bytes:
    return bytes(_kind(chr(code_point)) for code_point in range(_LAST_CODE_POINT + 1))


def count_words(text: str) -> int:
    """Each Chinese character counts as a word, and marks that stand alone do not.

    A reasoning model's run holds gigabytes of text, so the counting is done on arrays and never word by word.
    """
    # Importing numpy here keeps it out of the commands that count nothing.
    import numpy as np

    code_points = np.frombuffer(f" {text}".encode("utf-32-le", "surrogatepass"), np.uint32)
    with_marks = np.frombuffer(_kind_by_code_point(), np.uint8).take(code_points, mode="clip")
    kinds = np.frombuffer(with_marks.tobytes().translate(None, bytes([_MARK])), np.uint8)
    is_letter = kinds == _LETTER
    starts_of_words = is_letter[1:] & ~is_letter[:-1]
    return int(np.count_nonzero(starts_of_words) + np.count_nonzero(kinds == _HAN))


def fold(text: str) -> str:
    """Lower case and half width. Exponents keep a caret, because NFKC alone turns 10² into 102."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text)).casefold()


def identity(text: str) -> str:
    """What two copies of a question or an option share, whatever their case, spacing and punctuation."""
    folded = tidy(fold(text))
    return "".join(_CONTENT.findall(folded)) or folded
