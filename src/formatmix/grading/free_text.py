"""Read whether a reply in free text gives the gold answer."""

from collections.abc import Iterator

from formatmix.grading import gold as finding
from formatmix.grading.claims import REFUSES, Claim, Mention, ReplyText, Stance, claims_of, standing, values_of
from formatmix.grading.conflicts import OTHER_MEMBERS, conflict, is_altered
from formatmix.grading.hedges import is_one_guess
from formatmix.grading.numbers import Closeness, answer_numbers, closeness_at, number_places
from formatmix.grading.proof import proves
from formatmix.grading.task import Grade, Task, objection
from formatmix.grading.yes_no import read_yes_or_no
from formatmix.matching import algebra
from formatmix.matching.dates import Date
from formatmix.matching.lexicon import Pattern
from formatmix.matching.phrases import Span, Text, phrase
from formatmix.matching.units import Quantity, amounts

PROVEN = Grade("correct", True, "gives the answer")
AMONG_OTHER_WORDS = Grade("correct", False, "gives the answer, among words that could matter")
NEARLY = Grade("correct", False, "gives nearly the answer, or its main part")
BY_VALUE = Grade("correct", False, "gives the answer's value")
NO_MATCH = Grade("incorrect", False, "does not give the answer")
_GOLD = "gold"
_DISTRACTOR = "distractor"
_OTHER = "other"
_LONGEST_RIVAL = 4

# A short answer that a reply states: `final answer: Toronto` anywhere, or `The capital is Sydney.` at its start.
_STATED = Pattern(
    r"""(?:⟦|<<commits>>|\A[^.。\n]{1,80}?<<links>>(?=[^.,;。\n]+[.。;\n]))[\s:]*+
    (?P<answer>[^\s.,;!?。⟧][^.,;!?。⟧\n]{0,30}+)(?![^.,;!?。⟧\n])"""
)
_NAMES_ANOTHER = Pattern(r"([^,.。(\n]+?)<<renames>>([^,.。\n]+)")


def expected_answer(task: Task) -> Text | None:
    """The gold answer of a task in free text, without a leading `x =`. Other tasks have none."""
    return finding.wordings(task.answer, phrase(task.question))[0] if task.is_free_text else None


def read_text(task: Task, reply: ReplyText) -> Grade | None:
    """The grade of the answer that the reply gives, or None where it only refuses or repeats the question."""
    golds = [text for answer in (task.answer, *task.aliases) for text in finding.wordings(answer, reply.question)]
    if golds[0].text.rstrip(".。") == reply.text.rstrip(".。"):
        return PROVEN
    distractors = [text for wrong in task.distractors for text in finding.wordings(wrong, reply.question)]
    if any(text.text.rstrip(".。") == reply.text.rstrip(".。") for text in distractors if text not in golds):
        return Grade("incorrect", True, "gives a wrong option")
    return (
        read_yes_or_no(golds[0], distractors, reply)
        or _read_equation(phrase(task.answer), golds[0], reply)
        or _read_mentions(golds, distractors, reply)
    )


def _read_equation(equation: Text, right_side: Text, reply: ReplyText) -> Grade | None:
    """Compare the reply's last equation with a gold one as a whole, since its terms may stand on either side."""
    if right_side.is_value or not algebra.is_equation(equation.text):
        return None
    given = list(algebra.equations(reply.text))
    if not given:
        return None
    if algebra.compare(equation.text, (given[-1][0],)) == ["equal"]:
        claims = claims_of(reply, [Mention(*given[-1].span(), _GOLD)])
        return _unsettled(reply, claims) or (PROVEN if proves(reply, None, given[-1].span()) else BY_VALUE)
    # For `y = 2x + 1`, the reply `f(x) = 2x + 1` can still match the right side alone.
    return Grade("incorrect", False, "gives another equation") if right_side.text == equation.text else None


