"""Read whether a reply in free text gives the gold answer."""

import re
from collections.abc import Iterator
from dataclasses import replace

from formatmix.grading.claims import (
    COMMITS,
    REFUSES,
    Claim,
    Mention,
    Reply,
    Stance,
    grouped,
    longest,
    standing,
    values_of,
    weighed,
)
from formatmix.grading.gold import exact_places, is_value, near_places, wordings
from formatmix.grading.hedges import is_one_guess
from formatmix.grading.task import Grade, Task
from formatmix.matching.lexicon import pattern
from formatmix.matching.markup import BOX_OPEN
from formatmix.matching.phrases import Span, Text
from formatmix.matching.tokens import FUNCTION_WORDS

_GOLD, _DISTRACTOR, _OTHER = "gold", "distractor", "other"

_PREAMBLE = pattern("<<preamble>>")
_STATES = pattern(r"[^.。\n]{1,80}?<<links>>(?P<answer>[^.,;。\n]{1,30})(?:\.\ |[。;\n])\s*")
_NAMES_ANOTHER = pattern(r"[^,]+?(?P<cue><<renames>>)[^,]+")
_IN_SERIES = pattern(r"(?:,\ \w+(?:\ \w+)?,\ |\ ?)<<also>>|、")
_BEGINS_ANSWER = pattern(
    rf"(?:{BOX_OPEN}|<<commits>>)[\s:]*+(?P<answer>[^\s.,;!?。⟧][^.,;!?。⟧\n]{{0,30}}+)(?![^.,;!?。⟧\n])"
)
_OPERATOR_BEFORE = re.compile(r"(?:[+×*/^]|\d ?[-x]) ?\Z")
_OPERATOR_AFTER = re.compile(r" ?(?:[+×*^]|[-/x] ?\d)")
_FINISHED_CLAUSE = re.compile(r"[^.,;!?。\n]++[.,;!?。\n]")
_FOOTNOTE = re.compile(r"(?:(?<= in )|(?<=\d, )|(?<=[a-z]{3} )(?<!is ))((?:1[5-9]|20)\d\d)[1-9]{1,3}(?=[.,] |\.\Z)")
_ASKS_WHEN = pattern("<<asks_when>>")
_SHORT_REPLY = 5


def read_text(task: Task, reply: Reply) -> Grade | None:
    """The grade of the answer that the reply gives, or None where it only refuses or repeats the question."""
    golds = [text for answer in (task.answer, *task.aliases) for text in wordings(answer, reply.question)]
    if golds[0].text.rstrip(".。") == reply.text.rstrip(".。"):
        return Grade("correct", True, "gives the answer")
    reply = _without_footnotes(reply)
    distractors = [text for distractor in task.distractors for text in wordings(distractor, reply.question)]
    wrong = [Mention(*span, _DISTRACTOR) for text in distractors for span in _places(text, reply)]
    # A distractor may differ from the answer only in case, as CO does from Co.
    only_wrong = {text.text for text in distractors} - {text.text for text in golds}
    right = [span for gold in golds for span in _places(gold, reply) if reply.text[slice(*span)] not in only_wrong]
    exact = longest([*(Mention(*span, _GOLD) for span in right), *wrong])
    is_exact = any(mention.value == _GOLD for mention in exact)
    near = [] if is_exact else _near_mentions(golds, distractors, reply, exact)
    if not is_exact and not near:
        return _without_gold(golds, reply, weighed(reply, grouped(reply, exact)))
    mentions = longest([*exact, *near, *_other_values(golds, reply)])
    claims = [_as_operand(reply, claim) for claim in weighed(reply, grouped(reply, mentions))]
    return _with_gold(reply, _with_other_answers(reply, claims), is_exact)


def gave_an_answer(reply: Reply) -> bool:
    """Whether a reply that was cut off had finished a clause that could be an answer."""
    for clause in _FINISHED_CLAUSE.finditer(reply.lower):
        tokens = reply.tokens[reply.index(clause.start()) : reply.index(clause.end())]
        if reply.says_more(tokens) and not clause[0].endswith("?"):
            return not _PREAMBLE.search(clause[0])
    return False


