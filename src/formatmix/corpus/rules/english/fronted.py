"""Questions that begin with their wh-word, as sentences with a blank. Each rule yields its best wording first."""

import re
from collections.abc import Iterator, Sequence

from formatmix.corpus.rules.english.claims import Cloze, Shape
from formatmix.corpus.rules.english.parsing import base_verb, head, participle, predicate_start, words_of
from formatmix.corpus.rules.english.words import AUXILIARIES, CLOSED, LISTS, conjugate, word
from formatmix.corpus.rules.frame import LEANS
from formatmix.formats import UnfitError
from formatmix.text import BLANK

NAMING: tuple[Shape, ...] = ("noun", "number", "adjective")

_CALLED = r"(?:(?:also|commonly|often|usually|generally|collectively|sometimes|typically|otherwise|better|more) )*"
_CALLED += r"(?:called|known as|referred to as|termed|named|described as|classified as|defined as)"
_IT_CALLED = re.compile(rf"(is|was) (it|this) ({_CALLED}),? ((?:when|if|where) .+)")
_CALLED_LAST = re.compile(rf"(is|are|was|were) (.+?),? ({_CALLED})")
_CALLED_WITHIN = re.compile(rf"(is|are|was|were) (.+?) ({_CALLED}),? ((?:that|which|when|where|who|\w+ which|if) .+)")
_YOU_CALL = re.compile(r"(?:do|would) (?:you|we|scientists|\w+ists) call (.+)")
_NAME_OF = re.compile(r"(?:the|another|an?) (?:\w+ ){0,2}(?:term|name|word|symbol|abbreviation|formula|plural)\b")
_ANY_OF_MANY = re.compile(
    r"(?:one|some) |an? (?:\w+ )?(?:common|major|good|important|possible|key|main|characteristic|property) "
)
_COUNTED = re.compile(r"(?:are|were) (?:there |(?=(?:in|on) ))(.+)")


def clozes(tokens: Sequence[str]) -> Iterator[Cloze]:
    first, rest = tokens[0].lower(), tokens[1:]
    if len(rest) < 2:
        return
    if first in ("what", "which"):
        yield from _what(first, rest)
    elif first == "who":
        yield from _who(rest)
    elif first in ("where", "when"):
        yield from _where_or_when(first, rest)
    elif first == "how" and rest[0] == "many":
        yield from _how_many(rest[1:])
    elif first in LISTS["preposition"]:
        yield from _after_preposition(first, rest[1:])


def _what(wh: str, tokens: Sequence[str]) -> Iterator[Cloze]:
    start = predicate_start(tokens)
    if start is None or start == len(tokens) - 1 == 0:
        return
    phrase, predicate = tokens[:start], tokens[start:]
    if phrase and (word(phrase[0]).text in CLOSED or phrase[0] == "else"):
        return
    _refuse_picking(wh, phrase, predicate)
    if phrase:
        yield from _what_noun(phrase, predicate)
    elif predicate[0] in LISTS["be"] and not _is_predicate(predicate[1:]):
        yield from _what_is(predicate[0], predicate[1:])
    elif _is_inverted(predicate):
        yield from _object(predicate)
    elif word(predicate[0]).verb != "happen":
        yield from _subject(predicate)


def _refuse_picking(wh: str, phrase: Sequence[str], predicate: Sequence[str]) -> None:
    """ "Which animal is a mammal?" has one answer among the options and many without them."""
    said = " ".join(predicate)
    classifies = re.fullmatch(r"(?:is|are) (?:considered )?an? (?:\S+ ?){1,3}", said) is not None
    negates = re.match(r"(?:\w+ (?:not|never)|cannot|\w+n[’']t) ", said) is not None
    if (phrase and head(phrase).among("optional")) or (wh == "which" and (not phrase or classifies or negates)):
        raise UnfitError(f"{LEANS}: {' '.join([wh, *phrase, *predicate[:2]])}")


def _is_predicate(tokens: Sequence[str]) -> bool:
    """Whether what follows "is" describes the answer ("used to make glass") and does not name a subject."""
    words = words_of(tokens)
    at = 0
    while words[at].adverb or words[at].text in ("most", "more", "less"):
        at += 1
    first, second = words[at], words[at + 1]
    if first.among("preposition") or first.text == "being":
        return True
    describes = first.adjective or bool(first.forms & {"VBN", "VBG"})
    return describes and not (first.noun and second.text == "of") and (second.text in CLOSED or not second.noun)


