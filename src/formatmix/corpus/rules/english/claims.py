"""Putting options into a sentence, so that nothing but their meaning tells the gold one from the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from formatmix.corpus.rules.english.parsing import head
from formatmix.corpus.rules.english.words import AUXILIARIES, LISTS, Word, capitalised, indefinite, word
from formatmix.text import BLANK, tidy

Shape = Literal["noun", "adjective", "number", "prepositional", "clause"]

_ARTICLE = re.compile(r"(?i:(an?|the)) (?=\S)(?!and |or |\W)")
_NUMBER = re.compile(r"(?:(?:about|approximately|around|over|nearly|almost) )?[-−~$£€]?\.?\d")
_TITLE_WORD = re.compile(r"\b[A-Z][a-z]+\b")
_OPEN_ARTICLE = re.compile(rf"\b(an?|a ?\(n\)|a/an|the) {BLANK}", re.IGNORECASE)


@dataclass(frozen=True)
class Claim:
    """An option as it would stand inside a sentence."""

    article: str
    text: str

    @classmethod
    def of(cls, option: str) -> "Claim":
        article = _ARTICLE.match(option)
        return cls(article[1].lower(), option[article.end() :]) if article else cls("", option)

    @cached_property
    def head(self) -> Word:
        return head(self.text.split())

    @cached_property
    def shape(self) -> Shape:
        words = [word(token) for token in self.text.split()]
        first = words[0]
        if _NUMBER.match(self.text) or all(each.among("number") for each in words):
            return "number"
        if first.among("preposition") and len(words) > 1:
            return "clause" if first.text == "to" and "VB" in words[1].forms else "prepositional"
        if _is_clause(words, bool(self.article)):
            return "clause"
        last = self.head
        return "adjective" if (last.adjective and not last.noun) or last.among("ordinal") else "noun"

    @property
    def plural(self) -> bool:
        return self.head.plural or " and " in self.text.split(" of ")[0]

    @property
    def may_modify(self) -> bool:
        """Whether it can stand before a noun."""
        return not self.plural and self.shape in ("adjective", "noun") and " of " not in self.text


def _is_clause(words: Sequence[Word], after_article: bool) -> bool:
    first, last = words[0], words[-1]
    if first.among("pronoun", "subordinator") or last.adverb and not last.among("ordinal"):
        return True
    if any(each.text in AUXILIARIES and each.text != "may" for each in words):
        return True
    if any(each.verb and not each.noun and not each.adjective and each.forms & {"VB", "VBZ"} for each in words[1:]):
        return True
    if after_article or not first.forms & {"VB", "VBZ"} or first.text == "mars":
        return False
    takes_object = len(words) > 1 and words[1].among("determiner", "pronoun", "particle")
    return takes_object or not (first.noun or first.adjective)


@dataclass(frozen=True, slots=True)
class Cloze:
    """A sentence with a blank, and what the blank asks of a claim."""

    text: str
    shapes: tuple[Shape, ...] = ("noun", "number")
    plural: bool | None = None
    """The number that a verb of the sentence has, where the blank is its subject."""
    asked: str = ""
    """The noun after "what", if any."""
    bare: bool = False
    """The blank is a name or a modifier, so no article is added."""
    modifies: str = ""
    """The noun after the blank, which a claim must not repeat."""


def claims_of(options: Sequence[str], question: str) -> list[Claim]:
    """The options, gold first, in one letter case and with no full stop."""
    texts = [tidy(option).removesuffix(".").strip() or option.strip() for option in options]
    if not texts[0][0].isupper():
        if not _TITLE_WORD.search(texts[0]):
            texts = [_TITLE_WORD.sub(_lower_unless_symbol, text) for text in texts]
    elif _are_common(texts, question):
        texts = [text[0].lower() + text[1:] if _starts_common(text) else text for text in texts]
    else:
        texts = [capitalised(text) for text in texts]
    return [Claim.of(text) for text in texts]


def _lower_unless_symbol(match: re.Match[str]) -> str:
    return match[0].lower() if len(match[0]) > 2 else match[0]


def _starts_common(text: str) -> bool:
    first, *rest = text.split()
    return bool(_ARTICLE.match(text)) or (first[1:].islower() and len(first) > 2 and not any(map(str.istitle, rest)))


def _are_common(texts: Sequence[str], question: str) -> bool:
    """Whether the options have capitals only because each begins a line."""
    if any(word(token).text in LISTS["named"] for token in question.split()[:4]):
        return False
    firsts = [word(text.split()[0]) for text in texts if _starts_common(text)]
    return 2 * sum(first.known or first.adjective for first in firsts) > len(texts)


def fill(cloze: Cloze, claims: Sequence[Claim]) -> tuple[str, list[str | None]] | None:
    """The sentence to show and each claim's statement, or None where the gold claim, the first, does not fit."""
    claims = [_without(claim, cloze.modifies) for claim in claims]
    gold = claims[0]
    if gold.shape not in cloze.shapes or (cloze.plural not in (None, gold.plural) and gold.shape == "noun"):
        return None
    written = _OPEN_ARTICLE.search(cloze.text)
    article = written[1].lower() if written else _missing_article(cloze, gold)
    text = _OPEN_ARTICLE.sub(BLANK, cloze.text)
    if article.startswith("a") and gold.plural:
        return None
    phrases = [_phrase(claim, article, cloze) if _fits(claim, gold, article, cloze) else None for claim in claims]
    shown = {"": "", "the": "the "}.get(article, "a(n) ") if written or not gold.article else ""
    statements = [phrase and capitalised(text.replace(BLANK, phrase)) for phrase in phrases]
    return capitalised(text.replace(BLANK, shown + BLANK)), statements


def _without(claim: Claim, noun: str) -> Claim:
    return Claim(claim.article, claim.text.removesuffix(f" {noun}")) if noun else claim


def _missing_article(cloze: Cloze, gold: Claim) -> str:
    """The article that every claim gets. Banks often leave it out: "thermometer", "nervous system"."""
    if cloze.modifies:
        return ""
    if gold.article:
        return gold.article
    if gold.head.among("ordinal") and not cloze.bare:
        return "the"
    if cloze.bare or gold.shape != "noun" or gold.plural or not gold.text[0].islower():
        return ""
    first = word(gold.text.split()[0])
    if first.among("determiner", "number") or "'s" in gold.text or "’s" in gold.text or "VBG" in gold.head.forms:
        return ""
    if gold.head.among("definite", "always_definite") or cloze.asked in LISTS["definite"] or " of " in gold.text:
        return "the"
    return "a" if gold.head.countable else ""


def _fits(claim: Claim, gold: Claim, article: str, cloze: Cloze) -> bool:
    if cloze.modifies:
        return claim is gold or (claim.may_modify if gold.shape != "number" else claim.shape == "number")
    loose = {claim.shape, gold.shape} == {"noun", "adjective"} and (claim.head.adjective or "adjective" in cloze.shapes)
    if claim.shape != gold.shape and not (loose and gold.head.adjective):
        return False
    if claim.shape != "noun" or claim is gold:
        return True
    if claim.plural != gold.plural and (cloze.plural is not None or article.startswith("a")):
        return False
    return not (article and word(claim.text.split()[0]).among("determiner"))


def _phrase(claim: Claim, article: str, cloze: Cloze) -> str:
    if article == "the":
        return f"the {claim.text}"
    if article or (claim.article.startswith("a") and not cloze.modifies):
        return indefinite(claim.text)
    if cloze.modifies or cloze.bare:
        return claim.text
    own = _missing_article(cloze, claim)
    return _phrase(claim, own, cloze) if own else claim.text
