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
_ASKS_DAY = Pattern("<<asks_day>>")
_ASKS_WHEN = Pattern("<<asks_when>>")
_FOOTNOTED = re.compile(r"(?<=[a-z,] )((?:1[5-9]|20)\d\d)[1-9]{1,3}(?=[.,] |\.\Z)")  # `in 1966⁴.` pasted as `in 19664.`
_MOST_FORMULAS = 6
_MOST_WORDS = 30
_LONGEST_GAP = 6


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
    written = phrase(answer)
    found = [written]
    if name := _NAMED_VALUE.match(written.text):
        found = [phrase(written.text[name.end() :])]
    elif (remark := _BRACKETED.search(written.text)) and not written.is_formula:
        found.append(phrase(_BRACKETED.sub("", written.text)))
        # A remark in capitals is an abbreviation, which answers as well.
        if remark[1].isupper():
            found.append(phrase(remark[1]))
    synonyms = [other for text in found for other in _synonyms().get(text.key, ()) if other.key != text.key]
    return found + synonyms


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
    if gold.is_formula or (gold.is_value and quantities(gold.core)):
        return
    parts = gold.content[:_MOST_WORDS]
    # A Chinese character is only part of a word, so the question's having it excuses nothing.
    not_in_question = [token for token in parts if token.key not in reply.question.keys or HAN.match(token.key)]
    wanted = [token for token in not_in_question if token.key not in GENERIC_WORDS] or not_in_question
    for places in _stretches(parts, reply):
        said = reply.tokens[min(places.values()) : max(places.values()) + 1]
        found = [token for token in wanted if token in places]
        missing = [token for token in wanted if token not in places]
        is_lone_word = len(reply.tokens) == 1 and reply.keys.isdisjoint(reply.question.keys)
        if not found or not (reply.says_more(said) or is_lone_word):
            continue
        fits_a_distractor_too = missing and all(token.key in rivals for token in found)
        is_replaced = any(_is_replaced(gold, token, reply, places) for token in parts if token not in places)
        # A character put into a Chinese word makes another word.
        is_broken = any(HAN.match(token.key) and reply.is_new(token) and token.key not in gold.keys for token in said)
        if not (fits_a_distractor_too or is_replaced or is_broken) and _is_enough(gold, found, missing, reply):
            yield said[0].start, said[-1].end


def _stretches(parts: list[Token], reply: ReplyText) -> list[dict[Token, int]]:
    """For each cluster of the answer's words in the reply, the index of the reply's token that gives each word."""
    stretches: list[dict[Token, int]] = []
    for index, token in enumerate(reply.tokens):
        for part in parts:
            # Comparing first letters spares most of the slower comparisons.
            if (part.value or part.key[0] == token.key[0]) and similar(part, token):
                if not stretches or index - max(stretches[-1].values()) > _LONGEST_GAP:
                    stretches.append({})
                stretches[-1].setdefault(part, index)
    return stretches


def _is_replaced(gold: Text, missing: Token, reply: ReplyText, places: dict[Token, int]) -> bool:
    """Whether another word stands where a missing one belongs, as in `carbon monoxide` for `carbon dioxide`."""
    for step in (-1, 1):
        anchor = gold.neighbor(gold.tokens.index(missing), step)
        other = reply.neighbor(places[anchor], -step) if anchor in places else None
        if other is None or other.key in gold.keys:
            continue
        if not (reply.is_new(other) or (missing.value and other.value)):
            continue
        # `C.` and `Chas` may stand for the first name `Charles`, and `Fitzgerald` for the initial `F.`.
        is_first_name_or_initial = gold.text[missing.start].isupper() and (step == 1 or len(missing.key) == 1)
        is_alike = fuzz.partial_ratio(missing.key, other.key) >= 80 or "." in reply.text[other.start : other.end]
        if not (is_first_name_or_initial and is_alike):
            return True
    return False


def _is_enough(gold: Text, found: list[Token], missing: list[Token], reply: ReplyText) -> bool:
    """Whether the words that were found make up the main part of the answer."""
    # A date that only comes near the gold one lacks its day.
    has_partial_date = any(isinstance(token.value, Date) for token in found)
    if has_partial_date and _ASKS_DAY.search(reply.question.text.lower()):
        return False
    if any(token.value or _NUMBERING.match(gold.text, token.start) for token in missing):
        return False
    share = len(found) / (len(found) + len(missing))
    if HAN.search(gold.text):
        return share >= 0.75
    # `8` is enough for `8 legs`.
    if gold.core[0].value:
        return share >= 1 / 3
    # `Dickens` is enough for `Charles Dickens`, and `ABBA` for `the Swedish group ABBA`.
    capitalised = [token for token in gold.content if token.start and gold.text[token.start].isupper()]
    if capitalised and capitalised[-1] in found:
        return True
    return share > 0.5 or (share == 0.5 and len(found) + len(capitalised) > 1)
