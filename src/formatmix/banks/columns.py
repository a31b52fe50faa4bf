"""Which column holds what, from the columns' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from formatmix.banks.layout import Layout
from formatmix.banks.table import BadRecordError, Entry, quoted
from formatmix.banks.words import any_column_name, column_names
from formatmix.core.text import fold

_QUESTION = column_names("question", "perhaps_question")
_PASSAGE = column_names("passage")
_OPTIONS = column_names("options")
_DISTRACTORS = column_names("distractors")
_ANSWER = column_names("answer")
_PERHAPS_ANSWER = column_names("perhaps_answer")
_GENERIC = column_names("generic")
_SUBJECT = column_names("subject")
_ID = column_names("id")
_EXTRAS = {role: column_names(role) for role in ("lang", "aliases", "canary")}
_QUALIFIERS = column_names("qualifiers")
# What `import` writes for every item, and what it or `build` may add.
_OURS = {"id", "question", "options", "answer", "subject", "source", "lang"}
_OURS_TOO = ("source", "split", "group", "restriction", "also_right", "formats")

_OPTION = re.compile(rf"({any_column_name('option')}|)([a-z]|[0-9]{{1,2}})({any_column_name('after_option')}|)")
_REPEATED_OPTION = column_names("repeated_option")
_DISTRACTOR = re.compile(rf"(?:{any_column_name('distractor')})(?:[0-9]{{0,2}}|[a-z])")
_IN_SERIES = re.compile(r"(.+?)([0-9]{1,2}|[a-j])")
# "(required)", "(s)" and " - at most 120 characters".
_REMARK = re.compile(r"(?<=\S)(?:\s*\([^()]{2,}\)\W*$|\(s\)|\s+[-–]\s+\S+\s.*)", re.DOTALL)
_WORD_BREAK = re.compile(r"[\W_0-9]+|(?<=[a-z])(?=[A-Z])")
_NOT_NAME = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Columns:
    """Positions in a record."""

    names: tuple[str, ...]
    keys: tuple[str, ...]
    question: int
    options: tuple[int, ...]
    """One column that holds them all, one column each, or none where they stand in the question."""
    distractors: tuple[int, ...]
    answers: tuple[int, ...]
    """With no column of their own, the column of the options, which may mark the right ones."""
    others: dict[str, int]
    unused: tuple[int, ...]
    ours: bool
    """Whether formatmix wrote the record."""

    @property
    def is_generic(self) -> bool:
        """Whether the names, such as `input` and `target`, do not say that these are questions and answers."""
        return self.keys[self.question] in _GENERIC and self.keys[self.answers[0]] in _GENERIC


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """A column's name without its case, spacing, punctuation or a remark such as (required)."""
    return _NOT_NAME.sub("", _REMARK.sub("", fold(name[:200])))


def _words(name: str) -> list[str]:
    return [fold(word) for word in _WORD_BREAK.split(name[:200]) if word]


@lru_cache(maxsize=1024)
def _bare_keys(name: str) -> frozenset[str]:
    """What a longer name comes to without one word that adds nothing: `problem_text` is `problem`."""
    if any(map(str.isdigit, name)):
        return frozenset()
    words = _words(name)
    # One letter before a name is its type, as in `sQuestion`.
    idle = [place for place, word in enumerate(words) if word in _QUALIFIERS or (place == 0 and len(word) == 1)]
    shorter = {"".join(words[:place] + words[place + 1 :]) for place in idle}
    return frozenset(shorter - set(_GENERIC) - set(_QUALIFIERS))


def is_commentary(name: str) -> bool:
    """Whether a column is about the answer, as an explanation or a hint is."""
    return not set(_words(name)).isdisjoint(column_names("commentary"))


@lru_cache(maxsize=1024)
def is_media(name: str) -> bool:
    """Whether a column holds a picture, a sound or a film that belongs to the question."""
    return not set(_words(name)).isdisjoint(column_names("media")) and not is_commentary(name)


