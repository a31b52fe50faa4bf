"""The default targets: facts that the model can already state, each answered with one sentence.

A model recalls an answer well at the end of a sentence about it, and badly as the first word of a reply. If a blank and
an open question lead to the same sentence, it is also right in both on the same items. Rows about facts that it does
not know teach it to guess. docs/results.md has the figures.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from formatmix.core.records import Variant
from formatmix.core.text import BLANK, count_words
from formatmix.formats import FORMATS, FillInTheBlank, OpenQuestion
from formatmix.mixing.answer_form import SENTENCE_END, asks_for_few_words
from formatmix.mixing.targets import NEVER_RIGHT, OwnTargets, Target, gold, shortened
from formatmix.models.protocol import Model

SENTENCE = "sentence"
"""The origin of a target that is the corpus's own sentence."""
NOT_KNOWN = Target(None, "not known")
"""The model stated the item's answer in no format."""
# A reply with no more words than these around its answer, such as "It is the ...", does not restate the question.
_FRAMING_WORDS = 3


@dataclass(frozen=True)
class SentenceTargets:
    model: Model | None
    """Without a model every item is kept, and one that has no sentence is answered with its bare answer."""

    async def targets(self, variants: Sequence[Variant]) -> Mapping[str, Target]:
        replies = await self._replies([variant for variant in variants if FORMATS[variant.format].reply == "text"])
        by_item = defaultdict(list)
        for variant in variants:
            by_item[variant.item_id].append(variant)
        found: dict[str, Target] = {}
        for of_item in by_item.values():
            found |= _targets_of_item(of_item, replies)
        return found

    async def _replies(self, variants: Sequence[Variant]) -> Mapping[str, Target]:
        if self.model is None:
            return {}
        # Only the greedy reply counts, because a sampled one can be right by luck.
        return await OwnTargets(self.model, samples=0, reasons=False).right_replies(variants)


def _targets_of_item(variants: Sequence[Variant], replies: Mapping[str, Target]) -> dict[str, Target]:
    own = {variant.id: replies[variant.id] for variant in variants if variant.id in replies}
    if own and not any(reply.text for reply in own.values()):
        # A failed request or a reply that was cut off is counted as such, since the user can do something about it.
        unanswered = {variant_id: reply for variant_id, reply in own.items() if reply != NEVER_RIGHT}
        return {variant.id: NOT_KNOWN for variant in variants} | unanswered
    sentence = _sentence_of_item(variants, own)
    return {variant.id: _target(variant, sentence, own.get(variant.id)) for variant in variants}


def _sentence_of_item(variants: Sequence[Variant], own: Mapping[str, Target]) -> Target | None:
    """A blank's sentence, or else a right reply to the open question that restates it."""
    if completed := next(filter(None, map(_completed, variants)), None):
        return completed
    for question in (variant for variant in variants if variant.format == OpenQuestion.name):
        reply = own.get(question.id)
        if reply and count_words(reply.text or "") > count_words(question.answer) + _FRAMING_WORDS:
            return reply
    return None


def _completed(variant: Variant) -> Target | None:
    """The sentence that holds the variant's blank, with the answer in it and without the text around it.

    A template, such as "The answer to this question is ____.", says nothing about its answer and so gives none.
    """
    if variant.format != FillInTheBlank.name or variant.origin.frame or BLANK not in variant.question:
        return None
    sentence = next(part.strip() for part in SENTENCE_END.split(variant.question) if BLANK in part)
    answer = variant.answer
    # A word such as "mRNA" keeps its own capitals.
    if sentence.startswith(BLANK) and answer.partition(" ")[0].islower():
        answer = answer[0].upper() + answer[1:]
    return Target(sentence.replace(BLANK, answer), SENTENCE)


def _target(variant: Variant, sentence: Target | None, own: Target | None) -> Target:
    # Without bare answers to these, a model learns to write a sentence whatever it is told, even "Reply with one word".
    if asks_for_few_words(variant):
        return gold(variant)
    if sentence and variant.format in (FillInTheBlank.name, OpenQuestion.name):
        # A pool words each blank differently, and each is completed in its own words.
        return _completed(variant) or shortened(variant, sentence)
    return shortened(variant, own) if own else gold(variant)