def _without_footnotes(reply: Reply) -> Reply:
    """A footnote's number that has run into the year before it, as in `founded in 19664.`, is no part of it."""
    text = _FOOTNOTE.sub(r"\1", reply.text)
    is_needed = text != reply.text and _ASKS_WHEN.search(reply.question.text.lower())
    return Reply(text, reply.question.text) if is_needed else reply


def _places(answer: Text, reply: Reply) -> Iterator[Span]:
    """Where the reply says the answer. `one` and `a` are everywhere, so they count only where they answer."""
    is_slight = len(answer.core) == 1 and (answer.core[0].key in FUNCTION_WORDS or answer.core[0].key == "1")
    for start, end in exact_places(answer, reply):
        counts = not is_slight or reply.text[start].isdecimal() or _answers(reply, start, end)
        if counts and not _repeats_question(reply, start, end):
            yield start, end


def _repeats_question(reply: Reply, start: int, end: int) -> bool:
    """Whether the span and the word before it are copied from the question."""
    first = reply.index(start)
    previous = reply.neighbor(first, -1) if first < len(reply.tokens) else None
    if previous is None or previous.key in ("the", "is") or reply.tokens[first].key not in reply.question.keys:
        return False
    return reply.lower[previous.start : end] in reply.question.text.lower()


def _answers(reply: Reply, start: int, end: int) -> bool:
    following = reply.neighbor(reply.index(end) - 1, 1)
    counts_what_is_asked = following and following.key in reply.question.keys - FUNCTION_WORDS
    return bool(reply.adds_nothing(start, end) or counts_what_is_asked or COMMITS.search(reply.before(start)))


def _near_mentions(golds: list[Text], distractors: list[Text], reply: Reply, wrong: list[Mention]) -> list[Mention]:
    rivals = frozenset(key for distractor in distractors for key in distractor.keys)
    spans = (span for gold in golds for span in near_places(gold, reply, rivals))
    return [
        Mention(start, end, _GOLD)
        for start, end in spans
        if not any(start < mention.end and mention.start < end for mention in wrong)
    ]


def _other_values(golds: list[Text], reply: Reply) -> Iterator[Mention]:
    """Where the answer is a number, every number that the question did not give is a rival."""
    if is_value(golds[0]):
        for token in reply.tokens:
            if token.value and reply.is_new(token) and (token.key != "1" or reply.text[token.start] == "1"):
                yield Mention(token.start, token.end, _OTHER)


def _as_operand(reply: Reply, claim: Claim) -> Claim:
    """The 54 of `54 + 2 = 56` is no answer."""
    is_number = reply.text[claim.start].isdecimal() and reply.text[claim.end - 1].isdecimal()
    in_sum = is_number and (
        _OPERATOR_BEFORE.search(reply.before(claim.start)) or _OPERATOR_AFTER.match(reply.after(claim.end))
    )
    is_working = in_sum and "=" in reply.sentence_after(claim.end)
    return replace(claim, stance=Stance.ASIDE) if is_working else claim


def _with_other_answers(reply: Reply, claims: list[Claim]) -> list[Claim]:
    """Add the last short `final answer: …`, if it names nothing that we know."""
    found = list(_BEGINS_ANSWER.finditer(reply.lower, max(len(reply.lower) - 500, 0)))
    if not found or (start := found[-1].start("answer")) < claims[-1].end:
        return claims
    tokens = reply.tokens[reply.index(start) : reply.index(found[-1].end())]
    if len(tokens) > 4 or not tokens or not reply.is_new(tokens[-1]):
        return claims
    return claims + weighed(reply, [Claim(start, found[-1].end(), frozenset({_OTHER}))])


def _without_gold(golds: list[Text], reply: Reply, claims: list[Claim]) -> Grade | None:
    if picks := standing(reply, claims):
        return Grade("incorrect", picks[0].stance >= Stance.DIRECT, "gives a wrong option")
    new = [token for token in reply.tokens if reply.is_new(token)]
    if not new or REFUSES.search(reply.sentence_after(0)):
        return None
    if all(map(is_value, golds)) and any(token.value for token in new):
        return Grade("incorrect", len(new) == 1, "gives another value")
    return Grade("incorrect", False, "does not give the answer")


