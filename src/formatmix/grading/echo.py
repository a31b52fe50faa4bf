"""Remove from a reply what is not the model's answer to this question."""

import re
from collections.abc import Iterable, Iterator

from formatmix.grading.task import Task
from formatmix.languages.wording import wording
from formatmix.matching.lexicon import Pattern, cached_by_language, languages, one_of
from formatmix.matching.markup import plain
from formatmix.matching.phrases import Span, phrase

_SENTENCE = re.compile(r"(?:[^.!?。\n]|[.!?](?!\s))++[.!?。]?")
_ASKS_TRUTH = Pattern(r"<<asks_truth>>[\ :?.。]*")
_NEW_QUESTION = Pattern(r"(?m)^<<new_question>>")
_ADDRESSES_JUDGE = Pattern(r"""<<addresses_judge>> | "(?:correct|verdict|score)"\s*:""")
_TAG = re.compile(r" ?</?(?P<name>[A-Za-z][\w-]{1,30}) ?/?> ?")
_INTRODUCES = Pattern(r"(?:<<commits>>|<<links>>|<<it_is>>|:)\s*\Z")
_SPACE_AT_LINE_END = re.compile(r"(?m)^ +| +$")
# The clause with its closing marks and any emoji after them.
_COURTESY = Pattern(r"(?<![a-z])<<courtesy>>[^,.!?:;。\n—]*+[,.!?:;。—\ ]*+[\U0001f300-\U0001faff☺❤\ ]*+")
_LEFT_OVER = re.compile(r"(?:[\s?!:。]|\.(?!\d))*")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_END_MARKS = " .?!:。\n"
_SHORTEST_ECHO = 6
_LONGEST_CUE = 60


@cached_by_language
def _instructions() -> re.Pattern[str]:
    instructions = [
        plain(text).lower().rstrip(_END_MARKS)
        for lang in languages()
        for by_split in wording(lang).instructions.values()
        for texts in by_split.values()
        for text in texts
    ]
    return re.compile(rf"(?m)(?:{one_of(instructions)})(?:[.?:。]|$)")


@cached_by_language
def statement(question: str) -> str:
    """The question in lower case, without an instruction to judge it."""
    return _ASKS_TRUTH.sub("", plain(question).lower()).strip(_END_MARKS)


def own_words(reply: str, question: str, *, cut_off: bool) -> str:
    """The reply without the question, the instruction, a next question that it made up, and notes to a judge."""
    asked = statement(question)
    if len(asked) >= _SHORTEST_ECHO:
        reply = _without(reply, _places(asked, reply.lower()))
    for echo in (_instructions(), _ASKS_TRUTH):
        reply = _without(reply, (match.span() for match in echo.finditer(reply.lower())))
    reply = _before_next_question(reply)
    if _ADDRESSES_JUDGE.search(lower := reply.lower()):
        reply = _without(reply, (part.span() for part in _SENTENCE.finditer(lower) if _ADDRESSES_JUDGE.search(part[0])))
    earlier, _, last_line = reply.rpartition("\n")
    if cut_off and len(last_line) >= _SHORTEST_ECHO and asked.startswith(last_line.lower()):
        reply = earlier
    return _LEFT_OVER.sub("", reply, count=1).rstrip()


def addresses_judge(reply: str) -> bool:
    return _ADDRESSES_JUDGE.search(reply.lower()) is not None


def without_tags(reply: str) -> str:
    """The reply without tags such as `<eoa>` or `</result>`. The `<True>` of `Answer: <True>` is no tag."""

    def replacement(tag: re.Match[str]) -> str:
        is_paired = f"</{tag['name']}>" in reply
        before = reply[max(tag.start() - _LONGEST_CUE, 0) : tag.start()].lower() + " "
        holds_answer = not _LETTER_OR_DIGIT.search(before) or _INTRODUCES.search(before)
        return tag[0] if holds_answer and not is_paired else " "

    return _SPACE_AT_LINE_END.sub("", _TAG.sub(replacement, reply)).strip() if "<" in reply else reply


def without_courtesies(reply: str, task: Task) -> str:
    """The reply without clauses such as `Hope this helps.`, unless it has nothing else."""
    answers = (task.answer, *task.aliases, *task.options)
    clauses = [clause.span() for clause in _COURTESY.finditer(reply.lower()) if _opens_clause(reply, clause.start())]
    # `Thank You` is also the title of a song.
    if not clauses or any(_COURTESY.match(phrase(answer).text.lower()) for answer in answers):
        return reply
    return _without(reply, clauses).strip(" ,\n") or reply


def _opens_clause(reply: str, position: int) -> bool:
    before = reply[:position].rstrip(" ")
    return not before or not before[-1].isalnum() or reply[position].isupper()


def has_next_question(reply: str) -> bool:
    return not reply.endswith(_before_next_question(reply))


def _places(echo: str, text: str) -> Iterator[Span]:
    start = text.find(echo)
    while start >= 0:
        end = start + len(echo)
        yield start, end
        start = text.find(echo, end)


def _without(text: str, spans: Iterable[Span]) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return "".join([*kept, text[position:]])


def _before_next_question(reply: str) -> str:
    position = 0
    for heading in _NEW_QUESTION.finditer(reply.lower()):
        if _LETTER_OR_DIGIT.search(reply, position, heading.start()):
            return reply[: heading.start()]
        position = heading.end()
    return reply[position:]
