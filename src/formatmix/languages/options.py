"""What the formats and every language's rules need to know about an item's options."""

import re
from functools import lru_cache

from formatmix.core.records import LETTERS, Item
from formatmix.core.text import fold, identity, tidy
from formatmix.languages import FALLBACK
from formatmix.languages.wording import wording

_WORDS = re.compile(r"[a-z0-9]+|[^\W_]")


class UnfitError(Exception):
    """An item cannot be put in every format. The message is the reason recorded with it."""


def distractors(item: Item) -> tuple[str, ...]:
    """The distinct wrong options. An option that only repeats the gold answer is left out."""
    also_right = (item.options[LETTERS.index(letter)] for letter in item.also_right or ())
    return _distractors(item.options, (item.gold, *also_right, *(item.aliases or ())))


@lru_cache(maxsize=64)
def _distractors(options: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
    distinct = {identity(option): option for option in options}
    for answer in right:
        distinct.pop(identity(answer), None)
    return tuple(distinct.values())


def reveals(question: str, answer: str, lang: str = FALLBACK) -> bool:
    """Whether the question gives its answer away. A word or number must appear whole, in the singular or the plural."""
    phrase = _spaced(wording(lang).leading_article.sub("", answer))
    if phrase.isspace():
        # The answer has no words or digits, as with a symbol.
        return tidy(answer) in question
    if not phrase.isascii():
        return identity(answer) in identity(question)
    # Short words get no other forms, because "a" and "as", or "its" and "it", are unrelated.
    stem, forms = phrase.rstrip(), [phrase]
    if len(stem) > 3:
        forms += [f"{stem}s ", f"{stem}es "]
    last_word = stem.rpartition(" ")[2]
    if last_word.endswith("s") and len(last_word) > 4:
        forms.append(f"{stem[:-1]} ")
    words_of_question = _spaced(question)
    return any(form in words_of_question for form in forms)


@lru_cache(maxsize=64)
def _spaced(text: str) -> str:
    """The folded words, with a space on both sides of each. Outside Latin script, a character is a word."""
    return f" {' '.join(_WORDS.findall(fold(text)))} "
