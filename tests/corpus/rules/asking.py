"""A question and its options, gold first, put through the rules."""

import pytest

from formatmix.core.records import Item
from formatmix.core.text import language_of
from formatmix.corpus.rules import rewrite
from formatmix.formats import UnfitError


def item_of(question, options, **fields):
    options = tuple(options.split("|") if isinstance(options, str) else options)
    fields = {"lang": language_of(question + "".join(options)), "split": "test"} | fields
    return Item(id="item", question=question, options=options, answer="A", **fields)


def written(question, options, format):
    return rewrite(item_of(question, options), 0)[format][0].question


def statements(question, options):
    """Every statement that some seed makes in the first paraphrase's wording, with its truth."""
    item = item_of(question, options)
    return {draft.question: draft.answer for seed in range(30) for draft in rewrite(item, seed)["tf"][:1]}


def quoted(question, options):
    """The formats that are written in the frame."""
    return {name for name, drafts in rewrite(item_of(question, options), 0).items() if drafts[0].frame == "quoted"}


def reason(question, options, **fields):
    with pytest.raises(UnfitError) as refusal:
        rewrite(item_of(question, options, **fields), 0)
    return str(refusal.value).partition(":")[0]
