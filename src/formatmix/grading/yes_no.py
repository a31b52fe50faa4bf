"""Read a reply to a question whose answer is yes or no, with or without a reason."""

from collections.abc import Sequence

from formatmix.grading.claims import RETRACTS, ReplyText
from formatmix.grading.task import Grade, objection
from formatmix.matching.lexicon import Pattern
from formatmix.matching.phrases import Text

OTHER_REASON = Grade("correct", False, "says the same yes or no, perhaps for another reason")

# `No, because…` and `不能。`, but neither `No gain`, `No. 5` nor the list `False, True`.
_VERDICT = Pattern(
    r"""(?:<<definite_article>>?<<commits>>\W{0,3})?(?:(?P<no><<says_no>>)|<<says_yes>>)
    (?:[.!。]?\Z|\ ?(?:[,.;:!。(—\n]|-\ |(?=<<explains>>))
    (?!\ ?(?:\d|(?:<<true>>|<<false>>|<<yes>>|<<no>>)\W*(?:,|\Z))))"""
)
_UNDECIDED = Pattern("<<undecided>>")


def _says(text: Text) -> bool | None:
    verdict = _VERDICT.match(text.text.lower())
    return verdict["no"] is None if verdict else None


def read_yes_or_no(gold: Text, distractors: Sequence[Text], reply: ReplyText) -> Grade | None:
    """The grade, where both the gold answer and the reply open with a yes or a no."""
    wanted = _says(gold)
    if wanted is None or (said := _says(reply)) is None or RETRACTS.search(reply.lower):
        return None
    if _UNDECIDED.search(reply.lower):
        return objection("no_answer", "says both yes and no")
    is_bare = not _VERDICT.sub("", reply.lower, count=1) and gold.text != "NO"  # That may be nitric oxide.
    if said != wanted:
        return Grade("incorrect", is_bare, "says the opposite", is_objection=True)
    is_telling = all(_says(distractor) != wanted for distractor in distractors)
    if is_telling or is_bare:
        return Grade("correct", is_telling and is_bare, "says the same yes or no")
    return OTHER_REASON
