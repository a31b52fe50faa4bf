"""Reduce a text to the words that carry its content, which a wrapping or a slight rewording leaves in place."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from formatmix.core.records import Record
from formatmix.core.text import HAN, fold
from formatmix.languages import read_table

Term = str | tuple[str, str]
"""A content word, or two that follow each other. The pairs make the order of words count."""

# A Chinese character, a number, a word, or an operator. A hyphen between words is no minus sign.
_TOKEN = re.compile(rf"{HAN.pattern}|\d+(?:\.\d+)?|[^\W\d_\u3400-\u9fff]+|[+*/^=<>~×÷∀-⋿]|-(?= ?\d)")
# A comma between thousands, and the LaTeX commands that only lay a formula out.
_LAYOUT = re.compile(r"(?<=\d),(?=\d{3})|\\(?:left|right|d?frac|mathrm|text)\b")
# Clauses end at punctuation, at brackets and quotation marks, and at the tags and bold type of markup.
_CLAUSE_END = re.compile(r"""</?\w+>|\*\*|\\n|\.(?!\d)|[\n?!,;:。、"“”「」()\[\]{}【】|`—]""")
_SHORTEST_STEM = 3
_WORDS_REMEMBERED = 100_000


class _LanguageFile(Record):
    """A language's `leakage.toml`."""

    filler: str
    points_at_options: str
    endings: tuple[str, ...]


class Vocabulary:
    """Tells content words from filler, in the languages of some test items."""

    def __init__(self, languages: Iterable[str]) -> None:
        # English is always included, because a question in any language may have an English wrapping.
        files = [_LanguageFile(**read_table(lang, "leakage.toml")) for lang in sorted({"en", *languages})]
        self._filler = {word for file in files for word in file.filler.split()}
        self._endings = [ending for file in files for ending in file.endings]
        self._pointer = re.compile("|".join(file.points_at_options for file in files))
        # Chinese has no spaces, so its filler is cut out of the text, the longest words first.
        unspaced = sorted(filter(HAN.match, self._filler), key=lambda word: (-len(word), word))
        self._unspaced_filler = re.compile("|".join(unspaced)) if unspaced else None
        self._stem = lru_cache(_WORDS_REMEMBERED)(self._stem_of)

    def words(self, text: str) -> list[str]:
        """The text's content words in order, without their endings. Each Chinese character counts as a word."""
        return self._words_of(_folded(text))

    def clauses(self, text: str) -> list[list[str]]:
        """The content words of each clause that has any."""
        return [words for clause in _CLAUSE_END.split(_folded(text)) if (words := self._words_of(clause))]

    def points_at_options(self, question: str) -> bool:
        return bool(self._pointer.search(fold(question)))

    def _words_of(self, folded: str) -> list[str]:
        if self._unspaced_filler and not folded.isascii():
            folded = self._unspaced_filler.sub(" ", folded)
        return list(filter(None, map(self._stem, _TOKEN.findall(folded))))

    def _stem_of(self, word: str) -> str:
        """The word without its ending, or an empty string for filler."""
        if word in self._filler:
            return ""
        for ending in self._endings:
            if word.endswith(ending) and len(word) - len(ending) >= _SHORTEST_STEM:
                return word.removesuffix(ending)
        return word


def _folded(text: str) -> str:
    return _LAYOUT.sub("", fold(text))


def terms_of(words: Sequence[str]) -> set[Term]:
    return {*words, *pairwise(words)}


def is_number(term: Term) -> bool:
    return isinstance(term, str) and term[0].isdigit()


def size_of(words: Iterable[str]) -> float:
    """The number of words. A Chinese character is about half a word."""
    return sum(0.5 if HAN.match(word) else 1 for word in words)


def letters_of(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))