def _read_mentions(golds: list[Text], distractors: list[Text], reply: ReplyText) -> Grade | None:
    """Find each place that names the gold answer or a rival, and see which of them the reply stands behind."""
    wrong = {span: text for text in distractors for span in finding.exact_places(text, reply)}
    wrong = {span: text for span, text in wrong.items() if not is_altered(text, reply, span)}
    by_value = {span: gold for gold in golds for span in _value_places(gold, distractors, reply)}
    exact = by_value | {span: gold for gold in golds for span in finding.exact_places(gold, reply)}
    found = exact or dict(_near_places(golds, reply, distractors, list(wrong)))

    mentions = [Mention(*span, _GOLD) for span, gold in found.items() if not is_altered(gold, reply, span)]
    rivals = [Mention(*span, _DISTRACTOR) for span in wrong]
    if mentions and golds[0].is_value and all(_says_more(reply, mention) for mention in mentions):
        # In `It takes 40 $5 bills`, the 5 is the question's own number, even if a wrong option has it too.
        rivals = [rival for rival in rivals if _says_more(reply, rival)]
    if mentions:
        rivals += _other_answers(golds[0], reply, mentions)
    claims = claims_of(reply, mentions + rivals)
    has_gold = _GOLD in values_of(claims)

    if not has_gold and _DISTRACTOR in values_of(standing(reply, claims)):
        is_proven = any(proves(reply, text, span) for span, text in wrong.items())
        return Grade("incorrect", is_proven, "gives a wrong option")
    if found and not mentions:
        return objection("incorrect", "adds a sign, a bound or a word that changes the answer")
    # A conflict with one wording of the answer does not count against a reply that gives another.
    cause = conflict(golds[0], reply)
    if cause and (not has_gold or all(conflict(gold, reply) for gold in found.values())):
        # Other members of a list may be synonyms, which a judge can tell.
        return Grade("incorrect", False, cause, is_objection=cause != OTHER_MEMBERS)
    if not has_gold:
        return _without_gold(golds, distractors, reply)
    if unsettled := _unsettled(reply, claims):
        return unsettled

    names_distractor = _DISTRACTOR in values_of(claims)
    if not names_distractor and any(_is_proven(golds, distractors, reply, span, gold) for span, gold in exact.items()):
        return PROVEN
    if by_value:
        return BY_VALUE
    return AMONG_OTHER_WORDS if exact else NEARLY


def _says_more(reply: ReplyText, mention: Mention) -> bool:
    return reply.says_more(reply.between(mention.start, mention.end))


def _value_places(gold: Text, distractors: list[Text], reply: ReplyText) -> list[Span]:
    """Where the reply gives the value of an answer that is a formula or is made of numbers."""
    if gold.is_formula or (gold.is_value and len(reply.tokens) < 12 and reply.keys & {"√", "π"}):
        return [span for span, verdict in finding.formula_places(gold, reply).items() if verdict != "other"]
    return [span for span in number_places(gold, distractors, reply) if finding.counts(gold, reply, span)]


def _near_places(
    golds: list[Text], reply: ReplyText, distractors: list[Text], wrong: list[Span]
) -> Iterator[tuple[Span, Text]]:
    rivals = {key for distractor in distractors for key in distractor.keys}
    for gold in golds:
        for start, end in finding.near_places(gold, reply, rivals):
            if not any(start < other_end and other_start < end for other_start, other_end in wrong):
                yield (start, end), gold


def _other_answers(gold: Text, reply: ReplyText, mentions: list[Mention]) -> Iterator[Mention]:
    """The answer's rivals: any short answer that the reply states, and every other number of the answer's kind."""
    for stated in _STATED.finditer(reply.lower):
        start, end = stated.span("answer")
        tokens = reply.between(start, end)
        is_gold = any(start < mention.end and mention.start < end for mention in mentions)
        if 0 < len(tokens) <= _LONGEST_RIVAL and all(map(reply.is_new, tokens)) and not is_gold:
            yield Mention(start, end, _OTHER)
    if not gold.is_value:
        return
    wanted = gold.core[0].value
    for key, start, end, value in filter(reply.is_given, reply.tokens):
        has_other_unit = isinstance(wanted, Quantity) and isinstance(value, Quantity) and not amounts(wanted, value)
        # The word `one` is a pronoun more often than a number.
        is_word_one = key == "1" and reply.text[start] != "1"
        if value and not has_other_unit and not is_word_one:
            yield Mention(start, end, _OTHER)


