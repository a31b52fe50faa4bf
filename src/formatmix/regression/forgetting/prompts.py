"""What the guard asks: ordinary prompts, instructions that code can check, and a user's own file of prompts."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain, cycle, zip_longest
from pathlib import Path
from typing import TypeVar

from formatmix.banks.table import read_text
from formatmix.chats.files import ChatFile
from formatmix.core.errors import InputError
from formatmix.core.records import Record
from formatmix.core.text import count_words, identity
from formatmix.grading.reasoning import final_text
from formatmix.languages import languages_with, read_tables

T = TypeVar("T")

LANGUAGES = tuple(languages_with("guard.toml"))


class Instruction(Record):
    """A prompt, and the checks that a reply to it must pass."""

    prompt: str
    matches: re.Pattern[str] | None = None
    avoids: re.Pattern[str] | None = None
    min_words: int = 1
    max_words: int | None = None
    json_keys: frozenset[str] = frozenset()
    """The reply holds a JSON object with these keys."""

    def kept_by(self, reply: str) -> bool:
        text = final_text(reply) or ""
        words = count_words(text)
        return (
            self.min_words <= words <= (self.max_words or words)
            and (self.matches is None or bool(self.matches.search(text)))
            and (self.avoids is None or not self.avoids.search(text))
            and self.json_keys <= _keys_of_json(text)
        )


def _keys_of_json(text: str) -> set[str]:
    try:
        return set(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except (ValueError, RecursionError):
        return set()


class AnswerForm(Record):
    """Questions that are to be answered in one form, such as a letter, and the wordings that ask for that form."""

    instructions: tuple[Instruction, ...]
    questions: tuple[str, ...]

    def prompts(self) -> list[Instruction]:
        """Each question, followed by the next of the instructions."""
        return [
            instruction.model_copy(update={"prompt": f"{question}\n{instruction.prompt}"})
            for question, instruction in zip(self.questions, cycle(self.instructions))
        ]


class GuardPrompts(Record):
    """The content of one language's `guard.toml`."""

    ordinary: tuple[str, ...]
    instructions: tuple[Instruction, ...]
    answer_forms: dict[str, AnswerForm] = {}

    def all_prompts(self) -> list[str]:
        about_form = (instruction for form in self.answer_forms.values() for instruction in form.prompts())
        return [*self.ordinary, *(instruction.prompt for instruction in (*self.instructions, *about_form))]


def in_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    """One of each list in turn, so that any beginning of the result has every language."""
    return [value for value in chain.from_iterable(zip_longest(*lists)) if value is not None]


def shipped_prompts() -> dict[str, GuardPrompts]:
    """By language."""
    return {lang: GuardPrompts.model_validate(table) for lang, table in read_tables("guard.toml").items()}


def read_prompts(path: Path, flag: str) -> list[str]:
    """A user's distinct prompts: the lines of a `.txt` file, or else JSON Lines."""
    if not path.is_file():
        raise InputError(f"{flag} {path}: no such file")
    if path.suffix.lower() == ".txt":
        prompts = [line.strip() for line in read_text(path, None).split("\n")]
    else:
        prompts = _prompts_in_rows(ChatFile(path))
    distinct = {identity(prompt): prompt for prompt in prompts if prompt}
    if not distinct:
        raise InputError(f"{flag} {path}: the file is empty")
    return list(distinct.values())


def _prompts_in_rows(file: ChatFile) -> list[str]:
    try:
        rows = list(file.rows())
    except InputError as error:
        raise InputError(f"{error}. A file with one plain prompt a line needs the ending .txt") from None
    return [_first_prompt(row.fields, file.place(row.number)) for row in rows]


def _first_prompt(record: object, place: str) -> str:
    match record:
        case str(prompt) | {"prompt": str(prompt)}:
            return prompt.strip()
        case {"messages": list(turns)} | {"conversations": list(turns)} | {"prompt": list(turns)}:
            for turn in turns:
                match turn:
                    case {"role": "user", "content": str(prompt)} | {"from": "human" | "user", "value": str(prompt)}:
                        return prompt.strip()
    raise InputError(f"{place}: each line needs a `prompt`, or `messages` with a user's turn")