def _is_inverted(predicate: Sequence[str]) -> bool:
    """Whether a subject follows the auxiliary, as in "can plants make" but not in "can make food"."""
    auxiliary, following = words_of(predicate[:2])[:2]
    if not auxiliary.among("do", "modal"):
        return False
    return not (
        following.adverb
        or following.text in ("be", "have")
        or ("VB" in following.forms and following.usual_verb and auxiliary.among("modal"))
    )


def _subject(predicate: Sequence[str]) -> Iterator[Cloze]:
    said = " ".join(predicate)
    if _is_stranded(predicate):
        return
    yield Cloze(f"{BLANK} {said}", plural=_number(predicate))
    if "," not in said:
        yield Cloze(f"what {said} {'are' if _number(predicate) else 'is'} {BLANK}")


def _number(predicate: Sequence[str]) -> bool | None:
    verb = next((word(token) for token in predicate if not word(token).adverb), word(""))
    if verb.text in ("is", "was", "has", "does") or "VBZ" in verb.forms:
        return False
    return True if verb.text in ("are", "were", "have", "do") or "VB" in verb.forms else None


def _is_stranded(tokens: Sequence[str]) -> bool:
    return tokens[-1] in LISTS["preposition"] and tokens[-1] not in ("off", "inside", "outside", "around", "over")


def _what_is(be: str, tokens: Sequence[str]) -> Iterator[Cloze]:
    said = " ".join(tokens)
    if named := _named(f"{be} {said}"):
        yield named
    elif not tokens:
        return
    elif _is_stranded(tokens):
        if sentence := _restore_be(be, tokens):
            yield Cloze(f"{sentence} {BLANK}")
    elif _ANY_OF_MANY.match(said):
        raise UnfitError(f"{LEANS}: what {be} {tokens[0]}")
    elif said in ("it", "this", "they", "these"):
        yield Cloze(f"{said} {be} {BLANK}")
    elif tokens[0] not in ("it", "there") and not re.search(r"\b(?:called|known as|considered)(?: in | by |,|$)", said):
        pause = "," if re.search(r", (?:which|where|such as|like|including|\w+ing|\w+ed) [^,]*$", said) else ""
        yield Cloze(f"{said}{pause} {be} {BLANK}", NAMING, bare=bool(_NAME_OF.match(said)))


def _named(said: str) -> Cloze | None:
    if match := _IT_CALLED.fullmatch(said):
        return Cloze(f"{match[2]} {match[1]} {match[3]} {BLANK} {match[4]}", NAMING)
    if match := _CALLED_LAST.fullmatch(said):
        return Cloze(f"{match[2]}{',' if ', which' in match[2] else ''} {match[1]} {match[3]} {BLANK}", NAMING)
    if match := _CALLED_WITHIN.fullmatch(said):
        be, subject, called, clause = match.groups()
        if clause.startswith(("when", "if")):
            return Cloze(f"{subject} {be} {called} {BLANK} {clause}", NAMING)
        return Cloze(f"{subject} {clause} {be} {called} {BLANK}", NAMING)
    return None


def _restore_be(be: str, tokens: Sequence[str]) -> str | None:
    """ "glass mostly made of" as "glass is mostly made of"."""
    words = words_of(tokens)
    at = len(tokens) - 2
    at -= words[at].among("particle") or words[at].adverb
    if at < 1 or not ("VBN" in words[at].forms or words[at].among("governing")):
        return None
    while at > 1 and (words[at - 1].adverb or words[at - 1].text in ("a", "an", "most")):
        at -= 1
    if words[at - 1].text in AUXILIARIES or words[at - 1].text == "be":
        return None
    return " ".join([*tokens[:at], be, *tokens[at:]])


