"""The checkers' labels and notes, with each line on disk before it is acknowledged."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from filelock import FileLock
from pydantic import AfterValidator, Field, ValidationError

from formatmix.auditing.sample import Case
from formatmix.core.errors import InputError, describe
from formatmix.core.hashing import digest
from formatmix.core.jsonl import read_lines
from formatmix.core.progress import log
from formatmix.core.records import Record
from formatmix.core.text import fold, tidy
from formatmix.storage.store import atomic, dump_records

LABELS = "labels.jsonl"
# A note that has no verdict yet is kept apart, so that every line of LABELS has a verdict.
NOTES = "notes.jsonl"
REMOVED = "removed.jsonl"

Verdict = Literal["good", "correct", "incorrect", "bad", "unsure"]
"""`bad` is a variant that lost its answer. A sound one is `good`, or in a run has its reply judged."""


def checker_key(name: str) -> str:
    """A name as it is stored, so that one person who types it two ways is not two checkers."""
    return fold(tidy(name))


CheckerName = Annotated[str, AfterValidator(checker_key), Field(min_length=1, max_length=60)]


class Label(Record):
    variant_id: str
    checker: CheckerName
    verdict: Verdict | None = None
    note: str = Field(default="", max_length=2000)
    question: str | None = None
    """A hash of the prompt and the expected answer that the checker saw. Without it, they are the stored sample's."""
    reply: str | None = None
    """A hash of the reply that the checker saw."""

    def given_to(self, case: Case) -> Self:
        """The label with the hashes of what this case shows."""
        question = digest(case.variant.prompt, case.variant.answer)[:16]
        reply = digest(case.response.response)[:16] if case.response else None
        return self.model_copy(update={"question": question, "reply": reply})

    def applies_to(self, case: Case) -> bool:
        """Whether the case still shows what was judged. A bad question stays bad, whatever the reply."""
        now = self.given_to(case)
        return self.question == now.question and (self.verdict == "bad" or self.reply == now.reply)


Labels = dict[str, dict[str, Label]]
"""By checker, then by variant."""


def append_label(path: Path, label: Label) -> None:
    with path.open("a+b") as file:
        torn = False
        if file.tell():
            file.seek(-1, os.SEEK_END)
            torn = file.read(1) != b"\n"
        file.write(b"\n" * torn + f"{label.to_json()}\n".encode())
        file.flush()
        os.fsync(file.fileno())


def _parse_unless_torn(line: bytes) -> Label | None:
    try:
        return Label.model_validate_json(line)
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        return None


@cache
def _warn_once_of_torn_line(path: Path, number: int) -> None:
    log.warning("%s, line %d is not a whole label and is skipped", path, number)


def _read_log(path: Path) -> list[Label]:
    lines = list(read_lines(path, _parse_unless_torn)) if path.exists() else []
    for number, label in enumerate(lines, 1):
        if label is None:
            _warn_once_of_torn_line(path, number)
    return [label for label in lines if label]


def _latest(lines: Iterable[Label]) -> Labels:
    labels: Labels = defaultdict(dict)
    for label in lines:
        labels[label.checker][label.variant_id] = label
    return dict(labels)


def read_labels(path: Path) -> Labels:
    """Each checker's latest line for each variant, in one file."""
    return _latest(_read_log(path))


class LabelLog:
    """The labels and notes in an audit's folder. A lock lets a server and a command change them at once."""

    def __init__(self, folder: Path, stored: Mapping[str, Case]) -> None:
        """`stored` is the folder's sample, by variant."""
        self._folder, self._stored = folder, stored
        self._lock = FileLock(folder / ".labels.lock")

    def _read(self, name: str) -> list[Label]:
        labels = _read_log(self._folder / name)
        return [
            label.given_to(case) if label.question is None and (case := self._stored.get(label.variant_id)) else label
            for label in labels
        ]

    def lines(self) -> list[Label]:
        """Notes come first, so that a verdict given later replaces the note that it took over."""
        return self._read(NOTES) + self._read(LABELS)

    def applying_to(self, cases: Mapping[str, Case]) -> Labels:
        """Each checker's latest label for each of these cases, of those given to what the case now shows."""
        lines = (label for label in self.lines() if label.variant_id in cases)
        return _latest(label for label in lines if label.applies_to(cases[label.variant_id]))

    def count_set_aside(self, cases: Mapping[str, Case]) -> int:
        """How many verdicts count no longer, because their reply or question has changed."""
        counting = self.applying_to(cases)
        given = {(label.checker, label.variant_id) for label in self._read(LABELS)}
        return sum(id not in counting.get(checker, {}) for checker, id in given)

    def save(self, change: Label, case: Case) -> Label:
        """Store the verdict or the note that `change` sets, and keep the other as it is stored."""
        with self._lock:
            before = self.applying_to({change.variant_id: case}).get(change.checker, {}).get(change.variant_id, change)
            fields = change.model_dump(include={"verdict", "note"}, exclude_unset=True, exclude_none=True)
            label = before.model_copy(update=fields).given_to(case)
            append_label(self._folder / (LABELS if label.verdict else NOTES), label)
        return label

    def _rewrite(self, revise: Callable[[list[Label]], Iterable[Label]]) -> None:
        with self._lock:
            for name in (NOTES, LABELS):
                if labels := self._read(name):
                    with atomic(self._folder / name) as file:
                        dump_records(file, revise(labels))

    def store_hashes(self) -> None:
        """Write into every line what it was given to. This must come before the sample is replaced."""
        self._rewrite(lambda labels: labels)

    def _lines_of(self, checker: str) -> list[Label]:
        lines = self.lines()
        if own := [label for label in lines if label.checker == checker_key(checker)]:
            return own
        known = ", ".join(sorted({label.checker for label in lines})) or "nobody yet"
        raise InputError(f"no checker is called {checker!r}; {self._folder} has labels of {known}")

    def rename(self, checker: str, to: str) -> None:
        """Where both names labelled one variant, the later label counts."""
        old = self._lines_of(checker)[0].checker
        try:
            new = {"checker": Label(variant_id="", checker=to).checker}
        except ValidationError as error:
            raise InputError(f"cannot rename to {to!r}: {describe(error)}") from None
        self._rewrite(lambda labels: (it.model_copy(update=new) if it.checker == old else it for it in labels))

    def remove(self, checker: str) -> None:
        """Move the checker's lines to REMOVED, where nothing reads them."""
        with self._lock:
            own = self._lines_of(checker)
            for label in own:
                append_label(self._folder / REMOVED, label)
            self._rewrite(lambda labels: (label for label in labels if label.checker != own[0].checker))