def _without_gold(golds: list[Text], distractors: list[Text], reply: ReplyText) -> Grade | None:
    new = [token for token in reply.tokens if reply.is_given(token)]
    if not new or REFUSES.search(reply.sentence_after(0)):
        return None
    is_numeric = all(gold.is_value or answer_numbers(gold, reply.question) for gold in golds)
    if not (golds[0].is_formula or (is_numeric and any(token.value for token in new))):
        return NO_MATCH
    span = new[0].start, new[0].end
    is_far = all(closeness_at(gold, distractors, reply, span) == Closeness.FAR for gold in golds)
    return Grade("incorrect", len(new) == 1 and is_far and proves(reply, None, span), "gives another value")


def _unsettled(reply: ReplyText, claims: list[Claim]) -> Grade | None:
    """The grade of a reply that names the answer and does not settle on it."""
    picks = standing(reply, claims)
    values = values_of(picks)
    named = [claim for claim in claims if _GOLD in claim.values and claim.stance >= Stance.PLAIN]
    if not named:
        return objection("incorrect", "denies the answer or sets it aside")
    if _GOLD not in values and _settles_on_another(reply, picks, named):
        return objection("incorrect", "names the answer but settles on another")
    golds = [claim for claim in picks if _GOLD in claim.values] or named
    if _DISTRACTOR in values and (_DISTRACTOR in golds[0].values | picks[0].values or golds[0].stance > Stance.PLAIN):
        return objection("incorrect", "also gives a wrong option")
    if all(_is_defined_as_another(reply, claim) for claim in named):
        return objection("incorrect", "uses the word but gives another answer")
    if all(is_one_guess(reply, claim, has_rival=_OTHER in claim.values) for claim in golds):
        return objection("no_answer", "offers several answers")
    return None


def _settles_on_another(reply: ReplyText, picks: list[Claim], named: list[Claim]) -> bool:
    """Whether the reply's firmest claim is a rival answer. It may also be just a detail beside the `named` gold one."""
    if not picks or picks[0].stance > Stance.DIRECT or _DISTRACTOR in values_of(picks):
        return True
    rival = picks[0]
    is_copied_from_question = not any(reply.says_more(reply.between(claim.start, claim.end)) for claim in named)
    if rival.stance == Stance.COMPUTED and is_copied_from_question:
        return True
    if rival.start < named[0].start:
        return rival.stance == Stance.DIRECT
    # The gold answer came first. It loses only if it was a step of a calculation.
    return all(claim.stance == Stance.COMPUTED for claim in named)


def _is_defined_as_another(reply: ReplyText, claim: Claim) -> bool:
    """`A mixture of two substances is called a compound`, where the question describes a mixture."""
    naming = _NAMES_ANOTHER.match(reply.lower, claim.end)
    described, name = (reply.between(*naming.span(part)) for part in (1, 2)) if naming else ([], [])
    return len(described) > 3 and not reply.says_more(described) and reply.says_more(name)


def _is_proven(golds: list[Text], distractors: list[Text], reply: ReplyText, span: Span, gold: Text) -> bool:
    if gold.is_formula:
        return finding.formula_places(gold, reply).get(span) == "equal" and proves(reply, None, span)
    # The alias `1788` does not prove `26 January 1788` where another says `18 January 1788`.
    is_other_date = golds[1:] and gold.key.isdecimal() and isinstance(reply.between(*span)[0].value, Date)
    is_equal = closeness_at(gold, distractors, reply, span) in (None, Closeness.EQUAL)
    return is_equal and not is_other_date and proves(reply, gold, span)
