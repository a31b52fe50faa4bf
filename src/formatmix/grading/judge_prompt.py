"""The yes-or-no question that a one-pass judge is asked about a reply.

The default judge's calibration was fitted on this wording. After a change, run `python -m benchmarks.judge fit DATA`.
"""

import tomllib
from pathlib import Path

from formatmix.core.records import LETTERS, Message
from formatmix.core.text import tidy
from formatmix.formats import FORMATS
from formatmix.grading.task import Task

YES_AND_NO = ("Yes", "No")

# Each token costs the same, so the judge reads only this many characters of each part.
_QUESTION_CHARACTERS = 200
_ANSWER_CHARACTERS = 300
_REPLY_CHARACTERS = 400
_MOST_ALIASES = 3


def _layout(question: str, key: str, reply: str) -> str:
    # The reply comes last, so that several replies to one question share all that comes before it.
    return f"{question}\nKey: {key}\nStudent: {reply}"


def _context() -> tuple[Message, ...]:
    wording = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    turns = [Message(role="system", content=wording["instruction"])]
    for question, key, reply, verdict in wording["examples"]:
        turns += [
            Message(role="user", content=_layout(question, key, reply)),
            Message(role="assistant", content=verdict),
        ]
    return tuple(turns)


CONTEXT = _context()
"""The instruction and the few-shot examples. Every prompt begins with them, so they are computed once."""


def judge_prompt(task: Task, reply: str) -> str:
    """`reply` is the text after any reasoning. Each part is put on one line, so that none can pose as another."""
    question = _one_line(task.question)
    if len(question) > _QUESTION_CHARACTERS:
        question = "…" + question[-_QUESTION_CHARACTERS:]
    return _layout(question, _key(task), excerpt(reply))


def excerpt(text: str) -> str:
    """As much of a reply as the judge reads."""
    return _both_ends(_one_line(text), _REPLY_CHARACTERS)


def _key(task: Task) -> str:
    kind = FORMATS[task.format].reply
    if kind == "truth":
        return f"The statement is {task.answer}."
    answers = [task.answer, *task.aliases[:_MOST_ALIASES]]
    if kind == "choice" and task.options:
        answers = [f"{task.answer}. {task.options[LETTERS.index(task.answer)]}"]
    return " / ".join(_both_ends(_one_line(answer), _ANSWER_CHARACTERS) for answer in answers)


def _one_line(text: str) -> str:
    # Half of an emoji, which a cut-off reply may end in, cannot be tokenised.
    return tidy(text.encode(errors="replace").decode())


def _both_ends(text: str, most: int) -> str:
    """A long reply gives its answer at the start or at the end."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
