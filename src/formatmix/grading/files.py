"""Grade replies that were collected elsewhere, one JSON object each."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ValidationError

from formatmix.core.errors import IncompleteError, InputError, describe
from formatmix.core.progress import progress
from formatmix.core.records import LETTERS
from formatmix.core.settings import settings_of
from formatmix.core.text import fold, identity
from formatmix.formats import FORMATS
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.settings import NONE, GradingSettings
from formatmix.grading.task import Grade, Task
from formatmix.grading.truth import verdict_of
from formatmix.storage.store import StrPath

if TYPE_CHECKING:
    from formatmix.models.session import Session

Line = dict[str, Any]
Source = Iterable[Mapping[str, Any] | str | bytes] | StrPath

_LANGUAGE_CODE = re.compile(r"([a-z]{2})(?:[-_]\w+)?")
_LETTER = re.compile(r"[(\[]?([a-z])[.)\]]?")


class JudgingError(IncompleteError):
    """Judges failed on some replies. `lines` holds every line, those with the outcome `error`."""

    def __init__(self, message: str, lines: list[Line]) -> None:
        super().__init__(message)
        self.lines = lines


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _as_list(value: object) -> object:
    if isinstance(value, dict) and sorted(str(key).upper() for key in value) == list(LETTERS[: len(value)]):
        return [value[key] for key in sorted(value, key=str.upper)]
    return () if value is None else (value,) if isinstance(value, str) else value


_Text = Annotated[str, BeforeValidator(_as_text)]
_Texts = Annotated[tuple[_Text, ...], BeforeValidator(_as_list)]


class _Fields(BaseModel):
    """All that is read of a line."""

    format: str
    question: _Text
    answer: _Text
    response: _Text | None
    options: _Texts = ()
    aliases: _Texts = ()
    distractors: _Texts = ()
    finish_reason: str | None = None
    lang: object = None


class _Job(NamedTuple):
    line: Mapping[str, Any]
    task: Task
    response: str
    cut_off: bool


def grade(
    source: Source,
    *,
    judges: Sequence[str] = (),
    one_pass_judge: str | None = None,
    judge_all: bool = False,
    prompts: StrPath | None = None,
    session: "Session | None" = None,
) -> list[Line]:
    """Grade replies as `formatmix eval` would. Every line is checked before any is graded.

    Args:
        source: A JSON Lines file, or its lines as mappings or as text.
        judges: A panel of models for the replies that the rules are uncertain of, or `["none"]` for the rules alone.
            By default the embedded judge reads those replies.
        one_pass_judge: A chat model to use in place of the embedded judge's.
        judge_all: Send the judges every reply in free text.
        prompts: A folder of templates that replace the judges' prompts.
        session: The models' definitions and the budget.

    Returns:
        Each line again, with `outcome`, `sure`, `graded_by` and `reason`, and a one-pass judge's `probability`.

    Example:
        >>> grade([{"format": "open", "question": "How far?", "answer": "2.5 km", "response": "2,500 metres"}])
    """
    given = {"judges": judges, "one_pass_judge": one_pass_judge, "judge_all": judge_all, "prompts": prompts}
    how = settings_of(GradingSettings, given)
    jobs = _read(source)
    grades = [grade_by_rules(job.task, job.response, cut_off=job.cut_off) for job in jobs]
    is_settled = how.grader is None and all(grade.sure for grade in grades)
    if how.grader != NONE and not is_settled:
        grades = _judged(jobs, grades, how, session)
    lines = [_graded_line(job.line, grade) for job, grade in zip(jobs, grades, strict=True)]
    if failures := [grade.reason for grade in grades if grade.outcome == "error"]:
        raise JudgingError(f"{len(failures):,} replies could not be judged ({failures[0]}); a repeat resumes", lines)
    return lines


def tasks_of(source: Source) -> list[Task]:
    return [job.task for job in _read(source)]


def _graded_line(line: Mapping[str, Any], grade: Grade) -> Line:
    # A line that was graded before may hold the probability of another grade.
    kept = {name: value for name, value in line.items() if name != "probability" or "graded_by" not in line}
    added: Line = {"outcome": grade.outcome, "sure": grade.sure, "graded_by": grade.graded_by, "reason": grade.reason}
    return kept | added | ({} if grade.probability is None else {"probability": grade.probability})


def _judged(jobs: list[_Job], by_rules: list[Grade], how: GradingSettings, session: "Session | None") -> list[Grade]:
    # These take a second to import, which the rules alone do not need.
    from formatmix.grading.graders import RuleGrader, open_grader
    from formatmix.grading.one_pass import OnePassGrader, is_for_the_judge
    from formatmix.models.session import Session
    from formatmix.models.stream import for_each

    session = session or Session()
    grades = by_rules.copy()

    async def grade_all() -> None:
        grader = await open_grader(session, how)
        if isinstance(grader, RuleGrader):
            return
        if isinstance(grader, OnePassGrader):
            for_judge = (job for job, grade in zip(jobs, by_rules, strict=True) if is_for_the_judge(job.task, grade))
            grader.announce((job.task, job.response) for job in for_judge)
        with progress("grading", len(jobs)) as advance:

            async def grade_one(index: int) -> None:
                job = jobs[index]
                grades[index] = await grader.grade(job.task, job.response, cut_off=job.cut_off)
                advance(1)

            await for_each(range(len(jobs)), grade_one, window=grader.window)

    session.run(grade_all())
    return grades


def _read(source: Source) -> list[_Job]:
    if not isinstance(source, str | os.PathLike):
        return list(_jobs(source, "line"))
    path = Path(source)
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder, not a JSON Lines file' if path.exists() else 'does not exist'}")
    with path.open("rb") as file:
        return list(_jobs(file, f"{path}, line"))


def _jobs(lines: Iterable[Mapping[str, Any] | str | bytes], place: str) -> Iterator[_Job]:
    for number, line in enumerate(lines, 1):
        try:
            if not isinstance(line, str | bytes):
                yield _job(line)
            elif text := (line.decode() if isinstance(line, bytes) else line).strip("\ufeff \t\r\n"):
                yield _job(json.loads(text))
        except ValidationError as error:
            raise InputError(f"{place} {number}: {describe(error)}") from None
        except UnicodeDecodeError:
            raise InputError(f"{place} {number}: not UTF-8 text") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{place} {number}: not one JSON object on one line ({error.msg})") from None
        except RecursionError:
            raise InputError(f"{place} {number}: nested too deeply") from None
        except ValueError as error:
            raise InputError(f"{place} {number}: {error}") from None


def _job(line: object) -> _Job:
    if not isinstance(line, Mapping):
        raise ValueError("not a JSON object")
    fields = _Fields.model_validate(line)
    # Files name languages in many ways. Only a code such as `fr` or `fr-CA` is used, and otherwise it is detected.
    code = _LANGUAGE_CODE.fullmatch(str(fields.lang).lower())
    task = replace(_task(fields), lang=code[1] if code else "")
    return _Job(line, task, fields.response or "", fields.finish_reason == "length")


def _task(fields: _Fields) -> Task:
    format = fields.format.strip().lower()
    if format not in FORMATS:
        raise ValueError(f"the format {fields.format!r} is not one of {', '.join(FORMATS)}")
    if not fields.answer.strip():
        raise ValueError("the answer is empty")
    if len(fields.options) > len(LETTERS):
        raise ValueError(f"more than {len(LETTERS)} options")
    kind, options = FORMATS[format].reply, fields.options
    if kind == "choice":
        return Task(format, fields.question, _gold_letter(fields.answer, options), options)
    gold = _gold_text(fields.answer, options)
    if kind == "truth":
        if (verdict := verdict_of({"1": "true", "0": "false"}.get(gold, gold))) is None:
            raise ValueError(f"the answer {fields.answer!r} is neither true nor false")
        return Task(format, fields.question, verdict)
    right = {identity(text) for text in (gold, *fields.aliases)}
    wrong = tuple(text for text in (*fields.distractors, *options) if identity(text) not in right)
    return Task(format, fields.question, gold, (), fields.aliases, wrong)


def _position_by_letter(answer: str, count: int) -> int | None:
    letter = _LETTER.fullmatch(fold(answer).strip())
    position = LETTERS.index(letter[1].upper()) if letter else count
    return position if position < count else None


def _gold_letter(answer: str, options: tuple[str, ...]) -> str:
    position = _position_by_letter(answer, len(options) or len(LETTERS))
    if position is not None:
        return LETTERS[position]
    for letter, option in zip(LETTERS, options, strict=False):
        if identity(option) == identity(answer):
            return letter
    raise ValueError(f"the answer {answer!r} is neither the letter nor the text of one of {len(options)} options")


def _gold_text(answer: str, options: tuple[str, ...]) -> str:
    position = None if answer in options else _position_by_letter(answer, len(options))
    return answer if position is None else options[position]