def series_in(names: Sequence[str]) -> list[list[str]]:
    """Each run of names that differ only in a last letter or number, such as `foil1` and `foil2`."""
    by_stem: dict[str, list[tuple[str, str]]] = {}
    for name in names:
        if match := _IN_SERIES.fullmatch(key(name)):
            by_stem.setdefault(match[1], []).append((match[2].zfill(2), name))
    return [[name for _, name in sorted(members)] for members in by_stem.values() if len(members) > 1]


def filled_names(entries: Sequence[Entry]) -> frozenset[str]:
    """The columns that hold a value somewhere in the table."""
    cells = (cell for entry in entries for cell in zip(entry.names, entry.values, strict=False))
    return frozenset(name for name, value in cells if value not in (None, "", []))


def has_question(names: Sequence[str], layout: Layout) -> bool:
    if layout.question_column:
        return key(layout.question_column) in map(key, names)
    return any(key(name) in _QUESTION or not _bare_keys(name).isdisjoint(_QUESTION) for name in names)


def is_answer(name: str, *, nested: bool = False) -> bool:
    """Whether a field is named like an answer. In a nested object, `label` and its like are something else."""
    return key(name) in (*_ANSWER, *_PERHAPS_ANSWER) and not (nested and key(name) in (*_GENERIC, "key"))


def is_passage(name: str, layout: Layout) -> bool:
    return key(name) in ((key(layout.passage_column),) if layout.passage_column else _PASSAGE)


def listing(names: Sequence[str]) -> str:
    shown = [quoted(name) for name in names if name]
    return ", ".join(shown[:12]) + (", ..." if len(shown) > 12 else "") or "none"


def lacks_answer(names: Sequence[str]) -> BadRecordError:
    return _lacks(names, "answer", " (a test split is often published without its answers)")


def _lacks(names: Sequence[str], what: str, hint: str = "") -> BadRecordError:
    return BadRecordError(f"no {what} column{hint}; the columns are {listing(names)}. Name one with --{what}-column")


@lru_cache(maxsize=256)
def find_columns(names: tuple[str, ...], layout: Layout, filled: frozenset[str] = frozenset()) -> Columns:
    """`filled` names the columns that hold a value somewhere in the table, where that is known."""
    header = _Header(names)
    question = header.question(layout.question_column, filled)
    if question is None:
        raise _lacks(names, "question")
    answers = header.answers(layout.answer_column, filled)
    options, distractors = header.listed(layout.option_columns), header.listed(layout.distractor_columns)
    if not options and not distractors:
        options = header.options()
        options = () if options == answers else options
        distractors = () if options else header.distractors()
    if not answers and len(options) != 1:
        raise lacks_answer(names)
    answers = answers or options

    ours = _OURS.issubset(names)
    others = {role: header.first(wanted) for role, wanted in _EXTRAS.items()}
    others["id"] = next((header.keys.index(name) for name in _ID if name in header.keys), None)
    others["subject"] = header.pick(layout.subject_column, _SUBJECT)
    others["passage"] = header.pick(layout.passage_column, _PASSAGE)
    others["group_by"] = header.find(layout.group_by) if layout.group_by else None
    others |= {name: header.first([key(name)]) for name in _OURS_TOO if ours}
    taken = {question, *answers, *options, *distractors}
    # A group may be named by any column, such as the answer's.
    found = {
        role: column
        for role, column in others.items()
        if column is not None and (column not in taken or role == "group_by")
    }
    unused = tuple(sorted(set(range(len(names))) - taken - set(found.values())))
    return Columns(names, header.keys, question, options, distractors, answers, found, unused, ours)


