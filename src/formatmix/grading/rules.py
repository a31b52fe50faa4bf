"""Grade a reply by rules: take off its reasoning, markup and echoes, then read it as its format asks."""

from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path

from formatmix.formats import FORMATS, ReplyKind
from formatmix.grading.choice import read_choice
from formatmix.grading.claims import Reply
from formatmix.grading.echo import own_words
from formatmix.grading.free_text import gave_an_answer, read_text
from formatmix.grading.reasoning import final_text
from formatmix.grading.task import Grade, Task
from formatmix.grading.truth import read_truth
from formatmix.hashing import digest, file_digest
from formatmix.matching.lexicon import pattern
from formatmix.matching.markup import plain

__all__ = ["Grade", "Task", "grade_by_rules", "rules_version"]

_READERS: dict[ReplyKind, Callable[[Task, Reply], Grade | None]] = {
    "choice": read_choice,
    "truth": read_truth,
    "text": read_text,
}
_NOTHING_READ: dict[ReplyKind, str] = {
    "choice": "picks no option",
    "truth": "says neither true nor false",
    "text": "gives no answer",
}
_COMMITS = pattern(r"<<commits>>|\\boxed")
_END = 2000
_AROUND = 200
_SOURCES = (
    "grading/*.py",
    "matching/*.py",
    "matching/languages/*.toml",
    "formats/wordings/*.toml",
)


def grade_by_rules(task: Task, response: str, *, cut_off: bool = False) -> Grade:
    """`cut_off` says that the reply ended at the token limit."""
    final = final_text(response)
    if final is None:
        return Grade("truncated", True, "the reasoning never ends")
    kind = FORMATS[task.format].reply
    text = plain(_abridged(final, task.answer if kind == "text" else ""))
    reply = Reply(own_words(text, task.question, cut_off=cut_off), task.question)
    grade = _READERS[kind](task, reply) if reply.text else None
    if cut_off and (grade is None or _is_unfinished(kind, grade, reply)):
        return Grade("truncated", grade is None and _says_nothing(reply), "cut off before an answer")
    if grade:
        return grade
    if not text:
        return Grade("no_answer", True, "the reply is empty")
    if reply.refuses:
        return Grade("no_answer", len(reply.tokens) <= 15, "declines to answer")
    if _says_nothing(reply):
        return Grade("no_answer", True, _NOTHING_READ[kind] if reply.text == text else "only repeats the prompt")
    return Grade("no_answer", False, _NOTHING_READ[kind])


def _abridged(text: str, gold: str) -> str:
    """Of a very long reply: both ends, and between them the last commitment and the first mention of the answer."""
    if len(text) <= 3 * _END:
        return text
    middle = text[_END - _AROUND : -_END + _AROUND].lower()
    places = {middle.find(gold.lower()), *(cue.start() for cue in deque(_COMMITS.finditer(middle), maxlen=1))}
    starts = sorted(_END - _AROUND + place for place in places if place > 0)
    passages = [text[start - _AROUND : start + _AROUND] for start in starts]
    return "\n…\n".join([text[:_END], *passages, text[-_END:]])


def _says_nothing(reply: Reply) -> bool:
    return not reply.says_more(reply.tokens)


def _is_unfinished(kind: ReplyKind, grade: Grade, reply: Reply) -> bool:
    """Free text that lacks the answer may have been on its way to it."""
    return kind == "text" and grade.outcome == "incorrect" and not grade.sure and not gave_an_answer(reply)


@cache
def rules_version() -> str:
    """A hash of the grader's code and word lists, so that any change to them makes a new grader."""
    package = Path(__file__).parents[1]
    paths = sorted(path for sources in _SOURCES for path in package.glob(sources))
    return digest([file_digest(path) for path in paths])[:12]
