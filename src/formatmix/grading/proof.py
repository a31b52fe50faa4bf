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

_DOUBTFUL = Words("doubtful")
_CONTRADICTING = Words("contradicting")
_LINKING = Words("linking")
_NEUTRAL = Words("function", "linking")
_DIRECTED = Words("directed", "origins")
_LIMITS = Pattern(r"\?|,?\ ?(?:<<contrasts>>|<<limits>>)")  # `B?`, `True, but only if…`
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!](?= [A-Z(\[\"]|\Z)|[。\n]")  # Not in `J. Smith`.
_MARK_BEFORE = re.compile(r"(?:[/*·] ?|\d[-–:]|\w-|(?<!\w)- )\(?\Z")  # `1/`, `2-`, `non-`
_MARK_AFTER = re.compile(r"\)? ?[/?*·]|(?<=\d)[!']|[-–:]\w")  # `/2`, `?`, `7!`, `-Bissau`
_MARKS = re.compile(r"[-/:=()\[\]{}]")
_ENDS_PHRASE = re.compile(r"""["']?(?:[,.]| \(|\Z)""")  # `, a port`, ` (born 1564)`
# `, B and `
_LISTS = Pattern(
    r"""["']?(?:(?:,\ \w+(?:\ \w+){0,2}?){0,3}?,?\ ?<<also>>\ ?<<definite_article>>?|(?:,\ \w+){2},\ |、)"""
)
_LISTED = Pattern(r"<<also>>\ ?<<definite_article>>?\Z")
_LENGTHENS = Pattern(r"[\ -][A-Z\d]|-|<<lengthens_name>>")  # What follows Virginia in `Virginia Woolf`.
# `a rival of `
_RELATES = Pattern(r"<<relates>>\ <<definite_article>>?\Z")
_SUBORDINATES = Pattern("<<subordinates>>")
_GIVES = Pattern(r"(?:<<links>>|<<agent>>)\Z")
_DESCRIBES = re.compile(r"(?: [a-z-]{4,}){1,3} ")  # The ` author ` of `by French author Perrault`.
_SHORT_SENTENCE = 4
_LONGEST_CONJUNCTION = 11
_STEM = 4  # Words are compared with the question's by their beginnings, so that `played` restates `plays`.


def is_firm(reply: ReplyText, pick: Claim) -> bool:
    """Whether a pick or a verdict is more than a mention, is not put in doubt, and stands in a known language."""
    left_over = reply.between(0, pick.start) + reply.between(pick.end, len(reply.text))
    is_doubted = pick.stance < Stance.EXPLICIT and (reply.refuses or _LIMITS.match(reply.lower, pick.end))
    return pick.stance > Stance.PLAIN and not is_doubted and is_known_language(reply, left_over)


def proves(reply: ReplyText, answer: Text | None, span: Span) -> bool:
    """Whether the reply gives the span as its answer and raises no doubt. With an `answer`, the span must be that."""
    start, end = span
    if answer and not _is_written_alike(answer, reply, span):
        return False
    if RETRACTS.search(reply.lower, end):
        return False
    if _MARK_BEFORE.search(reply.before(start)) or _MARK_AFTER.match(reply.text, end):
        return False

    opening, closing, next_closing = _sentence_bounds(reply, span)
    # An earlier sentence, or a few words in the next one, may be another answer.
    if reply.says_more(reply.between(0, opening)) and not COMMITS.search(reply.before(start)):
        return False
    next_sentence = reply.between(closing, next_closing)
    if len(next_sentence) <= _SHORT_SENTENCE and reply.says_more(next_sentence):
        return False

    nearby = reply.between(0, start) + reply.between(end, next_closing)
    # The answer's clause is taken to include the first word after its comma, which may be `although`.
    up_to_comma = reply.after(end).partition(", ")[0]
    clause = range(opening, min(closing, end + len(up_to_comma) + _LONGEST_CONJUNCTION))
    if _raises_doubt(reply, nearby, clause) or not is_known_language(reply, nearby):
        return False
    return _is_the_point(reply, span, reply.between(opening, start), reply.between(end, closing))


def _sentence_bounds(reply: ReplyText, span: Span) -> tuple[int, int, int]:
    """Where the span's sentence begins, where it ends, and where the next one ends."""
    stops = [stop.end() for stop in _SENTENCE_END.finditer(reply.text)]
    opening = max((stop for stop in stops if stop <= span[0]), default=0)
    later = [stop for stop in stops if stop >= span[1]]
    closing, next_closing, *_ = [*later, len(reply.text), len(reply.text)]
    return opening, closing, next_closing


def _raises_doubt(reply: ReplyText, nearby: list[Token], clause: range) -> bool:
    """Whether a word such as `not` or `maybe` stands near the answer, other than in a quotation of the question."""
    for token in nearby:
        is_doubt = token.key in _CONTRADICTING or (token.key in _DOUBTFUL and token.start in clause)
        if is_doubt and not reply.repeats_question(token.start, token.end):
            return True
    return False


def _is_the_point(reply: ReplyText, span: Span, before: list[Token], after: list[Token]) -> bool:
    """Whether the sentence holds only the answer, or restates the question and puts the answer in the gap.

    `Hamlet was written by Shakespeare in 1600` does the second. `Hamlet is by a rival of Shakespeare` does not.
    """
    start, end = span
    others = before + after
    asked = {token.key[:_STEM] for token in reply.question.content if token.key[0].isalnum()}
    new = [token for token in others if token.key not in _NEUTRAL and token.key[:_STEM] not in asked]
    if not new:
        return True
    share_restated = len({token.key[:_STEM] for token in others} & asked) / max(len(asked), 1)
    if share_restated < 1 / 3 or _is_in_a_list(reply, span):
        return False

    # The words that touch the answer on each side, up to the first new one.
    left = list(takewhile(lambda token: token not in new, before[::-1]))
    right = list(takewhile(lambda token: token not in new, after))
    ends_phrase = bool(right or _ENDS_PHRASE.match(reply.text, end))
    new_before = [token for token in new if token.start < start]
    touching = left if new_before else left + right
    if ends_phrase and any(token.key not in _NEUTRAL for token in touching):
        return True
    next_words = " ".join(reply.after(end).split(" ")[:4])
    if _SUBORDINATES.search(reply.sentence_before(start) + next_words):
        return False

    # Unlike other words, a number or a name stands out even where new words part it from the question's.
    has_the_verb = share_restated >= 2 / 3 or any(token.key in _LINKING for token in others)
    if reply.tokens[reply.index(start)].value:
        counts_what_is_asked = any(token.key[:_STEM] in asked for token in after[:2])
        is_first_number = not any(token.value for token in new_before)
        return is_first_number and (counts_what_is_asked or (has_the_verb and ends_phrase))
    return has_the_verb and reply.text[start].isupper() and _is_the_only_name(reply, span, new_before)


def _is_in_a_list(reply: ReplyText, span: Span) -> bool:
    start, end = span
    if _LISTED.search(reply.before(start)):
        return True
    joined = _LISTS.match(reply.lower, end)
    if not joined:
        return False
    # After a name, `and` with a word in lower case goes on with the sentence: `by Rosen and illustrated by…`.
    is_name = not reply.text[start].islower()
    return not (is_name and reply.text[joined.end() :][:1].islower())


def _is_the_only_name(reply: ReplyText, span: Span, earlier: list[Token]) -> bool:
    for name in (token for token in earlier if reply.text[token.start].isupper() and token.key not in GENERIC_WORDS):
        gap = reply.text[name.end : span[0]]
        if not _DESCRIBES.fullmatch(gap) and (len(gap) < 3 or _GIVES.search(reply.before(name.start))):
            return False
    return not (_LENGTHENS.match(reply.text, span[1]) or _RELATES.search(reply.before(span[0])))


def _is_written_alike(answer: Text, reply: ReplyText, span: Span) -> bool:
    """Whether the tokens are the same one by one, and so are the marks and the brackets around numbers."""
    given = reply.between(*span)
    lacks_a_direction = bool((answer.keys & _DIRECTED) - reply.keys)
    if len(given) != len(answer.core) or lacks_a_direction:
        return False
    # `(1, 6)`, `1-6` and `1:6` have the same tokens.
    if len(given) > 1 and any(token.value for token in given):
        with_brackets = reply.text[max(span[0] - 1, 0) : span[1] + 1]
        if _MARKS.findall(answer.text) != _MARKS.findall(with_brackets):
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
