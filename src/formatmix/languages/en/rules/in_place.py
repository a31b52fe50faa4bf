"""Stems in the order of a statement: with "what" or "this" where the answer goes, with a blank, or unfinished."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from formatmix.core.text import BLANK
from formatmix.languages.en.rules.claims import NAMING, Cloze, Filler, Shape
from formatmix.languages.en.rules.parsing import head, noun_phrase_end, words_of
from formatmix.languages.en.rules.words import AUXILIARIES, CLOSED, LISTS, Word, word

_NAMES = re.compile(r"\b(?:is|are|was|were|be|called|as|termed|named|considered|becomes?|remains?)$")
_NAMED = re.compile(r"\b(?:called|known as|referred to as|termed|named)$")
_ARTICLE_LAST = re.compile(r"(?:^| )(?:an?|a ?\(n\)|a/an|the)$", re.IGNORECASE)
_PARTITIVE = re.compile(r"\b(?:any|one|most|each|some|many) of$")
_RESTRICTS = re.compile(r"(?:\w+ly )?(?:that|\w+ed|found|known|made) ")
_TAKES_NO_ARTICLE = re.compile(
    r"(?:\b(?:their|its|his|her|your|our|one|two|three|four|each|every|many|more|less|(?:type|kind|sort)s? of)|['’]s)$"
)


def with_wh(before: Sequence[str], after: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    """For "Plants take in what gas by day": the words before "what", and those after it."""
    end = noun_phrase_end(after)
    phrase, rest = list(after[:end]), " ".join(after[end:])
    lead = " ".join(before)
    if phrase and phrase[-1][-1] in ",;:":
        rest, phrase[-1] = f"{phrase[-1][-1]} {rest}", phrase[-1][:-1]
    if _is_fronted(before, rest) or rest.startswith("of ") or before[-1] in LISTS["do"]:
        return
    if _PARTITIVE.search(lead) or (lead.endswith("number of") and not gold.plural):
        return
    if phrase in ([], [""], ["else"]):
        yield _cloze(lead, rest)
    elif not _hides_verb(phrase, _has_verb(before)):
        yield from _with_noun(lead, phrase, rest, gold)


def _with_noun(lead: str, phrase: list[str], rest: str, gold: Filler) -> Iterator[Cloze]:
    asked = head(phrase)
    kind = asked.among("kind") and "of" in phrase
    noun = [token for token in phrase[phrase.index("of") + 1 :] if token not in ("a", "an")] if kind else phrase
    if not noun:
        return
    last = word(noun[-1])
    if gold.qualifies(last) and not asked.among("attribute", "naming"):
        if len(noun) <= 2 and not word(noun[0]).adjective and noun[0] != "other" and not asked.among("measure"):
            article = "" if _ARTICLE_LAST.search(lead) or last.plural else _article(last, kind)
            yield Cloze(f"{lead} {article} {BLANK} {' '.join(noun)} {rest}", ("adjective", "noun"), modifies=noun[-1])
    elif not _can_replace(gold, asked, last, kind) or (_ends_inside_phrase(lead) and gold.head != last):
        return
    elif _RESTRICTS.match(rest) and not _ARTICLE_LAST.search(lead):
        if _has_verb(lead.split()):
            yield Cloze(f"{lead} {BLANK}, the {' '.join(phrase)} {rest}", asked=asked.text)
    elif _loses_nothing(lead, phrase, gold):
        yield _cloze(lead, rest, asked.text)


def _loses_nothing(lead: str, phrase: list[str], gold: Filler) -> bool:
    """Whether the words after "what" can go. "Which group 13 element" narrows the answer, and "what term" does not."""
    if len(phrase) > 1 and not (len(phrase) == 3 and word(phrase[0]).among("kind")):
        return False
    noun = word(phrase[-1])
    return noun.among("naming") or noun.text == gold.head.text or bool(_NAMED.search(lead))


def _can_replace(gold: Filler, asked: Word, noun: Word, kind: bool) -> bool:
    """Whether the answer can stand for the whole phrase. "Plant" cannot for "what kind of cell"."""
    if asked.among("measure") or noun.among("kind"):
        return False
    if gold.plural or gold.head.text in (asked.text, noun.text):
        return True
    qualifies = gold.head.countable or gold.head.adjective
    if asked.among("collective"):
        return not qualifies
    return not (kind and " " not in gold.text and (qualifies or not noun.mass))


def _is_fronted(before: Sequence[str], rest: str) -> bool:
    """Whether the question begins at its wh-word after all, for want of a comma: "In Peru what is the capital"."""
    auxiliary = word(rest.partition(" ")[0])
    if auxiliary.text not in AUXILIARIES:
        return False
    return auxiliary.among("do") or _has_verb(before) or not word(before[-1]).among("preposition", "subordinator")


def _article(noun: Word, kind: bool) -> str:
    if noun.mass:
        return ""
    return "a" if kind else "the"


def _has_verb(tokens: Sequence[str]) -> bool:
    return any(
        this.text in AUXILIARIES or (this.only_verb and this.forms & {"VB", "VBZ"} and not before.among("determiner"))
        for before, this in pairwise(map(word, tokens))
    )


def _hides_verb(phrase: Sequence[str], after_verb: bool) -> bool:
    """Whether the words after "what" run on into the verb: "the lack of what vitamin causes scurvy"."""
    words = words_of(phrase)
    if len(phrase) == 1 and words[0].only_verb and "VB" in words[0].forms:
        return True
    for at, (this, following) in enumerate(pairwise(words)):
        plain = "VB" in this.forms and (words[at - 1].plural or not (this.noun or this.adjective))
        surely = this.only_verb and (at < len(phrase) - 1 or not this.noun)
        likely = this.usual_verb and at > 0 and not after_verb
        finite = ("VBZ" in this.forms and surely) or (likely and (this.only_verb or "VBZ" in this.forms))
        if plain or (finite and following.text != "of"):
            return True
    return False


def _cloze(lead: str, rest: str, asked: str = "") -> Cloze:
    shapes: tuple[Shape, ...] = NAMING if _NAMES.search(lead) else ("noun", "number")
    bare = _ends_inside_phrase(lead) or asked in LISTS["attribute"]
    return Cloze(f"{lead} {BLANK} {rest}", shapes, asked=asked, bare=bare)


def _ends_inside_phrase(lead: str) -> bool:
    """Whether no article can follow, as after "their", "electric", "a complete" or "a type of"."""
    if _TAKES_NO_ARTICLE.search(lead):
        return True
    earlier, last = map(word, ["", "", *lead.split()][-2:])
    if last.text in CLOSED or _NAMES.search(lead):
        return False
    describes = (last.adjective or last.noun) and not last.verb
    return describes or earlier.text in ("a", "an", "the") or (earlier.adjective and last.adjective)


def with_blank(before: str, after: str) -> tuple[str, Cloze] | None:
    """The open question and the cloze of a sentence that has a blank between `before` and `after`."""
    following = words_of(after.split()[:2])
    lead = _ARTICLE_LAST.sub("", before)
    if following[0].noun and following[0].text and after[0].isalpha() and not following[0].only_verb:
        return None
    if not lead:
        verb = following[0]
        if not (verb.text in AUXILIARIES or verb.forms & {"VBZ", "VBD", "VB"}):
            return None
        plural = verb.text in ("are", "were", "have") or "VB" in verb.forms
        agrees = not (verb.among("modal") or "VBD" in verb.forms)
        return f"what {after}", Cloze(f"{before} {BLANK} {after}", plural=plural if agrees else None)
    if not _takes_object(lead, bool(lead != before)) or following[0].text in AUXILIARIES or following[0].text == "of":
        return None
    return f"{lead} what {after}", _cloze(before, after) if lead == before else Cloze(f"{before} {BLANK} {after}")


def _takes_object(lead: str, before_article: bool) -> bool:
    """Whether "what" can follow these words."""
    words = words_of(lead.split()[-3:])[:-2]
    last = words[-1]
    if last.text == "to":
        return len(words) > 1 and (before_article or words[-2].among("before_plain_to"))
    if last.among("preposition", "be") or last.text in ("be", "has", "have", "and"):
        return True
    return last.usual_verb and (last.only_verb or before_article or _NAMES.search(lead) is not None)
