"""What the rules make of an item: a question that stands alone, then a sentence of it or else a template around it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from formatmix.core.prose import capitalised
from formatmix.core.text import BLANK
from formatmix.languages.wording import wording

_SAYS_SOMETHING = re.compile(r"[^\W\d_]|[=<>≤≥≈＝]")
_GAP = "[?]"
"""An open question may hold no blank, so this marks the place in a statement that it asks about."""


@dataclass(frozen=True, slots=True)
class Stem:
    """An item that has one answer without its options."""

    text: str
    """The source's question, or its statement with one blank."""
    claims: Mapping[str, str]
    """By option, its words in a statement: the gold one first, then each distractor of its kind."""


@dataclass(frozen=True, slots=True)
class Forms:
    """The texts from which the rules write each format."""

    question: str
    """The open question."""
    sentence: str
    """The same as a statement with one blank."""
    statements: Mapping[str, tuple[str, ...]]
    """That statement filled in, by option, in one wording for each paraphrase. The gold option comes first."""
    quoted: frozenset[str] = frozenset()
    """The formats in which the source is quoted in a fixed template."""


def worded(lang: str, context: str, statement: str) -> tuple[str, ...]:
    """A statement in each paraphrase's wording. The wording never depends on its truth, so it is no clue."""
    return tuple(context + lead + statement for lead in wording(lang).frames.leads)


def framed(stem: Stem, lang: str) -> Forms:
    """Quote a stem that the rules cannot turn into both a question and a sentence."""
    frames = wording(lang).frames
    if BLANK in stem.text and not _SAYS_SOMETHING.search(stem.text):
        # A row of numbers with one more filled in would claim nothing.
        question = frames.gap.format(text=stem.text.replace(BLANK, _GAP).rstrip(".。"), gap=_GAP)
        return replace(quoted_question(Stem(question, stem.claims), lang), quoted=frozenset({"open", "tf", "fib"}))
    if BLANK in stem.text:
        statements = {each: worded(lang, "", _filled(stem.text, claim)) for each, claim in stem.claims.items()}
        question = frames.gap.format(text=stem.text.replace(BLANK, _GAP), gap=_GAP)
        return Forms(question, stem.text, statements, frozenset({"open"}))
    return quoted_question(stem, lang)


def _filled(statement: str, claim: str) -> str:
    before, _, after = statement.partition(BLANK)
    first = claim.partition(" ")[0]
    if not before and len(first) > 1 and first.isalpha() and first.islower():
        claim = capitalised(claim)
    # Two dollar signs in a row would open a displayed formula.
    return before + " " * (before.endswith("$") and claim.startswith("$")) + claim + after


def quoted_question(stem: Stem, lang: str) -> Forms:
    """The question as it is, then a sentence that proposes its answer or leaves a blank for it."""
    frames = wording(lang).frames
    quote = frames.quote.format(question=stem.text)
    statements = {
        option: tuple(quote + proposal.format(claim=claim) for proposal in frames.proposals)
        for option, claim in stem.claims.items()
    }
    return Forms(stem.text, quote + frames.proposals[0].format(claim=BLANK), statements, frozenset({"tf", "fib"}))