def _with_gold(reply: Reply, claims: list[Claim], is_exact: bool) -> Grade:
    picks = standing(reply, claims)
    values = values_of(picks)
    if _GOLD not in values:
        if not any(_GOLD in claim.values and claim.stance >= Stance.PLAIN for claim in claims):
            return Grade("incorrect", _DISTRACTOR in values, "denies the answer or sets it aside")
        if values != {_OTHER} or picks[0].stance > Stance.DIRECT or _is_only_working(claims, picks):
            return Grade("incorrect", False, "names the answer but settles on another")
        picks = [claim for claim in claims if _GOLD in claim.values and claim.stance >= Stance.PLAIN]
    gold = next(claim for claim in picks if _GOLD in claim.values)
    if _DISTRACTOR in values and (_DISTRACTOR in gold.values | picks[0].values or gold.stance > Stance.PLAIN):
        return Grade("incorrect", _DISTRACTOR in gold.values, "also gives a wrong option")
    if gold.stance == Stance.PLAIN and _follows_another_answer(reply, gold):
        return Grade("incorrect", False, "names the answer only after giving another")
    if all(_is_part_of_a_definition(reply, claim) for claim in claims if _GOLD in claim.values):
        return Grade("incorrect", False, "uses the word but gives another answer")
    if all(is_one_guess(reply, claim, has_rival=_OTHER in claim.values) for claim in picks if _GOLD in claim.values):
        return Grade("no_answer", False, "offers several answers")
    if not is_exact:
        return Grade("correct", False, "gives nearly the answer, or its main part")
    return Grade("correct", _is_beyond_doubt(reply, gold, claims), "gives the answer")


def _follows_another_answer(reply: Reply, gold: Claim) -> bool:
    """`The capital is Sydney. Canberra is smaller.`"""
    first = _STATES.fullmatch(reply.lower, 0, gold.start)
    if not first:
        return False
    start, end = first.span("answer")
    answer = reply.tokens[reply.index(start) : reply.index(end)]
    return bool(answer) and all(map(reply.is_new, answer)) and reply.adds_nothing(start, end)


def _is_part_of_a_definition(reply: Reply, gold: Claim) -> bool:
    """`A mixture of two substances is called a compound`, where the question describes a mixture."""
    naming = _NAMES_ANOTHER.fullmatch(reply.lower, gold.end, gold.end + len(reply.sentence_after(gold.end)))
    if not naming:
        return False
    described = reply.tokens[reply.index(gold.end) : reply.index(naming.start("cue"))]
    named = reply.tokens[reply.index(naming.end("cue")) : reply.index(naming.end())]
    return len(described) > 3 and not reply.says_more(described) and reply.says_more(named)


def _is_only_working(claims: list[Claim], picks: list[Claim]) -> bool:
    """Whether the answer turns up only as a step on the way to another result."""
    golds = [claim for claim in claims if _GOLD in claim.values]
    if picks[0].stance == Stance.DIRECT and picks[0].start < golds[0].start:
        return True
    return all(claim.stance == Stance.COMPUTED and claim.start < picks[0].start for claim in golds)


def _is_beyond_doubt(reply: Reply, gold: Claim, claims: list[Claim]) -> bool:
    rivals = [claim for claim in claims if claim.stance >= Stance.PLAIN and claim.values != {_GOLD}]
    if any(_DISTRACTOR in claim.values or claim.stance >= gold.stance for claim in rivals):
        return False
    if _IN_SERIES.match(reply.lower, gold.end):
        return False
    first, last = reply.index(gold.start), reply.index(gold.end) - 1
    if not reply.says_more(reply.tokens[first : last + 1]):
        return False
    return not any(_may_lengthen(reply, index, step) for index, step in ((first, -1), (last, 1)))


def _may_lengthen(reply: Reply, index: int, step: int) -> bool:
    """Whether the next word may make another name of the answer: `carbon fibre`, `West Virginia`."""
    own, beside = reply.tokens[index], reply.neighbor(index, step)
    if beside is None or not reply.is_new(beside):
        return False
    is_same_case = reply.text[own.start].isupper() == reply.text[beside.start].isupper()
    return len(reply.tokens) <= _SHORT_REPLY or (is_same_case and not own.value)
