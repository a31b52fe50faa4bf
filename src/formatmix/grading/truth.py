"""Read whether a reply calls a statement true or false."""

import re
from collections.abc import Iterator
from dataclasses import replace

from formatmix.grading.claims import (
    COMMITS,
    CONCLUDES,
    LEAD,
    NEGATES,
    RETRACTS,
    Claim,
    Mention,
    ReplyText,
    Stance,
    at_both_ends,
    grouped,
    is_aside,
    is_listed,
    standing,
    values_of,
)
from formatmix.grading.echo import statement
from formatmix.grading.proof import is_firm
from formatmix.grading.task import Grade, Task
from formatmix.languages import LANGUAGES
from formatmix.matching.lexicon import Pattern, reading
from formatmix.matching.markup import plain
from formatmix.matching.phrases import phrase

_VERDICT = Pattern(
    "(?P<true><<true>>)|(?P<false><<false>>)|(?P<right><<right>>)|(?P<wrong><<wrong>>)|(?P<yes><<yes>>)|(?P<no><<no>>)"
)
_MEANS_TRUE = ("true", "right", "yes")
# What follows a verdict that stands alone, as in `True.`, and not in `true north` or `x-ray`.
_CLOSES = Pattern(r"""\ ?(?:[^\w\ '=+/-]|'(?!\w)|-\ |/(?!\d)|\Z)""")
_GOES_ON = Pattern(r"\ ?<<after_verdict>>")
_OPENS = re.compile(r"""(?:\A|[.!?。\n:;,])[\s"'(\[【]*\Z""")
_STATEMENT_IS = Pattern(rf"<<statement_is>>{LEAD}")
_IT_IS = Pattern(rf"<<it_is>>{LEAD}")
# The gap in `A. True\nB. False`, and what follows the verdict in `False Bats are mammals`.
_NEXT_LINE = re.compile(r"[.。]?\s(?:\(?\w[.)] ?)?")
_STARTS_ANEW = Pattern(r"\ [A-Z]|(?!<<after_attribute>>)[^\x00-\x7f]")
_UNDECIDED = Pattern("<<undecided>>")
_NEGATION = Pattern("<<negates>>")
_ASKS_BACK = Pattern(r"<<question_particle>>?\?")
_THAT = Pattern("<<that>>")
_OPPOSITE = {"true": "false", "false": "true"}


def read_truth(task: Task, reply: ReplyText) -> Grade | None:
    """The grade of the verdict that the reply gives, or None where it gives none."""
    verdicts = _claims(reply, ("true", "false", "right", "wrong"))
    yes_or_no = _claims(reply, ("yes", "no"))
    # A verdict outweighs the `yes` of `Yes, that is false`, unless it is only in passing.
    firm_verdicts = [claim for claim in verdicts if claim.stance > Stance.PLAIN]
    picks = standing(reply, verdicts if firm_verdicts or not yes_or_no else yes_or_no)
    values = values_of(picks)
    if len(values) > 1:
        is_one_list = len(picks) == 1
        return Grade("no_answer", is_one_list, "says both true and false")
    # `It depends` undoes a verdict, unless it comes in a later clause.
    undecided = _UNDECIDED.search(reply.lower)
    if undecided and not any(pick.end + len(", ") <= undecided.start() for pick in picks):
        return Grade("no_answer", False, "says both true and false")

    # Beside a refusal, a lone `x` or `T` is a stray mark. After any other words it may be one.
    is_mark = bool(values) and picks[0].end - picks[0].start == 1 and picks[0].stance < Stance.EXPLICIT
    if not values or (is_mark and reply.refuses):
        return _grade(task, "false", False, "denies the statement") if _denies_statement(task, reply) else None
    (verdict,) = values
    may_be_stray = is_mark and reply.says_more(reply.between(0, picks[0].start))
    wavers = bool(undecided) or len(values_of(firm_verdicts)) > 1
    is_certain = is_firm(reply, picks[0]) and not wavers and not may_be_stray
    return _grade(task, verdict, is_certain, f"says {verdict}")


def _grade(task: Task, verdict: str, sure: bool, reason: str) -> Grade:
    return Grade("correct" if verdict == task.answer else "incorrect", sure, reason, picked=verdict)


def _claims(reply: ReplyText, kinds: tuple[str, ...]) -> list[Claim]:
    claims = grouped(reply, _mentions(reply, kinds), _joins)
    return [replace(claim, stance=_stance(reply, claim)) for claim in claims]


