"""Read the multiple-choice question in a prompt, and the option that its reply picks."""

from formatmix.banks.options import options_after
from formatmix.core.records import LETTERS
from formatmix.formats import SOURCE_FORMAT
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task


def chosen_option(prompt: str, reply: str) -> str | None:
    """The text of the option that the reply picks. None where the prompt lists no options or the pick is uncertain."""
    found = options_after(prompt) if reply else None
    if found is None:
        return None
    question, options = found
    # The grader reads the pick whatever the right answer is, so any letter serves as that.
    grade = grade_by_rules(Task(SOURCE_FORMAT, question, "A", options.texts), reply)
    return options.texts[LETTERS.index(grade.picked)] if grade.picked and grade.sure else None
