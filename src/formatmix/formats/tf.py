"""True or false: statements that assert the gold option or a distractor."""

from itertools import cycle

from formatmix.core.hashing import draw, shuffled
from formatmix.core.records import PARAPHRASES, Item
from formatmix.core.text import BLANK
from formatmix.formats.base import Draft, ReplyKind
from formatmix.languages.options import distractors


class TrueFalse:
    name = "tf"
    reply: ReplyKind = "truth"

    def plan(self, item: Item, seed: int) -> tuple[Draft, ...]:
        # Half the items lean true and half lean false, so no fixed verdict solves more than half of them.
        mostly_true = draw(seed, "mostly true", item.question) < 0.5
        truths = shuffled([mostly_true] * (PARAPHRASES - 1) + [not mostly_true], seed, "truths", item.question)
        wrong = cycle(shuffled(distractors(item), seed, "claims", item.question))
        return tuple(
            Draft(answer="true", claim=item.gold) if true else Draft(answer="false", claim=next(wrong))
            for true in truths
        )

    def problems(self, item: Item, draft: Draft) -> list[str]:
        if BLANK[:2] in draft.question and BLANK[:2] not in (draft.claim or ""):
            return ["the statement holds a blank"]
        return []

    def chance(self, item: Item) -> float:
        return 0.5
