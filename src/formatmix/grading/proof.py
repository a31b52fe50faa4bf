"""Whether a reply provably says an answer: it writes just that, and nothing beside it could change the meaning."""

import re
from itertools import takewhile

from formatmix.grading.claims import COMMITS, RETRACTS, Claim, ReplyText, Stance
from formatmix.grading.gold import asked_unit
from formatmix.grading.language import is_known_language
from formatmix.matching.dates import Date
from formatmix.matching.lexicon import Pattern
from formatmix.matching.phrases import Span, Text
from formatmix.matching.tokens import FUNCTION_WORDS, GENERIC_WORDS, SYMBOL, Token, Words
from formatmix.matching.units import PERCENT, Quantity

_DOUBTFUL, _CONTRADICTING, _LINKING = map(Words, ("doubtful", "contradicting", "linking"))
_NEUTRAL, _DIRECTED = Words("function", "linking"), Words("directed", "origins")
_LIMITS = Pattern(r"\?|,?\ ?(?:<<contrasts>>|<<limits>>)")  # `B?`, `True, but only if…`
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!](?= [A-Z(\[\"]|\Z)|[。\n]")  # Not in `J. Smith`.
_MARK_BEFORE = re.compile(r"(?:[/*·] ?|\d[-–:]|\w-|(?<!\w)- )\(?\Z")  # `1/`, `2-`, `non-`
_MARK_AFTER = re.compile(r"\)? ?[/?*·]|(?<=\d)[!']|[-–:]\w")  # `/2`, `?`, `7!`, `-Bissau`
_MARKS = re.compile(r"[-/:=()\[\]{}]")
_ENDS_PHRASE = re.compile(r"""["']?(?:[,.]| \(|\Z)""")  # `, a port`, ` (born 1564)`
_LISTS = Pattern(
    r"""["']?(?:(?:,\ \w+(?:\ \w+){0,2}?){0,3}?,?\ ?<<also>>\ ?<<definite_article>>?|(?:,\ \w+){2},\ |、)"""
)  # `, B and `
_LISTED = Pattern(r"<<also>>\ ?<<definite_article>>?\Z")
_LENGTHENS = Pattern(r"[\ -][A-Z\d]|-|<<lengthens_name>>")  # What follows Virginia in `Virginia Woolf`.
_RELATES, _SUBORDINATES = (
    Pattern(r"<<relates>>\ <<definite_article>>?\Z"),
    Pattern("<<subordinates>>"),
)  # `a rival of `, `who`
_GIVES = Pattern(r"(?:<<links>>|<<agent>>)\Z")
_DESCRIBES = re.compile(r"(?: [a-z-]{4,}){1,3} ")  # The ` author ` of `by French author Perrault`.
_STEM = 4  # Words are compared with the question's by their beginnings, so that `played` restates `plays`.


def is_firm(reply: ReplyText, pick: Claim) -> bool:
    """Whether a pick or a verdict is more than a mention, is not put in doubt, and stands in a known language."""
    left_over = reply.between(0, pick.start) + reply.between(pick.end, len(reply.text))
    is_doubted = pick.stance < Stance.EXPLICIT and (reply.refuses or _LIMITS.match(reply.lower, pick.end))
    return pick.stance > Stance.PLAIN and not is_doubted and is_known_language(reply, left_over)


def proves(reply: ReplyText, answer: Text | None, span: Span) -> bool:
    """Whether the reply gives the span as its answer and raises no doubt, and the span is `answer` if there is one."""
    start, end = span
    if (answer and not _is_written_alike(answer, reply, span)) or RETRACTS.search(reply.lower, end):
        return False
    stops = [0, *(stop.end() for stop in _SENTENCE_END.finditer(reply.text)), len(reply.text), len(reply.text)]
    opening, (closing, next_closing, *_) = max(at for at in stops if at <= start), [at for at in stops if at >= end]
    nearby, later = reply.between(0, start) + reply.between(end, next_closing), reply.between(closing, next_closing)
    clause = range(opening, min(closing, end + len(reply.after(end).partition(", ")[0]) + len(", although ")))
    doubts = [t for t in nearby if t.key in _CONTRADICTING or (t.key in _DOUBTFUL and t.start in clause)]
    # An earlier sentence, or a few words in the next, may be another answer.
    follows_another = reply.says_more(reply.between(0, opening)) and not COMMITS.search(reply.before(start))
    return (
        not (follows_another or (len(later) <= 4 and reply.says_more(later)))
        and all(reply.repeats_question(token.start, token.end) for token in doubts)
        and not (_MARK_BEFORE.search(reply.before(start)) or _MARK_AFTER.match(reply.text, end))
        and is_known_language(reply, nearby)
        and _is_the_point(reply, span, reply.between(opening, start), reply.between(end, closing))
    )


def _is_the_point(reply: ReplyText, span: Span, before: list[Token], after: list[Token]) -> bool:
    """Whether the sentence holds only the answer, or restates the question and puts the answer in the gap.

    `Hamlet was written by Shakespeare in 1600` does the second. `Hamlet is by a rival of Shakespeare` does not.
    """
    (start, end), asked = span, {token.key[:_STEM] for token in reply.question.content if token.key[0].isalnum()}
    if not (new := [t for t in before + after if t.key not in _NEUTRAL and t.key[:_STEM] not in asked]):
        return True
    left, right = (list(takewhile(lambda token: token not in new, side)) for side in (before[::-1], after))
    restated = len({token.key[:_STEM] for token in before + after} & asked) / max(len(asked), 1)
    # After a name, `and` with a word in lower case goes on with the sentence: `by Rosen and illustrated by…`.
    listed, is_name = _LISTS.match(reply.lower, end), not reply.text[start].islower()
    is_listed = listed and not (is_name and reply.text[listed.end() :][:1].islower())
    if restated < 1 / 3 or is_listed or _LISTED.search(reply.before(start)):
        return False
    is_closed, earlier = bool(right or _ENDS_PHRASE.match(reply.text, end)), [t for t in new if t.start < start]
    if is_closed and any(token.key not in _NEUTRAL for token in (left if earlier else left + right)):
        return True
    if _SUBORDINATES.search(reply.sentence_before(start) + " ".join(reply.after(end).split(" ")[:4])):
        return False
    # Unlike other words, a number or a name stands out even where new words part it from the question's.
    has_the_verb = restated >= 2 / 3 or any(token.key in _LINKING for token in before + after)
    if reply.tokens[reply.index(start)].value:
        counts_what_is_asked = any(token.key[:_STEM] in asked for token in after[:2])
        return (counts_what_is_asked or (has_the_verb and is_closed)) and not any(token.value for token in earlier)
    return has_the_verb and reply.text[start].isupper() and _is_the_only_name(reply, span, earlier)


def _is_the_only_name(reply: ReplyText, span: Span, earlier: list[Token]) -> bool:
    for name in (token for token in earlier if reply.text[token.start].isupper() and token.key not in GENERIC_WORDS):
        gap = reply.text[name.end : span[0]]
        if not _DESCRIBES.fullmatch(gap) and (len(gap) < 3 or _GIVES.search(reply.before(name.start))):
            return False
    return not (_LENGTHENS.match(reply.text, span[1]) or _RELATES.search(reply.before(span[0])))


def _is_written_alike(answer: Text, reply: ReplyText, span: Span) -> bool:
    """Whether the tokens are the same one by one, and so are the marks and the brackets around numbers."""
    given, framed = reply.between(*span), reply.text[max(span[0] - 1, 0) : span[1] + 1]
    if len(given) != len(answer.core) or (answer.keys & _DIRECTED) - reply.keys:
        return False
    if given[1:] and any(token.value for token in given) and _MARKS.findall(answer.text) != _MARKS.findall(framed):
        return False
    return all(_is_same_token(ours, answer, theirs, reply) for ours, theirs in zip(answer.core, given, strict=True))


def _is_same_token(ours: Token, answer: Text, theirs: Token, reply: ReplyText) -> bool:
    if isinstance(ours.value, Quantity) and isinstance(theirs.value, Quantity):
        # A unit that only one side names must be the one that the question asks for, or the % of 25% for 0.25.
        units = {ours.value.unit, theirs.value.unit}
        is_percentage = units == {None, PERCENT} and ours.key != theirs.key
        return None not in units or units <= {None, asked_unit(reply.question)} or is_percentage
    if ours.value:
        return ours.key == theirs.key or not (isinstance(theirs.value, Date) and theirs.value.minutes)
    wanted, written = answer.text[ours.start : ours.end], reply.text[theirs.start : theirs.end]
    is_symbol = SYMBOL.fullmatch(wanted) and (ours.key not in FUNCTION_WORDS or len(answer.core) == 1)
    return wanted == written if is_symbol else ours.key == theirs.key
