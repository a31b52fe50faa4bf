"""Keep every training target in the form that its own prompt asks for.

A model that is trained to answer "Reply with the letter" in other words learns to ignore such instructions, and falls
to chance on benchmarks that read the first token of its reply.
"""

import re
from collections.abc import Iterator

from formatmix.core.records import Row, Variant
from formatmix.core.text import count_words
from formatmix.formats import FORMATS, FillInTheBlank, OpenQuestion, gold_target
from formatmix.grading.reasoning import final_text
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task
from formatmix.languages.wording import wording
from formatmix.storage.folders import Mix
from formatmix.storage.migrations import migrate_row

TARGETS_VERSION = "2"
"""A mix records this among its inputs. Raise it when the targets change, so that stored mixes are written again."""

# A short reply has room for a small sentence around its answer, such as "The capital of Peru is ...".
_SPARE_WORDS = 8
# A full stop ends no sentence after an initial or a title (J. Smith, St. Louis), or before a small letter.
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?![a-z\s])|(?<=[。！？])|\n")


def asks_for_few_words(variant: Variant) -> bool:
    """Whether the variant's instruction leaves no room to restate the question."""
    return variant.prompt.endswith(wording(variant.lang).few_words)


def obeys_instruction(variant: Variant, answer: str) -> bool:
    """Whether a right answer, without any reasoning before it, has the form that the variant's instruction asks for."""
    if FORMATS[variant.format].reply != "text":
        return answer == gold_target(variant)
    if variant.format not in (FillInTheBlank.name, OpenQuestion.name):
        # A format that the user added has instructions of its own, which need not ask for brevity.
        return True
    allowed_words = count_words(variant.answer) + _SPARE_WORDS
    if not asks_for_few_words(variant):
        # The reply may be the completed sentence, or the question turned into a statement.
        allowed_words += count_words(variant.question)
    return count_words(answer) <= allowed_words


def in_asked_form(variant: Variant, right_reply: str) -> str:
    """A model's right reply, changed as little as its instruction allows. Any reasoning before the answer is kept.

    An answer in another form is cut to its first sentence if that is right and short enough, and is otherwise replaced
    by the gold target.
    """
    answer = final_text(right_reply)
    if not answer:
        return gold_target(variant)
    if obeys_instruction(variant, answer):
        return right_reply
    reasoning = right_reply[: right_reply.rindex(answer)]
    first_sentence = SENTENCE_END.split(answer, maxsplit=1)[0].strip()
    still_right = grade_by_rules(Task.of(variant), first_sentence).outcome == "correct"
    if still_right and obeys_instruction(variant, first_sentence):
        return reasoning + first_sentence
    return reasoning + gold_target(variant)


def rows_to_train_on(mix: Mix) -> Iterator[Row]:
    """The rows of a mix, with targets in today's form even if an earlier release stored them in another."""
    return (migrate_row(row, mix.manifest) for row in mix.rows())
