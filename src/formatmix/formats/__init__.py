"""The question formats, and the step from a rewriter's drafts to stored variants."""

from collections.abc import Sequence

from formatmix.core.records import LETTERS, Item, Origin, Variant
from formatmix.formats.base import Draft, Format, ReplyKind
from formatmix.formats.free_text import FillInTheBlank, OpenQuestion
from formatmix.formats.mcq import MultipleChoice
from formatmix.formats.tf import TrueFalse
from formatmix.languages.options import UnfitError, distractors, reveals
from formatmix.languages.wording import instructions, wording

__all__ = [
    "FORMATS",
    "SOURCE_FORMAT",
    "Draft",
    "FillInTheBlank",
    "Format",
    "MultipleChoice",
    "OpenQuestion",
    "ReplyKind",
    "TrueFalse",
    "UnfitError",
    "distractors",
    "gold_target",
    "problems",
    "reveals",
    "to_variant",
    "to_variants",
]

_ALL: tuple[Format, ...] = (MultipleChoice(), TrueFalse(), FillInTheBlank(), OpenQuestion())
FORMATS = {format.name: format for format in _ALL}
SOURCE_FORMAT = MultipleChoice.name
VERDICT_FORMAT = TrueFalse.name


def problems(item: Item, format: str, draft: Draft) -> list[str]:
    """What is wrong with a draft, by checks that need no model. Every draft must pass them, whoever wrote it."""
    if not draft.question.strip():
        return ["the question is empty"]
    return FORMATS[format].problems(item, draft)


def gold_target(variant: Variant) -> str:
    """The right reply in the form that the instruction asks for: a letter, a verdict, or the answer alone.

    Use this and not `variant.target`, which is `Lima (B)` for a choice in a corpus stored by a release before 0.2.
    """
    return variant.answer if variant.options else variant.target


def to_variant(item: Item, format: str, paraphrase: int, draft: Draft, origin: Origin) -> Variant:
    """Give a draft its prompt and target. The item's split chooses the instruction."""
    assert item.split is not None
    reply = FORMATS[format].reply
    instruction = instructions(item.lang, format, item.split)[paraphrase]
    target = wording(item.lang).truth[draft.answer] if reply == "truth" else draft.answer
    options = [f"{letter}. {option}" for letter, option in zip(LETTERS, draft.options or (), strict=False)]
    return Variant(
        id=f"{item.id}/{format}/{paraphrase}",
        item_id=item.id,
        split=item.split,
        lang=item.lang,
        format=format,
        paraphrase=paraphrase,
        question=draft.question,
        options=draft.options,
        answer=draft.answer,
        aliases=(item.aliases or ()) if reply == "text" else (),
        distractors=distractors(item) if reply == "text" else None,
        prompt="\n".join([draft.question, *options, instruction]),
        target=target,
        origin=origin,
    )


def to_variants(item: Item, format: str, drafts: Sequence[Draft], origin: Origin) -> list[Variant]:
    return [to_variant(item, format, paraphrase, draft, origin) for paraphrase, draft in enumerate(drafts)]
