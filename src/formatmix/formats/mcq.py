"""Multiple choice: the source's options, with the gold one in a different place in each paraphrase."""

from formatmix.formats.base import Draft, ReplyKind, distractors
from formatmix.hashing import shuffled
from formatmix.records import LETTERS, PARAPHRASES, Item


class MultipleChoice:
    name = "mcq"
    reply: ReplyKind = "choice"

    def plan(self, item: Item, seed: int) -> tuple[Draft, ...]:
        wrong = distractors(item)
        places = shuffled(range(len(wrong) + 1), seed, "gold place", item.question)
        drafts = []
        for paraphrase in range(PARAPHRASES):
            place = places[paraphrase % len(places)]
            options = shuffled(wrong, seed, "options", item.question, paraphrase)
            options.insert(place, item.gold)
            drafts.append(Draft(answer=LETTERS[place], options=tuple(options)))
        return tuple(drafts)

    def problems(self, item: Item, draft: Draft) -> list[str]:
        if draft.options is None or not set(draft.options) <= set(item.options):
            return ["the options are not the source's"]
        if draft.options[LETTERS.index(draft.answer)] != item.gold:
            return ["the answer is not the source's"]
        return []

    def chance(self, item: Item) -> float:
        return 1 / (len(distractors(item)) + 1)
