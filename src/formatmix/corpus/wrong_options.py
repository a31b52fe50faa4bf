"""Make wrong options for items that have only an answer, from nearby numbers or from other items' answers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property

from formatmix.core.hashing import draw, shuffled
from formatmix.core.records import Item
from formatmix.core.text import HAN, identity
from formatmix.formats import reveals
from formatmix.languages import LANGUAGES
from formatmix.languages.wording import wording

WRONG_OPTIONS = 3
_MOST_TRIED = 40
"""How many answers of each group are tried, so that the time for an item does not grow with the bank."""

_YES_AND_NO = [wording(lang).yes_and_no for lang in LANGUAGES]
_OPPOSITES = dict(_YES_AND_NO) | {no: yes for yes, no in _YES_AND_NO}
_NUMBER = re.compile(
    r"(?P<before>[$£€¥]?)(?P<number>-?(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,8})?)"
    r"(?P<after>[%°]|\s[a-z°][^\d\s]{0,11}|[\u4e00-\u9fff]{1,3}|)\.?"
)


def with_options(item: Item, wrong: Iterable[str], maker: str) -> Item | None:
    """Add the first few of `wrong` that differ from every right answer. None where none does."""
    right = (item.gold, *(item.aliases or ()))
    options = {identity(item.gold): item.gold}
    for option in wrong:
        if option.strip() and not any(_overlap(option, answer) for answer in right):
            options.setdefault(identity(option), option)
        if len(options) > WRONG_OPTIONS:
            break
    update = {"options": tuple(options.values()), "answer": "A", "distractors_by": maker}
    return item.model_copy(update=update) if len(options) > 1 else None


def _overlap(option: str, answer: str) -> bool:
    if _NUMBER.fullmatch(answer):
        return identity(option) == identity(answer)
    return reveals(option, answer) or reveals(answer, option)


def _opposite(answer: str) -> str:
    """The other of yes and no, in the answer's letter case. Empty for any other answer."""
    opposite = _OPPOSITES.get(answer.lower().rstrip(".。"), "")
    return opposite.capitalize() if answer[0].isupper() else opposite


def near_numbers(answer: str, seed: int, key: str) -> list[str]:
    """Evenly spaced numbers around the answer, written in its style. Empty where the answer is no number."""
    match = _NUMBER.fullmatch(answer.strip())
    if not match:
        return []
    written = match["number"]
    value = Decimal(written.replace(",", ""))
    step = _step(value, written) * (1 + int(2 * draw(seed, "step", key)))
    # The answer's rank among them is drawn at random, so that picking a middle value does not pay.
    below = int((WRONG_OPTIONS + 1) * draw(seed, "rank", key))
    if value >= 0:
        # The options of a positive answer stay positive.
        room_below = int(value / step) - (value % step == 0)
        below = min(below, max(0, room_below))
    values = (value + step * (place - below) for place in range(WRONG_OPTIONS + 1) if place != below)
    number_format = ",f" if "," in written else "f"
    return [f"{match['before']}{each:{number_format}}{match['after']}" for each in values]


def _step(value: Decimal, written: str) -> Decimal:
    """About a tenth of the value, and as round as it is, so that its last digits do not single the answer out."""
    looks_like_a_year = re.fullmatch(r"1\d{3}|20\d\d", written) and value % 100
    if looks_like_a_year:
        return Decimal(1)
    last_digit = int(value.normalize().as_tuple().exponent) if value else 0
    if "." in written:
        last_digit = -len(written.partition(".")[2])
    # A round number with one digit, such as 300, gets neighbours such as 200 and 400.
    return Decimal(10) ** max(last_digit, value.adjusted() - 1)


class WrongOptions:
    """The answers of a bank, grouped by what their questions ask for and by how they look."""

    def __init__(self, items: Sequence[Item], seed: int) -> None:
        self._items, self._seed = items, seed

    def complete(self, item: Item) -> Item | None:
        """The item with wrong options. None where the bank holds nothing that could be one."""
        if opposite := _opposite(item.gold):
            return with_options(item, [opposite], "rules")
        return with_options(
            item, near_numbers(item.gold, self._seed, item.question) or self._similar_answers(item), "rules"
        )

    def _similar_answers(self, item: Item) -> Iterator[str]:
        """Other items' answers, the most similar first. Those of the same question are skipped: they may be right."""
        asked = identity(item.question)
        for kind in _kinds(item):
            group = self._groups.get(kind, [])
            start = int(draw(self._seed, "neighbours", item.question) * len(group))
            for other in (group[(start + step) % len(group)] for step in range(min(len(group), _MOST_TRIED))):
                if identity(other.question) != asked and not reveals(item.question, other.gold):
                    yield other.gold

    @cached_property
    def _groups(self) -> dict[tuple[object, ...], list[Item]]:
        groups: defaultdict[tuple[object, ...], list[Item]] = defaultdict(list)
        for item in shuffled(self._items, self._seed, "neighbours"):
            if len(item.options) == 1 and not _opposite(item.gold):
                for kind in _kinds(item):
                    groups[kind].append(item)
        return groups


def _kinds(item: Item) -> list[tuple[object, ...]]:
    """The groups that an item's answer belongs to, the narrowest first. Only the last two cross the split."""
    asks = wording(item.lang).asks_for.search(item.question)
    question_word = (asks["word"] or "what").lower() if asks else ""
    # In "which city", the noun says what kind of thing the answer is.
    noun = (asks["noun"] or "").lower() if asks else ""
    words = len(item.gold.split()) + len(HAN.findall(item.gold)) // 2
    length_class = (words > 4) + (words > 15)
    same_look = (item.lang, length_class, item.gold[0].isupper(), item.gold[0].isdigit())
    same_side = (*same_look, item.split)
    return [
        (*same_side, question_word, noun),
        (*same_side, question_word),
        (*same_side, "subject", item.subject, ""),
        same_side,
        same_look,
        (item.lang,),
    ]
