"""Putting options into a sentence, so that nothing but their meaning tells the gold one from the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from formatmix.core.text import BLANK, tidy
from formatmix.languages.en.rules.parsing import head
from formatmix.languages.en.rules.words import AUXILIARIES, CLOSED, LISTS, Word, capitalised, indefinite, word

Shape = Literal["noun", "adjective", "number", "prepositional", "clause"]
NAMING: tuple[Shape, ...] = ("noun", "number", "adjective")
"""What may follow "is" or "is called"."""

_ARTICLE = re.compile(r"(?i:(an?|the)) (?=\S)(?!and |or |\W)")
_NUMBER = re.compile(r"(?:(?:about|approximately|around|over|nearly|almost) )?[-−~$£€]?\.?\d")
_SHORT_WORD = re.compile(r"\b[a-z]{2,3}\b")
_ADJECTIVE_ENDINGS = ("al", "ic", "ive", "ac", "lar", "ary", "atory", "ble", "ant", "ent", "ed")
_SPACED_HYPHEN = re.compile(r"(?<=[a-z]{2}) - (?=[a-z]{2})")
_SUBSTANCE = re.compile(r"(?:in|ol|[ae]ne|[oy]l+|ite|y|ia|gen|on|one|cs|sm|um|em|\d)$")
_ORDINAL = re.compile(r"\d+(?:st|nd|rd|th)")
_CAPITALS = re.compile(r"\b[A-Z](?:[a-z]+|[A-Z]{4,})\b")
_POSSESSIVE = re.compile(r"['’]s\b")
_TITLE_WORD = re.compile(r"\b[A-Z][a-z]+\b")
_AFTER_ARE = re.compile(rf"\b(?:are|were) (?:\w+ )?(?:called |known as |termed |referred to as )?{BLANK}\W*$")
_IDENTIFIES = re.compile(rf"[Tt]he .* (?:is|was) {BLANK}")
_KIND_OF = re.compile(r"^[Tt]he (?:\w+ ){0,2}(?:type|kind|form|sort) of ")
_OPEN_ARTICLE = re.compile(rf"\b(an?|a ?\(n\)|a/an|the) {BLANK}", re.IGNORECASE)


@dataclass(frozen=True)
class Filler:
    """An option as it would stand inside a sentence."""

    article: str
    text: str

    @staticmethod
    @lru_cache(maxsize=50_000)
    def of(option: str) -> "Filler":
        article = _ARTICLE.match(option)
        return Filler(article[1].lower(), option[article.end() :]) if article else Filler("", option)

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
        describes = last.adjective and not (last.countable or self.article or (self.is_name and not last.known))
        # The lexicon lists "thermal" as a noun and "copper" as an adjective, so the ending decides.
        unlike_noun = not last.noun or (len(words) == 1 and last.text.endswith(_ADJECTIVE_ENDINGS))
        return "adjective" if (describes and unlike_noun) or last.among("ordinal") else "noun"

    @cached_property
    def is_name(self) -> bool:
        return self.text.split()[-1][0].isupper()

    @cached_property
    def plural(self) -> bool:
        return (self.head.plural and not self.is_name) or " and " in self.text.split(" of ")[0]

    @property
    def may_modify(self) -> bool:
        """Whether it can stand before a noun."""
        return not self.plural and self.shape in ("adjective", "noun") and " of " not in self.text

    def qualifies(self, noun: Word) -> bool:
        """Whether it answers "what <noun>" by saying which, as "nervous" does for "system", and so needs the noun."""
        if not self.may_modify or self.head.text.rstrip("s") == noun.text.rstrip("s"):
            return False
        return self.shape == "adjective" or (" " not in self.text and noun.among("classifier"))


def _is_clause(words: Sequence[Word], after_article: bool) -> bool:
    first, last = words[0], words[-1]
    if first.among("pronoun", "subordinator") or (last.adverb and not last.among("ordinal")):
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


def in_one_case(options: Sequence[str], question: str) -> list[str]:
    """The options, gold first, in one letter case and with no full stop."""
    texts = [tidy(option).removesuffix(".").strip() or option.strip() for option in options]
    texts = [_SPACED_HYPHEN.sub("-", text) for text in texts]
    if question.startswith("Who ") and texts[0].islower() and not _is_common(Filler.of(texts[0]).head):
        texts = [text.title() for text in texts]
    elif not texts[0][0].isupper():
        if not _TITLE_WORD.search(texts[0]):
            texts = [text.lower() if _is_common_title(text) else text for text in texts]
    elif _are_common(texts, question):
        texts = [text[0].lower() + text[1:] for text in texts]
    else:
        texts = [capitalised(text) for text in texts]
    return [_SHORT_WORD.sub(_upper_if_acronym, text) for text in texts]


def _upper_if_acronym(match: re.Match[str]) -> str:
    return match[0].upper() if match[0] in LISTS["acronym"] else match[0]


def _is_common_title(text: str) -> bool:
    return all(token.islower() or (token.istitle() and _is_common(word(token))) for token in text.split())


def _is_common(first: Word) -> bool:
    return first.known or first.adjective or first.plural or first.countable or first.abstract


def _starts_common(text: str) -> bool:
    first, *rest = text.split()
    if any(map(str.istitle, rest)):
        return False
    if _ARTICLE.match(text):
        return True
    # A word that the lexicon lacks may be a name, and so may one with "'s": "Faraday's law".
    common = word(first).known or word(first).abstract
    plain = first[1:].islower() and (len(first) > 2 or word(first).text in CLOSED) and not _POSSESSIVE.search(first)
    return common and plain


def _are_common(texts: Sequence[str], question: str) -> bool:
    """Whether the options have capitals only because each begins a line. If one may be a name, all keep theirs."""
    if any(word(token).text in LISTS["named"] for token in question.split()[:4]):
        return False
    return all(text[0].islower() or _starts_common(text) for text in texts)


def fill(cloze: Cloze, claims: Sequence[Filler]) -> tuple[str, list[str | None]] | None:
    """The sentence to show and each claim's statement, or None where the gold claim, the first, does not fit."""
    claims = [_without(claim, cloze.modifies) for claim in claims]
    gold = claims[0]
    written = _OPEN_ARTICLE.search(cloze.text)
    article = _plain_article(written[1]) if written else _article(cloze, gold)
    unsure_of_capital = article and not (written or gold.article) and gold.text[0].isupper()
    if unsure_of_capital or not _gold_fits(gold, article, cloze):
        return None
    text = _OPEN_ARTICLE.sub(BLANK, cloze.text)
    statements: list[str | None] = []
    for claim in claims:
        # A name brings its own article: "the Sun", "Sirius".
        own = _plain_article(claim.article) if gold.is_name and claim.is_name and not written else article
        # An option written without the gold one's article may not take it.
        alike = written or not gold.article or _plain_article(claim.article) == own
        fits = claim is gold or (alike and _fits(claim, gold, own, cloze))
        statements.append(capitalised(text.replace(BLANK, _phrase(claim, own))) if fits else None)
    shown = {"": "", "the": "the ", "a": "a(n) "}[article] if written or not gold.article else ""
    return capitalised(text.replace(BLANK, shown + BLANK)), statements