class _Header:
    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.keys = tuple(map(key, names))

    def only(self, name: str) -> int:
        if self.keys.count(name) > 1:
            twins = [shown for shown, other in zip(self.names, self.keys, strict=True) if other == name]
            raise BadRecordError(f"several columns have one name ({listing(twins)}): rename all but one")
        return self.keys.index(name)

    def first(self, wanted: Sequence[str]) -> int | None:
        return next((self.only(name) for name in wanted if name in self.keys), None)

    def find(self, name: str) -> int | None:
        return self.names.index(name) if self.names.count(name) == 1 else self.first([key(name) or name])

    def named(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise BadRecordError(f"no column is named {quoted(name)}; the columns are {listing(self.names)}")
        return column

    def pick(self, name: str | None, usual: Sequence[str]) -> int | None:
        return self.named(name) if name else self.first(usual)

    def qualified(self, usual: Sequence[str]) -> int | None:
        """The column whose name is a usual one with a word added, if there is just one."""
        found = [column for column, name in enumerate(self.names) if not _bare_keys(name).isdisjoint(usual)]
        return found[0] if len(found) == 1 else None

    def question(self, name: str | None, filled: frozenset[str]) -> int | None:
        if name:
            return self.named(name)
        # `text` and `input` may be the passage of a question that is called `problem_text`.
        telling = [usual for usual in _QUESTION if usual not in _GENERIC]
        found = [self.first(telling), self.qualified(telling), self.first(_QUESTION)]
        columns = [column for column in found if column is not None]
        # A column that is empty throughout gives way to one that is not.
        return max(columns, key=lambda column: self.names[column] in filled, default=None)

    def listed(self, names: str | None) -> tuple[int, ...]:
        return tuple(self.named(name.strip()) for name in re.split("[,，]", names)) if names else ()

    def answers(self, name: str | None, filled: frozenset[str]) -> tuple[int, ...]:
        if name:
            return (self.named(name),)
        certain = tuple(self.only(usual) for usual in _ANSWER if usual in self.keys)
        if any(self.names[column] in filled for column in certain):
            return certain
        # An FAQ's columns may be Q and A.
        perhaps = self.first(_PERHAPS_ANSWER if "b" in self.keys else (*_PERHAPS_ANSWER, "a"))
        # `final_answer` says more than `solution` or `label`, which are often something else.
        if (qualified := self.qualified(_ANSWER)) is not None:
            perhaps = qualified
        elif perhaps is None:
            perhaps = self.qualified(_PERHAPS_ANSWER)
        # AGIEval leaves `answer` null in every record that has options, and fills `label`.
        return (perhaps,) if perhaps is not None and (not certain or self.names[perhaps] in filled) else certain

    def options(self) -> tuple[int, ...]:
        series: dict[tuple[str, bool], list[tuple[int, str]]] = {}
        for name in self.keys:
            if match := _OPTION.fullmatch(name):
                prefix, label, suffix = match.groups()
                place = int(label) if label.isdigit() else ord(label) - ord("a") + 1
                series.setdefault((prefix + suffix, label.isdigit()), []).append((place, name))
        if columns := max((self._run(dict(members)) for members in series.values()), key=len, default=()):
            return columns
        repeated = tuple(column for column, name in enumerate(self.keys) if name in _REPEATED_OPTION)
        if len(repeated) > 1:
            return repeated
        single = self.first(_OPTIONS)
        if single is None:
            return ()
        # A heading merged over several columns leaves the rest of them without a name.
        end = next((column for column in range(single + 1, len(self.keys)) if self.keys[column]), len(self.keys))
        return tuple(range(single, end))

    def _run(self, names: dict[int, str]) -> tuple[int, ...]:
        """The columns of a series that counts from A, 0 or 1. A stray `Q` or `N` is not part of it."""
        start = end = 0 if 0 in names else 1
        while end in names:
            end += 1
        if end + 1 in names and len(names) > 1:
            raise BadRecordError(
                f"an option's column is missing before {quoted(self.names[self.only(names[end + 1])])}"
            )
        return tuple(self.only(names[place]) for place in range(start, end)) if end - start > 1 else ()

    def distractors(self) -> tuple[int, ...]:
        if (single := self.first(_DISTRACTORS)) is not None:
            return (single,)
        return tuple(column for column, name in enumerate(self.keys) if _DISTRACTOR.fullmatch(name))
