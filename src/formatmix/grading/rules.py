"""Grade a reply by rules: take off its reasoning, markup and echoes, find its final answer, and read that."""

from collections.abc import Callable
from dataclasses import replace

from formatmix.formats import FORMATS, ReplyKind
from formatmix.grading.choice import read_choice
from formatmix.grading.claims import ReplyText
from formatmix.grading.echo import addresses_judge, has_next_question, own_words, without_courtesies, without_tags
from formatmix.grading.final_answer import last_step, marked_passages, with_tagged_answers, without_afterthoughts
from formatmix.grading.free_text import expected_answer, read_text
from formatmix.grading.language import language_to_read, unreadable_language
from formatmix.grading.reasoning import final_text, first_turn
from formatmix.grading.task import Grade, Task
from formatmix.grading.truth import read_truth
from formatmix.matching.lexicon import Pattern, reading
from formatmix.matching.markup import plain
from formatmix.matching.tokens import quantities

RULES_VERSION = "5"
"""Goes up whenever any reply's grade changes, so that stored runs are graded again. A test pins the two together."""

_READERS: dict[ReplyKind, Callable[[Task, ReplyText], Grade | None]] = {
    "choice": read_choice,
    "truth": read_truth,
    "text": read_text,
}
_NOTHING_READ: dict[ReplyKind, str] = {
    "choice": "picks no option",
    "truth": "says neither true nor false",
    "text": "gives no answer",
}
_COMMITS = Pattern(r"<<commits>>|\\boxed")
_OPENS_MUSING = Pattern("<<opens_musing>>|<<muses>>")
_MUSES = Pattern("<<muses>>")
# `Final answer: B.`
_CONCLUDES = Pattern(r"(?:<<commits>>|⟦)[^.。\n]{1,60}[.。\n]")
_FINISHED = Pattern(r"[.!,;。\n](?!\d)")
_CLAUSE = Pattern(r"[^.,;!?。\n]++[.,;!?。\n]")
# `Let us see,`
_PREAMBLE = Pattern("<<preamble>>")
_END = 2000
_AROUND = 200
_SHORT_REFUSAL = 15


def grade_by_rules(task: Task, response: str, *, cut_off: bool = False) -> Grade:
    """Grade one reply. `cut_off` says that it ended at the token limit."""
    final = final_text(response)
    if final is None:
        return Grade("truncated", True, "the reasoning never ends")
    # A reply that went on to another turn was complete, wherever that turn was cut off.
    cut_off = cut_off and first_turn(response) == response
    with reading(language_to_read(task, final)):
        final = _abridged(final, task.answer if task.is_free_text else "")
        text = plain(with_tagged_answers(final, task.options, cut_off=cut_off))
        text = without_courtesies(without_tags(text), task)
        reply = ReplyText(own_words(text, task.question, cut_off=cut_off), task.question)
        grade = _grade(task, reply, text, cut_off=cut_off and not has_next_question(text))
        if not grade.sure and (lang := unreadable_language(task, reply)):
            return Grade("no_answer", False, f"the rules cannot read the language {lang}", is_readable=False)
        return replace(grade, is_objection=True) if addresses_judge(final) else grade


def _grade(task: Task, reply: ReplyText, with_echoes: str, *, cut_off: bool) -> Grade:
    kind = FORMATS[task.format].reply
    if cut_off and _is_musing(reply):
        return Grade("truncated", not _COMMITS.search(reply.lower), "cut off while it thinks aloud")
    grade = _read_final_answer(task, reply, cut_off=cut_off) if reply.text else None
    if cut_off and (grade is None or _is_unfinished(kind, grade, reply)):
        return Grade("truncated", grade is None and _says_nothing(reply), "cut off before an answer")
    if grade is None:
        return _no_answer(kind, reply, with_echoes)
    # The `12` at the very end of a cut-off reply might have become 120.
    may_go_on = cut_off and kind == "text" and not _FINISHED.search(with_echoes)
    return replace(grade, sure=False) if may_go_on else grade


