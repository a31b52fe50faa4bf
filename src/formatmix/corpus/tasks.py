"""The four things that a pool model is asked, and the shape of each reply."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, JsonValue

from formatmix.core.errors import InputError
from formatmix.core.records import Item
from formatmix.corpus.wrong_options import WRONG_OPTIONS
from formatmix.formats import Draft
from formatmix.models.protocol import Request
from formatmix.prompts import Prompts, Reasoned

DESCRIPTIONS: dict[str, str] = {}
"""What each paraphrase must be, for the formats that were added from outside and so have no template."""

# Several times what a reply needs, which leaves room for brief reasoning.
_VERDICT_TOKENS = 1024
_WRITING_TOKENS = 2048
# The paper's sampling for paraphrases.
_TEMPERATURE = 1.0
_TOP_P = 0.95
# The sentences before a closing question or unfinished statement. The lengths keep "Mr." and "e.g." from ending one.
_CONTEXT = re.compile(r"(?s).{20,}(?:(?<=[a-z\d)%]{3})\.\s+(?=[A-Z])|。)(?=[^。]{8,}$)")
_LANGUAGE_NAMES = {
    "ar": "Arabic",
    "bn": "Bengali",
    "cs": "Czech",
    "da": "Danish",
    "de": "German",
    "el": "Greek",
    "en": "English",
    "es": "Spanish",
    "fa": "Persian",
    "fi": "Finnish",
    "fr": "French",
    "he": "Hebrew",
    "hi": "Hindi",
    "hu": "Hungarian",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "no": "Norwegian",
    "pl": "Polish",
    "pt": "Portuguese",
    "ro": "Romanian",
    "ru": "Russian",
    "sv": "Swedish",
    "sw": "Swahili",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "vi": "Vietnamese",
    "zh": "Chinese",
}


def _object(**properties: JsonValue) -> dict[str, JsonValue]:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _array(of: JsonValue, count: int) -> JsonValue:
    return {"type": "array", "items": of, "minItems": count, "maxItems": count}


def _text(longest: int) -> JsonValue:
    """The limit on its length makes even a rambling model finish the JSON object."""
    return {"type": "string", "maxLength": longest}


_TRUTH: JsonValue = {"type": "boolean"}
_VOTE = json.dumps(_object(reason=_text(200), unique=_TRUTH, standalone=_TRUTH, gradable=_TRUTH))


class Vote(Reasoned):
    unique: bool
    standalone: bool
    gradable: bool

    @property
    def opinion(self) -> tuple[bool, str]:
        """Whether the model approves, and why."""
        criteria = {
            "the answer is not unique": self.unique,
            "it does not stand without its options": self.standalone,
            "it cannot be graded automatically": self.gradable,
        }
        finding = next((objection for objection, met in criteria.items() if not met), "approved")
        return all(criteria.values()), f"{finding}: {self.reason}".removesuffix(": ")


class WrongAnswers(BaseModel):
    wrong: list[str]


class Writing(BaseModel):
    paraphrases: list[str]


class Review(Reasoned):
    accept: bool


class Reviews(BaseModel):
    reviews: list[Review]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A paraphrase that goes back to its writer."""

    text: str
    reason: str


@dataclass(frozen=True)
class Tasks:
    prompts: Prompts
    keeps_context: bool = False
    """Only a question's last sentence is rewritten. Small models drop facts when they copy those before it."""

    def context(self, item: Item) -> str:
        """The sentences before the question's last, which stay as they are. Empty where all of it is rewritten."""
        if not self.keeps_context or item.question.rstrip().endswith("."):
            return ""
        found = _CONTEXT.match(item.question)
        # If the earlier sentences ask something or hold the blank, they must be rewritten too.
        return found[0] if found and not re.search(r"[?？]|__", found[0]) else ""

    def screen(self, item: Item) -> Request:
        return Request(self._render("screen", item, ""), _VERDICT_TOKENS, json=True, schema=_VOTE)

    def distract(self, item: Item) -> Request:
        prompt = self._render("distract", item, "", count=WRONG_OPTIONS)
        schema = _object(wrong=_array(_text(2 * len(item.gold) + 40), WRONG_OPTIONS))
        return Request(prompt, _WRITING_TOKENS, json=True, schema=json.dumps(schema))

    def rewrite(
        self, item: Item, format: str, plan: Sequence[Draft], kept: Sequence[str] = (), refused: Sequence[Refusal] = ()
    ) -> Request:
        context = self.context(item)
        prompt = self._render(
            "rewrite",
            item,
            context,
            **self._form(item, format),
            count=len(plan),
            claims=[draft.claim for draft in plan if draft.claim is not None],
            kept=[text.removeprefix(context) for text in kept],
            refused=[Refusal(each.text.removeprefix(context), each.reason) for each in refused],
        )
        longest = 2 * (len(item.question) - len(context) + max(map(len, item.options))) + 100
        schema = _object(paraphrases=_array(_text(longest), len(plan)))
        return Request(prompt, _WRITING_TOKENS, _TEMPERATURE, _TOP_P, json=True, schema=json.dumps(schema))

    def review(self, item: Item, format: str, drafts: Sequence[Draft]) -> Request:
        context = self.context(item)
        # A letter means nothing without its options' order, so a choice is shown as its text.
        candidates = [
            {"text": draft.question.removeprefix(context), "answer": item.gold if draft.options else draft.answer}
            for draft in drafts
        ]
        prompt = self._render("review", item, context, **self._form(item, format), candidates=candidates)
        schema = _object(reviews=_array(_object(reason=_text(120), accept=_TRUTH), len(drafts)))
        return Request(prompt, _VERDICT_TOKENS, json=True, schema=json.dumps(schema))

    def _form(self, item: Item, format: str) -> dict[str, str]:
        form = DESCRIPTIONS[format] if format in DESCRIPTIONS else self.prompts.render(f"form_{format}", item.lang)
        if not form:
            raise InputError(f"a pool cannot write the format {format}: register it with a description")
        return {"format": format, "form": form}

    def _render(self, task: str, item: Item, context: str, **values: object) -> str:
        return self.prompts.render(
            task,
            item.lang,
            context=context.strip(),
            question=item.question.removeprefix(context),
            options=item.options,
            answer=item.gold,
            language=_LANGUAGE_NAMES.get(item.lang, f"the language with the code {item.lang}"),
            **values,
        )
