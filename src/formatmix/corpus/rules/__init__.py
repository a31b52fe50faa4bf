"""Rewriting without a model: an item becomes an open question and a sentence with a blank, or is rejected."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from formatmix.corpus.rules import chinese, english
from formatmix.corpus.rules.frame import NO_DISTRACTOR, Frame
from formatmix.formats import FORMATS, Draft, UnfitError, problems
from formatmix.records import Item

__all__ = ["rewrite"]

LANGUAGES: Mapping[str, Callable[[Item], Frame]] = {"en": english.frame, "zh": chinese.frame}


def rewrite(item: Item, seed: int) -> dict[str, tuple[Draft, ...]]:
    """The drafts of every format, or `UnfitError`. The seed orders options and claims; it never decides fitness."""
    if item.lang not in LANGUAGES:
        raise UnfitError(f"no rules for the language: {item.lang}")
    frame = LANGUAGES[item.lang](item)
    questions = {"mcq": frame.question, "open": frame.question, "fib": frame.sentence}
    drafts = {name: _ask(item, name, question, seed) for name, question in questions.items()}
    drafts["tf"] = _assert(item, frame, seed)
    return {name: drafts[name] for name in FORMATS}


def _ask(item: Item, format: str, question: str, seed: int) -> tuple[Draft, ...]:
    drafts = tuple(replace(draft, question=question) for draft in FORMATS[format].plan(item, seed))
    if found := problems(item, format, drafts[0]):
        raise UnfitError(found[0])
    return drafts


def _assert(item: Item, frame: Frame, seed: int) -> tuple[Draft, ...]:
    """True and false statements. Only the options that make a sound statement are claimed."""
    sound = [
        claim
        for claim, statement in frame.statements.items()
        if not problems(item, "tf", Draft(answer=str(claim == item.gold).lower(), question=statement, claim=claim))
    ]
    if len(sound) < 2 or sound[0] != item.gold:
        raise UnfitError(NO_DISTRACTOR)
    narrowed = item.model_copy(update={"options": tuple(sound), "answer": "A"})
    drafts = FORMATS["tf"].plan(narrowed, seed)
    return tuple(replace(draft, question=frame.statements[draft.claim or ""]) for draft in drafts)
