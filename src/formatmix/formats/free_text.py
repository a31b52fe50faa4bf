"""The two formats answered in free text: a sentence with a blank, and an open question."""

import re
from functools import lru_cache

from formatmix.core.records import PARAPHRASES, Item
from formatmix.core.text import BLANK, fold, identity, tidy
from formatmix.formats.base import Draft, ReplyKind
from formatmix.formats.wording import wording

_UNDERSCORES = re.compile(r"_{2,}")
_WORDS = re.compile(r"[a-z0-9]+|[^\W_]")
_ARTICLE = re.compile(r"^ (?:an?|the) (?=\S)")


def reveals(question: str, answer: str) -> bool:
    """Whether the question gives its answer away. A word or number must appear whole, in the singular or the plural."""
    phrase = _ARTICLE.sub(" ", _spaced(answer))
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


class _FreeText:
    reply: ReplyKind = "text"

    def plan(self, item: Item, seed: int) -> tuple[Draft, ...]:
        return (Draft(answer=item.gold),) * PARAPHRASES

    def problems(self, item: Item, draft: Draft) -> list[str]:
        found = []
        if any(reveals(draft.question, answer) for answer in (draft.answer, *(item.aliases or ()))):
            found.append("the question contains its answer")
        if wording(item.lang).mentions_options.search(draft.question):
            found.append("the question mentions options")
        return found

    def chance(self, item: Item) -> float:
        return 0.0


class FillInTheBlank(_FreeText):
    name = "fib"

    def problems(self, item: Item, draft: Draft) -> list[str]:
        found = super().problems(item, draft)
        if _UNDERSCORES.findall(draft.question) != [BLANK]:
            found.append(f"the sentence needs exactly one blank, written {BLANK}")
        elif wording(item.lang).detached_blank.search(draft.question):
            found.append("the blank stands outside the sentence")
        return found


class OpenQuestion(_FreeText):
    name = "open"

    def problems(self, item: Item, draft: Draft) -> list[str]:
        found = super().problems(item, draft)
        if _UNDERSCORES.search(draft.question):
            found.append("the open question holds a blank")
        return found
