"""The wordings of a free-text answer, and where a reply gives them, whole or in part."""

import re
from collections.abc import Iterator, Set

from rapidfuzz import fuzz

from formatmix.core.text import BLANK, HAN
from formatmix.grading.claims import COMMITS, ReplyText
from formatmix.matching import algebra
from formatmix.matching.dates import Date
from formatmix.matching.lexicon import Pattern, cached_by_language, names
from formatmix.matching.phrases import Span, Text, phrase, similar
from formatmix.matching.tokens import FUNCTION_WORDS, GENERIC_WORDS, Token, quantities
from formatmix.matching.units import Quantity, Unit, read_unit

# The remark of `sodium (Na)`, the `x =` of `x = 7`, and the numbering of `Henry VIII` or `vitamin C`.
_BRACKETED = re.compile(r" ?\(([^()]{2,60})\)")
_NAMED_VALUE = re.compile(r"[^\W\d]\w{0,4}(?:\([a-z]\))? ?[=≈] ?(?=[^=]+\Z)")
_NUMBERING = re.compile(r"[IVX]{1,4}\b(?!\.)|(?<= )[A-Z]\Z")
_ASKS_UNIT = Pattern(rf"(?:{BLANK}|<<asks_unit>>)\ ?")
_ASKS_DAY, _ASKS_WHEN = Pattern("<<asks_day>>"), Pattern("<<asks_when>>")
_FOOTNOTED = re.compile(r"(?<=[a-z,] )((?:1[5-9]|20)\d\d)[1-9]{1,3}(?=[.,] |\.\Z)")  # `in 1966⁴.` pasted as `in 19664.`
_MOST_FORMULAS, _MOST_WORDS, _LONGEST_GAP = 6, 30, 6


@cached_by_language
def _synonyms() -> dict[str, list[Text]]:
    groups = [[phrase(name) for name in (key, *listed)] for key, listed in names("synonyms").items()]
    return {name.key: group for group in groups for name in group}


def wordings(answer: str, question: Text) -> list[Text]:
    """The answer as written, and by those of its other names that the question does not give away."""
    first, *others = _all_wordings(answer)
    return [first, *(name for name in others if name.core and not any(question.find(name.core)))]


@cached_by_language
def _all_wordings(answer: str) -> list[Text]:
    found = [written := phrase(answer)]
    if value := _NAMED_VALUE.match(written.text):
        found = [phrase(written.text[value.end() :])]
    elif (remark := _BRACKETED.search(written.text)) and not written.is_formula:
        found += [phrase(_BRACKETED.sub("", written.text)), *([phrase(remark[1])] if remark[1].isupper() else [])]
    return found + [name for text in found for name in _synonyms().get(text.key, ()) if name.key != text.key]


def asked_unit(question: Text) -> Unit | None:
    units = (read_unit(question.text, cue.end()) for cue in _ASKS_UNIT.finditer(question.text.lower()))
    return next((found[0] for found in units if found), None)


def with_asked_unit(answer: Text, question: Text) -> list[Token]:
    """The answer's tokens. A bare number takes the unit that the question asks for."""
    if answer.is_value and isinstance(value := answer.core[0].value, Quantity) and not value.unit:
        return [answer.core[0]._replace(value=value._replace(unit=asked_unit(question)))]
    return answer.core


def exact_places(answer: Text, reply: ReplyText) -> list[Span]:
    """Where the reply writes the answer's words or its value."""
    spans = () if answer.is_formula else reply.find(with_asked_unit(answer, reply.question))
    return [span for span in spans if counts(answer, reply, span)]


def counts(answer: Text, reply: ReplyText, span: Span) -> bool:
    """`one` and `a` are everywhere, so they count only where they answer. Nor does a piece of the question count."""
    is_slight = len(answer.core) == 1 and (answer.key == "1" or answer.key in FUNCTION_WORDS)
    if not is_slight or reply.text[span[0]].isdecimal():
        return not reply.repeats_question(*span)
    following = reply.neighbor(reply.index(span[1]) - 1, 1)
    counts_what_is_asked = following and following.key in reply.question.keys - FUNCTION_WORDS
    return bool(reply.adds_nothing(*span) or counts_what_is_asked or COMMITS.search(reply.before(span[0])))


