"""Read numbers as an examiner does: rounded or nearly right will do, unless a wrong option is about as near."""

import math
from collections.abc import Sequence
from enum import IntEnum

from formatmix.grading.claims import ReplyText
from formatmix.grading.gold import with_asked_unit
from formatmix.matching.lexicon import Pattern
from formatmix.matching.phrases import Span, Text
from formatmix.matching.tokens import AND, Token, quantities
from formatmix.matching.units import Quantity, amounts, equal

_ASKS_COUNT = Pattern("<<asks_count>>")
_ASKS_WHEN = Pattern("<<asks_when>>")
_ASKS_ORDER = Pattern("<<asks_order>>")
# Relative errors. One just over 1% passes for a rounding, and one over 10% is plainly another number.
_NEAR = 0.011
_FAR = 0.1
# A near number must be this many times nearer the gold one than any distractor's.
_MUCH_NEARER = 3
_SECONDS_IN_A_YEAR = 3e7


class Closeness(IntEnum):
    FAR = 0
    DOUBTFUL = 1  # Wrong, but by a sign, a unit or a rounding that a person might forgive.
    NEAR = 2
    EQUAL = 3  # The same, or the same with more digits.


def closeness(gold: Quantity, given: Quantity, question: Text, wrong: Sequence[Quantity]) -> Closeness:
    """How well a number gives the gold one. `wrong` holds the numbers of the distractors."""
    if equal(gold, given):
        return Closeness.EQUAL
    value = min(amounts(gold, given), key=lambda amount: abs(amount - gold.value), default=math.nan)
    # A relative error means nothing for a zero, or for a unit of another kind.
    product = gold.value * value
    if product == 0 or not math.isfinite(product):
        return Closeness.DOUBTFUL
    asked = quantities(question.tokens)
    is_measurement = any(number.is_measured for number in asked)
    if _is_year_or_count(gold, given, question.text.lower(), is_measurement):
        return Closeness.FAR

    error = abs(value - gold.value)
    rivals = [other for number in wrong for other in amounts(gold, number) if not math.isclose(other, gold.value)]
    distance_to_rival = min((abs(value - other) for other in rivals), default=math.inf)
    is_near = error <= _NEAR * abs(gold.value)
    # Halves round away from zero: 2.5 rounds to 3, and 3.5 does not.
    half_step = gold.step * (0.500001 if abs(value) < abs(gold.value) else 0.499999)
    rounds_to_gold = error <= half_step < distance_to_rival
    if rounds_to_gold and (is_near or given.step):
        return Closeness.EQUAL if is_near else Closeness.NEAR
    # Whole numbers alone give an exact result: 12501 for 125 × 100 is a slip and no rounding.
    may_vary = is_measurement or gold.is_measured or given.is_measured or (wrong and len(asked) < 2)
    if is_near and may_vary and distance_to_rival >= _MUCH_NEARER * error:
        return Closeness.NEAR

    # The same digits with another sign or power of ten may be the answer in a unit that goes unsaid.
    shift = math.log10(abs(value)) - math.log10(abs(gold.value))
    has_same_digits = abs(shift - round(shift)) < _NEAR
    units_settle_it = gold.unit and given.unit and product > 0
    is_not_far = error <= max(_FAR * abs(gold.value), given.step / 2)
    return Closeness.DOUBTFUL if is_not_far or (has_same_digits and not units_settle_it) else Closeness.FAR


def _is_year_or_count(gold: Quantity, given: Quantity, asked: str, is_measurement: bool) -> bool:
    """Whether the gold number is of a kind for which one more or less is simply wrong."""
    if not gold.value.is_integer() or gold.step > 1:
        return False
    if _ASKS_COUNT.search(asked):
        return not (gold.unit and is_measurement)
    if gold.unit and gold.unit.factor <= _SECONDS_IN_A_YEAR:
        return gold.unit.dimension in ("BC", "AD")
    looks_like_a_year = 1000 <= gold.value <= 2100 and given.value.is_integer()
    return looks_like_a_year or (_ASKS_WHEN.search(asked) is not None and not is_measurement)


def answer_numbers(answer: Text, question: Text) -> list[Quantity]:
    """The numbers of an answer that is mostly numbers, as `8.5 m/s, upward` is and `Apollo 11` is not."""
    numbers = quantities(with_asked_unit(answer, question))
    words = sum(not token.value and token.key not in question.keys for token in answer.content) if numbers else 0
    is_numeric = answer.is_value or len(numbers) > 1 or any(number.is_measured for number in numbers)
    return numbers if is_numeric and words <= 4 * len(numbers) and not answer.keys & {"^", "√"} else []


def closeness_at(gold: Text, distractors: list[Text], reply: ReplyText, span: Span) -> Closeness | None:
    """How well a span gives a gold answer that is one number; None for any other answer."""
    wanted, given = answer_numbers(gold, reply.question), quantities(reply.between(*span))
    wrong = [number for text in distractors for number in quantities(text.core)[:1]]
    return closeness(wanted[0], given[0], reply.question, wrong) if gold.is_value and wanted and given else None


def number_places(gold: Text, distractors: list[Text], reply: ReplyText) -> list[Span]:
    """Each place where the reply gives the answer's number, or the stretch in which it gives all of several."""
    numbers, wrong = answer_numbers(gold, reply.question), [quantities(text.core) for text in distractors]
    # Numbers that only their places tell apart, as in `3:2`, must come in order.
    is_set = not AND.isdisjoint(gold.keys) and not _ASKS_ORDER.search(reply.question.text.lower())
    is_ordered = len({number.unit for number in numbers}) == 1 and not is_set
    chosen: list[Token] = []
    for at, number in enumerate(numbers):
        rivals = [theirs[at] for theirs in wrong if len(theirs) == len(numbers)]
        found = [
            token
            for token in reply.tokens[reply.index(chosen[-1].end) if chosen and is_ordered else 0 :]
            if isinstance(token.value, Quantity) and token not in chosen
            if closeness(number, token.value, reply.question, rivals) >= Closeness.NEAR
        ]
        if len(numbers) == 1 or not found:
            return [(token.start, token.end) for token in found]
        chosen.append(found[0])
    return [(min(token.start for token in chosen), max(token.end for token in chosen))] if chosen else []