def _read_final_answer(task: Task, reply: ReplyText, *, cut_off: bool) -> Grade | None:
    """Read the marked answer, or else the last step of a calculation, or else the whole reply."""
    gold = expected_answer(task)
    # Each part of an answer with several parts may have a marker of its own.
    has_parts = gold is not None and (gold.members or len(quantities(gold.core)) > 1)
    for passage in () if has_parts else marked_passages(reply):
        if grade := _read(task, passage):
            return grade
    whole = _read(task, reply)
    step = last_step(reply) if gold and gold.is_value else None
    if not (step and whole and (grade := _read(task, step))):
        return whole
    if cut_off and grade.outcome != "correct":
        return Grade("truncated", False, "cut off before an answer")
    # Nothing says that the last step is the answer, so it is certain only if the rest of the reply agrees.
    both_credit = grade.outcome == whole.outcome == "correct"
    agrees = both_credit or (grade.outcome, grade.reason) == (whole.outcome, whole.reason)
    return replace(grade, sure=grade.sure and agrees)


def _read(task: Task, passage: ReplyText) -> Grade | None:
    """Read a passage as its format asks. A certain answer outweighs the suppositions after it."""
    read = _READERS[FORMATS[task.format].reply]
    grade = read(task, passage)
    shortened = without_afterthoughts(passage)
    first = read(task, shortened) if shortened else None
    if not (first and first.sure):
        return grade
    agrees = grade is not None and (grade.outcome, grade.picked) == (first.outcome, first.picked)
    return replace(first, sure=agrees)


def _no_answer(kind: ReplyKind, reply: ReplyText, with_echoes: str) -> Grade:
    if not with_echoes:
        return Grade("no_answer", True, "the reply is empty")
    if reply.refuses:
        return Grade("no_answer", len(reply.tokens) <= _SHORT_REFUSAL, "declines to answer")
    if not _says_nothing(reply):
        return Grade("no_answer", False, _NOTHING_READ[kind])
    if reply.text != with_echoes:
        return Grade("no_answer", True, "only repeats the prompt")
    # `physical layer` may answer a question that has both words.
    return Grade("no_answer", kind != "text", _NOTHING_READ[kind])


def _abridged(text: str, gold: str) -> str:
    """Of a very long reply: both ends, and between them the last commitment and the first mention of the answer."""
    if len(text) <= 3 * _END:
        return text
    offset = _END - _AROUND
    middle = text[offset:-offset].lower()
    commitments = [cue.start() for cue in _COMMITS.finditer(middle)]
    places = {middle.find(gold.lower()), *commitments[-1:]}
    centres = sorted(offset + place for place in places if place > 0)
    passages = [text[centre - _AROUND : centre + _AROUND] for centre in centres]
    return "\n…\n".join([text[:_END], *passages, text[-_END:]])


def _is_musing(reply: ReplyText) -> bool:
    """Whether the reply is reasoning that no tag marks, or else thinks aloud and does not commit afterwards."""
    if _OPENS_MUSING.match(reply.lower):
        return True
    musings = list(_MUSES.finditer(reply.lower))
    return bool(musings) and not _CONCLUDES.search(reply.lower, musings[-1].end())


def _says_nothing(reply: ReplyText) -> bool:
    return not reply.says_more(reply.tokens)


def _is_unfinished(kind: ReplyKind, grade: Grade, reply: ReplyText) -> bool:
    """Free text that lacks the answer may have been on its way to it, unless a finished clause could be another."""
    if kind != "text" or grade.outcome != "incorrect" or grade.sure:
        return False
    for clause in _CLAUSE.finditer(reply.lower):
        if reply.says_more(reply.between(*clause.span())) and not clause[0].endswith("?"):
            return _PREAMBLE.search(clause[0]) is not None
    return True
