"""Rules and a pool together: the pool votes on every item, and writes those that the rules cannot rephrase."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from formatmix.core.prose import capitalised
from formatmix.core.records import Item, Origin
from formatmix.core.text import BLANK, tidy
from formatmix.corpus.rewriter import (
    Paraphrases,
    RejectedError,
    Rewriter,
    RuleRewriter,
    Screening,
    by_rules,
    uses_template,
)
from formatmix.formats import FORMATS, SOURCE_FORMAT, Draft, distractors
from formatmix.languages.screening import OPTIONS_REFER
from formatmix.languages.wording import wording

_LONGEST_BLANK = 80
"""In characters. A longer answer, such as a FAQ's, fits no blank inside a sentence, and stays in its template."""


class RulesAndPool:
    """The pool writes only the open questions and the sentences with a blank.

    Each statement is one of those sentences with its claim filled in. That saves a third of the calls, and a small
    model that is asked to assert a wrong claim often corrects it.
    """

    def __init__(self, rules: RuleRewriter, pool: Rewriter, seed: int) -> None:
        self._rules, self._pool, self._seed = rules, pool, seed

    @property
    def window(self) -> int:
        return self._pool.window

    async def screen(self, item: Item) -> Screening:
        if len(item.options) > 1 and wording(item.lang).names_those_above.search(tidy(item.gold)):
            return Screening(False, OPTIONS_REFER)
        screening = await self._pool.screen(item)
        # Where the pool wrote no usable wrong options, the rules may still find some.
        if len(item.options) == 1 and screening.keep is False:
            return await self._rules.screen(item)
        return screening

    async def rewrite(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        from_rules = None
        with suppress(RejectedError):
            from_rules = await self._rules.rewrite(item, list(FORMATS))
        if from_rules and (not uses_template(from_rules) or len(item.gold) > _LONGEST_BLANK):
            return {name: from_rules[name] for name in formats}
        try:
            return await self._write(item, formats)
        except RejectedError:
            # The rules' template is better than losing the item.
            if from_rules is None:
                raise
            return {name: from_rules[name] for name in formats}

    async def _write(self, item: Item, formats: Sequence[str]) -> Paraphrases:
        written = await self._pool.rewrite(item, [name for name in formats if name not in (SOURCE_FORMAT, "tf")])
        if SOURCE_FORMAT in formats:
            choices = FORMATS[SOURCE_FORMAT].plan(item, self._seed)
            written |= by_rules({SOURCE_FORMAT: [replace(draft, question=item.question) for draft in choices]})
        if "fib" in written:
            written["tf"] = tuple(
                map(_filled, FORMATS["tf"].plan(_without_referring_options(item), self._seed), written["fib"])
            )
        return written


def _without_referring_options(item: Item) -> Item:
    """The item without options such as "none of the above", unless it has no other wrong ones."""
    refers = wording(item.lang).referring_option.search
    wrong = [option for option in item.options if option != item.gold and not refers(tidy(option))]
    narrowed = item.model_copy(update={"options": (item.gold, *wrong), "answer": "A"})
    return narrowed if distractors(narrowed) else item


def _filled(planned: Draft, sentence: tuple[Draft, Origin]) -> tuple[Draft, Origin]:
    """A statement, made by putting the planned claim into a sentence's blank."""
    draft, origin = sentence
    claim = tidy(planned.claim or "").rstrip(".。")
    if draft.question.startswith(BLANK) and claim.split()[0].islower():
        claim = capitalised(claim)
    return replace(planned, question=draft.question.replace(BLANK, claim)), origin
