"""Rewriting without a model. A language's rules say whether an item stands alone, and may make a sentence of it."""

import re
from collections.abc import Callable
from dataclasses import replace

from formatmix.core.records import Item
from formatmix.core.text import BLANK, tidy
from formatmix.corpus.bounds import without_implied_bounds
from formatmix.formats import FORMATS, Draft, UnfitError, distractors, problems
from formatmix.languages import languages_with, module_of
from formatmix.languages.forms import Forms, Stem, framed
from formatmix.languages.screening import NO_DISTRACTOR, NO_RULES, WordTable, screened_stem

__all__ = ["LANGUAGES", "VERSION", "WRITERS", "Drafts", "rewrite"]

VERSION = 3
"""Raise it when the same items would give another corpus. A test pins what this version makes of a set of probes."""

WRITERS: dict[str, Callable[[Forms, Draft], str]] = {}
"""How the rules word the formats that were added from outside."""

LANGUAGES = languages_with("rules.toml")
"""The languages whose items can be rewritten without a model."""

_UNDERSCORES = re.compile(r"_{3,}")

Drafts = dict[str, tuple[Draft, ...]]
"""By format, one draft for each paraphrase."""


def rewrite(item: Item, seed: int) -> Drafts:
    """The drafts of every format, or `UnfitError`. The seed orders options and claims; it never decides fitness."""
    if item.lang not in LANGUAGES:
        raise UnfitError(f"{NO_RULES}: {item.lang}")
    # A language's own package has `stem_of(item)` and `sentence_of(stem)`. Without one, its questions are quoted.
    sentence_rules = module_of(item.lang, "rules")
    try:
        stem = sentence_rules.stem_of(item) if sentence_rules else screened_stem(item)
        stem = without_implied_bounds(stem, WordTable.of(item.lang).screen)
        if len(stem.claims) < 2:
            raise UnfitError(NO_DISTRACTOR)
    except UnfitError:
        if not item.distractors_by:
            raise
        # Its bank asks it without options, so it stands alone whatever its wording or the length of its answer.
        claims = {option: tidy(option).rstrip(".。") for option in (item.gold, *distractors(item))}
        return _drafts(item, framed(Stem(_UNDERSCORES.sub(BLANK, item.question), claims), item.lang), seed)
    sentence = sentence_rules.sentence_of(stem) if sentence_rules else None
    return _drafts(item, sentence or framed(stem, item.lang), seed)


def _drafts(item: Item, forms: Forms, seed: int) -> Drafts:
    if any(BLANK[:2] in option for option in forms.statements):
        raise UnfitError("an option holds a blank")
    questions = {
        "mcq": item.question if forms.quoted else forms.question,
        "open": forms.question,
        "fib": forms.sentence,
    }
    drafts = {name: _ask(item, name, question, seed) for name, question in questions.items()}
    claimed = item.model_copy(update={"options": tuple(forms.statements), "answer": "A"})
    drafts["tf"] = tuple(
        replace(draft, question=forms.statements[draft.claim or ""][number])
        for number, draft in enumerate(FORMATS["tf"].plan(claimed, seed))
    )
    for name, write in WRITERS.items():
        drafts[name] = tuple(replace(draft, question=write(forms, draft)) for draft in FORMATS[name].plan(item, seed))
        if found := [problem for draft in drafts[name] for problem in problems(item, name, draft)]:
            raise UnfitError(found[0])
    for name in forms.quoted:
        drafts[name] = tuple(replace(draft, frame="quoted") for draft in drafts[name])
    return {name: drafts[name] for name in FORMATS}


def _ask(item: Item, format: str, question: str, seed: int) -> tuple[Draft, ...]:
    drafts = tuple(replace(draft, question=question) for draft in FORMATS[format].plan(item, seed))
    if found := problems(item, format, drafts[0]):
        raise UnfitError(found[0])
    return drafts
