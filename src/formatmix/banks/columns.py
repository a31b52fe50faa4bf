"""Which column holds what, from the columns' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from formatmix.banks.layout import Layout
from formatmix.banks.table import BadRecordError, quoted
from formatmix.core.text import fold


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Names as `key` writes them, the likeliest first.
_QUESTION = _names(
    "questiontext questionstem stem question 题干 题目内容 试题内容 问题 题目 试题 題幹 問題 題目"
    " questions problem statement claim 陈述 问 prompt query input inputs q text"
)
_PASSAGE = _names("passage context article story paragraph documents 材料 阅读材料 文章 text")
_OPTIONS = _names(
    "options choices answerchoices answeroptions alternatives endings 选项 备选项 备选答案 選項 choice answers"
)
_DISTRACTORS = _names("distractors incorrectanswers wronganswers 干扰项 错误答案 错误选项")
_ANSWER = _names(
    "mc1targets targetscores answerletter answerkey answerlabel correctletter correctoption correctchoice bestanswer"
    " correctanswer rightanswer answer answertext answerindex answeridx correctindex cop"
    " 正确答案 标准答案 参考答案 正确选项 答案 正確答案"
)
# These often mean something else, so they count only where no name above does.
_PERHAPS_ANSWER = _names("correct ans gold target key label solution correctanswers mc2targets 回答 答 answers")
_GENERIC = _names("prompt input inputs text target label")
_SUBJECT = _names("subject subjectname subdomain category field discipline topic 科目 学科 类别 分类 主题")
_ID = _names("id questionid recordid uuid idx 题号 编号 序号")
_EXTRAS = {
    "lang": _names("lang language 语言"),
    "aliases": _names("aliases answeraliases 别名 correctanswers"),
    "canary": _names("canary canarystring"),
}
# What `import` writes for every item, and what it or `build` may add.
_OURS = {"id", "question", "options", "answer", "subject", "source", "lang"}
_OURS_TOO = ("source", "split", "group", "restriction", "also_right", "formats")

_OPTION = re.compile(r"(options?|opt|op|choices?|answer|ans|ending|选项|選項|答案|)([a-z]|[0-9]{1,2})(选项|项|)")
_REPEATED_OPTION = ("option", "choice", "选项")
_DISTRACTOR = re.compile(r"(distractor|(incorrect|wrong)(answer|option)?|干扰项|错误答案|错误选项)([0-9]{0,2}|[a-z])")
_REMARK = re.compile(r"(?<=\S)\s*\([^()]{2,}\)\W*$")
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


def has_question(names: Sequence[str], layout: Layout) -> bool:
    wanted = (key(layout.question_column),) if layout.question_column else _QUESTION
    return any(key(name) in wanted for name in names)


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
    question = header.pick(layout.question_column, _QUESTION)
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

    def listed(self, names: str | None) -> tuple[int, ...]:
        return tuple(self.named(name.strip()) for name in re.split("[,，]", names)) if names else ()

    def answers(self, name: str | None, filled: frozenset[str]) -> tuple[int, ...]:
        if name:
            return (self.named(name),)
        sure = tuple(self.only(usual) for usual in _ANSWER if usual in self.keys)
        if any(self.names[column] in filled for column in sure):
            return sure
        # An FAQ's columns may be Q and A.
        perhaps = self.first(_PERHAPS_ANSWER if "b" in self.keys else (*_PERHAPS_ANSWER, "a"))
        # AGIEval leaves `answer` null in every record that has options, and fills `label`.
        return (perhaps,) if perhaps is not None and (not sure or self.names[perhaps] in filled) else sure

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
