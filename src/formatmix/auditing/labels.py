"""The checkers' labels and notes, with each line on disk before it is acknowledged."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from filelock import FileLock
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from formatmix.auditing.sample import Case, content_hash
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
_RENAMED = "renamed.json"
_NEW_NAMES = TypeAdapter(dict[str, str])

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
    content: str | None = None
    """A hash of the variant without its instruction, which `eval --reason` and `--instructions` change."""
    blind_verdict: Verdict | None = None
    """The verdict as it stood when the checker first saw the results, and with them the other verdicts."""

    def given_to(self, case: Case) -> Self:
        """The label with the hashes of what this case shows."""
        question = digest(case.variant.prompt, case.variant.answer)[:16]
        reply = digest(case.response.response)[:16] if case.response else None
        return self.model_copy(update={"question": question, "reply": reply, "content": content_hash(case.variant)})

    def applies_to(self, case: Case) -> bool:
        """Whether the case still shows what was judged. A bad question stays bad, however it is asked."""
        now = self.given_to(case)
        if self.verdict == "bad":
            return self.content == now.content or self.question == now.question
        return self.question == now.question and self.reply == now.reply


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
        return [self._with_hashes(label) for label in _read_log(self._folder / name)]

    def _with_hashes(self, label: Label) -> Label:
        """A line may lack hashes, as one written by a script does. It was then given to the stored sample's case."""
        case = self._stored.get(label.variant_id)
        if case is None or label.content is not None:
            return label
        hashed = label.given_to(case)
        if label.question is None:
            return hashed
        return label.model_copy(update={"content": hashed.content}) if label.question == hashed.question else label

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
            # Only the verdict and the note come from the page, whose checker may have been renamed since it opened.
            given = change.model_dump(include={"variant_id", "verdict", "note"}, exclude_unset=True)
            change = Label(**given, checker=self.current_name(change.checker))
            before = self.applying_to({change.variant_id: case}).get(change.checker, {}).get(change.variant_id, change)
            fields = change.model_dump(include={"verdict", "note"}, exclude_unset=True, exclude_none=True)
            label = before.model_copy(update=fields).given_to(case)
            append_label(self._folder / (LABELS if label.verdict else NOTES), label)
        return label

    def withdrawn_bad_marks(self, cases: Mapping[str, Case]) -> set[str]:
        """The variants that were once marked bad, and whose checker has since taken that back or been removed."""
        latest = [label for own in self.applying_to(cases).values() for label in own.values()]
        once_bad = {
            label.variant_id
            for label in self._read(LABELS) + self._read(REMOVED)
            if label.verdict == "bad" and label.variant_id in cases and label.applies_to(cases[label.variant_id])
        }
        return once_bad - {label.variant_id for label in latest if label.verdict == "bad"}

    def end_blindness(self, checker: str, cases: Mapping[str, Case]) -> None:
        """Note the checker's verdicts as those given blind. Call it before the checker is shown any results."""
        with self._lock:
            own = self.applying_to(cases).get(checker, {}).values()
            if fresh := {label for label in own if label.verdict and not label.blind_verdict}:
                self._rewrite(
                    lambda labels: (
                        label.model_copy(update={"blind_verdict": label.verdict}) if label in fresh else label
                        for label in labels
                    )
                )

    def _new_names(self) -> dict[str, str]:
        path = self._folder / _RENAMED
        return _NEW_NAMES.validate_json(path.read_bytes()) if path.exists() else {}

    def _store_new_names(self, names: dict[str, str]) -> None:
        with atomic(self._folder / _RENAMED) as file:
            file.write(_NEW_NAMES.dump_json(names))

    def current_name(self, checker: str) -> str:
        """What a checker is called now. A tab that was open during a renaming still sends the old name."""
        return self._new_names().get(checker_key(checker), checker_key(checker))

    def free_name(self, checker: str) -> None:
        """Let someone start under a name that was given up."""
        with self._lock:
            names = self._new_names()
            if names.pop(checker_key(checker), None):
                self._store_new_names(names)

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
            new = Label(variant_id="", checker=to).checker
        except ValidationError as error:
            raise InputError(f"cannot rename to {to!r}: {describe(error)}") from None
        with self._lock:
            renamed = {"checker": new}
            self._rewrite(lambda labels: (it.model_copy(update=renamed) if it.checker == old else it for it in labels))
            names = {former: new if name == old else name for former, name in self._new_names().items()} | {old: new}
            self._store_new_names({former: name for former, name in names.items() if former != new})

    def remove(self, checker: str) -> None:
        """Move the checker's lines to REMOVED, where nothing reads them."""
        with self._lock:
            own = self._lines_of(checker)
            for label in own:
                append_label(self._folder / REMOVED, label)
            self._rewrite(lambda labels: (label for label in labels if label.checker != own[0].checker))