def _restore(predicate: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """ "does the liver make daily" as "the liver makes" and "daily"."""
    auxiliary, tokens = predicate[0], predicate[1:]
    at = base_verb(tokens)
    if at is None or (tokens[at] == "do" and not tokens[at + 1 :]):
        return None
    if auxiliary in LISTS["modal"] or tokens[at - 1] == "not":
        start = at - word(tokens[at - 1]).adverb
        return [*tokens[:start], auxiliary, *tokens[start : at + 1]], list(tokens[at + 1 :])
    rest = list(tokens[at + 1 :])
    if auxiliary != "do" and any(
        a in ("and", "or") and word(b).usual_verb and "VB" in word(b).forms
        for a, b in zip(rest, rest[1:], strict=False)
    ):
        return None
    verb = tokens[at].rstrip(",")
    return [*tokens[:at], conjugate(verb, auxiliary) + tokens[at][len(verb) :]], rest


def _statement(predicate: Sequence[str]) -> str | None:
    """A question's inverted clause in the order of a statement."""
    if predicate[0] in LISTS["be"]:
        at = participle(predicate[1:])
        return " ".join([*predicate[1 : at + 1], predicate[0], *predicate[at + 1 :]]) if at else None
    restored = _restore(predicate) if _is_inverted(predicate) else None
    return " ".join([*restored[0], *restored[1]]) if restored else None


def _object(predicate: Sequence[str]) -> Iterator[Cloze]:
    if match := _YOU_CALL.fullmatch(" ".join(predicate)):
        if match[1].startswith("it "):
            yield Cloze(f"it is called {BLANK} {match[1][3:]}", NAMING)
        else:
            yield Cloze(f"the name for {match[1]}{',' if ', which' in match[1] else ''} is {BLANK}", NAMING, bare=True)
        return
    if not (restored := _restore(predicate)) or restored[0][-1] in ("do", "does", "did"):
        return
    clause, rest = " ".join(restored[0]), " ".join(restored[1])
    following = words_of(restored[1])
    if not rest or _is_stranded(restored[1]):
        yield Cloze(f"{clause} {rest} {BLANK}")
    elif (
        following[0].among("preposition")
        and following[1].among("preposition", "subordinator")
        and following[1].text not in ("of", "which")
        and following[0].text != "in"
    ):
        yield Cloze(f"{clause} {restored[1][0]} {BLANK} {' '.join(restored[1][1:])}")
    elif following[0].text in (
        "when",
        "during",
        "in",
        "from",
        "for",
        "through",
        "after",
        "because",
        "that",
    ) or re.search(r"\b(?:use|need|require)[sd]? to ", f"{clause} {rest[:3]}"):
        yield Cloze(f"{clause} {BLANK} {rest}")
    elif "," not in rest:
        yield Cloze(f"what {clause} {rest} is {BLANK}")


def _what_noun(phrase: Sequence[str], predicate: Sequence[str]) -> Iterator[Cloze]:
    said = " ".join(predicate)
    if predicate[0] in LISTS["be"] and not _is_predicate(predicate[1:]):
        yield from _what_noun_is(phrase, predicate)
    elif _is_inverted(predicate):
        if clause := _statement(predicate):
            when = head(phrase).text in ("year", "day", "month", "century", "time")
            yield from _defined(phrase, f"{'when' if when else 'that'} {clause}")
    elif not _is_stranded(predicate) or " to " in said:
        if (_number(predicate) is True) != head(phrase).plural and _number(predicate) is not None:
            # "What type of waves are slowest?": the verb agrees with "waves", or the question is ungrammatical.
            if "of" not in phrase and "and" not in phrase and "or" not in phrase:
                return
        yield from _defined(phrase, f"that {said}")


def _what_noun_is(phrase: Sequence[str], predicate: Sequence[str]) -> Iterator[Cloze]:
    be, tokens = predicate[0], predicate[1:]
    said, asked = " ".join(tokens), head(phrase)
    if not tokens:
        return
    if named := _named(" ".join(predicate)):
        yield named
    elif _is_stranded(tokens):
        if clause := _restore_be(be, tokens):
            yield from _defined(phrase, f"that {clause}")
    elif asked.text in ("year", "day", "month", "century"):
        if clause := _statement(predicate):
            yield from _defined(phrase, f"when {clause}")
    elif (
        asked.text in ("color", "colour", "shape", "size", "nationality", "state", "phase")
        and len(phrase) == 1
        and not _is_superlative(said)
    ):
        if participle(tokens) is None and len(tokens) < 6:
            yield Cloze(f"the {asked.text} of {said} is {BLANK}", NAMING, bare=True)
    elif len(tokens) <= 3 and not _is_superlative(said):
        yield (
            Cloze(f"the {' '.join(phrase)} that {said} {be} is {BLANK}", NAMING)
            if False
            else Cloze(f"{said} {be} {BLANK}", NAMING)
        )
    elif tokens[0] not in ("it", "there", "this", "they", "you", "we"):
        yield from _defined(phrase, f"that {be} {said}")


def _is_superlative(said: str) -> bool:
    return re.match(r"the (?:\w+est|most|least|only|first|last|main|primary|best)\b", said) is not None


def _defined(phrase: Sequence[str], clause: str) -> Iterator[Cloze]:
    """ "The organ that makes bile is ____", where no claim can disagree with the clause's verb."""
    noun = head([token.rstrip(",") for token in _before_comma(phrase)])
    subject = f"the {' '.join(phrase)} {clause}"
    asked = "" if noun.among("kind") else noun.text
    bare = noun.text in ("term", "word", "name", "terms", "color", "colour", "letter", "prefix", "suffix")
    if re.search(r", (?:which|but|so|and (?:is|are)|\w+ing|such as|like|including|where) [^,]*$", clause):
        subject += ","
    yield Cloze(f"{subject} {'are' if noun.plural else 'is'} {BLANK}", NAMING, asked=asked, bare=bare)


def _before_comma(phrase: Sequence[str]) -> Sequence[str]:
    return next(
        (phrase[: at + 1] for at, token in enumerate(phrase) if token.endswith(",") and word(token).noun), phrase
    )


def _after_preposition(preposition: str, tokens: Sequence[str]) -> Iterator[Cloze]:
    """ "In what year did the war end?" """
    start = next((at for at, token in enumerate(tokens) if token in AUXILIARIES), 0)
    if start and tokens[start + 1 :] and not _is_stranded(tokens) and (clause := _statement(tokens[start:])):
        yield from _defined(tokens[:start], f"{preposition} which {clause}")


def _who(tokens: Sequence[str]) -> Iterator[Cloze]:
    said = " ".join(tokens)
    if tokens[0] in LISTS["be"] and not _is_predicate(tokens[1:]):
        yield from _what_is(tokens[0], tokens[1:])
    elif _is_inverted(tokens):
        yield from _object(tokens)
    elif not _is_stranded(tokens):
        yield Cloze(f"{BLANK} {said}", ("noun",), plural=_number(tokens))


def _where_or_when(wh: str, tokens: Sequence[str]) -> Iterator[Cloze]:
    # "Where in the cell does it occur?"
    start = next((at for at, token in enumerate(tokens) if token in AUXILIARIES), None)
    if start is None or not tokens[start + 1 :] or not (clause := _statement(tokens[start:])):
        return
    within = " ".join(tokens[:start])
    if _is_stranded(tokens):
        yield Cloze(f"{clause} {BLANK}", ("noun",))
    elif not within and "," not in clause:
        yield Cloze(f"{clause} {BLANK}", ("prepositional",))
    if wh == "where" and not _is_stranded(tokens):
        yield Cloze(f"the place {within} where {clause} is {BLANK}", ("noun", "prepositional"), asked="region")
    elif wh == "when" and not within:
        yield Cloze(f"the time when {clause} {'was' if tokens[0] in ('did', 'was', 'were') else 'is'} {BLANK}")


def _how_many(tokens: Sequence[str]) -> Iterator[Cloze]:
    start = predicate_start(tokens)
    if not start or tokens[0] in ("more", "fewer", "times", "of"):
        return
    counted, predicate = " ".join(tokens[:start]), tokens[start:]
    said = " ".join(predicate)
    if match := _COUNTED.fullmatch(said):
        clause: str | None = match[1]
    elif _is_inverted(predicate):
        clause = (restored := _statement(predicate)) and f"that {restored}"
    elif predicate[0] in LISTS["be"] and not _is_predicate(predicate[1:]):
        clause = (restored := _statement(predicate)) and f"that {restored}"
    else:
        clause = f"that {said}"
    if clause and not (predicate[0] in LISTS["have"] and word(predicate[1 % len(predicate)]).text in CLOSED):
        yield Cloze(f"the number of {counted} {clause} is {BLANK}", ("number",))
