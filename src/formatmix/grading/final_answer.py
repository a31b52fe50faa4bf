"""Find where a reply gives its final answer, so that its working and its afterthoughts cannot decide the grade.

Each function here gives a passage of the reply. None of them looks at what the gold answer is.
"""

import re
from collections.abc import Iterator, Sequence

from formatmix.core.text import identity
from formatmix.grading.claims import COMMITS, CORRECTS, ReplyText
from formatmix.matching.lexicon import Pattern
from formatmix.matching.markup import BOX_OPEN
from formatmix.matching.phrases import Span
from formatmix.matching.tokens import quantities

# GSM8K ends a solution with `#### 42`, and its few-shot prompts teach models `A: 42`.
_HASHES = re.compile(r"(?<!#)####(?!#)[ \t]*(?P<answer>\S[^\n]*)")
_LETTER_A = re.compile(r"(?m)^[ \t*]{0,4}A ?:[ \t*]*(?P<answer>\S[^\n]*)")
_LETTER_B = re.compile(r"\bB ?:")
# `42` or `$1,200`, but not the heading `1. Set up`.
_NUMBER = re.compile(r"[-*$€£¥\\ ]{0,4}\.?\d(?!\d?[.):] \D)")
_ONE_LETTER = re.compile(r"\(?[A-Z](?:[.)]|\s*\Z)")
# A box, or a label such as `Final answer:` or `【答案】` at the start of a sentence.
_MARKER = Pattern(rf"(?m){BOX_OPEN}|(?:^|(?<=[.!?]\ )|(?<=。))[【\[]?<<answer_label>>(?:[】\]]|\ ?:|$)")
_RESULT = re.compile(r"[=≈] ?[$€£¥]?-?\.?\d")
_CHECKS = Pattern(r"\W*<<checks>>")
_HYPOTHETICAL = Pattern("<<hypothetical>>")
_SENTENCE = re.compile(r"\S(?:[^.!?。\n]|[.!?](?!\s))*+[.!?。]?")
_COMMITMENT = Pattern(f"<<commits>>|{BOX_OPEN}")
_MOST_MARKERS = 3
_SHORT_OPENING = 30


def with_tagged_answers(text: str, options: Sequence[str], *, cut_off: bool) -> str:
    """Write `#### 42` and `A: 42` as answer tags. This comes before `plain`, which would take `####` for a heading."""

    def after_hashes(marker: re.Match[str]) -> str:
        # A heading has text under it, and seldom comes alone.
        ends_reply = marker.end() == len(text) and not cut_off and text.count("####") == 1
        return _tagged(marker) if ends_reply or _NUMBER.match(marker["answer"]) else marker[0]

    def after_letter_a(marker: re.Match[str]) -> str:
        # Where there is an option A, only a letter or an option's text shows that `A:` is not that option's label.
        names_option = _ONE_LETTER.match(marker["answer"]) or identity(marker["answer"]) in map(identity, options)
        return _tagged(marker) if names_option or not options else marker[0]

    tagged = _HASHES.sub(after_hashes, text)
    is_list_of_options = _LETTER_B.search(tagged)
    return tagged if is_list_of_options else _LETTER_A.sub(after_letter_a, tagged)


def _tagged(marker: re.Match[str]) -> str:
    return f"\n<answer>{marker['answer'].strip()}</answer>"


def marked_passages(reply: ReplyText) -> Iterator[ReplyText]:
    """The reply from each sentence that marks an answer to its end, the last such sentence first.

    What follows the marker stays, because it may take the answer back.
    """
    markers = [marker.start() for marker in _MARKER.finditer(reply.lower)]
    starts = [start for start, end in _sentences(reply) if any(start <= marker < end for marker in markers)]
    for start in reversed(starts[-_MOST_MARKERS:]):
        yield reply.part(reply.text[start:])


def last_step(reply: ReplyText) -> ReplyText | None:
    """A worked solution from its last result to its end, without any check of that result.

    Gives None for a reply that calculates nothing, or that states its answer and then explains it.
    """
    steps = [span for span in _sentences(reply) if not _CHECKS.match(reply.lower, span[0])]
    results = [result for span in steps for result in _RESULT.finditer(reply.text, *span)]
    last: int | None
    if results:
        # In `= 2/3 ≈ 0.7` the exact value is the result.
        is_rounding = results[-1][0].startswith("≈") and len(results) > 1
        last = results[-2 if is_rounding else -1].start()
    else:
        last = _last_step_in_words(reply, steps)
    if last is None or _answers_before_working(reply, steps[0], results, last):
        return None
    return reply.part("\n".join(reply.text[max(start, last) : end] for start, end in steps if end > last))


def _last_step_in_words(reply: ReplyText, steps: list[Span]) -> int | None:
    """Where the last of several sentences with a new number begins, if the question gives numbers to work with."""
    if len(quantities(reply.question.tokens)) < 2:
        return None
    starts = [span[0] for span in steps if quantities([*filter(reply.is_new, reply.between(*span))])]
    return starts[-1] if len(starts) > 1 else None


def _answers_before_working(reply: ReplyText, opening: Span, results: list[re.Match[str]], last: int) -> bool:
    numbers = [token for token in reply.between(0, last) if token.value]
    for number in numbers:
        # In `the answer is 6 × 7 = 42`, the 6 only begins a calculation.
        if COMMITS.search(reply.before(number.start)) and "=" not in reply.sentence_after(number.end):
            return True
    first = next(filter(reply.is_new, numbers), None)
    if first is None or first.end > opening[1] or reply.text.startswith("1. "):
        return False
    is_in_calculation = "=" in reply.lower[: first.end] + reply.sentence_after(first.end).partition(",")[0]
    if is_in_calculation:
        return False
    # A number that opens the reply is its answer if the working arrives at it later.
    if any(token.key == first.key for result in results for token in reply.between(*result.span())):
        return True
    # So is one that is put into the question's own words, unless the reply goes on to calculate with it.
    is_used_again = any(token.key == first.key for token in reply.between(first.end, len(reply.text)))
    is_direct = reply.adds_nothing(first.start, first.end) and not reply.says_more(reply.between(0, first.start))
    return is_direct and not is_used_again


def without_afterthoughts(reply: ReplyText) -> ReplyText | None:
    """The reply without the sentences that follow its answer and speak of another question or another person's answer.

    Gives None where there are none. Before an answer, a sentence with `if` is part of the working.
    """
    kept, position = [], 0
    for start, end in _sentences(reply):
        if start and _HYPOTHETICAL.search(reply.lower[start:end]) and _follows_answer(reply, start):
            kept.append(reply.text[position:start])
            position = end
    if not kept or CORRECTS.search(reply.lower):
        return None
    return reply.part("".join([*kept, reply.text[position:]]).strip())


def _follows_answer(reply: ReplyText, position: int) -> bool:
    has_committed = _COMMITMENT.search(reply.lower, 0, position) is not None
    return has_committed or reply.index(position) <= _SHORT_OPENING


def _sentences(reply: ReplyText) -> list[Span]:
    return [sentence.span() for sentence in _SENTENCE.finditer(reply.text)]
