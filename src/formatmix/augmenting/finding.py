"""The first pass over a training file: find its multiple-choice rows, and the rows that leak a benchmark."""

import json
from collections.abc import Sequence
from contextlib import suppress

from formatmix.augmenting.scratch import Scratch
from formatmix.augmenting.summary import Augmented
from formatmix.banks.words import column_names
from formatmix.chats.exams import Exam, UncertainExamError, exam_in
from formatmix.chats.files import ChatFile, StoredRow
from formatmix.chats.layouts import UnknownLayoutError, has_canary, messages_of, strings_in
from formatmix.chats.wrappings import DEMANDS_LETTER
from formatmix.core.errors import InputError
from formatmix.core.records import Item, Message
from formatmix.core.text import language_of
from formatmix.corpus.selection import sampling_rank
from formatmix.leakage.matcher import Matcher

ORIGIN_FIELD = "formatmix"
"""The field in which an added row says where it came from."""

_MEDIA_FIELDS = frozenset((*column_names("media"), "videos", "audios"))


class Finder:
    """Puts a file's questions and excluded rows in the scratch database, and counts them in the summary."""

    def __init__(self, scratch: Scratch, summary: Augmented, benchmarks: Matcher | None, seed: int) -> None:
        self._scratch, self._summary, self._benchmarks, self._seed = scratch, summary, benchmarks, seed

    def read(self, file: ChatFile) -> None:
        unknown_layouts, complaint = 0, "it has no rows"
        for row in file.rows():
            self._summary.rows_read += 1
            if isinstance(row.fields, dict) and row.fields.get(ORIGIN_FIELD):
                raise InputError(f"{file.place(row.number)} was added by `augment`: give the original file")
            try:
                messages = messages_of(row.fields)
            except ValueError as error:
                if isinstance(error, UnknownLayoutError):
                    unknown_layouts, complaint = unknown_layouts + 1, str(error)
                self._take_unreadable(row)
            else:
                self._take(row, messages)
        if unknown_layouts == self._summary.rows_read:
            raise InputError(f"{file.path} holds no conversation: {complaint}")

    def _take_unreadable(self, row: StoredRow) -> None:
        """A row with tool calls or images is never expanded, and may still hold a benchmark's item."""
        text = "\n".join(strings_in(row.fields))
        if not self._exclude(row, [Message.model_construct(role="user", content=text)]):
            self._summary.note_unread("it is not a conversation in plain text that ends in a reply", row.number, text)

    def _take(self, row: StoredRow, messages: Sequence[Message]) -> None:
        if self._exclude(row, messages):
            return
        try:
            exam = exam_in(messages)
        except UncertainExamError as error:
            prompt = next(turn.content for turn in reversed(messages) if turn.role == "user")
            self._summary.note_unread(str(error), row.number, prompt)
            return
        if exam is None:
            return
        self._summary.found.add(row.number, exam.question)
        if reason := _why_not_expandable(row, messages, exam):
            self._summary.note_skipped(reason, row.number, exam.question)
            return
        # The row's number serves as the item's id, by which the added rows find their source again.
        lang = language_of(" ".join([exam.question, *exam.options]))
        item = Item(
            id=str(row.number),
            question=exam.question,
            options=exam.options,
            answer=exam.answer,
            lang=lang,
            split="train",
        )
        self._scratch.add_question(row.number, item, sampling_rank(item, self._seed))

    def _exclude(self, row: StoredRow, messages: Sequence[Message]) -> bool:
        """Leave the row out if it holds a benchmark's item, and say whether it does."""
        leaked = self._benchmarks.in_messages(messages) if self._benchmarks else []
        if leaked:
            entry = {"row": row.number, "id": id_of(row), "bank": leaked[0].source, "item": leaked[0].id}
            self._scratch.exclude(row.number, json.dumps(entry))
            self._summary.excluded.add(row.number, leaked[0].question)
        return bool(leaked)


def id_of(row: StoredRow) -> str | int | None:
    """The row's own id, where it has one."""
    row_id = row.fields.get("id") if isinstance(row.fields, dict) else None
    return row_id if isinstance(row_id, str | int) else None


def _why_not_expandable(row: StoredRow, messages: Sequence[Message], exam: Exam) -> str | None:
    if any(map(has_canary, strings_in(row.fields))):
        return "it carries a canary, so its authors forbid training on it"
    if any(value for name, value in row.fields.items() if name.lower() in _MEDIA_FIELDS):
        return "it comes with an image or other media"
    # An added row keeps the system prompt, and its reply would teach the model to disobey that.
    if any(DEMANDS_LETTER.search(turn.content) for turn in messages if turn.role == "system"):
        return "its system prompt asks for a letter, which the other formats do not give"
    with suppress(UnicodeEncodeError):
        "".join([exam.question, *exam.options]).encode()
        return None
    return "its text has a broken character"
