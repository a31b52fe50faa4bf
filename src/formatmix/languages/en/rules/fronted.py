"""Questions that begin with their wh-word, as sentences with a blank. Each rule yields its best wording first."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from formatmix.core.text import BLANK
from formatmix.languages.en.rules.claims import NAMING, Cloze, Filler
from formatmix.languages.en.rules.clauses import (
    in_plural,
    is_inverted,
    is_noun_phrase,
    is_predicate,
    is_stranded,
    restore_stranded,
    restore_verb,
    statement,
    verb_number,
)
from formatmix.languages.en.rules.parsing import head, participle, predicate_start, words_of
from formatmix.languages.en.rules.words import AUXILIARIES, CLOSED, LISTS, PATTERNS, word

_BE = "(is|are|was|were)"
_CALLED = PATTERNS["called"].pattern
_IT_CALLED = re.compile(rf"{_BE} (it|this) ({_CALLED}),? ((?:when|if|where) .+)")
_CALLED_LAST = re.compile(rf"{_BE} (.+?),? ({_CALLED})")
_CALLED_WITHIN = re.compile(rf"{_BE} (.+?) ({_CALLED}),? ((?:that|which|when|where|who|\w+ which|if) .+)")
_CALLED_UNFINISHED = re.compile(r"\b(?:called|known as|referred to as)(?: in | by | for |,)|\b(?:known|referred to)$")
_YOU_CALL = re.compile(r"(?:do|would) (?:you|we|\w+ists) call (.+)")
_COUNTED = re.compile(r"(?:are|were) (?:there\b ?|(?=(?:in|on) ))(.*)")
_USED_TO = re.compile(r"\b(?:use|need|require)[sd]? to$")
_LIST_END = re.compile(r"\b(?:and|or) |^[^(]*\)")
_OBTAINS = re.compile(r"\b(?:gets?|obtains?|derives?|receives?|acquires?|go|goes)\b")
_YEAR = re.compile(r"\d{3,4}(?: ?(?:BCE?|AD|CE))?")


def clozes(tokens: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    first, rest = tokens[0].lower(), tokens[1:]
    if len(rest) < 2:
        return
    if first in ("what", "which"):
        yield from _what(rest, gold)
    elif first == "who":
        yield from _without_noun(rest)
    elif first == "where":
        yield from _where(rest, gold)
    elif first == "when":
        yield from _when(rest, gold)
    elif first == "how" and rest[0] == "many":
        yield from _how_many(rest[1:])
    elif first in LISTS["preposition"] and rest[0] in ("what", "which"):
        yield from _after_preposition(first, rest[1:], gold)


def _what(tokens: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    start = predicate_start(tokens)
    if start is None or word(tokens[0]).text in (CLOSED - AUXILIARIES) | {"else"}:
        return
    phrase, predicate = tokens[:start], tokens[start:]
    yield from _with_noun(phrase, predicate, gold) if phrase else _without_noun(predicate)


def _without_noun(predicate: Sequence[str]) -> Iterator[Cloze]:
    be, rest = predicate[0], predicate[1:]
    if not rest or word(be).verb == "happen":
        return
    if be in LISTS["be"] and _disagrees(be, rest):
        return
    if named := _named(" ".join(predicate)):
        yield named
    elif be in LISTS["be"] and not is_predicate(rest):
        yield from _what_is(be, rest)
    elif list(predicate[:3]) == ["will", "be", "the"]:
        yield from _what_is("will be", predicate[2:])
    elif is_inverted(predicate):
        yield from _object(predicate)
    elif not is_stranded(predicate) and not _is_inverted_perfect(predicate):
        yield Cloze(f"{BLANK} {' '.join(predicate)}", plural=verb_number(predicate))
        if plural := in_plural(predicate):
            yield Cloze(f"{BLANK} {plural}", plural=True)


def _disagrees(be: str, subject: Sequence[str]) -> bool:
    """Whether the source has the wrong number, as in "What are the place where bones meet?"."""
    if subject[0] not in ("the", "a", "an") or "and" in subject:
        return False
    noun = head(subject)
    if be in ("are", "were"):
        return subject[0] != "the" or (noun.known and noun.noun and not noun.plural and noun.text != "fish")
    return subject[0] == "the" and noun.plural and noun in map(word, subject[1:3])


def _is_inverted_perfect(predicate: Sequence[str]) -> bool:
    """As in "have scientists found", which the rules do not put back in order."""
    words = words_of(predicate)
    if not words[0].among("have") or "VBN" in words[1].forms or words[1].text == "been" or words[1].adverb:
        return False
    return any("VBN" in each.forms and not each.noun and before.noun for before, each in pairwise(words[1:6]))


def _named(said: str) -> Cloze | None:
    """The ways to ask what something is called."""
    if match := _IT_CALLED.fullmatch(said):
        return Cloze(f"{match[2]} {match[1]} {match[3]} {BLANK} {match[4]}", NAMING)
    if match := _CALLED_LAST.fullmatch(said):
        return Cloze(f"{_closed(match[2])} {match[1]} {match[3]} {BLANK}", NAMING)
    if match := _CALLED_WITHIN.fullmatch(said):
        be, subject, called, clause = match.groups()
        if clause.startswith(("when", "if")):
            return Cloze(f"{subject} {be} {called} {BLANK} {clause}", NAMING)
        return Cloze(f"{subject} {_closed(clause)} {be} {called} {BLANK}", NAMING)
    if match := _YOU_CALL.fullmatch(said):
        if match[1].startswith("it "):
            return Cloze(f"it is called {BLANK} {match[1][3:]}", NAMING)
        return Cloze(f"the name for {_closed(match[1])} is {BLANK}", NAMING, bare=True)
    return None


def _closed(subject: str) -> str:
    """The subject with a comma after an aside that ends it."""
    before, comma, after = subject.partition(", ")
    alone = bool(comma) and "," not in after
    if alone and word(before.rpartition(" ")[2]).adjective:
        return subject
    return f"{subject}," if (alone and not _LIST_END.search(after)) or PATTERNS["aside"].search(subject) else subject


def _what_is(be: str, tokens: Sequence[str]) -> Iterator[Cloze]:
    said = " ".join(tokens)
    if is_stranded(tokens):
        if clause := restore_stranded(be, tokens):
            yield Cloze(f"{clause} {BLANK}")
    elif said in ("it", "they"):
        yield Cloze(f"{said} {be} {BLANK}")
    elif is_noun_phrase(tokens) and not _CALLED_UNFINISHED.search(said) and not _may_end_in_predicate(tokens):
        yield Cloze(f"{_closed(said)} {be} {BLANK}", NAMING, bare=bool(PATTERNS["name_of"].match(said)))


def _may_end_in_predicate(tokens: Sequence[str]) -> bool:
    """Whether the words after "is" may describe the answer, and not name a subject: "What is present?"."""
    return not word(tokens[0]).among("determiner") and head(tokens).adjective


def _object(predicate: Sequence[str]) -> Iterator[Cloze]:
    if not (restored := restore_verb(predicate)) or restored[0][-1].endswith(","):
        return
    clause, rest = " ".join(restored[0]), " ".join(restored[1])
    first, second = words_of(restored[1])[:2]
    if not rest or is_stranded(restored[1]):
        yield Cloze(f"{clause} {rest} {BLANK}")
    elif first.among("preposition") and second.among("adjunct", "preposition") and first.text != "in":
        yield Cloze(f"{clause} {first.text} {BLANK} {' '.join(restored[1][1:])}")
    elif first.among("adjunct") or _USED_TO.search(f"{clause} {first.text}"):
        yield Cloze(f"{clause} {BLANK} {rest}")
    elif "," not in rest:
        yield Cloze(f"what {clause} {rest} is {BLANK}", plural=False)


def _with_noun(phrase: Sequence[str], predicate: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    if predicate[0] in LISTS["be"] and (named := _named(" ".join(predicate))):
        if head(phrase).among("naming"):
            yield named
    elif predicate[0] in LISTS["be"] and not is_predicate(predicate[1:]):
        yield from _with_noun_is(phrase, predicate, gold)
    elif is_inverted(predicate):
        lacks_preposition = head(phrase).among("setting") and not is_stranded(predicate)
        if not lacks_preposition and not _YOU_CALL.match(" ".join(predicate)) and (clause := statement(predicate)):
            yield from _defined(phrase, f"{'when' if head(phrase).among('time') else 'that'} {clause}", gold)
    elif _agrees(phrase, predicate) and not is_stranded(predicate) and not _is_inverted_perfect(predicate):
        yield from _defined(phrase, f"that {' '.join(predicate)}", gold)


def _agrees(phrase: Sequence[str], predicate: Sequence[str]) -> bool:
    """If the verb agrees with no noun of its subject, the parse is wrong or the question ungrammatical."""
    return verb_number(predicate) in (None, head(phrase).plural, word(phrase[-1]).plural) or "and" in phrase


def _with_noun_is(phrase: Sequence[str], predicate: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    be, tokens = predicate[0], predicate[1:]
    said, asked = " ".join(tokens), head(phrase)
    singled = PATTERNS["singling"].match(said)
    if not tokens:
        return
    if is_stranded(tokens):
        if clause := restore_stranded(be, tokens):
            yield from _defined(phrase, f"that {clause}", gold)
    elif asked.among("time") and (clause := statement(predicate)):
        yield from _defined(phrase, f"when {clause}", gold)
    elif not is_noun_phrase(tokens) or _CALLED_UNFINISHED.search(said) or tokens[0] in ("this", "these"):
        return
    elif asked.among("attribute") and not singled:
        if participle(tokens) is None and len(tokens) <= 4:
            yield Cloze(f"the {' '.join(phrase)} of {said} is {BLANK}", NAMING, bare=True)
    elif singled or (tokens[0] in ("the", "a", "an") and not asked.among("kind")):
        yield from _defined(phrase, f"that {be} {said}", gold)


def _defined(phrase: Sequence[str], clause: str, gold: Filler) -> Iterator[Cloze]:
    """The form "The organ that makes bile is ____", in which no claim can disagree with the clause's verb."""
    noun = head(phrase)
    # "What size plants will grow?" does not ask for the plants.
    if "," in "".join(phrase) or "-" in phrase or (word(phrase[0]).among("attribute") and not noun.among("attribute")):
        return
    lead = f"the {' '.join(phrase)} {_closed(clause)} {'are' if noun.plural else 'is'}"
    naming = noun.among("kind", "naming", "attribute")
    if gold.qualifies(noun) and not naming and (noun.countable or noun.among("classifier", "definite")):
        yield Cloze(f"{lead} the {BLANK} {noun.text}", NAMING, modifies=noun.text)
    elif naming or noun.plural or noun.among("collective") or not gold.plural:
        yield Cloze(f"{lead} {BLANK}", NAMING, asked=noun.text, bare=noun.among("naming", "attribute"))