def _without(claim: Filler, noun: str) -> Filler:
    return Filler("", claim.text.removesuffix(f" {noun}")) if noun else claim


def _plain_article(article: str) -> str:
    return "a" if article[:1] in ("a", "A") else article.lower()


def _article(cloze: Cloze, claim: Filler) -> str:
    """The article that the claim needs here. Banks often leave it out: "thermometer", "nervous system"."""
    if claim.article or cloze.modifies or cloze.bare:
        return _plain_article(claim.article)
    if claim.head.among("ordinal") or _ORDINAL.fullmatch(claim.text):
        return "the"
    first = word(claim.text.split()[0])
    if claim.shape != "noun" or claim.is_name or first.among("determiner", "number") or _POSSESSIVE.search(claim.text):
        return ""
    if claim.head.among("definite") and " " not in claim.text and cloze.text.lower().startswith(("a ", "an ")):
        return "a"
    repeats = cloze.asked == claim.head.text and claim.head.countable
    asked = (repeats or cloze.asked in LISTS["definite"]) and not claim.head.mass and not claim.plural
    if (
        asked
        or claim.head.among("always_definite", "definite")
        or (" of " in claim.text and first.noun and not claim.plural)
    ):
        return "the"
    if claim.plural or not claim.head.countable:
        return ""
    return "the" if _IDENTIFIES.fullmatch(cloze.text) and not _KIND_OF.search(cloze.text) else "a"


def _gold_fits(gold: Filler, article: str, cloze: Cloze) -> bool:
    if word(gold.text.split()[0]).text in ("not", "no"):
        return False
    if gold.shape not in cloze.shapes or (article == "a" and gold.plural):
        return False
    if gold.shape != "noun" or gold.is_name or cloze.modifies:
        return not (cloze.plural and gold.is_name and not gold.plural and not gold.head.plural)
    # "The commonest type of cancer is a lung": one word may have lost the noun that it qualifies.
    if article == "a" and not gold.article and " " not in gold.text and _KIND_OF.search(cloze.text):
        return False
    if not gold.plural and (_AFTER_ARE.search(cloze.text) or (not article and _may_need_article(gold, cloze))):
        return False
    return cloze.plural in (None, gold.plural)


def _may_need_article(claim: Filler, cloze: Cloze) -> bool:
    """Whether a singular that got no article may want one after all, as "genetic code" and "hypha" do."""
    noun = claim.head
    if cloze.bare or noun.mass or word(claim.text.split()[0]).among("determiner") or _POSSESSIVE.search(claim.text):
        return False
    if noun.known:
        return " " in claim.text
    return not _SUBSTANCE.search(noun.text)


def _fits(claim: Filler, gold: Filler, article: str, cloze: Cloze) -> bool:
    """Whether a distractor reads as well as the gold claim does, with the same article."""
    if gold.is_name and claim.is_name and claim.plural == gold.plural:
        return True
    if _CAPITALS.search(claim.text) and not _CAPITALS.search(gold.text):
        return False
    if cloze.modifies and gold.shape != "number":
        return claim.may_modify
    if claim.shape == "noun" and claim.plural != gold.plural:
        return False
    qualities = claim.head.adjective and gold.head.adjective and claim.may_modify and gold.may_modify and not article
    if (claim.shape != gold.shape and not qualities) or (
        "," in claim.text and " and " not in claim.text and claim.shape != "number"
    ):
        return False
    if article and (word(claim.text.split()[0]).among("determiner") or _POSSESSIVE.search(claim.text)):
        return False
    own = _article(cloze, claim)
    if article == "a":
        unknown = not claim.head.known and not claim.head.mass
        return bool(own) or unknown or claim.head.text == gold.head.text or claim.shape != "noun"
    if article == "the":
        return bool(own) or claim.head.text == gold.head.text or not (claim.head.abstract or claim.is_name)
    return not own or claim.head.text == gold.head.text


def _phrase(claim: Filler, article: str) -> str:
    return indefinite(claim.text) if article == "a" else f"{article} {claim.text}".lstrip()
