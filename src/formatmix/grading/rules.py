"""Grade a reply by rules."""

from functools import cache
from pathlib import Path

from formatmix.grading.reasoning import final_text
from formatmix.grading.task import Grade, Task
from formatmix.hashing import digest, file_digest
from formatmix.text import fold

__all__ = ["Grade", "Task", "grade_by_rules", "rules_version"]


def grade_by_rules(task: Task, response: str, *, cut_off: bool = False) -> Grade:
    reply = final_text(response)
    if not reply:
        return Grade("truncated" if cut_off or reply is None else "no_answer", True, "no answer")
    if fold(reply).startswith(fold(task.answer)):
        return Grade("correct", True, "begins with the answer")
    return Grade("incorrect", task.format in ("mcq", "tf"), "does not begin with the answer")


@cache
def rules_version() -> str:
    return digest(file_digest(Path(__file__)))[:12]