def formula_places(gold: Text, reply: ReplyText) -> dict[Span, str]:
    """The reply's last formulas, each as `equal`, `close` or `other`. One copied from the question is no answer."""
    asked, wanted = reply.question.text.replace(" ", ""), gold.text.replace(" ", "")
    found = {match.span(): match[0].replace(" ", "") for match in algebra.formulas(reply.text)}
    spans = [span for span, written in found.items() if written not in asked][-_MOST_FORMULAS:]
    if wanted in found.values() or not spans:
        return {span: "equal" for span, written in found.items() if written == wanted}
    return dict(zip(spans, algebra.compare(gold.text, tuple(reply.text[slice(*span)] for span in spans)), strict=True))


def near_places(gold: Text, reply: ReplyText, rivals: Set[str]) -> Iterator[Span]:
    """Each stretch of the reply with enough of the answer's words. `rivals`, the distractors' words, prove nothing."""
    if gold.is_value and len(gold.key) == 4 and _ASKS_WHEN.search(reply.question.text.lower()):
        yield from (year.span() for year in _FOOTNOTED.finditer(reply.text) if year[1] == gold.key)
    parts = [] if gold.is_formula or (gold.is_value and quantities(gold.core)) else gold.content[:_MOST_WORDS]
    # A Chinese character is only part of a word, so the question's having it excuses nothing.
    unsaid = [token for token in parts if token.key not in reply.question.keys or HAN.match(token.key)]
    wanted = [token for token in unsaid if token.key not in GENERIC_WORDS] or unsaid
    stretches: list[dict[Token, int]] = []
    for at, token in enumerate(reply.tokens):
        for part in (part for part in parts if (part.value or part.key[0] == token.key[0]) and similar(part, token)):
            if not stretches or at - max(stretches[-1].values()) > _LONGEST_GAP:
                stretches.append({})
            stretches[-1].setdefault(part, at)
    for places in stretches:
        said = reply.tokens[min(places.values()) : max(places.values()) + 1]
        found, missing = [t for t in wanted if t in places], [t for t in wanted if t not in places]
        is_new = reply.says_more(said) or len(reply.tokens) == 1 > len(reply.keys & reply.question.keys)
        is_telling = is_new and (not missing or any(token.key not in rivals for token in found))
        is_replaced = any(_is_replaced(gold, token, reply, places) for token in parts if token not in places)
        # A character put into a Chinese word makes another word.
        is_broken = any(HAN.match(token.key) and reply.is_new(token) and token.key not in gold.keys for token in said)
        if found and is_telling and not (is_replaced or is_broken) and _is_enough(gold, found, missing, reply):
            yield said[0].start, said[-1].end


def _is_replaced(gold: Text, missing: Token, reply: ReplyText, places: dict[Token, int]) -> bool:
    """Whether another word stands where a missing one belongs, as in `carbon monoxide` for `carbon dioxide`."""
    for step in (-1, 1):
        anchor = gold.neighbor(gold.tokens.index(missing), step)
        other = reply.neighbor(places[anchor], -step) if anchor in places else None
        if other and other.key not in gold.keys and (reply.is_new(other) or (missing.value and other.value)):
            # `C.` and `Chas` may stand for the first name `Charles`, and `Fitzgerald` for the initial `F.`.
            is_alike = fuzz.partial_ratio(missing.key, other.key) >= 80 or "." in reply.text[other.start : other.end]
            if not ((step == 1 or len(missing.key) == 1) and gold.text[missing.start].isupper() and is_alike):
                return True
    return False


def _is_enough(gold: Text, found: list[Token], missing: list[Token], reply: ReplyText) -> bool:
    lacks_the_day = any(isinstance(t.value, Date) for t in found) and _ASKS_DAY.search(reply.question.text.lower())
    if lacks_the_day or any(token.value or _NUMBERING.match(gold.text, token.start) for token in missing):
        return False
    share = len(found) / len(found + missing)
    if HAN.search(gold.text):
        return share >= 0.75
    # `8` is enough for `8 legs`, `Dickens` for `Charles Dickens`, and `ABBA` for `the Swedish group ABBA`.
    if gold.core[0].value:
        return share >= 1 / 3
    names = [token for token in gold.content if token.start and gold.text[token.start].isupper()]
    return share > 0.5 or (share == 0.5 and len(found) + len(names) > 1) or (bool(names) and names[-1] in found)
