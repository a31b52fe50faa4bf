"""Quizzes in plain text: Aiken, LogiQA's blocks that begin with the answer, and OpenTriviaQA's marked lines."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from formatmix.banks.layout import Layout
from formatmix.banks.options import LOOSE_LABEL, BankOptions, options_after, without_labels
from formatmix.banks.table import BankTable, Entry, has_canary, read_text
from formatmix.banks.words import pattern

# "ANSWER: B", "Answer: A, C".
_ANSWER_LINE = re.compile(rf"^[ \t]*{pattern('answer_line')}(.*)$", re.MULTILINE)
_OPTION_LINE = re.compile(r"^[ \t]*[(（]?[A-Za-z][.)．、）]", re.MULTILINE)
_REMARK_LINE = re.compile(pattern("commentary_line"))
_MARKED_QUESTION = re.compile(r"^#Q[ \t]+", re.MULTILINE)
_MARKED_ANSWER = re.compile(r"^\^[ \t]+(.*)$", re.MULTILINE)
_ANSWER_FIRST = re.compile(r"[A-Ha-h][ \t]*\n(?:.+\n){2}.")


def is_aiken(text: str) -> bool:
    """Whether an answer's line follows a lettered option's."""
    lines = [line for line in text.splitlines() if line.strip()]
    return any(_ANSWER_LINE.match(line) and _OPTION_LINE.match(above) for above, line in pairwise(lines))


def read_aiken(path: Path, layout: Layout) -> Iterator[BankTable]:
    text = read_text(path, layout.encoding)
    yield BankTable(_aiken_entries(text), canary=has_canary(text))


def _aiken_entries(text: str) -> Iterator[Entry]:
    """A question, its lettered options, then a line with the answer."""
    held: list[str] = []
    first, ended = 0, False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or (not held and _REMARK_LINE.match(line)):
            ended = True
            continue
        answer, is_option = _ANSWER_LINE.match(line), _OPTION_LINE.match(line)
        follows_options = len(held) > 2 and _OPTION_LINE.match(held[-1]) and _OPTION_LINE.match(held[-2])
        if held and not (answer or is_option) and (ended or follows_options):
            yield _unanswered(first, held)
            held = []
        first, ended = first if held else number, False
        if answer:
            yield Entry(f"line {first}", ("question", "answer"), ["\n".join(held), answer[1]])
            held = []
        else:
            held.append(line)
    if held:
        yield _unanswered(first, held)


def _unanswered(number: int, lines: list[str]) -> Entry:
    return Entry(f"line {number}", fault=f"{lines[0][:40]!r} is not followed by options and a line such as ANSWER: B")


def is_answer_first(text: str) -> bool:
    return bool(_ANSWER_FIRST.match(text.lstrip()))


def read_answer_first(path: Path, layout: Layout) -> Iterator[BankTable]:
    text = read_text(path, layout.encoding)
    yield BankTable(_answer_first_entries(text), canary=has_canary(text))


def _answer_first_entries(text: str) -> Iterator[Entry]:
    """Blocks of a letter, a passage, a question and four options, with an empty line between them."""
    for number, block in blocks_of(text):
        answer, *lines = block.split("\n")
        question = "\n".join(lines)
        if len(lines) == 6 and (not (found := options_after(question)) or len(found[1].texts) < 4):
            # LogiQA does not letter all its options in one style.
            options = without_labels(BankOptions(tuple(lines[2:])), LOOSE_LABEL)
            values = ["\n".join(lines[:2]), list(options.texts), answer]
            yield Entry(f"line {number}", ("question", "options", "answer"), values)
        else:
            yield Entry(f"line {number}", ("question", "answer"), [question, answer])


def is_marked(text: str) -> bool:
    return bool(_MARKED_QUESTION.search(text) and _MARKED_ANSWER.search(text))


def read_marked(path: Path, layout: Layout) -> Iterator[BankTable]:
    text = read_text(path, layout.encoding)
    yield BankTable(_marked_entries(text), canary=has_canary(text))


def _marked_entries(text: str) -> Iterator[Entry]:
    """`#Q` and a question, `^` and the answer's text, then a line for each option."""
    before, *blocks = _MARKED_QUESTION.split(text)
    number = before.count("\n") + 1
    for block in blocks:
        parts = _MARKED_ANSWER.split(block)
        if len(parts) == 3:
            question, answer, lines = parts
            options = without_labels(BankOptions(tuple(lines.strip().split("\n"))), LOOSE_LABEL)
            values = [question, list(options.texts), answer]
            yield Entry(f"line {number}", ("question", "options", "answer"), values)
        else:
            yield Entry(f"line {number}", fault="the question is not followed by one line with ^ and its answer")
        number += block.count("\n")


def blocks_of(text: str) -> Iterator[tuple[int, str]]:
    """Each run of lines that are not empty, with the number of its first."""
    for filled, run in groupby(enumerate(text.split("\n"), 1), key=lambda line: bool(line[1].strip())):
        if filled:
            numbers, lines = zip(*run, strict=True)
            yield numbers[0], "\n".join(lines)