def _first_auxiliary(tokens: Sequence[str]) -> int | None:
    return next((at for at, token in enumerate(tokens[:-1]) if token in AUXILIARIES), None)


def _located(predicate: Sequence[str], gold: Filler) -> str | None:
    """The clause of a question about a place, where "is the Louvre" becomes "the Louvre is located"."""
    be, subject = predicate[0], predicate[1:]
    names = be in LISTS["be"] and gold.is_name and subject[-1][0].isupper() and is_noun_phrase(subject)
    return statement(predicate) or (f"{' '.join(subject)} {be} located" if names else None)


def _after_preposition(preposition: str, tokens: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    """As in "In what year did the war end?"."""
    start = _first_auxiliary(tokens)
    if not start or is_stranded(tokens) or head(tokens[:start]).text in ("way", "ways"):
        return
    if clause := _located(tokens[start:], gold):
        yield from _defined(tokens[:start], f"{preposition} which {clause}", gold)


def _where(tokens: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    start = _first_auxiliary(tokens)
    if start is None or not (clause := _located(tokens[start:], gold)) or "," in clause:
        return
    within = " ".join(tokens[:start])
    if is_stranded(tokens):
        yield Cloze(f"{clause} {BLANK}", ("noun",))
        return
    if not within:
        yield Cloze(f"{clause} {BLANK}", ("prepositional",))
    if not _OBTAINS.search(clause) and not gold.head.adjective:
        yield Cloze(f"the place {within} where {clause} is {BLANK}", ("noun",), asked="region")


def _when(tokens: Sequence[str], gold: Filler) -> Iterator[Cloze]:
    if is_stranded(tokens) or not (clause := statement(tokens)) or "," in clause:
        return
    if _YEAR.fullmatch(gold.text):
        yield Cloze(f"{clause} in {BLANK}", ("number",))
    yield Cloze(f"{clause} {BLANK}", ("prepositional",))
    yield Cloze(f"the time when {clause} {'was' if tokens[0] in ('did', 'was', 'were') else 'is'} {BLANK}")


def _how_many(tokens: Sequence[str]) -> Iterator[Cloze]:
    start = predicate_start(tokens)
    if not start or tokens[0] in ("more", "fewer", "times", "of") or "ago" in tokens:
        return
    counted, predicate = " ".join(tokens[:start]), tokens[start:]
    said = " ".join(predicate)
    clause = None
    if match := _COUNTED.fullmatch(said):
        clause = match[1]
    elif is_inverted(predicate) or (predicate[0] in LISTS["be"] and not is_predicate(predicate[1:])):
        restored = statement(predicate)
        clause = restored and f"that {restored}"
    elif not _is_inverted_perfect(predicate):
        clause = f"that {said}"
    if clause is not None:
        unit = head(tokens[:start]).text
        yield Cloze(f"the number of {counted} {_closed(clause)} is {BLANK}", ("number",), modifies=unit)