def _mentions(reply: ReplyText, kinds: tuple[str, ...]) -> Iterator[Mention]:
    """Verdicts with their negations: `not true` is one mention of false."""
    found = [
        Mention(*match.span(), match.lastgroup) for match in _VERDICT.finditer(reply.lower) if match.lastgroup in kinds
    ]
    for start, end, kind in at_both_ends(found):
        value = "true" if kind in _MEANS_TRUE else "false"
        for _ in range(2):
            before = reply.before(start).rpartition("\n")[2]
            if negation := NEGATES.search(before):
                start, value = start - len(before) + negation.start(), _OPPOSITE[value]
        # The 不对 of `正确。不对，是错误` takes a verdict back.
        takes_back = found[0].end <= start and end <= found[-1].start and RETRACTS.match(reply.lower, start)
        if not takes_back and _is_verdict(reply, start, end, kind):
            yield Mention(start, end, value)


def _is_verdict(reply: ReplyText, start: int, end: int, kind: str) -> bool:
    """`true north`, `the right answer`, `no legs` and `对于` judge nothing."""
    before = reply.before(start)
    closes = _CLOSES.match(reply.lower, end) is not None
    goes_on = _GOES_ON.match(reply.lower, end) is not None
    if kind in ("true", "false"):
        starts_sentence = start == 0 and _STARTS_ANEW.match(reply.text, end) is not None
        return closes or goes_on or starts_sentence or _NEGATION.match(reply.lower, start) is not None
    if kind in ("yes", "no"):
        # A longer wording, such as `disagree`, is a verdict wherever it stands.
        is_introduced = any(cue.search(before) for cue in (_OPENS, COMMITS, CONCLUDES)) or end - start > 4
        # `Yes they are` needs no comma, but `No doubt` is no verdict.
        opens_reply = start == 0 and (goes_on or kind == "yes") and reply.text.isascii()
        return is_introduced and (closes or opens_reply)
    is_introduced = any(cue.search(before) for cue in (_OPENS, COMMITS, _STATEMENT_IS, _IT_IS))
    is_introduced = is_introduced or (closes and _NEGATION.match(reply.lower, start) is not None)
    is_letter = end - start == 1 and reply.text[start].isascii()
    return bool((closes or goes_on) and (is_introduced or (not is_letter and reply.adds_nothing(start, end))))


def _joins(reply: ReplyText, claim: Claim, mention: Mention) -> bool:
    gap = reply.lower[claim.end : mention.start]
    if mention.value not in claim.values and _NEXT_LINE.fullmatch(gap):
        return _CLOSES.match(reply.lower, mention.end) is not None and reply.after(mention.end)[:1] != ","
    return is_listed(reply, claim, mention)


def _stance(reply: ReplyText, claim: Claim) -> Stance:
    before, after = reply.before(claim.start), reply.after(claim.end)
    if is_aside(reply, claim) or _ASKS_BACK.match(after):
        return Stance.ASIDE
    if COMMITS.search(before) or _STATEMENT_IS.search(before):
        return Stance.EXPLICIT
    if CONCLUDES.search(before):
        return Stance.CONCLUDED
    if _OPENS.search(before):
        return Stance.DIRECT
    if _THAT.match(after):
        return Stance.PLAIN
    return Stance.COMPUTED if _IT_IS.search(before) or reply.adds_nothing(claim.start, claim.end) else Stance.PLAIN


def _denies_statement(task: Task, reply: ReplyText) -> bool:
    """Whether the reply's first sentence is the statement with a negation put in."""
    claimed, said = statement(task.question), reply.sentence_after(0)
    if not _NEGATION.search(said) or _NEGATION.search(claimed):
        return False
    wanted = {token.key for token in phrase(claimed).content}
    return bool(wanted) and len(wanted & phrase(said).keys) >= 0.8 * len(wanted)


def verdict_of(answer: str) -> str | None:
    """`true` or `false`, for a gold answer that is written in any of the ways that a reply may be, in any language."""
    for lang in LANGUAGES:
        with reading(lang):
            claims = _claims(ReplyText(plain(answer), ""), ("true", "false", "right", "wrong", "yes", "no"))
        if len(values := values_of(claims)) == 1:
            return min(values)
    return None
