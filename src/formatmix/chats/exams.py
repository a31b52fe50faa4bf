"""Read the multiple-choice question in a conversation, and the option that its reply picks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from formatmix.banks.options import options_after
from formatmix.chats.wrappings import (
    ANNOUNCES,
    asks_for_opinion,
    is_only_wrapping,
    sets_another_task,
    unwrapped,
    without_markup,
)
from formatmix.core.records import LETTERS, Message
from formatmix.core.text import identity
from formatmix.formats import SOURCE_FORMAT
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task

_LONGEST_PROMPT = 20_000
_LONGEST_SMALL_TALK = 200
"""In characters. A longer turn before a question may be a passage that the question needs."""
_LIST_ENTRY = re.compile(r"[ \t]*(?:[(（]?(?P<number>\d{1,2})[.):）、]|[-*•])[ \t]+(?P<text>\S.*)")
_LEADING_NUMBER = re.compile(r"[(（]?(\d{1,2})[.):）、]?(?:\s+(.*))?")


class UncertainExamError(Exception):
    """A row lists options, and its question or its answer cannot be read with certainty. The message says why."""


@dataclass(frozen=True, slots=True)
class Exam:
    """A multiple-choice question without its wrapping."""

    question: str
    options: tuple[str, ...]
    answer: str
    """The letter of the option that the reply picks."""


@dataclass(frozen=True, slots=True)
class _Listed:
    """A prompt that lists options, in its parts."""

    before: str
    options: tuple[str, ...]
    after: str
    picked: str | None
    """The letter that the reply picks, where that is certain."""


def chosen_option(prompt: str, reply: str) -> str | None:
    """The text of the option that the reply picks. None where the prompt lists no options or the pick is uncertain."""
    listed = _read_options(prompt, reply) if reply else None
    return listed.options[LETTERS.index(listed.picked)] if listed and listed.picked else None


def exam_in(messages: Sequence[Message]) -> Exam | None:
    """The last multiple-choice question of a conversation. None where it has none.

    Raises:
        UncertainExamError: The conversation lists options, and may be something else than a question with its answer.
    """
    turns = [message for message in messages if message.role != "system"]
    for position in reversed(range(len(turns) - 1)):
        asking, answering = turns[position : position + 2]
        if (asking.role, answering.role) != ("user", "assistant"):
            continue
        if listed := _read_options(asking.content, answering.content):
            _check_context(turns[:position], turns[position + 2 :])
            system = " ".join(message.content for message in messages if message.role == "system")
            return _exam_of(listed, system)
    return None


def _check_context(earlier: Sequence[Message], later: Sequence[Message]) -> None:
    for turn in earlier:
        # Earlier questions are few-shot examples, which this question does not need.
        if turn.role == "user" and len(turn.content) > _LONGEST_SMALL_TALK and not options_after(turn.content):
            raise UncertainExamError("the question may need an earlier turn")
    if not all(is_only_wrapping(turn.content) for turn in later if turn.role == "user"):
        raise UncertainExamError("a later turn may correct the answer")


def _exam_of(listed: _Listed, system: str) -> Exam:
    question, wrapping = unwrapped(listed.before)
    if listed.picked is None:
        raise UncertainExamError("the reply does not pick one option with certainty")
    if not is_only_wrapping(listed.after):
        raise UncertainExamError("unknown text follows the options")
    if not question or _is_bare_instruction(question):
        raise UncertainExamError("no question stands before the options")
    if (earlier := options_after(question)) and earlier[1].texts != listed.options and "\n" in question:
        raise UncertainExamError("the prompt has several lists of options")
    if sets_another_task(question, f"{system} {wrapping} {listed.after}"):
        raise UncertainExamError("the instruction asks for something else than the right answer")
    if asks_for_opinion(f"{listed.before}\n{listed.after}"):
        raise UncertainExamError("the question asks for an opinion")
    return Exam(question, listed.options, listed.picked)


def _is_bare_instruction(question: str) -> bool:
    """Whether the text is "Pick one:" or the like. "Select the metal that is a liquid" is a question."""
    return len(question.split()) <= 3 and question.isascii() and is_only_wrapping(question)


def _read_options(prompt: str, reply: str) -> _Listed | None:
    if len(prompt) > _LONGEST_PROMPT:
        return None
    prompt = without_markup(prompt)
    found = options_after(prompt)
    if found is None:
        return _read_plain_list(prompt, reply)
    before, options = found
    if not all(options.texts):
        return None
    # The grader reads the pick whatever the right answer is, so any letter serves as that.
    grade = grade_by_rules(Task(SOURCE_FORMAT, before, "A", options.texts), reply)
    return _Listed(before, options.texts, options.after, grade.picked if grade.sure else None)


def _read_plain_list(prompt: str, reply: str) -> _Listed | None:
    """Options with numbers or bullets. Ordinary chat is full of such lists, so the reply must be one entry alone."""
    lines = prompt.split("\n")
    entries = {at: entry for at, line in enumerate(lines) if (entry := _LIST_ENTRY.fullmatch(line))}
    if len(entries) < 2:
        return None
    first = last = max(entries)
    while first - 1 in entries and entries[first]["number"] != "1":
        first -= 1
    listed = [entries[at] for at in range(first, last + 1)]
    numbers = [entry["number"] for entry in listed]
    is_numbered = numbers == [str(place + 1) for place in range(len(listed))]
    if not 2 <= len(listed) <= len(LETTERS) or (any(numbers) and not is_numbered):
        return None
    options = tuple(entry["text"].strip() for entry in listed)
    place = _place_named(final_text(reply) or "", options, is_numbered=is_numbered)
    if place is None:
        return None
    before = re.sub(r"\n[^\n]{0,20}[:：]\s*\Z", "", "\n".join(lines[:first]))
    return _Listed(before, options, "\n".join(lines[last + 1 :]), LETTERS[place])


def _place_named(reply: str, options: Sequence[str], *, is_numbered: bool) -> int | None:
    """The place of the one option whose text or number is the whole reply."""
    said = reply.replace("**", "").strip()
    if announcement := ANNOUNCES.match(said):
        said = said[announcement.end() :]
    texts = [identity(option) for option in options]
    places = {place for place, text in enumerate(texts) if text == identity(said)}
    if is_numbered and (numbered := _LEADING_NUMBER.fullmatch(said)):
        place, text = int(numbered[1]) - 1, numbered[2]
        if 0 <= place < len(options) and (not text or identity(text) == texts[place]):
            places.add(place)
    # "2" may be the second option or the option whose text is 2.
    return places.pop() if len(places) == 1 else None
