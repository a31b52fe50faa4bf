"""The two formats answered in free text: a sentence with a blank, and an open question."""

import re

from formatmix.core.records import PARAPHRASES, Item
from formatmix.core.text import BLANK
from formatmix.formats.base import Draft, ReplyKind
from formatmix.languages.options import reveals
from formatmix.languages.wording import wording

_UNDERSCORES = re.compile(r"_{2,}")


class _FreeText:
    reply: ReplyKind = "text"

    def plan(self, item: Item, seed: int) -> tuple[Draft, ...]:
        return (Draft(answer=item.gold),) * PARAPHRASES

    def problems(self, item: Item, draft: Draft) -> list[str]:
        found = []
        if any(reveals(draft.question, answer, item.lang) for answer in (draft.answer, *(item.aliases or ()))):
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
