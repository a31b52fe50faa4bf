"""Ways to use the answer's words and still say something else. A judge that goes by likeness would miss them."""

import re

from formatmix.grading.claims import ReplyText
from formatmix.matching.lexicon import Pattern, cached_by_language, words
from formatmix.matching.phrases import Span, Text
from formatmix.matching.tokens import FUNCTION_WORDS, SYMBOL, Words, word_key

OTHER_MEMBERS = "lists other members"

_LONGER_BEFORE = Pattern("<<longer_name_before>>")
_LONGER_AFTER = Pattern("<<longer_name_after>>")
_OTHER_PLACE = Pattern(r"<<other_place_before>>\Z")
_ASKS_ORDER = Pattern("<<asks_order>>")
# `<206`, `√7`, `at least 6`, `2 to 6`; and `6 to 9`, `7π`, `7^2`, `6+`, `6 or more`.
_CHANGED_BEFORE = Pattern(
    r"(?:(?<![-=])[<>≤≥±√^]\ ?\(?|√\[(?:\d\]\{?)?|<<bound_before>>|(?<!from\ )\b\d+(?:[-–~]|<<range_to>>))\Z"
)
_CHANGED_AFTER = Pattern(r"(?:[-–~]|\ [-–]\ |<<range_to>>)\d+\b(?!\ ?=)|\ ?[π√]|[a-z]\b|\^|\+\Z|<<bound_after>>")
_SIGN_AFTER = re.compile(r"\d?(?:[+♯♭#]+|-)(?![\w(-]| \w)|-[A-Z][a-z]+\.?\Z")  # `O+`, `C++`, `Guinea-Bissau`
_GENOTYPE = re.compile(r"(?i)(?:([a-z])\1)+")
_DIRECTED = Words("directed")
_SIGNS = frozenset("±+-♯♭#√<>≤≥")
_SHORT_REPLY = 8


@cached_by_language
def _opposites() -> list[list[set[str]]]:
    """Each pair of opposites, as the words for one side and the words for the other."""
    return [[{*map(word_key, side.split("/"))} for side in pair.split(":")] for pair in words("opposites")]


def is_altered(answer: Text, reply: ReplyText, span: Span) -> bool:
    """Whether what touches the span, or its letter case, makes it another thing than the answer."""
    start, end = span
    if _is_in_a_longer_name(reply, span):
        return True
    if answer.is_value:
        return _is_changed_number(reply, span)
    wanted, written = answer.text[answer.core[0].start :], reply.text[start:end]
    qualifier = _OTHER_PLACE.search(reply.before(start))
    if qualifier and not wanted.islower() and qualifier[0] not in reply.question.text.lower():
        # `South Sudan` is another country, but `southern Sudan` is not. A reply all in lower case could mean either.
        return not reply.text[start - len(qualifier[0])].islower() or reply.text.islower()
    differs_in_case = wanted != written and wanted.lower() == written.lower()
    if differs_in_case and SYMBOL.fullmatch(wanted):
        # `CO` is not `Co`, but `nacl` is only `NaCl` typed carelessly.
        is_careless = wanted.islower() or written.islower() or len(wanted) > 4
        return bool(_GENOTYPE.fullmatch(wanted)) or not is_careless
    return len(answer.core) == 1 and _SIGN_AFTER.match(reply.text, end) is not None


def _is_in_a_longer_name(reply: ReplyText, span: Span) -> bool:
    """`vice president` or `sodium chloride`, unless the question itself has the first word."""
    start, end = span
    asked = reply.question.text.lower()
    prefixes = _LONGER_BEFORE.finditer(reply.lower, max(start - 20, 0), start + 2)
    has_prefix = any(prefix.end() == start and prefix[0].split()[0] not in asked for prefix in prefixes)
    return has_prefix or _LONGER_AFTER.match(reply.lower, end) is not None


def _is_changed_number(reply: ReplyText, span: Span) -> bool:
    """`at least 6`, `6 to 9` or `6!`. In a long reply, such words more often belong to the working."""
    start, end = span
    written = reply.text[start:end]
    is_factorial = reply.text == f"{written}!" and written.isdecimal()
    is_short = len(reply.tokens) <= _SHORT_REPLY + len(reply.question.tokens)
    is_changed = _CHANGED_BEFORE.search(reply.before(start)) or _CHANGED_AFTER.match(reply.lower, end)
    return is_factorial or (is_short and bool(is_changed))


def conflict(answer: Text, reply: ReplyText) -> str | None:
    """Why a short reply that has some of the answer's words says something else."""
    is_short = len(reply.tokens) <= _SHORT_REPLY + len(answer.tokens)
    if answer.is_formula or not is_short or not (reply.keys & answer.keys) - FUNCTION_WORDS:
        return None
    for sides in _opposites():
        ours, theirs = ([bool(side & text.keys) for side in sides] for text in (answer, reply))
        if ours[0] != ours[1] and ours == theirs[::-1]:
            return "says the opposite"
    if (_SIGNS & answer.keys) - reply.keys and reply.keys <= answer.keys | FUNCTION_WORDS | _SIGNS:
        return "changes a sign"
    if _is_reordered(answer, reply):
        return "changes the order"
    # `red, yellow and blue` or `red and green` for `red, green and blue`
    if answer.members and reply.members and max(map(len, answer.members + reply.members)) <= 4:
        is_extra = any(not member & answer.keys and member - reply.question.keys for member in reply.members)
        return OTHER_MEMBERS if is_extra or not all(member & reply.keys for member in answer.members) else None
    return None


def _is_reordered(answer: Text, reply: ReplyText) -> bool:
    """`east to west` for `west to east`. The members of a list may change places, unless the order is asked for."""
    keys = [token.key for token in answer.content if token.key not in _DIRECTED]
    said = [token.key for token in reply.tokens if token.key in keys]
    if said == keys or sorted(said) != sorted(keys):
        return False
    if answer.members:
        # `price falls and quantity rises` has the answer's words, but none of its members.
        are_regrouped = len(answer.members) == len(reply.members) and {*answer.members}.isdisjoint(reply.members)
        return are_regrouped or _ASKS_ORDER.search(reply.question.text.lower()) is not None
    both_have_direction = answer.keys & _DIRECTED and reply.keys & _DIRECTED
    return bool(both_have_direction) or all(token.value for token in answer.tokens)
