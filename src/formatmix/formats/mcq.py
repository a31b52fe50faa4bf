"""Multiple choice: the source's options, with the gold one in a different place in each paraphrase.

Options that refer to the others keep what they refer to: "all of the above" stays last, and "A and B" fixes the order.
"""

from formatmix.core.hashing import shuffled
from formatmix.core.records import LETTERS, PARAPHRASES, Item
from formatmix.formats.base import Draft, ReplyKind
from formatmix.languages.options import distractors
from formatmix.languages.wording import wording


class MultipleChoice:
    name = "mcq"
    reply: ReplyKind = "choice"

    def plan(self, item: Item, seed: int) -> tuple[Draft, ...]:
        options = (item.gold, *distractors(item))
        last = _closing_options(item)
        if last is None:
            return (Draft(answer=item.answer, options=item.options),) * PARAPHRASES
        wrong = [option for option in options[1:] if option not in last]
        places = shuffled(range(len(wrong) + 1), seed, "gold place", item.question)
        drafts = []
        for paraphrase in range(PARAPHRASES):
            shown = shuffled(wrong, seed, "options", item.question, paraphrase)
            if item.gold not in last:
                shown.insert(places[paraphrase % len(places)], item.gold)
            shown += [option for option in last if option in options]
            drafts.append(Draft(answer=LETTERS[shown.index(item.gold)], options=tuple(shown)))
        return tuple(drafts)

    def problems(self, item: Item, draft: Draft) -> list[str]:
        if draft.options is None or not set(draft.options) <= set(item.options):
            return ["the options are not the source's"]
        if draft.options[LETTERS.index(draft.answer)] != item.gold:
            return ["the answer is not the source's"]
        return []

    def chance(self, item: Item) -> float:
        return 1 / (len(distractors(item)) + 1)


def _closing_options(item: Item) -> list[str] | None:
    """The options such as "none of the above" that must stay last. None where no option can move at all."""
    words = wording(item.lang)
    if any(map(words.names_letters.search, item.options)):
        return None
    closes = [bool(words.names_those_above.search(option)) for option in item.options]
    all_at_the_end = closes == sorted(closes)
    if not all_at_the_end:
        return None
    return list(dict.fromkeys(option for option, closing in zip(item.options, closes, strict=True) if closing))


def shuffles_freely(item: Item) -> bool:
    """Whether every option of the item can stand in every place."""
    return _closing_options(item) == []
