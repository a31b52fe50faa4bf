"""The default targets: facts that the model can already state, each answered with one sentence.

A model recalls an answer well at the end of a sentence about it, and badly as the first word of a reply. If a blank and
an open question lead to the same sentence, it is also right in both on the same items. Rows about facts that it does
not know teach it to guess. docs/results.md has the figures.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from formatmix.core.progress import log
from formatmix.core.prose import capitalised, counted
from formatmix.core.records import Variant
from formatmix.core.text import BLANK
from formatmix.formats import FORMATS, FillInTheBlank, OpenQuestion
from formatmix.mixing.answer_form import SENTENCE_END, asks_for_few_words, obeys_instruction
from formatmix.mixing.targets import FAILED, NEVER_RIGHT, OwnTargets, Target, gold, shortened
from formatmix.models.protocol import Model

SENTENCE = "sentence"
"""The origin of a target that is the corpus's own sentence."""
NOT_KNOWN = Target(None, "not known")
"""The model stated the item's answer in no format."""
NO_FITTING_REPLY = Target(None, "no fitting reply")
"""The item is known, but it has no sentence that this variant's instruction allows."""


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
        """The model's right replies, which tell the known items from the others. Empty where all items are kept."""
        if self.model is None or not variants:
            return {}
        # Only the greedy reply counts, because a sampled one can be right by luck.
        replies = await OwnTargets(self.model, samples=0, reasons=False).right_replies(variants)
        if any(reply.text or reply == FAILED for reply in replies.values()):
            return replies
        log.warning(
            "%s finished no right reply to %s, so it is trained on facts that it may not know, which gains little",
            self.model.name,
            counted(len(variants), "free-text question"),
        )
        return {}


def _targets_of_item(variants: Sequence[Variant], replies: Mapping[str, Target]) -> dict[str, Target]:
    own = {variant.id: replies[variant.id] for variant in variants if variant.id in replies}
    if own and not any(reply.text for reply in own.values()):
        # A failed request or a reply that was cut off is counted as such, since the user can do something about it.
        unanswered = {variant_id: reply for variant_id, reply in own.items() if reply != NEVER_RIGHT}
        return {variant.id: NOT_KNOWN for variant in variants} | unanswered
    sentence = _sentence_of_item(variants, own)
    return {variant.id: _target(variant, sentence, own.get(variant.id)) for variant in variants}


def _sentence_of_item(variants: Sequence[Variant], own: Mapping[str, Target]) -> Target | None:
    """A blank's sentence, or else the model's right reply to the open question."""
    replies = (own.get(variant.id) for variant in variants if variant.format == OpenQuestion.name)
    candidates = (*map(_completed, variants), *replies)
    return next((candidate for candidate in candidates if candidate and candidate.text), None)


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
        answer = capitalised(answer)
    return Target(sentence.replace(BLANK, answer), SENTENCE)


def _target(variant: Variant, sentence: Target | None, own: Target | None) -> Target:
    # The missing reply might have been this row's target or the item's sentence, so the mix is not complete.
    if own == FAILED:
        return FAILED
    if variant.format not in (FillInTheBlank.name, OpenQuestion.name):
        return shortened(variant, own) if own else gold(variant)
    if sentence and not asks_for_few_words(variant):
        # A pool words each blank differently, and each is completed in its own words.
        return _completed(variant) or shortened(variant, sentence)
    if own is None:
        return gold(variant)
    # A bare answer that the model would not give itself teaches it to skip the sentence under other instructions too.
    is_brief = asks_for_few_words(variant) and own.text and obeys_instruction(variant, own.text)
    return own if is_brief else NO_FITTING_REPLY
