"""The two formats answered in free text: a sentence with a blank, and an open question."""

import re

from formatmix.formats.base import Draft, ReplyKind
from formatmix.formats.wording import wording
from formatmix.records import PARAPHRASES, Item
from formatmix.text import BLANK, fold, identity, tidy

_UNDERSCORES = re.compile(r"_{2,}")
_WORDS = re.compile(r"[^\W_]+")
_LATIN = re.compile(r"[a-z0-9]+|[^\W_]")


def reveals(question: str, answer: str) -> bool:
    """Whether the answer can be read off the question. Latin words and numbers must stand whole, in either number."""
    words = _WORDS.findall(fold(answer))
    if not words:
        return tidy(answer) in question
    if not "".join(words).isascii():
        return identity(answer) in identity(question)
    if len(words) > 1 and words[0] in ("a", "an", "the"):
        del words[0]
    phrase = " ".join(words)
    forms = [phrase, f"{phrase}s", f"{phrase}es"] if len(phrase) > 2 else [phrase]
    if len(words[-1]) > 4 and phrase.endswith("s"):
        forms.append(phrase[:-1])
    text = f" {' '.join(_LATIN.findall(fold(question)))} "
    return any(f" {form} " in text for form in forms)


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
